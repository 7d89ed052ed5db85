"""The input tables, the history, and the outputs with their views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# Each output's view, with its columns in the order that users see.
VIEWS = {
    "recommendations": "user_id, rank, item_id, score, model, reason, because_item_id",
    "model_recommendations": "model, user_id, rank, item_id, score",
    "similar_items": "measure, item_id, rank, other_item_id, score, similarity, overlap",
    "similar_users": "measure, user_id, rank, other_user_id, score, similarity, overlap",
    "popular_items": "rank, item_id, score",
}


def upgrade() -> None:
    create_inputs()
    create_history()
    create_outputs()
    for name, columns in VIEWS.items():
        op.execute(
            f"CREATE VIEW nightrec_{name} AS SELECT {columns} FROM nightrec_run_{name} "
            "WHERE run_id = (SELECT run_id FROM nightrec_runs WHERE state = 'published')"
        )


def create_inputs() -> None:
    create(
        "ratings",
        key("user_id"),
        key("item_id"),
        sa.Column("rating", sa.Double),
        sa.Column("rated_at", sa.DateTime(timezone=True)),
    )
    create(
        "items",
        key("item_id"),
        sa.Column("title", sa.Text),
        sa.Column("available", sa.Boolean, nullable=False, server_default=sa.true()),
    )
    create("item_features", key("item_id"), key("feature"), key("value"))
    create("exclusions", key("user_id"), key("item_id"))


def create_history() -> None:
    create(
        "runs",
        key("run_id", sa.Integer),
        required("state", sa.Text),
        required("started_at", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        *(sa.Column(name, sa.Text) for name in ("error", "prefect_run_id")),
        *(sa.Column(name, sa.JSON) for name in ("counts", "timings", "notes", "settings")),
    )
    published = sa.text("state = 'published'")
    op.create_index(
        "nightrec_runs_published",
        "nightrec_runs",
        ["state"],
        unique=True,
        sqlite_where=published,
        postgresql_where=published,
    )
    create("metrics", key("run_id", sa.Integer), key("model"), key("metric"), required("value", sa.Double))


def create_outputs() -> None:
    create_output(
        "recommendations",
        key("user_id"),
        *ranked("item_id"),
        required("model", sa.Text),
        required("reason", sa.Text),
        sa.Column("because_item_id", sa.Text),
    )
    create_output("model_recommendations", key("user_id"), key("model"), *ranked("item_id"))
    for kind in ("item", "user"):
        create_output(
            f"similar_{kind}s",
            key(f"{kind}_id"),
            key("measure"),
            *ranked(f"other_{kind}_id"),
            required("similarity", sa.Double),
            required("overlap", sa.Integer),
        )
    create_output("popular_items", *ranked("item_id"))


def create(name: str, *columns: sa.Column[Any], **options: Any) -> None:
    op.create_table(f"nightrec_{name}", *columns, sqlite_with_rowid=False, **options)


def create_output(name: str, *columns: sa.Column[Any]) -> None:
    create(f"run_{name}", key("run_id", sa.Integer), *columns, postgresql_partition_by="LIST (run_id)")


def ranked(listed: str) -> list[sa.Column[Any]]:
    return [key("rank", sa.Integer), required(listed, sa.Text), required("score", sa.Double)]


def key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)
