"""What makes a function a stage of the night: a Prefect task that is timed, watched and retried."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.context import FlowRunContext, TaskRunContext

from nightrec.flows.failures import explain
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError

P = ParamSpec("P")
R = TypeVar("R")

RETRY_DELAYS = [2.0, 10.0, 30.0]
# A stage that ends sooner than this gets no progress bar in the UI, and costs no request.
SECONDS_BETWEEN_UPDATES = 2.0


class Watcher:
    """Hears how a night goes. The terminal's display overrides this one, which does nothing."""

    def started(self, stage: str) -> None: ...

    def advanced(self, stage: str, share: float) -> None: ...

    def finished(self, stage: str, seconds: float) -> None: ...

    def waiting(self, stage: str, problem: str) -> None: ...

    def published(self, summary: list[str]) -> None: ...


watcher: ContextVar[Watcher] = ContextVar("watcher", default=Watcher())  # noqa: B039
_timings: ContextVar[dict[str, float]] = ContextVar("timings")
_bar: ContextVar["ProgressBar"] = ContextVar("bar")


def stage(name: str, work: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Outside a Prefect flow, this is a plain call."""
    if FlowRunContext.get() is None:
        return work(*args, **kwargs)
    # Prefect sees neither the arguments nor the result. It would walk through them, hash them and hold them.
    results: list[R] = []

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
        with _watching(name):
            results.append(work(*args, **kwargs))

    watched()
    return results.pop()


def optional_stage(name: str, work: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> str | None:
    """What went wrong, if anything did."""
    try:
        stage(name, work, *args, **kwargs)
    except Exception as error:
        logging.getLogger(__name__).warning(
            "The stage %s failed.", name, exc_info=not isinstance(error, NightrecError)
        )
        return explain(error)
    return None


@contextmanager
def timing_stages(timings: dict[str, float]) -> Iterator[None]:
    """Seconds by stage are filled in as the stages end."""
    token = _timings.set(timings)
    try:
        yield
    finally:
        _timings.reset(token)


def advance(done: int, total: int) -> None:
    """Move the current stage's progress bar."""
    if bar := _bar.get(None):
        bar.advance(done, total)


class ProgressBar:
    """A stage's progress, for the watcher and as an artifact in the UI."""

    def __init__(self, name: str, context: TaskRunContext) -> None:
        self._name = name
        self._context = context
        self._watcher = watcher.get()
        self._artifact: UUID | None = None
        self._sent_at = time.monotonic()
        self._sending = threading.Lock()

    def advance(self, done: int, total: int) -> None:
        share = done / max(total, 1)
        self._watcher.advanced(self._name, share)
        if time.monotonic() - self._sent_at > SECONDS_BETWEEN_UPDATES and self._sending.acquire(False):
            # In a thread of its own, so that a slow Prefect server does not hold up the work.
            threading.Thread(target=self._send, args=(share,), daemon=True).start()

    def complete(self) -> None:
        if self._sending.acquire(timeout=SECONDS_BETWEEN_UPDATES) and self._artifact:
            self._send(1.0)

    def _send(self, share: float) -> None:
        client: Any = self._context.client
        run, percent = self._context.task_run, round(100.0 * share, 1)
        with suppress(Exception):  # a bar is not worth a night
            if self._artifact:
                client.update_artifact(self._artifact, ArtifactUpdate(data=percent))
            else:
                bar = ArtifactCreate(
                    type="progress",
                    data=percent,
                    description=self._name,
                    flow_run_id=run.flow_run_id,
                    task_run_id=run.id,
                )
                self._artifact = client.create_artifact(bar).id
        self._sent_at = time.monotonic()
        self._sending.release()


@contextmanager
def _watching(name: str) -> Iterator[None]:
    context = TaskRunContext.get()
    assert context is not None
    bar, timings, began = ProgressBar(name, context), _timings.get({}), time.perf_counter()
    token = _bar.set(bar)
    watcher.get().started(name)
    try:
        yield
    except TransientDatabaseError as error:
        if context.task_run.run_count <= len(RETRY_DELAYS):
            watcher.get().waiting(name, str(error))
        raise
    finally:
        _bar.reset(token)
        timings[name] = round(timings.get(name, 0) + time.perf_counter() - began, 3)
    bar.complete()
    watcher.get().finished(name, timings[name])


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientDatabaseError)
