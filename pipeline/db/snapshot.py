"""A run's inputs as Arrow tables, from one read-only snapshot per database."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from nightrec.pipeline.db.database import POSTGRES_LOCK_TIMEOUT, SQLITE_BUSY_SECONDS, Database
from nightrec.pipeline.db.failures import explain_failure
from nightrec.pipeline.db.sources import Source
from nightrec.pipeline.inputs import COLUMNS, NUMBERS, TIMES, Inputs, column_type
from nightrec.pipeline.settings import Settings

_BLOCK_ROWS = 2**18


def read_inputs(settings: Settings, with_times: bool = True) -> Inputs:
    sources = [Source(settings, name, with_times) for name in COLUMNS]
    tables: dict[str, Any] = {}
    for url, database in {source.database.url: source.database for source in sources}.items():
        together = [source for source in sources if source.database.url == url]
        read = _read_sqlite if database.is_sqlite else _read_postgres
        for source, table in zip(together, read(database, together), strict=True):
            tables[source.name] = _completed(table.rename_columns(source.columns), source.name)
    if len(tables["items"]) == 0 and not settings.sources.items:
        tables["items"] = None
    return Inputs(**tables)


def _completed(table: pa.Table, name: str) -> pa.Table:
    for column in COLUMNS[name]:
        if column not in table.column_names:
            table = table.append_column(column, _left_out(column, len(table)))
    return table.select(COLUMNS[name])


def _left_out(column: str, length: int) -> pa.ChunkedArray:
    """One block over and over, so that it takes next to no memory."""
    block = pa.repeat(pa.scalar("true" if column == "available" else None, column_type(column)), _BLOCK_ROWS)
    return pa.chunked_array([block] * (length // _BLOCK_ROWS + 1))[:length]


def _read_sqlite(database: Database, sources: Sequence[Source]) -> list[pa.Table]:
    parts = [_sqlite_queries(source) for source in sources]
    request = {"path": str(database.path), "busy_seconds": SQLITE_BUSY_SECONDS, "queries": [*chain(*parts)]}
    command, pipe = [sys.executable, "-P", str(Path(__file__).with_name("sqlite_reader.py"))], subprocess.PIPE
    tables: list[pa.Table] = []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, pipesize=2**20) as reader:
        assert reader.stdin and reader.stdout and reader.stderr  # noqa: PT018
        with reader.stdin:
            reader.stdin.write(json.dumps(request).encode())
        with suppress(pa.ArrowInvalid, OSError):  # the reader's own error says more than a stream cut short
            for queries in parts:
                tables.append(
                    pa.concat_tables(pa.ipc.open_stream(reader.stdout).read_all()[1:] for _ in queries)
                )
        problem = reader.stderr.read().decode(errors="replace") or "its reader was killed"
    if reader.returncode:
        raise explain_failure(problem, None, database.url, f"the inputs in {database}")
    return tables


def _sqlite_queries(source: Source) -> list[str]:
    """Our own ratings come in two halves, for the reader to fetch side by side."""
    # ADBC guesses a SQLite column's type from its first rows, so a made-up row goes first.
    made_up = ", ".join("0.0" if name in NUMBERS + TIMES else "' '" for name in source.columns)
    query = f"SELECT {made_up} UNION ALL {source.sql()}"
    if not (source.is_ours and source.name == "ratings"):
        return [query]
    half = f"(SELECT count(*) / 2 FROM {source.subject})"
    middle = f"(SELECT user_id FROM {source.subject} ORDER BY user_id LIMIT 1 OFFSET {half})"
    return [f"{query} WHERE source.user_id {side} {middle}" for side in ("<", ">=")]


def _read_postgres(database: Database, sources: Sequence[Source]) -> list[pa.Table]:
    from adbc_driver_postgresql.dbapi import Error, connect

    tables, subject = [], str(database)
    try:
        with connect(database.libpq_address, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.executescript(
                "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL timezone = 'UTC'; "
                f"SET LOCAL lock_timeout = '{POSTGRES_LOCK_TIMEOUT}'; SET LOCAL client_encoding = 'UTF8'"
            )
            for source in sources:
                subject = source.subject
                cursor.execute(source.sql())
                tables.append(cursor.fetch_arrow_table())
    except (Error, pa.ArrowException, OSError) as error:
        raise explain_failure(str(error), getattr(error, "sqlstate", None), database.url, subject) from None
    return tables
