"""The tables. `migrations/` creates them, and a test keeps the two in step."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Identity,
    Index,
    Integer,
    MetaData,
    Table,
    TableClause,
    Text,
    column,
    table,
    text,
    true,
)

PREFIX = "nightrec_"
VERSION_TABLE = f"{PREFIX}alembic_version"

metadata = MetaData()


def _table(name: str, *columns: Column[Any] | Index) -> Table:
    return Table(PREFIX + name, metadata, *columns, sqlite_with_rowid=False)


def _key(name: str, kind: type[Text | Integer] = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: type[Text | Integer | Double[float]]) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _time(name: str, primary_key: bool = False) -> Column[Any]:
    return Column(name, DateTime(timezone=True), primary_key=primary_key, nullable=False)


# Inputs

ratings = _table(
    "ratings",
    _key("user_id"),
    _key("item_id"),
    Column("rating", Double),
    Column("rated_at", DateTime(timezone=True)),
)
events = Table(
    f"{PREFIX}events",
    metadata,
    Column("user_id", Text),
    _required("item_id", Text),
    Column("kind", Text),
    Column("occurred_at", DateTime(timezone=True)),
    Column("order_id", Text),
    # The database fills it in. Without a key, a subscriber would scan the table for each deleted row.
    Column("event_id", BigInteger().with_variant(Integer, "sqlite"), Identity(), primary_key=True),
    Index(f"{PREFIX}events_user", "user_id"),
)
items = _table(
    "items",
    _key("item_id"),
    Column("title", Text),
    Column("available", Boolean, nullable=False, server_default=true()),
    Column("description", Text),
    Column("boost", Double),
)
item_features = _table("item_features", _key("item_id"), _key("feature"), _key("value"))
exclusions = _table("exclusions", _key("user_id"), _key("item_id"))

# History

_IS_PUBLISHED = text("state = 'published'")

runs = _table(
    "runs",
    _key("run_id", Integer),
    _required("state", Text),
    _time("started_at"),
    Column("finished_at", DateTime(timezone=True)),
    Column("error", Text),
    Column("prefect_run_id", Text),
    Column("counts", JSON),
    Column("timings", JSON),
    Column("notes", JSON),
    Column("settings", JSON),
    Column("warning", Text),
    # The one published row is the pointer that the output views follow.
    Index(
        f"{PREFIX}runs_published",
        "state",
        unique=True,
        sqlite_where=_IS_PUBLISHED,
        postgresql_where=_IS_PUBLISHED,
    ),
)
metrics = _table(
    "metrics", _key("run_id", Integer), _key("model"), _key("metric"), _required("value", Double)
)
outcomes = _table(
    "outcomes",
    _time("period_start", primary_key=True),
    _time("period_end"),
    _required("run_id", Integer),
    _required("goal_events", Integer),
    _required("active_users", Integer),
    _required("list_hits", Integer),
    _required("popular_hits", Integer),
    _required("other_users", Integer),
)
experiments = _table(
    "experiments",
    _key("experiment"),
    _required("control", Text),
    _required("control_share", Double),
    _time("period_start"),
    _time("period_end"),
    _required("treatment_users", Integer),
    _required("control_users", Integer),
    _required("treatment_events", Integer),
    _required("control_events", Integer),
    Column("lift", Double),
    Column("lift_low", Double),
    Column("lift_high", Double),
    Column("days_left", Double),
)
experiment_users = _table(
    "experiment_users",
    _key("experiment"),
    _key("user_id"),
    _required("arm", Text),
    _required("run_id", Integer),
    _time("joined_at"),
)


# Outputs


class Output:
    """A result: the table that holds every kept run's rows, and the view on the published run."""

    def __init__(self, name: str, *columns: Column[Any]) -> None:
        self.name = name
        self.view: TableClause = table(PREFIX + name, *(column(c.name, c.type) for c in columns))
        self.rows = _table(f"run_{name}", _key("run_id", Integer), *columns)


def _similar(kind: str) -> Output:
    return Output(
        f"similar_{kind}s",
        _key(f"{kind}_id"),
        _key("measure"),
        _key("rank", Integer),
        _required(f"other_{kind}_id", Text),
        _required("score", Double),
        _required("similarity", Double),
        _required("overlap", Integer),
    )


recommendations = Output(
    "recommendations",
    _key("user_id"),
    _key("rank", Integer),
    _required("item_id", Text),
    _required("score", Double),
    _required("model", Text),
    _required("reason", Text),
    Column("because_item_id", Text),
)
model_recommendations = Output(
    "model_recommendations",
    _key("user_id"),
    _key("model"),
    _key("rank", Integer),
    _required("item_id", Text),
    _required("score", Double),
)
similar_items = _similar("item")
similar_users = _similar("user")
related_items = Output(
    "related_items",
    _key("item_id"),
    _key("relation"),
    _key("rank", Integer),
    _required("other_item_id", Text),
    _required("score", Double),
)
shelves = Output(
    "shelves",
    _key("user_id"),
    _key("shelf"),
    _key("rank", Integer),
    _required("item_id", Text),
    _required("score", Double),
    _required("reason", Text),
    Column("because_item_id", Text),
)
popular_items = Output(
    "popular_items", _key("rank", Integer), _required("item_id", Text), _required("score", Double)
)

OUTPUTS = (
    recommendations,
    model_recommendations,
    similar_items,
    similar_users,
    related_items,
    shelves,
    popular_items,
)
