"""Stages as Prefect tasks: timed, watched and retried."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, cast
from uuid import UUID

import httpx
from prefect import State, get_client, runtime, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import ObjectNotFound

from nightrec.flows.stages import as_task, watcher
from nightrec.pipeline.errors import CancelledRunError, NightrecError, TransientDatabaseError

log = logging.getLogger(__name__)

RETRY_DELAYS = [2.0, 10.0, 30.0]
# A stage that ends sooner than this gets no progress bar in the UI, and costs no request.
SECONDS_BETWEEN_UPDATES = 2.0

_bar: ContextVar[ProgressBar] = ContextVar("bar")


@contextmanager
def stages_as_tasks(timings: dict[str, float]) -> Iterator[None]:
    """Seconds by stage are filled in as the stages end."""
    logging.getLogger("prefect.task_runs").addFilter(_without_traceback)
    token = as_task.set(partial(_run_task, timings))
    try:
        yield
    finally:
        as_task.reset(token)


def is_cancelled() -> bool:
    """Prefect stops only the processes that it started, and takes a moment over that."""
    try:
        state = get_client(sync_client=True).read_flow_run(UUID(runtime.flow_run.id)).state
    except (httpx.HTTPError, ObjectNotFound) as error:
        log.warning("Prefect cannot say whether the run was cancelled (%s).", type(error).__name__)
        return False
    return bool(state and (state.is_cancelling() or state.is_cancelled()))


def advance(done: int, total: int) -> None:
    """Move the current stage's progress bar."""
    if bar := _bar.get(None):
        bar.advance(done, total)


class ProgressBar:
    """A stage's progress, for the watcher and as an artifact in the UI."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._watcher, self._context = watcher.get(), copy_context()
        self._artifact: UUID | None = None
        self._sent_at = time.monotonic()
        self._sending = threading.Lock()

    def advance(self, done: int, total: int) -> None:
        share = done / max(total, 1)
        self._watcher.advanced(self._name, share)
        if time.monotonic() - self._sent_at > SECONDS_BETWEEN_UPDATES and self._sending.acquire(False):
            # In a thread of its own, so that a slow Prefect server does not hold up the work.
            threading.Thread(target=self._context.copy().run, args=(self._send, share), daemon=True).start()

    def complete(self) -> None:
        if self._sending.acquire(timeout=SECONDS_BETWEEN_UPDATES) and self._artifact:
            self._send(1.0)

    def _send(self, share: float) -> None:
        percent = round(100.0 * share, 1)
        try:
            if self._artifact:
                update_progress_artifact(self._artifact, percent)
            else:
                self._artifact = cast(UUID, create_progress_artifact(percent, description=self._name))
        except Exception as error:  # a bar is not worth a night
            log.warning("The progress bar of %s was not moved (%s).", self._name, type(error).__name__)
        self._sent_at = time.monotonic()
        self._sending.release()


def _run_task(timings: dict[str, float], name: str, work: Callable[[], None]) -> None:
    @task(
        name=name,
        task_run_name=name,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_is_transient,
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def watched() -> None:
        bar, began = ProgressBar(name), time.perf_counter()
        token = _bar.set(bar)
        watcher.get().started(name)
        try:
            work()
        except TransientDatabaseError as error:
            if runtime.task_run.run_count <= len(RETRY_DELAYS):
                watcher.get().waiting(name, str(error))
            raise
        finally:
            _bar.reset(token)
            timings[name] = round(timings.get(name, 0) + time.perf_counter() - began, 3)
        bar.complete()
        watcher.get().finished(name, timings[name])

    if name == "publish" and is_cancelled():
        raise CancelledRunError("The run was cancelled.")
    watched()


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientDatabaseError)


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], NightrecError):
        record.exc_info = None
    return True
