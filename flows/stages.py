"""A stage of the night is a plain call, unless the flow has made it a Prefect task."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

from nightrec.pipeline.errors import NightrecError, explain

log = logging.getLogger(__name__)


class Watcher:
    """Hears how a flow run goes. The terminal's display overrides this one, which does nothing."""

    def started(self, stage: str) -> None: ...

    def advanced(self, stage: str, share: float) -> None: ...

    def finished(self, stage: str, seconds: float) -> None: ...

    def waiting(self, stage: str, problem: str) -> None: ...

    def published(self, summary: list[str]) -> None: ...


watcher: ContextVar[Watcher] = ContextVar("watcher", default=Watcher())  # noqa: B039
as_task: ContextVar[Callable[[str, Callable[[], None]], None] | None] = ContextVar("as_task", default=None)


def stage[**P, R](name: str, work: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    if (run_task := as_task.get()) is None:
        return work(*args, **kwargs)
    # Prefect sees neither the arguments nor the result. It would walk through them, hash them and hold them.
    results: list[R] = []
    run_task(name, lambda: results.append(work(*args, **kwargs)))
    return results.pop()


def optional_stage[**P](
    name: str, work: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
) -> str | None:
    """What went wrong, if anything did."""
    try:
        stage(name, work, *args, **kwargs)
    except Exception as error:
        log.warning("The stage %s failed.", name, exc_info=not isinstance(error, NightrecError))
        return explain(error)
    return None
