"""A program that runs queries on a SQLite file in one snapshot, and prints their results as Arrow streams.

It is a process of its own because ADBC carries a second copy of SQLite. Closing a file in one copy
silently drops the locks that the other holds on it in the same process, which can corrupt the database.
So nothing may import this module.
"""

import json
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Arrow works without NumPy, whose import would double the time that this program takes to start.
sys.modules["numpy"] = None  # type: ignore[assignment]

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement
from adbc_driver_sqlite import connect

BATCH_ROWS = 16_384  # fits the pipe


class Reader:
    def __init__(self, path: str, busy_seconds: int) -> None:
        self._connection = AdbcConnection(connect(f"{Path(path).as_uri()}?mode=ro"))
        self.ask(f"PRAGMA busy_timeout = {busy_seconds * 1000}")

    def batches(self, query: str) -> Iterator[Any]:
        with AdbcStatement(self._connection) as statement:
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            statement.set_sql_query(query)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as stream:
                yield from stream

    def ask(self, query: str) -> list[Any]:
        return [value for batch in self.batches(query) for value in batch[0].to_pylist()]

    def begin(self) -> list[int]:
        """Take a snapshot. The result changes whenever another connection commits."""
        self.ask("BEGIN")
        return self.ask("PRAGMA data_version")


def main(path: str, busy_seconds: int, queries: list[str]) -> None:
    """The first two queries run side by side, if two connections can be had on the same snapshot."""
    reader, helper = Reader(path, busy_seconds), Reader(path, busy_seconds)
    before = helper.ask("PRAGMA data_version")
    reader.begin()
    # Without WAL, a writer that waits for the first connection would hold up the second.
    in_step = reader.ask("PRAGMA journal_mode") == ["wal"] and helper.begin() == before
    pool = ThreadPoolExecutor(1)
    second = pool.submit(lambda: [*helper.batches(queries[1])]) if in_step and queries[1:] else None
    for position, query in enumerate(queries):
        _print(iter(second.result()) if second and position == 1 else reader.batches(query))


def _print(batches: Iterator[Any]) -> None:
    first = next(batches)
    with pa.ipc.new_stream(sys.stdout.buffer, first.schema) as output:
        output.write_batch(first)
        for batch in batches:
            output.write_batch(batch)
    print(flush=True)  # a stream that an error cut short ends cleanly too, but has no line break after it


def _end_with_parent() -> None:
    """However the parent ends, its end of the pipe closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        main(**request)
    except Exception as error:
        sys.stdout.flush()
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # without waiting for the second query
