"""A run's life: take the lock, write, publish or fail, prune."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import pyarrow as pa

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.db import outputs, runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import Lock, exclusive
from nightrec.pipeline.db.metrics import store_metrics
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.db.schema import Output, recommendations
from nightrec.pipeline.errors import CancelledRunError, NightrecError
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.settings import Settings

log = logging.getLogger(__name__)

type Progress = Callable[[int, int], None] | None


@dataclass(frozen=True)
class Published:
    run_id: int
    record: Record
    # What went wrong afterwards, which does not undo the run.
    warnings: tuple[str, ...] = ()

    def warning_of(self, *problems: str | None) -> Published:
        return replace(self, warnings=(*self.warnings, *(f"After publishing: {p}" for p in problems if p)))


class Writer:
    """Takes an output's rows, and counts them."""

    def __init__(self, output: Output, write: Callable[[pa.Table], None]) -> None:
        self._output, self._write, self.count, self._lists = output, write, 0, 0

    def __call__(self, rows: pa.Table) -> None:
        self.count += len(rows)
        if self._output is recommendations:
            self._lists += int((rows["rank"].to_numpy() == 1).sum())
        self._write(rows)

    @property
    def record(self) -> Record:
        listed = {"listed": {"users": self._lists}} if self._output is recommendations else {}
        return Record({"written": {self._output.name: self.count}, **listed})


class Run:
    def __init__(
        self, settings: Settings, lock: Lock, prefect_run_id: str | None, on_progress: Progress
    ) -> None:
        self.settings, self.database, self._lock = settings, lock.database, lock
        self.compute = Compute.of(settings, on_progress)
        runs.fail_dead_runs(lock)
        self.id = runs.start_run(lock, settings.without_secrets(), prefect_run_id)
        self.timings: dict[str, float] = {}

    @contextmanager
    def writing(self, output: Output) -> Iterator[Writer]:
        with outputs.writer(self.database, self.id, output) as write:
            yield (writer := Writer(output, write))
        log.info("Wrote %s rows of %s.", f"{writer.count:,}", output.name)

    def publish(self, record: Record, figures: Mapping[str, Mapping[str, float]]) -> Published:
        if self.settings.evaluation.enabled:
            store_metrics(self.database, self.id, figures)
        runs.publish(self._lock, self.id, {**asdict(record), "timings": self.timings})
        for sentence in record.notes:
            log.info(sentence)
        return Published(self.id, record)

    def prune(self) -> None:
        outputs.remove_all_but(self.database, runs.retire_old_runs(self._lock, self.settings.runs.keep))

    def fail(self, error: BaseException) -> None:
        is_cancelled = isinstance(error, CancelledRunError | KeyboardInterrupt)
        # Another library's text might hold rows or a password.
        cause = str(error) if isinstance(error, NightrecError) else f"Stopped by {type(error).__name__}."
        if not isinstance(error, Exception):
            cause = runs.STOPPED
        state, why = ("cancelled", None) if is_cancelled else ("failed", cause)
        try:
            if runs.end(self.database, self.id, state, error=why, timings=self.timings):
                self.prune()
        except NightrecError as later:
            log.warning("The next run will tidy up after this one. %s", later)

    def conclude(self, warnings: tuple[str, ...]) -> None:
        """Complete the history. The lists are published, whatever becomes of this."""
        warning = {"warning": " ".join(warnings)} if warnings else {}
        try:
            runs.amend(self.database, self.id, timings=self.timings, **warning)
        except NightrecError as error:
            log.warning("The history lacks the end of this run. %s", error)


@contextmanager
def open_run(
    settings: Settings, prefect_run_id: str | None = None, on_progress: Progress = None
) -> Iterator[Run]:
    database = Database.of(settings)
    upgrade(database)
    with exclusive(database) as lock:
        run = Run(settings, lock, prefect_run_id, on_progress)
        try:
            yield run
        except BaseException as error:
            run.fail(error)
            raise
