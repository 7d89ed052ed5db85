"""Put a file's rows into the input tables: all of them, or none."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    Table,
    Text,
    delete,
    except_,
    exists,
    func,
    select,
    true,
    tuple_,
)

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.bulk import insert
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.values.ids import unwrapped
from nightrec.pipeline.values.kinds import PURCHASE, RETURN, Role, role_of

TABLES = {
    "ratings": schema.ratings,
    "events": schema.events,
    "items": schema.items,
    "features": schema.item_features,
    "exclusions": schema.exclusions,
}
# What a load can clear. Never TRUNCATE, which would show an empty table to a run that is reading.
_PARTS = {name: delete(table) for name, table in TABLES.items()} | {
    "purchases": delete(schema.events).where(
        func.coalesce(schema.events.c.kind, PURCHASE).in_([PURCHASE, RETURN])
    ),
    "unrated": delete(schema.ratings).where(schema.ratings.c.rating.is_(None)),
}
_ROWS_PER_REPORT = 500_000

type Progress = Callable[[str], object]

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
    progress: Progress = lambda _message: None,
    clear: Collection[str] = (),
) -> dict[str, int]:
    """Merge rows into the tables of their kinds, in one transaction, and return each table's new size.

    `replace` empties the first table. Features that come along with items are then replaced name by name,
    so that those from other files survive. `clear` names other tables, or parts of them, to empty.
    The rows under the key `cancelled` are events to take out.
    """
    filled = {kind: rows for kind, rows in tables.items() if kind != "cancelled"}
    with database.writing() as connection:
        for part in [next(iter(tables)), *clear] if replace else clear:
            connection.execute(_PARTS[part])
        for name in ("user_id", "item_id"):
            _unwrap_stored_ids(
                connection, name, [rows[name] for rows in tables.values() if name in rows.schema.names]
            )
        if len(tables.get("cancelled", ())):
            _cancel(connection, tables["cancelled"])
        for kind, rows in filled.items():
            table = TABLES[kind]
            if table is schema.item_features:
                _clear_features(connection, rows, of_every_item=replace)
                _append(connection, table, rows.drop_null(), progress)
            elif not _has_rows(connection, table):
                _append(connection, table, rows, progress)
            elif table is schema.events:
                _merge_events(connection, rows, progress)
            else:
                with _staging(connection, table, rows, progress) as staging:
                    _upsert(connection, table, rows.column_names, f"SELECT * FROM {staging.name}")
        if {"ratings", "events"} & filled.keys() and _has_rows(connection, schema.events):
            _forget_unrated(connection, schema.events)
        return {
            kind: connection.execute(select(func.count()).select_from(TABLES[kind])).scalar_one()
            for kind in filled
        }


def has_events(database: Database) -> bool:
    with database.reading() as connection:
        return _has_rows(connection, schema.events)


def count_available(database: Database) -> int:
    with database.reading() as connection:
        return connection.execute(select(func.count()).where(schema.items.c.available)).scalar_one()


def _has_rows(connection: Connection, table: Table) -> bool:
    return bool(connection.scalar(select(exists().select_from(table))))


def _append(connection: Connection, table: Table, rows: pa.Table, progress: Progress) -> None:
    for start in range(0, len(rows), _ROWS_PER_REPORT):
        progress(f"Wrote {start:,} of {len(rows):,} rows")
        insert(connection, table, rows.slice(start, _ROWS_PER_REPORT))


@contextmanager
def _staging(
    connection: Connection, like: Table | None, rows: pa.Table, progress: Progress = lambda _message: None
) -> Iterator[Table]:
    """`rows` in a temporary table: with the types of `like` or, if there is none, as text."""
    names = rows.column_names
    if like is schema.events:  # a column that the rows lack is compared too, as NULL
        names = [column.name for column in like.c if not column.primary_key]
    columns = (Column(name, Text if like is None else like.c[name].type) for name in names)
    staging = Table(f"{schema.PREFIX}incoming", MetaData(), *columns, prefixes=["TEMPORARY"])
    staging.create(connection)
    _append(connection, staging, rows, progress)
    progress(f"Merging {len(rows):,} rows with the stored ones")
    yield staging
    staging.drop(connection)  # after a failure, the rollback does this


def _upsert(connection: Connection, table: Table, names: list[str], query: str) -> None:
    """Add new keys and update the named columns. An unchanged row is not written again."""
    keys = table.primary_key.columns.keys()
    action = "NOTHING"
    if others := [name for name in names if name not in keys]:
        differs = "IS NOT" if connection.dialect.name == "sqlite" else "IS DISTINCT FROM"
        changed = " OR ".join(f"stored.{name} {differs} excluded.{name}" for name in others)
        wins = _NEW_RATING_WINS if table is schema.ratings else "true"
        assignments = ", ".join(f"{name} = excluded.{name}" for name in others)
        action = f"UPDATE SET {assignments} WHERE ({changed}) AND {wins}"
    # Without a WHERE, SQLite would take the ON for the start of a join.
    connection.exec_driver_sql(
        f"INSERT INTO {table.name} AS stored ({', '.join(names)}) "
        f"{query} WHERE true ON CONFLICT ({', '.join(keys)}) DO {action}"
    )


def _merge_events(connection: Connection, rows: pa.Table, progress: Progress) -> None:
    """Add what is new: an event that the rows have three times, and the table twice, is added once."""
    events = schema.events
    with _staging(connection, events, rows, progress) as staging:
        names = staging.c.keys()

        def numbered(table: Table) -> Any:  # SQLite has no EXCEPT ALL
            columns = [table.c[name] for name in names]
            return select(*columns, func.row_number().over(partition_by=columns))

        first, last = (select(end(staging.c.occurred_at)).scalar_subquery() for end in (func.min, func.max))
        overlaps = events.c.occurred_at.between(first, last) | events.c.occurred_at.is_(None)
        new = except_(numbered(staging), numbered(events).where(overlaps)).subquery()
        connection.execute(events.insert().from_select(names, select(*new.c[*names])))


def _cancel(connection: Connection, rows: pa.Table) -> None:
    """An earlier export may have had these lines as purchases."""
    events = schema.events
    with _staging(connection, events, rows) as staging:
        for key, applies in (("order_id", true()), ("occurred_at", events.c.order_id.is_(None))):
            stored, cancelled = (
                [func.coalesce(table.c.user_id, ""), *table.c["item_id", "kind", key]]
                for table in (events, staging)
            )
            connection.execute(delete(events).where(applies, tuple_(*stored).in_(select(*cancelled))))
        _forget_unrated(connection, staging)


def _forget_unrated(connection: Connection, events: Table) -> None:
    """A row with no rating is a purchase. Where one of `events` is that purchase, it would count twice."""
    ratings, unrated = schema.ratings, schema.ratings.alias()
    if not connection.scalar(select(exists().where(ratings.c.rating.is_(None)))):
        return
    kind = func.coalesce(events.c.kind, "")
    goals = [name for name in connection.scalars(select(kind).distinct()) if role_of(name) is Role.GOAL]
    doubles = select(unrated.c.user_id, unrated.c.item_id).where(
        # Joining the empty text keeps SQLite from going through a user's events for each of their ratings.
        unrated.c.user_id == events.c.user_id + "",
        unrated.c.item_id == events.c.item_id,
        unrated.c.rating.is_(None),
        kind.in_(goals),
        func.coalesce(unrated.c.rated_at == events.c.occurred_at, true()),
    )
    connection.execute(delete(ratings).where(tuple_(*ratings.c["user_id", "item_id"]).in_(doubles)))


def _unwrap_stored_ids(connection: Connection, name: str, incoming: list[pa.ChunkedArray]) -> None:
    """Where `101.0` is stored and 101 comes in, rename the stored ids, so that nobody is split in two."""
    tables = [table for table in TABLES.values() if name in table.primary_key.columns]
    if not any(_has_rows(connection, table) for table in tables):
        return
    chunks = [pc.unique(chunk).cast(pa.string()) for column in incoming for chunk in column.chunks]
    ids = pc.unique(pa.chunked_array(chunks, pa.string()))
    if len(ids) == 0:
        return
    are_numbers = pc.all(pc.match_substring_regex(ids, r"^-?\d+$")).as_py()
    for pattern in ('"%"', "%.%") if are_numbers else ('"%"',):
        queries = (select(table.c[name]).where(table.c[name].like(pattern)).distinct() for table in tables)
        old = pa.array(
            sorted({found for query in queries for found in connection.scalars(query)}), pa.string()
        )
        renames = pa.table({"bare": unwrapped(old), "wrapped": old}).filter(
            pc.field("bare") != pc.field("wrapped")
        )
        if not pc.any(pc.is_in(renames["bare"], ids)).as_py():
            continue
        renames = (
            renames.group_by("bare")
            .aggregate([("wrapped", "min")])
            .rename_columns({"wrapped_min": "wrapped"})
        )
        with _staging(connection, None, renames) as staging:
            for table in tables:
                columns = ", ".join("bare" if column.name == name else column.name for column in table.c)
                query = f"SELECT {columns} FROM {table.name} JOIN {staging.name} ON {name} = wrapped"
                _upsert(connection, table, table.c.keys(), query)
                connection.execute(delete(table).where(table.c[name].in_(select(staging.c.wrapped))))


def _clear_features(connection: Connection, rows: pa.Table, of_every_item: bool) -> None:
    """Forget the stored values of the features that `rows` gives, even as empty."""
    table = schema.item_features
    if of_every_item:
        connection.execute(delete(table).where(table.c.feature.in_(pc.unique(rows["feature"]).to_pylist())))
        return
    keys = ["item_id", "feature"]
    with _staging(connection, table, rows.select(keys)) as staging:
        connection.execute(delete(table).where(tuple_(*table.c[*keys]).in_(select(staging))))
