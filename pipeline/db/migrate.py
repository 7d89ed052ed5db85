"""Bring a database's schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import VERSION_TABLE
from nightrec.pipeline.errors import NightrecError

# By path, not by import: a user's own `migrations` package must not stand in for it.
MIGRATIONS = Path(__file__).parents[2] / "migrations"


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
    config = Config(attributes={"database": database})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
