"""A run that hangs must fail, and say so, before the next one is due."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from datetime import UTC, datetime, timedelta

import psutil
from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.logging.handlers import APILogHandler
from prefect.logging.loggers import flow_run_logger
from prefect.states import Failed
from prefect.utilities.timeout import timeout

from nightrec.flows.alerts import alert
from nightrec.flows.cron import next_times, shortest_interval
from nightrec.flows.reconciling import TIMED_OUT, reconcile
from nightrec.pipeline.db import runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

# The rest of the interval is for giving up, and for the alert.
SHARE_OF_INTERVAL = 0.9
# On a schedule of every few minutes, a slow run should delay the next one rather than never finish.
SHORTEST_LIMIT = timedelta(minutes=15)
SECONDS_TO_UNWIND = 30

# Set by the command line. A user's program that calls the flow is not ours to end.
owns_process = ContextVar("owns_process", default=False)


class _ExpiredError(TimeoutError):
    pass


class TimeLimit:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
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
    def abandoning(self, flow_run: FlowRun, end_process: bool) -> Iterator[None]:
        """Native code may not heed the interruption. Then another thread reports the failure."""

        def abandon() -> None:
            try:
                give_up(self._settings, flow_run, self.cause)
            finally:
                if end_process:
                    print(f"Error: {self.cause}", file=sys.__stderr__, flush=True)
                    os._exit(1)

        seconds = self.seconds + min(self.seconds, SECONDS_TO_UNWIND)
        timer = threading.Timer(seconds, copy_context().run, [abandon])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def give_up(settings: Settings, flow_run: FlowRun, cause: str) -> None:
    """Report a run that cannot do so itself. The database comes last, since it may be what hangs."""
    flow_run_logger(flow_run).error("%s", cause)
    get_client(sync_client=True).set_flow_run_state(flow_run.id, Failed(name=TIMED_OUT, message=cause), True)
    alert(settings, flow_run, cause)
    database = Database.of(settings)
    for run in runs.recent_runs(database, 1):
        if run["prefect_run_id"] == str(flow_run.id):
            runs.end(database, run["run_id"], "failed", error=cause)
    reconcile(settings)
    APILogHandler().flush()


def end_if_frozen(settings: Settings, flow_run: FlowRun) -> None:
    """For `serve`: a process that is stopped, or that holds Python's lock, cannot even give up."""
    limit = TimeLimit(settings)
    seconds = limit.seconds + 2 * SECONDS_TO_UNWIND
    spawned = [each for each in psutil.Process().children() if "--multiprocessing-fork" in each.cmdline()]
    nights = [each for each in spawned if time.time() - each.create_time() > seconds]
    if nights and flow_run.estimated_run_time.total_seconds() > seconds:
        try:
            give_up(settings, flow_run, limit.cause)
        finally:
            for night in nights:
                night.kill()
