"""Bring a database's schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import VERSION_TABLE
from nightrec.pipeline.errors import NightrecError

# By path, not by import: a user's own `migrations` package must not stand in for it.
MIGRATIONS = Path(__file__).parents[2] / "migrations"

_HAS_SUBSCRIBERS = """
    SELECT current_setting('nightrec.subscribers', true) IS DISTINCT FROM 'ready' AND EXISTS (
        SELECT 1 FROM pg_replication_slots WHERE database = current_database() AND plugin = 'pgoutput')"""
_PUBLICATIONS = """
    SELECT pubname FROM pg_publication WHERE puballtables
    UNION SELECT pubname FROM pg_publication_tables
    WHERE schemaname = current_schema() AND tablename ~ '^nightrec_'"""
_SINCE_POSTGRES_15 = """
    UNION SELECT pubname FROM pg_publication AS p JOIN pg_publication_namespace ON pnpubid = p.oid
    JOIN pg_namespace AS n ON n.oid = pnnspid WHERE nspname = current_schema()"""


def upgrade(database: Database) -> None:
    """Create or upgrade the tables. This takes the lock only when there is something to do."""
    database.create_file()
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        current = context.get_current_revision()
    revisions = [script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()]
    if current == revisions[0]:
        return
    if current and current not in revisions:
        raise NightrecError(f"A newer nightrec made the tables in {database}. Upgrade this one.")
    _refuse_to_break_replication(database)
    config = Config(attributes={"database": database})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _refuse_to_break_replication(database: Database) -> None:
    """A subscriber stops at the first row of a table or column that it lacks, for the application too."""
    with database.reading() as connection:
        if database.is_sqlite or not connection.scalar(text(_HAS_SUBSCRIBERS)):
            return
        has_schemas = (connection.dialect.server_version_info or ()) >= (15,)
        name = connection.scalar(text(_PUBLICATIONS + (_SINCE_POSTGRES_15 if has_schemas else "")))
    if name:
        raise NightrecError(
            f"nightrec must create or change its tables, and the publication {name!r} would send them to a "
            "subscriber that lacks them, which stops all its replication. Run `nightrec init` on each "
            "subscriber, and then here as `PGOPTIONS='-c nightrec.subscribers=ready' nightrec init`. "
            "docs/postgres.md has the steps."
        )
