"""A run's inputs as Arrow tables, from one read-only snapshot per database."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from pipeline.db import sqlite_reader
from pipeline.db.database import POSTGRES_LOCK_TIMEOUT, SQLITE_BUSY_SECONDS, Database
from pipeline.db.failures import explain_failure
from pipeline.db.sources import COLUMNS, Source
from pipeline.inputs import Inputs
from pipeline.settings import Settings


def read_inputs(settings: Settings, with_times: bool = True) -> Inputs:
    sources = [Source(settings, name, with_times) for name in COLUMNS]
    tables: dict[str, Any] = {}
    for url, database in {source.database.url: source.database for source in sources}.items():
        together = [source for source in sources if source.database.url == url]
        read = _read_sqlite if database.is_sqlite else _read_postgres
        for source, table in zip(together, read(database, together), strict=True):
            tables[source.name] = table.rename_columns(source.columns)
    if len(tables["items"]) == 0 and not settings.sources.items:
        tables["items"] = None
    return Inputs(**tables)


def _read_sqlite(database: Database, sources: Sequence[Source]) -> list[pa.Table]:
    # ADBC guesses a SQLite column's type from its first rows, so a made-up row goes first.
    made_up = {"rating": "0.0", "rated_at": "0.0"}
    first_rows = [", ".join(made_up.get(name, "' '") for name in source.columns) for source in sources]
    typed = [
        f"SELECT {row} UNION ALL {source.sql()}" for row, source in zip(first_rows, sources, strict=True)
    ]
    request = {"path": str(database.path), "busy_seconds": SQLITE_BUSY_SECONDS, "queries": typed}
    command, pipe = [sys.executable, "-P", sqlite_reader.__file__], subprocess.PIPE
    tables: list[pa.Table] = []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as reader:
        assert reader.stdin and reader.stdout and reader.stderr  # noqa: PT018
        with reader.stdin:
            reader.stdin.write(json.dumps(request).encode())
        with suppress(pa.ArrowInvalid, OSError):  # the reader's own error says more than a stream cut short
            tables.extend(pa.ipc.open_stream(reader.stdout).read_all()[1:] for _ in sources)
        problem = reader.stderr.read().decode(errors="replace") or "its reader was killed"
    if reader.returncode:
        raise explain_failure(problem, None, database.url, f"the inputs in {database}")
    return tables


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
