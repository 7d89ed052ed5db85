"""A run's inputs as Arrow tables, from one read-only snapshot per database."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from nightrec.pipeline.db.caseless import with_one_spelling
from nightrec.pipeline.db.cleaning import input_table
from nightrec.pipeline.db.database import POSTGRES_SETTINGS, SQLITE_BUSY_SECONDS, Database
from nightrec.pipeline.db.deadline import Deadline
from nightrec.pipeline.db.failures import explain_failure
from nightrec.pipeline.db.sources import Source
from nightrec.pipeline.inputs import INPUTS, NUMBERS, Inputs, ShelfRows
from nightrec.pipeline.settings import Settings

type Read = tuple[pa.Table, Counter[str]]


def read_inputs(settings: Settings, with_times: bool = True) -> Inputs:
    deadline = Deadline(settings.sources.timeout_seconds)
    sources = [Source(settings, name, deadline, with_times) for name in INPUTS] + [
        Source(settings, f"shelf_{key}", deadline, shelf=name)
        for name, shelf in settings.shelves.items()
        for key in ShelfRows._fields
        if getattr(shelf, key)
    ]
    tables: dict[str, Any] = {}
    mended: Counter[str] = Counter()
    for url, database in {source.database.url: source.database for source in sources}.items():
        together = [source for source in sources if source.database.url == url]
        read = _read_sqlite if database.is_sqlite else _read_postgres
        for source, (table, counts) in zip(together, read(database, together, deadline), strict=True):
            tables[source.name if source.name in INPUTS else source.subject] = table
            mended += counts
    for column in ("user_id", "item_id"):
        if any(source.ignores_case(column) for source in sources):
            tables = with_one_spelling(tables, column)
    if len(tables["items"]) == 0 and not settings.sources.items:
        tables["items"] = None
    pa.default_memory_pool().release_unused()
    shelves = {
        name: ShelfRows(*(tables.pop(f"shelves.{name}.{key}", None) for key in ShelfRows._fields))
        for name in settings.shelves
    }
    return Inputs(**tables, mended=dict(mended), shelves=shelves)


def _read_sqlite(database: Database, sources: Sequence[Source], deadline: Deadline) -> list[Read]:
    parts = [_sqlite_queries(source) for source in sources]
    request = {"path": str(database.path), "busy_seconds": SQLITE_BUSY_SECONDS, "queries": [*chain(*parts)]}
    command, pipe = [sys.executable, "-P", str(Path(__file__).with_name("sqlite_reader.py"))], subprocess.PIPE
    reader: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, pipesize=2**20)

    def batches(source: Source, streams: int) -> Iterator[pa.RecordBatch]:
        with suppress(pa.ArrowInvalid, OSError):  # the reader's own error says more than a stream cut short
            for _ in range(streams):
                for position, batch in enumerate(pa.ipc.open_stream(reader.stdout)):
                    yield (batch if position else batch[1:]).rename_columns(source.columns)
                if reader.stdout.read(1) != b"\n":
                    break
            else:
                return
        problem = reader.stderr.read().decode(errors="replace") or "its reader was killed"
        raise explain_failure(problem, None, database.url, source.subject)

    with reader:
        try:
            reader.stdin.write(json.dumps(request).encode() + b"\n")
            reader.stdin.flush()
            return [
                deadline.run(partial(input_table, s.name, batches(s, len(queries))), reader.kill, s.subject)
                for s, queries in zip(sources, parts, strict=True)
            ]
        finally:
            reader.kill()


def _sqlite_queries(source: Source) -> list[str]:
    """Our own ratings come in two halves, for the reader to fetch side by side."""
    # ADBC guesses a SQLite column's type from its first rows, so a made-up row goes first.
    made_up = ", ".join("0.0" if name in NUMBERS else "' '" for name in source.columns)
    query = f"SELECT {made_up} UNION ALL {source.sql()}"
    if not (source.is_ours and source.name == "ratings"):
        return [query]
    half = f"(SELECT count(*) / 2 FROM {source.subject})"
    middle = f"(SELECT user_id FROM {source.subject} ORDER BY user_id LIMIT 1 OFFSET {half})"
    return [f"{query} WHERE source.user_id {side} {middle}" for side in ("<", ">=")]


def _read_postgres(database: Database, sources: Sequence[Source], deadline: Deadline) -> list[Read]:
    from adbc_driver_postgresql.dbapi import Error, connect

    def read(source: Source) -> Read:
        cursor.execute(source.sql())
        # The public `fetch_record_batch` gives the same batches, but drops the SQLSTATE of an error.
        batches = iter(cursor._results.reader)
        return input_table(source.name, (batch.rename_columns(source.columns) for batch in batches))

    def cancel() -> None:
        with suppress(Error):  # the server's own time limit is still there
            connection.adbc_cancel()

    # A SQL_ASCII database holds any bytes, and would refuse to send some of them as UTF-8.
    local = {**POSTGRES_SETTINGS, "client_encoding": "SQL_ASCII" if sources[0].holds_raw_bytes else "UTF8"}
    begin = [
        "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        *(f"SET LOCAL {name} = '{value}'" for name, value in local.items()),
        deadline.postgres_limits(),
    ]
    tables, subject = [], str(database)
    cursor: Any
    try:
        with connect(database.libpq_address(), autocommit=True) as connection, connection.cursor() as cursor:
            cursor.executescript("; ".join(begin))
            for source in sources:
                subject = source.subject
                tables.append(deadline.run(partial(read, source), cancel, subject))
            cursor.executescript("ROLLBACK")  # or a pooler would throw the connection away
    except (Error, OSError) as error:
        raise explain_failure(str(error), getattr(error, "sqlstate", None), database.url, subject) from None
    return tables
