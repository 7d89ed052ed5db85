"""A SQLite or Postgres database, and short transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, Select, Table, create_engine, func, inspect, select
from sqlalchemy.exc import DBAPIError, OperationalError

from nightrec.pipeline.db.failures import explain_failure
from nightrec.pipeline.db.urls import parse_url
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

SQLITE_BUSY_SECONDS = 30
# For each transaction. psycopg reads only ISO dates; whether the day or the month comes first is left alone.
POSTGRES_SETTINGS = {"lock_timeout": "5s", "timezone": "UTC", "datestyle": "ISO"}

type Rows = list[dict[str, Any]]


class Database:
    """Holds no connection between transactions, so it can be kept and shared between threads."""

    def __init__(self, url: URL, schema: str | None = None) -> None:
        self.url = url
        self.schema = schema
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if schema and self.is_sqlite:
            raise NightrecError("database_schema is for Postgres only. Remove it to use SQLite.")
        # SQLite's driver would begin transactions late and leave DDL outside them; `begin` does it instead.
        sqlite = {"isolation_level": None, "timeout": SQLITE_BUSY_SECONDS, "check_same_thread": False}
        # A prepared statement does not survive a pooler, and would keep the plan that suited an empty table.
        options: dict[str, Any] = sqlite if self.is_sqlite else {"prepare_threshold": None}
        self._engine: Engine = create_engine(
            url, poolclass=NullPool, hide_parameters=True, connect_args=options
        )

    @classmethod
    def of(cls, settings: Settings) -> Database:
        return cls(parse_url(settings.database_url, settings.folder), settings.database_schema)

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.path)
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @property
    def path(self) -> Path:
        """The SQLite file."""
        return Path(str(self.url.database))

    def libpq_address(self) -> str:
        """The server that psycopg reaches, for a driver with other defaults. It holds the password."""
        with self.explaining_failures(), self._connect() as connection:
            reached = driver_of(connection).info
            found = {
                name: getattr(reached, name) for name in ("host", "hostaddr", "port", "user", "password")
            }
            return self._conninfo(**found, dbname=reached.dbname)

    def _conninfo(self, **overrides: Any) -> str:
        from psycopg.conninfo import make_conninfo

        _, options = self._engine.dialect.create_connect_args(self.url)
        return make_conninfo(**{**options, "context": None, **overrides})

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction in which every query sees the same snapshot."""
        self.require_file()
        return self._transaction(write=False)

    def fetch(self, query: Select[Any]) -> Rows:
        with self.reading() as connection:
            found = connection.execute(query).mappings()
            return [{name: _in_utc(value) for name, value in row.items()} for row in found]

    def has_table(self, name: str) -> bool:
        """Reading upgrades nothing, so the newer tables may be missing."""
        with self.reading() as connection:
            return inspect(connection).has_table(name)

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.explaining_failures(), self._connect() as connection, self.begin(connection, write):
            yield connection

    def connect(self) -> Connection:
        """A session that is the caller's alone, so that it can hold a lock."""
        connection = self._connect()
        if not self.is_sqlite and self._shares_its_session(connection):
            connection.close()
            raise NightrecError(
                f"{self} is a pooler in transaction mode, through which a run cannot hold its lock. Point "
                "database_url at Postgres itself, or at a pool in session mode. sources.url may use this one."
            )
        return connection

    def _connect(self, is_first_try: bool = True) -> Connection:
        try:
            return self._engine.connect()
        except OperationalError as error:
            if self.is_sqlite:
                raise
            message = str(error.orig)
        sqlstate = self._why_refused(message)
        if sqlstate == "28000" and is_first_try:  # the server may have come up only since it refused
            return self._connect(is_first_try=False)
        raise explain_failure(message, sqlstate, self.url, str(self))

    def _why_refused(self, message: str) -> str | None:
        """libpq keeps a refusal's SQLSTATE to itself. But if the server is up, the login is at fault."""
        from psycopg import pq

        if "too many" in message or "connection slots" in message:
            return "53300"
        server_spoke = ":  " in message or "fe_sendauth" in message
        return "28000" if server_spoke and pq.PGconn.ping(self._conninfo().encode()) == pq.Ping.OK else None

    def _shares_its_session(self, connection: Connection) -> bool:
        backend = select(func.pg_backend_pid())
        with connection.begin():
            own = connection.scalar(backend)
        if own == driver_of(connection).info.backend_pid:  # a pooler makes up the id that it announces
            return False
        with self._connect() as rival, connection.begin():
            return bool(rival.scalar(backend) == own or connection.scalar(backend) != own)

    @contextmanager
    def begin(self, connection: Connection, write: bool = True) -> Iterator[None]:
        with connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            else:
                if not write:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                local = dict(POSTGRES_SETTINGS)
                if self.schema:
                    local["search_path"] = quote_name(self.schema)
                connection.execute(select(*(func.set_config(*each, True) for each in local.items())))
            yield

    def maintain(self, command: str, table: Table) -> None:
        """Postgres's VACUUM or ANALYZE, which run outside a transaction and cannot be cut into batches."""
        name = ".".join(quote_name(part) for part in (self.schema, table.name) if part)
        with self.explaining_failures(), self._connect() as connection:
            options = {"isolation_level": "AUTOCOMMIT", "no_parameters": True}
            connection.execution_options(**options).exec_driver_sql("SET statement_timeout = 0")
            connection.exec_driver_sql(f"{command} {name}")

    def create_file(self) -> None:
        """Make a missing SQLite file, in WAL mode so that readers never wait. Others keep their mode."""
        if self.is_sqlite and not self.path.exists():
            with self.explaining_failures(), self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def require_file(self) -> None:
        if self.is_sqlite and not self.path.exists():
            raise NightrecError(f"There is no database at {self}. Check its URL, or run `nightrec init`.")

    @contextmanager
    def explaining_failures(self, subject: str | None = None) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlstate", None)
            raise explain_failure(str(cause), code, self.url, subject or str(self)) from None


def _in_utc(value: Any) -> Any:
    """SQLite forgets the zone."""
    return value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value


def driver_of(connection: Connection) -> Any:
    """The connection of sqlite3 or psycopg."""
    return connection.connection.driver_connection


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
