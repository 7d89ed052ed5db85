"""Put a file's rows into the input tables: all of them, or none."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Column, Connection, MetaData, Table, delete, exists, func, select, tuple_

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.bulk import insert
from nightrec.pipeline.db.database import Database

TABLES = {
    "ratings": schema.ratings,
    "items": schema.items,
    "features": schema.item_features,
    "exclusions": schema.exclusions,
}
_ROWS_PER_REPORT = 250_000

# When a new row takes the place of a stored one. A rating beats a purchase. Between two ratings the later
# stands, and a new one with the same time, or none, is a correction. Between two purchases the later stands.
_NEW_RATING_WINS = """
    CASE
        WHEN excluded.rating IS NOT NULL
            THEN stored.rating IS NULL OR coalesce(excluded.rated_at >= stored.rated_at, true)
        ELSE stored.rating IS NULL AND coalesce(excluded.rated_at > stored.rated_at, stored.rated_at IS NULL)
    END"""


def store(
    database: Database,
    tables: Mapping[str, pa.Table],
    replace: bool = False,
    progress: Callable[[str], object] = lambda _message: None,
) -> dict[str, int]:
    """Merge rows into the tables of their kinds, in one transaction, and return each table's new size.

    `replace` empties the first table. Features that come along with items are then replaced name by name,
    so that those from other files survive.
    """
    sizes = {}
    with database.writing() as connection:
        if replace:
            # Not TRUNCATE, which would show an empty table to a run that is reading its snapshot.
            connection.execute(delete(TABLES[next(iter(tables))]))
        for kind, rows in tables.items():
            table = TABLES[kind]
            if table is schema.item_features:
                _clear_features(connection, rows, of_every_item=replace)
                _append(connection, table, rows.drop_null(), progress)
            elif connection.scalar(select(exists().select_from(table))):
                _merge(connection, table, rows, progress)
            else:
                _append(connection, table, rows, progress)
            sizes[kind] = connection.execute(select(func.count()).select_from(table)).scalar_one()
    return sizes


def _append(connection: Connection, table: Table, rows: pa.Table, progress: Callable[[str], object]) -> None:
    for start in range(0, len(rows), _ROWS_PER_REPORT):
        progress(f"Wrote {start:,} of {len(rows):,} rows")
        insert(connection, table, rows.slice(start, _ROWS_PER_REPORT))


@contextmanager
def _staging(connection: Connection, like: Table, names: list[str]) -> Iterator[Table]:
    columns = (Column(name, like.c[name].type) for name in names)
    staging = Table(f"{schema.PREFIX}incoming", MetaData(), *columns, prefixes=["TEMPORARY"])
    staging.create(connection)
    yield staging
    staging.drop(connection)  # after a failure, the rollback does this


def _merge(connection: Connection, table: Table, rows: pa.Table, progress: Callable[[str], object]) -> None:
    """Add new keys and update the columns that `rows` has. An unchanged row is not written again."""
    keys = table.primary_key.columns.keys()
    action = "NOTHING"
    if others := [name for name in rows.column_names if name not in keys]:
        differs = "IS NOT" if connection.dialect.name == "sqlite" else "IS DISTINCT FROM"
        changed = " OR ".join(f"stored.{name} {differs} excluded.{name}" for name in others)
        wins = _NEW_RATING_WINS if table is schema.ratings else "true"
        assignments = ", ".join(f"{name} = excluded.{name}" for name in others)
        action = f"UPDATE SET {assignments} WHERE ({changed}) AND {wins}"
    with _staging(connection, table, rows.column_names) as staging:
        _append(connection, staging, rows, progress)
        progress(f"Merging {len(rows):,} rows with the stored ones")
        # Without a WHERE, SQLite would take the ON for the start of a join.
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} AS stored ({', '.join(rows.column_names)}) "
            f"SELECT * FROM {staging.name} WHERE true ON CONFLICT ({', '.join(keys)}) DO {action}"
        )


def _clear_features(connection: Connection, rows: pa.Table, of_every_item: bool) -> None:
    """Forget the stored values of the features that `rows` gives, even as empty."""
    table = schema.item_features
    if of_every_item:
        connection.execute(delete(table).where(table.c.feature.in_(pc.unique(rows["feature"]).to_pylist())))
        return
    keys = ["item_id", "feature"]
    with _staging(connection, table, keys) as staging:
        insert(connection, staging, rows.select(keys))
        connection.execute(delete(table).where(tuple_(*table.c[*keys]).in_(select(staging))))
