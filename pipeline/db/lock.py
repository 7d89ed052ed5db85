"""One run, rollback or migration at a time, by a lock that dies with its process."""

import fcntl
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
from sqlalchemy import Connection, func, select, text

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.errors import AlreadyRunningError, NightrecError, TransientDatabaseError

# The server must notice a machine that lost power, and must not end a connection that idles on purpose.
_LOCK_SESSION = text(
    "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES ('tcp_keepalives_idle', '60'), "
    "('tcp_keepalives_interval', '10'), ('idle_session_timeout', '0')) AS s (name, wanted) USING (name)"
)
_IS_HELD = text(
    "SELECT pg_is_in_recovery() OR EXISTS (SELECT 1 FROM pg_locks JOIN pg_database ON oid = database "
    "WHERE locktype = 'advisory' AND classid = 0 AND CAST(objid AS bigint) = :key "
    "AND datname = current_database())"
)
# Long enough to outlast `is_held`, which has the file's lock for an instant.
_FILE_LOCK_SECONDS = 1


class Lock:
    """Proof that this process alone may change the results."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database = database
        self._connection = connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction on the connection that holds the lock, so it cannot commit once that is lost."""
        try:
            with self.database.explaining_failures():
                if not self._connection.invalidated:
                    with self.database.begin(self._connection):
                        yield self._connection
                    return
        except TransientDatabaseError:
            if not self._connection.invalidated:
                raise
        raise NightrecError(
            f"The connection to {self.database} broke, and the lock went with it. "
            "The published lists are whole; run again."
        )


@contextmanager
def exclusive(database: Database) -> Iterator[Lock]:
    busy = AlreadyRunningError(
        f"Another nightrec run, rollback or upgrade is under way on {database}. Try again when it ends."
    )
    database.create_file()
    with ExitStack() as held:
        with database.explaining_failures():
            connection = held.enter_context(database.connect())
            if database.is_sqlite:
                try:
                    held.enter_context(filelock.FileLock(_file(database), timeout=_FILE_LOCK_SECONDS))
                except filelock.Timeout:
                    raise busy from None
                except OSError as error:
                    raise NightrecError(
                        f"Cannot lock {database}: {error.strerror}. Make its folder writable."
                    ) from None
            else:
                with database.begin(connection):
                    connection.execute(_LOCK_SESSION)
                    if not connection.scalar(select(func.pg_try_advisory_lock(_key(database, connection)))):
                        raise busy
                held.callback(_unlock, database, connection)
        yield Lock(database, connection)


def is_held(database: Database) -> bool:
    """Needs no right to write, and turns no run away. A standby cannot tell, and says yes."""
    if not database.is_sqlite:
        with database.reading() as connection:
            return bool(connection.scalar(_IS_HELD, {"key": _key(database, connection)}))
    try:
        with _file(database).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


def _file(database: Database) -> Path:
    return Path(f"{database.path.resolve()}-nightrec.lock")


def _key(database: Database, connection: Connection) -> int:
    schema = database.schema or connection.scalar(select(func.current_schema()))
    return zlib.crc32(f"{schema}.{PREFIX}".encode())


def _unlock(database: Database, connection: Connection) -> None:
    """Closing would free the lock too, but only after a moment in which the next command could fail."""
    try:
        with database.explaining_failures():
            connection.execute(select(func.pg_advisory_unlock_all()))
    except TransientDatabaseError:
        return  # the lock went with the connection
