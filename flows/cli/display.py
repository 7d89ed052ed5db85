"""A night's progress on the terminal: a bar for the stage at work, and a line for each that ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TaskProgressColumn, TimeElapsedColumn

from flows.cli.terminal import error_console, remark
from flows.stages import Watcher, watcher


class Display(Watcher):
    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self.summary: list[str] = []

    def started(self, stage: str) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage, total=None)

    def advanced(self, stage: str, share: float) -> None:
        self._bars.update(self._tasks[stage], total=1, completed=share)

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
def showing_progress() -> Iterator[Display]:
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
