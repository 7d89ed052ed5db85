"""A run's life: take the lock, write, publish or fail, prune."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.db import outputs, runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import Lock, exclusive
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.db.schema import Output
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

log = logging.getLogger(__name__)


class Run:
    """A plain class, so that Prefect passes it to tasks without walking through it."""

    def __init__(self, settings: Settings, lock: Lock, prefect_run_id: str | None) -> None:
        self.settings, self.database, self._lock = settings, lock.database, lock
        self.compute = Compute.of(settings.compute)
        runs.fail_dead_runs(lock)
        self.id = runs.start_run(lock, settings.without_secrets(), prefect_run_id)
        # Rows read per input, skipped per reason and written per output; and the dataset's size.
        self.counts: dict[str, dict[str, int]] = {"read": {}, "skipped": {}, "dataset": {}, "written": {}}
        self.notes: list[str] = []
        self.timings: dict[str, float] = {}

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:  # a retried stage says it again
            self.notes.append(sentence)
            log.info(sentence)

    def make_room(self) -> None:
        """Remove what dead runs left, and prepare for this one's rows."""
        self.prune()
        with self._lock.writing() as connection:
            outputs.make_room(connection, self.id)

    @contextmanager
    def writing(self, output: Output) -> Iterator[Callable[[pa.Table], None]]:
        self.counts["written"][output.name] = 0
        with outputs.writer(self.database, self.id, output) as write:

            def count_and_write(rows: pa.Table) -> None:
                self.counts["written"][output.name] += len(rows)
                write(rows)

            yield count_and_write
        log.info("Wrote %s rows of %s.", f"{self.counts['written'][output.name]:,}", output.name)

    def publish(self) -> None:
        runs.publish(self._lock, self.id, self._record())

    def prune(self) -> None:
        outputs.remove_all_but(self.database, runs.retire_old_runs(self._lock, self.settings.runs.keep))

    def fail(self, error: BaseException) -> None:
        # Another library's text might hold rows or a password.
        cause = str(error) if isinstance(error, NightrecError) else f"Stopped by {type(error).__name__}."
        if not isinstance(error, Exception):
            cause = "It was interrupted or cancelled."
        with suppress(NightrecError):  # if the database is gone, the next run tidies up
            if runs.fail(self.database, self.id, cause, self._record()):
                self.prune()

    def _record(self) -> dict[str, Any]:
        return {"counts": self.counts, "notes": self.notes, "timings": self.timings}


@contextmanager
def open_run(settings: Settings, prefect_run_id: str | None = None) -> Iterator[Run]:
    database = Database.of(settings)
    upgrade(database)
    with exclusive(database) as lock:
        run = Run(settings, lock, prefect_run_id)
        try:
            yield run
        except BaseException as error:
            run.fail(error)
            raise
        with suppress(NightrecError):  # the lists are published, whatever becomes of this
            runs.record_timings(database, run.id, run.timings)
