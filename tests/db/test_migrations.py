import uuid
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import inspect, select, text

from nightrec.pipeline.db import results, runs, schema
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.db.sources import own_events, titles
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings
from tests.db.support import as_the_first_release_left_it, database_at, execute, publish
from tests.postgres import changed, sql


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


def test_a_first_release_database_is_readable_at_once_and_upgrades_whole(database_url):
    database = as_the_first_release_left_it(database_at(database_url))
    execute(database, "CREATE VIEW best AS SELECT item_id FROM nightrec_recommendations WHERE rank = 1")
    with database.reading() as connection:
        found = inspect(connection)
        queries = [
            f"SELECT {', '.join(column['name'] for column in found.get_columns(name))} FROM {name}"
            for name in [*schema.metadata.tables, *found.get_view_names()]
            if found.has_table(name)
        ]
    before = [sorted(execute(database, query)) for query in queries]
    assert all(before)

    settings = Settings(database_url=database_url)
    assert read_inputs(settings).row_counts() == {
        "ratings": 1,
        "items": 1,
        "item_features": 1,
        "exclusions": 1,
        "events": 0,
    }
    assert (titles(settings, ["x"]), own_events(settings, "a")) == ({"x": "Hat"}, [])
    assert [row["item_id"] for row in results.recommendations(database, "k00001")] == ["old 2"]
    assert runs.published_run(database)["run_id"] == 2
    assert [run["state"] for run in runs.recent_runs(database, 5)] == ["published", "kept"]

    upgrade(database)
    assert [sorted(execute(database, query)) for query in queries] == before
    runs.rollback(database)
    assert execute(database, "SELECT * FROM best") == [("old 1",)]
    publish(database, "new")
    assert execute(database, "SELECT * FROM best") == [("new",)]


def test_the_upgrade_keeps_grants_and_widens_none(postgres_url):
    database, role = (
        as_the_first_release_left_it(database_at(postgres_url, "My recs")),
        f"r{uuid.uuid4().hex}",
    )
    execute(
        database,
        f'CREATE ROLE {role}; GRANT USAGE ON SCHEMA "My recs" TO {role}',
        f"GRANT SELECT ON nightrec_recommendations, nightrec_ratings TO {role}",
    )
    upgrade(database)
    assert execute(database, f"SET LOCAL ROLE {role}", "SELECT count(*) FROM nightrec_recommendations") == [
        (3,)
    ]
    with pytest.raises(NightrecError, match="Grant the right"):
        execute(database, f"SET LOCAL ROLE {role}", "SELECT * FROM nightrec_events")
    execute(database, f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_an_administrator_can_upgrade_for_the_nightly_role(postgres_url):
    role = f"r{uuid.uuid4().hex}"
    sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD 'pw'; CREATE SCHEMA recs AUTHORIZATION {role}")
    database = as_the_first_release_left_it(
        database_at(changed(postgres_url, username=role, password="pw"), "recs")
    )
    upgrade(database_at(postgres_url, "recs"))
    publish(database, "new")
    owners = "SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE relname ~ '^nightrec_'"
    assert sql(postgres_url, owners) == [(role,)]
    sql(postgres_url, f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_view_on_a_table_that_the_upgrade_replaces_is_not_dropped(postgres_url):
    database = as_the_first_release_left_it(database_at(postgres_url))
    execute(database, "CREATE VIEW mine AS SELECT * FROM nightrec_run_popular_items")
    with pytest.raises(NightrecError, match="your own views"):
        upgrade(database)
    assert execute(database, "SELECT count(*) FROM mine") == [(6,)]
