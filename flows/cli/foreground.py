"""A night at a terminal: a bar for the stage at work, a line for each that ends, then a summary."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from numba.core import event
from prefect.context import SyncClientContext
from prefect.exceptions import CancelledRun, PrefectException
from prefect.flow_engine import run_flow_sync
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TaskProgressColumn, TimeElapsedColumn

from nightrec.flows import lifecycle  # noqa: F401  (imported while the server starts)
from nightrec.flows.cli.terminal import error_console, remark, say
from nightrec.flows.flow import nightly
from nightrec.flows.reconciling import CANCELLED, database_label
from nightrec.flows.server.launcher import Server
from nightrec.flows.stages import Watcher, watcher
from nightrec.flows.time_limit import owns_process
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError


def run_in_foreground(server: Server, database: Database, config: str | None, force: bool) -> None:
    """Raises unless the run published."""
    for handler in logging.root.handlers:
        if handler.name == "console":  # the logs still reach the UI
            handler.setLevel(logging.CRITICAL)
    parameters = {"config": config, "force": force}
    with (
        _showing_progress() as display,
        event.install_listener("numba:compile", CompileNotice()),
        SyncClientContext.get_or_create() as prefect,
    ):
        with display.busy("start Prefect"):
            server.check()
        try:
            # Calling the flow would do the same, but would import all of FastAPI to encode two parameters.
            flow_run = prefect.client.create_flow_run(
                nightly, parameters=parameters, tags=[database_label(database)]
            )
            owns_process.set(True)
            run_flow_sync(nightly, flow_run, parameters)
        except CancelledRun:
            raise NightrecError(CANCELLED) from None
        except KeyboardInterrupt:
            remark("Interrupted. The published lists are whole; `nightrec status` says which run they are.")
            raise
        except httpx.HTTPError, PrefectException:
            lost = "The Prefect server stopped answering"
            if not display.summary:
                raise NightrecError(f"{lost}, and nothing was published. Check it and run again.") from None
            display.summary.append(f"{lost}, so its record of this run is incomplete.")
    if not display.summary:
        raise NightrecError(CANCELLED)
    say(display.summary[0], "bold")
    for line in display.summary[1:]:
        say(line)


class CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains why a first run is slow."""

    _said = False

    def on_start(self, _: object) -> None:
        if not self._said:
            self._said = True
            remark("  Compiling numeric code for this kind of data. Later runs reuse it.", "dim")

    def on_end(self, _: object) -> None: ...


class Display(Watcher):
    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self.summary: list[str] = []

    def started(self, stage: str) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage, total=None)

    def advanced(self, stage: str, share: float) -> None:
        # A full bar would stop its clock, and a stage may make several passes.
        self._bars.update(self._tasks[stage], total=1, completed=min(share, 0.99))

    def finished(self, stage: str, seconds: float) -> None:
        self._bars.remove_task(self._tasks.pop(stage))
        remark(f"  {stage:<28}{seconds:7.1f} s", "dim")

    def waiting(self, stage: str, problem: str) -> None:
        remark(f"  {stage} will be tried again: {problem}", "yellow")

    def published(self, summary: list[str]) -> None:
        self.summary = summary

    @contextmanager
    def busy(self, label: str) -> Iterator[None]:
        """A spinner that leaves no line behind."""
        task = self._bars.add_task(label, total=None)
        yield
        self._bars.remove_task(task)


@contextmanager
def _showing_progress() -> Iterator[Display]:
    columns = (
        SpinnerColumn(),
        "{task.description:<28}",
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=error_console, transient=True, disable=not error_console.is_terminal
    ) as bars:
        display = Display(bars)
        token = watcher.set(display)
        try:
            yield display
        finally:
            watcher.reset(token)
