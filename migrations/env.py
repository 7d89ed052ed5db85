"""Alembic's entry point: it works on the settings' database, under the lock and in one transaction."""

from typing import Any

from alembic import context
from sqlalchemy import inspect
from sqlalchemy.schema import CreateSchema

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.schema import PREFIX, VERSION_TABLE, metadata
from nightrec.pipeline.settings import load_settings


def is_ours(name: str | None, kind: str, _parents: Any) -> bool:
    """Leave out the application's tables."""
    return kind != "table" or (name or "").startswith(PREFIX)


database = context.config.attributes.get("database") or Database.of(load_settings())
with exclusive(database) as lock, lock.writing() as connection:
    if database.schema and not inspect(connection).has_schema(database.schema):
        connection.execute(CreateSchema(database.schema))
    context.configure(connection, target_metadata=metadata, version_table=VERSION_TABLE, include_name=is_ours)
    context.run_migrations()
