from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect, select, text

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.errors import NightrecError


def test_alembic_upgrades_from_the_checkout_and_finds_no_drift(database_url, monkeypatch):
    monkeypatch.setenv("NIGHTREC_DATABASE_URL", database_url)
    config = Config(Path(__file__).parents[2] / "alembic.ini")
    command.upgrade(config, "head")
    command.check(config)


def test_keys_and_views_match_the_schema(database):
    """Alembic's own check compares neither."""
    with database.reading() as connection:
        found = inspect(connection)
        for table in schema.metadata.tables.values():
            assert (
                found.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.columns.keys()
            )
        for output in schema.OUTPUTS:
            assert {c["name"] for c in found.get_columns(output.view.name)} == set(output.view.c.keys())
            assert connection.execute(select(output.view)).all() == []
        assert all(name.startswith("nightrec_") for name in found.get_table_names() + found.get_view_names())


def test_an_up_to_date_database_needs_no_lock(database):
    with exclusive(database):
        assert upgrade(database) is None


def test_tables_of_a_newer_release_are_left_alone(database):
    with database.writing() as connection:
        connection.execute(text("UPDATE nightrec_alembic_version SET version_num = '9999'"))
    with pytest.raises(NightrecError, match="newer nightrec"):
        upgrade(database)
