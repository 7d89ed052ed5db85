"""A limit on the time that reading takes, which also keeps a read from outlasting a signal."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from nightrec.pipeline.errors import NightrecError

_SECONDS_TO_CANCEL = 5


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return min(max(self._end - time.monotonic(), 0), threading.TIMEOUT_MAX)

    def postgres_limits(self) -> str:
        """SQL after which the server ends a query itself, if this process is dead or cannot reach it."""
        milliseconds = min(int(self.seconds_left * 1000) + 1000, 2**31 - 1)
        return (
            "SELECT set_config(name, least(nullif(setting::int, 0), wanted)::text, true) FROM pg_settings "
            f"JOIN (VALUES ('statement_timeout', {milliseconds}), ('client_connection_check_interval', 500)) "
            "AS limits (name, wanted) USING (name) "
            "WHERE name = 'statement_timeout' OR version() ~ 'linux'"  # some systems refuse the check
        )

    def run[Result](self, work: Callable[[], Result], cancel: Callable[[], object], subject: str) -> Result:
        """`work` gets a thread of its own, because Python handles no signal while a driver waits."""
        outcome: Future[Result] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        def stop() -> None:
            while not outcome.done():  # one cancellation could fall between two statements
                cancel()
                wait([outcome], 0.1)

        threading.Thread(target=attempt, daemon=True).start()
        try:
            if wait([outcome], self.seconds_left).done:
                return outcome.result()
        finally:
            stopper = threading.Thread(target=stop, daemon=True)
            stopper.start()
            stopper.join(_SECONDS_TO_CANCEL)  # on a dead network, cancelling hangs too
        raise NightrecError(
            f"Reading {subject} was cancelled at the limit of {self._seconds:g} seconds for all the inputs. "
            "Make the query quicker, or raise sources.timeout_seconds."
        )
