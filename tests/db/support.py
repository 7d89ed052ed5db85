"""Runs made of a few given rows, for tests of storage in which no model matters."""

import pyarrow as pa
from alembic import command
from alembic.config import Config
from pydantic import SecretStr
from sqlalchemy import Double, Integer, text

from nightrec.pipeline.db import outputs, runs, schema
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.migrate import MIGRATIONS, upgrade
from nightrec.pipeline.db.urls import parse_url

QUICK = {"recommendations": {"model": "item_knn"}, "evaluation": {"enabled": False}}
FIRST_OUTPUTS = (
    schema.recommendations,
    schema.model_recommendations,
    schema.similar_items,
    schema.similar_users,
    schema.popular_items,
)


def database_at(url, database_schema=None):
    return Database(parse_url(SecretStr(url), MIGRATIONS), database_schema)


def execute(database, *statements):
    with database.writing() as connection:
        for statement in statements:
            result = connection.execute(text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def made_up_rows(output, label, length):
    """Row n has the key `k<n>` and the rank n + 1. Its neighbour is the next key; other text is `label`."""

    def cells(column):
        if isinstance(column.type, Integer | Double):
            return [n + 1 for n in range(length)]
        if column.primary_key or column.name.startswith("other_"):
            return [f"k{n + (not column.primary_key):05d}" for n in range(length)]
        return [label] * length

    return pa.table({column.name: cells(column) for column in output.rows.c if column.name != "run_id"})


def publish(database, label, length=3, keep=2, only=schema.OUTPUTS):
    upgrade(database)
    with exclusive(database) as lock:
        run_id = runs.start_run(lock, {}, None)
        for output in only:
            with outputs.writer(database, run_id, output) as write:
                write(made_up_rows(output, label, length))
        runs.publish(lock, run_id, {})
        outputs.remove_all_but(database, runs.retire_old_runs(lock, keep))


def shown(database):
    return {item for (item,) in execute(database, "SELECT item_id FROM nightrec_recommendations")}


def as_the_first_release_left_it(database):
    """Revision 0001 with inputs and two stored runs, each in its own partitions on Postgres."""
    config = Config(attributes={"database": database})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, "0001")
    execute(
        database,
        "INSERT INTO nightrec_ratings VALUES ('a', 'x', 5, '2024-01-01 12:00:00.000000')",
        "INSERT INTO nightrec_items VALUES ('x', 'Hat', true)",
        "INSERT INTO nightrec_item_features VALUES ('x', 'colour', 'red')",
        "INSERT INTO nightrec_exclusions VALUES ('a', 'y')",
        "INSERT INTO nightrec_metrics VALUES (2, 'blend', 'ndcg', 0.25)",
    )
    settings = '{"recommendations": {"also_store": [], "top_k": 10}}'
    for run_id, state in ((1, "kept"), (2, "published")):
        with database.writing() as connection:
            connection.exec_driver_sql(
                "INSERT INTO nightrec_runs (run_id, state, started_at, finished_at, settings) "
                f"VALUES ({run_id}, '{state}', '2024-01-01 02:00:00', '2024-01-01 02:01:00', '{settings}')"
            )
            for output in FIRST_OUTPUTS:
                name = output.rows.name
                if not database.is_sqlite:
                    connection.exec_driver_sql(
                        f"CREATE TABLE {name}_{run_id} PARTITION OF {name} FOR VALUES IN ({run_id})"
                    )
                rows = made_up_rows(output, f"old {run_id}", 3).to_pylist()
                connection.execute(output.rows.insert(), [row | {"run_id": run_id} for row in rows])
    return database
