"""A run's rows in the output tables: write them, remove them.

Nobody sees them before the run is published, so every transaction here can be short. Nothing here is DDL,
which logical replication would not carry, and nothing takes a lock that a reader could wait for.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa
from sqlalchemy import Connection, Table, delete, func, select, tuple_

from nightrec.pipeline.db.bulk import insert
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import OUTPUTS, Output

_ROWS_PER_TRANSACTION = 100_000
# SQLite's other writers poll for the lock, so they need gaps to get their turn.
_PAUSE_SECONDS = 0.04


@contextmanager
def writer(database: Database, run_id: int, output: Output) -> Iterator[Callable[[pa.Table], None]]:
    """A function that takes rows, quickest in key order. It replaces what an earlier attempt wrote."""
    _delete_rows(database, output.rows, run_id)
    if not database.is_sqlite:
        # Frees the room of the run removed last night. This late, no reader on a standby still needs it.
        database.maintain("VACUUM (INDEX_CLEANUP ON)", output.rows)
    waiting: list[pa.Table] = []

    def flush() -> None:
        rows = pa.concat_tables(waiting).combine_chunks()
        rows = rows.append_column("run_id", pa.repeat(run_id, len(rows)))
        waiting.clear()
        for start in range(0, len(rows), 2 * _ROWS_PER_TRANSACTION):
            with database.writing() as connection:
                insert(connection, output.rows, rows[start : start + 2 * _ROWS_PER_TRANSACTION])

    def write(rows: pa.Table) -> None:
        waiting.append(rows)
        if sum(map(len, waiting)) >= _ROWS_PER_TRANSACTION:
            flush()

    yield write
    if waiting:
        flush()
    if not database.is_sqlite:
        database.maintain("ANALYZE", output.rows)


def remove_all_but(database: Database, kept: set[int]) -> None:
    """Goes by what is stored, not by the history, so it also finishes a removal that was cut short."""
    with database.reading() as connection:
        stored = [(each.rows, run_id) for each in OUTPUTS for run_id in _stored_runs(connection, each.rows)]
    for table, run_id in stored:
        if run_id not in kept:
            _delete_rows(database, table, run_id)


def _stored_runs(connection: Connection, table: Table) -> Iterator[int]:
    run_id: int | None = 0
    while run_id := connection.scalar(select(func.min(table.c.run_id)).where(table.c.run_id > run_id)):
        yield run_id


def _delete_rows(database: Database, table: Table, run_id: int) -> None:
    _, *key = table.primary_key.columns
    remaining = [table.c.run_id == run_id]
    while True:
        with database.writing() as connection:
            in_order = select(*key).where(*remaining).order_by(*key)
            last = connection.execute(in_order.offset(4 * _ROWS_PER_TRANSACTION).limit(1)).first()
            connection.execute(
                delete(table).where(*remaining, *([tuple_(*key) <= tuple(last)] if last else []))
            )
        if last is None:
            return
        remaining[1:] = [tuple_(*key) > tuple(last)]  # or Postgres would step over the deleted rows again
        time.sleep(_PAUSE_SECONDS)
