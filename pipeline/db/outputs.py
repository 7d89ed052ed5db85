"""A run's rows in the output tables: make room for them, write them, remove them.

Nobody sees them before the run is published, so every transaction here can be short.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
from sqlalchemy import Connection, Table, delete, func, select, text, tuple_

from nightrec.pipeline.db.bulk import insert
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import OUTPUTS, Output
from nightrec.pipeline.errors import TransientDatabaseError

_ROWS_PER_TRANSACTION = 100_000
# SQLite's other writers poll for the lock, so they need gaps to get their turn.
_PAUSE_SECONDS = 0.04
# While a DROP waits for one slow reader, all other readers wait behind it.
_DROP_TIMEOUT = "200ms"


def make_room(connection: Connection, run_id: int) -> None:
    if connection.dialect.name == "postgresql":
        for output in OUTPUTS:
            # Unlike CREATE TABLE … PARTITION OF, attaching does not lock readers out.
            parent, partition = output.rows.name, _partition(output.rows, run_id)
            connection.execute(text(f"CREATE TABLE {partition} (LIKE {parent})"))
            connection.execute(
                text(f"ALTER TABLE {parent} ATTACH PARTITION {partition} FOR VALUES IN ({run_id})")
            )


@contextmanager
def writer(database: Database, run_id: int, output: Output) -> Iterator[Callable[[pa.Table], None]]:
    """A function that takes rows, quickest in key order. It replaces what an earlier attempt wrote."""
    _delete_rows(database, output.rows, run_id)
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
        with database.writing() as connection:
            keys = ", ".join(output.rows.primary_key.columns.keys())
            connection.execute(text(f"ANALYZE {_partition(output.rows, run_id)} ({keys})"))


def remove_all_but(database: Database, kept: set[int]) -> None:
    """Goes by what is stored, not by the history, so it also finishes a removal that was cut short."""
    for output in OUTPUTS:
        with database.reading() as connection:
            stored = set(_stored_runs(connection, output.rows))
        for run_id in sorted(stored - kept):
            if database.is_sqlite or not _drop_partition(database, output.rows, run_id):
                _delete_rows(database, output.rows, run_id)


def _stored_runs(connection: Connection, table: Table) -> Iterator[int]:
    if connection.dialect.name == "postgresql":
        partitions = text(
            "SELECT CAST(inhrelid::regclass AS text) FROM pg_inherits WHERE inhparent = to_regclass(:t)"
        )
        yield from (
            int(name.rpartition("_")[2]) for name in connection.scalars(partitions, {"t": table.name})
        )
        return
    run_id: int | None = 0
    while run_id := connection.scalar(select(func.min(table.c.run_id)).where(table.c.run_id > run_id)):
        yield run_id


def _drop_partition(database: Database, table: Table, run_id: int) -> bool:
    """False if a long reader, such as a backup, is in the way. The next run will try again."""
    with suppress(TransientDatabaseError), database.writing() as connection:
        connection.execute(select(func.set_config("lock_timeout", _DROP_TIMEOUT, True)))
        connection.execute(text(f"DROP TABLE {_partition(table, run_id)}"))
        return True
    return False


def _delete_rows(database: Database, table: Table, run_id: int) -> None:
    _, *key = table.primary_key.columns
    of_run = table.c.run_id == run_id
    while True:
        with database.writing() as connection:
            in_order = select(*key).where(of_run).order_by(*key)
            last = connection.execute(in_order.offset(4 * _ROWS_PER_TRANSACTION).limit(1)).first()
            connection.execute(delete(table).where(of_run, *([tuple_(*key) <= tuple(last)] if last else [])))
        if last is None:
            return
        time.sleep(_PAUSE_SECONDS)


def _partition(table: Table, run_id: int) -> str:
    return f"{table.name}_{run_id:d}"
