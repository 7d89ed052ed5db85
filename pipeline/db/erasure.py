"""Remove one user from everything that nightrec stores."""

from sqlalchemy import delete, or_

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.db.schema import OUTPUTS, metadata
from nightrec.pipeline.errors import NightrecError


def forget(database: Database, user_id: str) -> dict[str, int]:
    """Rows removed from each table that names users. An output's are counted under its view's name."""
    if not user_id:
        raise NightrecError("The user's id is empty. Give the id as it is in your data.")
    database.require_file()
    upgrade(database)
    views = {output.rows.name: output.view.name for output in OUTPUTS}
    removed = {}
    with exclusive(database) as lock, lock.writing() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")  # or the bytes stay in the file
        for table in metadata.tables.values():
            if matches := [column == user_id for column in table.c if column.name.endswith("user_id")]:
                deleted = connection.execute(delete(table).where(or_(*matches)))
                removed[views.get(table.name, table.name)] = deleted.rowcount
    return removed
