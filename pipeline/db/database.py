"""A SQLite or Postgres database, and short transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import URL, Connection, Engine, NullPool, Table, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from nightrec.pipeline.db.failures import explain_failure
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

SQLITE_BUSY_SECONDS = 30
POSTGRES_LOCK_TIMEOUT = "5s"
# Without these a dead network would hang a run for hours. The URL can override each.
POSTGRES_OPTIONS = {"application_name": "nightrec", "connect_timeout": "10", "keepalives_idle": "60"}


class Database:
    """Holds no connection between transactions, so it can be kept and shared between threads."""

    def __init__(self, url: URL, schema: str | None = None) -> None:
        self.url = url
        self.schema = schema
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if schema and self.is_sqlite:
            raise NightrecError("database_schema is for Postgres only. Remove it to use SQLite.")
        # SQLite's driver would begin transactions late and leave DDL outside them; `begin` does it instead.
        options = {"isolation_level": None, "timeout": SQLITE_BUSY_SECONDS} if self.is_sqlite else {}
        self._engine: Engine = create_engine(
            url, poolclass=NullPool, hide_parameters=True, connect_args=options
        )

    @classmethod
    def of(cls, settings: Settings) -> "Database":
        return cls(parse_url(settings.database_url, settings.folder), settings.database_schema)

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.path)
        return self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @property
    def path(self) -> Path:
        """The SQLite file."""
        return Path(str(self.url.database))

    @property
    def libpq_address(self) -> str:
        """For other Postgres drivers. It holds the password."""
        from psycopg.conninfo import make_conninfo

        _, options = self._engine.dialect.create_connect_args(self.url)
        return make_conninfo(**{name: value for name, value in options.items() if name != "context"})

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction in which every query sees the same snapshot."""
        self.require_file()
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.explaining_failures(), self.connect() as connection, self.begin(connection, write):
            yield connection

    def connect(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def begin(self, connection: Connection, write: bool = True) -> Iterator[None]:
        with connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            else:
                if not write:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                local = {"lock_timeout": POSTGRES_LOCK_TIMEOUT, "timezone": "UTC"}
                if self.schema:
                    local["search_path"] = quote_name(self.schema)
                connection.execute(select(*(func.set_config(*each, True) for each in local.items())))
            yield

    def maintain(self, command: str, table: Table) -> None:
        """Postgres's VACUUM or ANALYZE, outside any transaction."""
        name = ".".join(quote_name(part) for part in (self.schema, table.name) if part)
        with self.explaining_failures(), self.connect() as connection:
            options = {"isolation_level": "AUTOCOMMIT", "no_parameters": True}
            connection.execution_options(**options).exec_driver_sql(f"{command} {name}")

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


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parse_url(secret: SecretStr, folder: Path) -> URL:
    """Accept the usual spellings, and anchor a relative SQLite path at `folder`."""
    expected = "Write it as sqlite:///file.db or postgresql://user:password@host/database"
    try:
        url = make_url(secret.get_secret_value())
    except (ArgumentError, ValueError):
        raise NightrecError(f"The database URL cannot be read. {expected}.") from None
    match url.get_backend_name():
        case "sqlite" if url.database and url.database != ":memory:":
            return URL.create("sqlite", database=str(folder / Path(url.database).expanduser()))
        case "postgresql" | "postgres" if "@" in f"{url.host}{url.database}":
            raise NightrecError("The database URL has more than one @. In a password, write it as %40.")
        case "postgresql" | "postgres":
            return url.set(drivername="postgresql+psycopg", query={**POSTGRES_OPTIONS, **url.query})
    raise NightrecError(f"The database URL names neither a SQLite file nor Postgres. {expected}.")
