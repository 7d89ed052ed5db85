"""A run that hangs must fail, and say so, before the next one is due."""

import faulthandler
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from datetime import UTC, datetime, timedelta

from prefect.utilities.timeout import timeout

from nightrec.flows.cron import next_times, shortest_interval
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

# The rest of the interval is for giving up, and for the alert.
SHARE_OF_INTERVAL = 0.9
# On a schedule of every few minutes, a slow run should delay the next one rather than never finish.
SHORTEST_LIMIT = timedelta(minutes=15)
SECONDS_TO_UNWIND = 30
SECONDS_TO_REPORT = 120

# Set by the command line. A user's program that calls the flow is not ours to end.
owns_process = ContextVar("owns_process", default=False)


class _ExpiredError(TimeoutError):
    pass


class TimeLimit:
    def __init__(self, settings: Settings) -> None:
        interval = shortest_interval(next_times(settings.schedule, datetime.now(UTC)))
        usual = max(SHARE_OF_INTERVAL * interval, SHORTEST_LIMIT)
        self.seconds = settings.runs.timeout_seconds or usual.total_seconds()
        self.cause = (
            f"The run was given up after {timedelta(seconds=round(self.seconds))}. Its log shows the stage "
            "that it had reached. If it needs longer, set runs.timeout_seconds."
        )

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raise an error in the work, which then tidies up as after any other."""
        try:
            with timeout(self.seconds, _ExpiredError):
                yield
        except _ExpiredError:
            raise NightrecError(self.cause) from None

    @contextmanager
    def abandoning(self, report: Callable[[str], None], end_process: bool) -> Iterator[None]:
        """Native code may not heed the interruption. Then another thread reports the failure."""

        def abandon() -> None:
            try:
                report(self.cause)
            finally:
                if end_process:
                    print(f"Error: {self.cause}", file=sys.__stderr__, flush=True)
                    os._exit(1)

        seconds = self.seconds + min(self.seconds, SECONDS_TO_UNWIND)
        timer = threading.Timer(seconds, copy_context().run, [abandon])
        timer.daemon = True
        timer.start()
        if end_process:  # even if no Python thread can run
            faulthandler.dump_traceback_later(seconds + SECONDS_TO_REPORT, exit=True, file=2)
        try:
            yield
        finally:
            timer.cancel()
            if end_process:
                faulthandler.cancel_dump_traceback_later()
