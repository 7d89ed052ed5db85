"""Events, related items, shelves and outcomes. On Postgres, plain tables replace partitions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Each view of revision 0001, and the key of its rows within a run.
KEYS = {
    "recommendations": "user_id, rank",
    "model_recommendations": "user_id, model, rank",
    "similar_items": "item_id, measure, rank",
    "similar_users": "user_id, measure, rank",
    "popular_items": "rank",
}
UNCHANGED = ("ratings", "items", "item_features", "exclusions", "runs", "metrics")
NEW_TABLES = ("events", "run_related_items", "run_shelves", "outcomes", "experiments", "experiment_users")
NEW_VIEWS = ("related_items", "shelves")
GRANTS = """
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END,
           privilege_type, is_grantable
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE oid = to_regclass(:name)"""


def upgrade() -> None:
    create_events()
    create_related_items()
    create_shelves()
    create_outcomes()
    create_experiments()
    if op.get_bind().dialect.name == "postgresql":
        op.execute("SET LOCAL statement_timeout = 0")
        let_backups_read_the_new_tables()
        replace_partitioned_tables()
        keep_one_owner()
        for name in (*UNCHANGED, *NEW_TABLES, *(f"run_{view}" for view in KEYS)):
            # To give pages back, VACUUM takes a lock that stops readers, on a standby too.
            op.execute(
                f"ALTER TABLE nightrec_{name} SET (vacuum_truncate = false, toast.vacuum_truncate = false)"
            )
    # Last, because readers wait from here until the commit.
    op.add_column("nightrec_items", sa.Column("description", sa.Text))
    op.add_column("nightrec_items", sa.Column("boost", sa.Double))
    op.add_column("nightrec_runs", sa.Column("warning", sa.Text))


def create_events() -> None:
    op.create_table(
        "nightrec_events",
        sa.Column("user_id", sa.Text),
        sa.Column("item_id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text),
        sa.Column("occurred_at", sa.DateTime(timezone=True)),
        sa.Column("order_id", sa.Text),
        sa.Column(
            "event_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), sa.Identity(), primary_key=True
        ),
    )
    op.create_index("nightrec_events_user", "nightrec_events", ["user_id"])


def create_related_items() -> None:
    op.create_table(
        "nightrec_run_related_items",
        sa.Column("run_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_id", sa.Text, primary_key=True),
        sa.Column("relation", sa.Text, primary_key=True),
        sa.Column("rank", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("other_item_id", sa.Text, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE {view('related_items', 'relation, item_id, rank, other_item_id, score')}")


def create_shelves() -> None:
    op.create_table(
        "nightrec_run_shelves",
        sa.Column("run_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("shelf", sa.Text, primary_key=True),
        sa.Column("rank", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_id", sa.Text, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("because_item_id", sa.Text),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE {view('shelves', 'shelf, user_id, rank, item_id, score, reason, because_item_id')}")


def create_outcomes() -> None:
    counts = ("run_id", "goal_events", "active_users", "list_hits", "popular_hits", "other_users")
    op.create_table(
        "nightrec_outcomes",
        sa.Column("period_start", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("period_end", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
        sqlite_with_rowid=False,
    )


def create_experiments() -> None:
    counts = ("treatment_users", "control_users", "treatment_events", "control_events")
    op.create_table(
        "nightrec_experiments",
        sa.Column("experiment", sa.Text, primary_key=True),
        sa.Column("control", sa.Text, nullable=False),
        sa.Column("control_share", sa.Double, nullable=False),
        sa.Column("period_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("period_end", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in counts),
        *(sa.Column(name, sa.Double) for name in ("lift", "lift_low", "lift_high", "days_left")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nightrec_experiment_users",
        sa.Column("experiment", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("arm", sa.Text, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("joined_at", sa.DateTime(timezone=True), nullable=False),
        sqlite_with_rowid=False,
    )


def view(name: str, columns: str) -> str:
    return (
        f"VIEW nightrec_{name} AS SELECT {columns} FROM nightrec_run_{name} "
        "WHERE run_id = (SELECT run_id FROM nightrec_runs WHERE state = 'published')"
    )


def let_backups_read_the_new_tables() -> None:
    """Whoever could read every table still can."""
    readers = (
        {role for role, right, _ in grants(f"nightrec_{name}") if right == "SELECT"}
        for name in (*UNCHANGED, *(f"run_{view}" for view in KEYS))
    )
    for role in set.intersection(*readers):
        for name in (*NEW_TABLES, *NEW_VIEWS):
            execute(f"GRANT SELECT ON nightrec_{name} TO {role}")
    # pg_dump reads it, and a grant on all tables leaves it out. It tells no more than pg_class does.
    op.execute("GRANT SELECT ON SEQUENCE nightrec_events_event_id_seq TO PUBLIC")


def replace_partitioned_tables() -> None:
    """The views are pointed at the new tables and never dropped, so what users built on them stays."""
    # Readers wait from the first swap on, so the rows are copied before it. But a subscriber would be
    # sent those rows under a name that it does not know.
    is_published = op.get_bind().scalar(
        sa.text("SELECT count(*) FROM pg_publication_tables WHERE tablename = 'nightrec_run_related_items'")
    )
    for name in KEYS:
        op.execute(f"CREATE TABLE nightrec_new_{name} (LIKE nightrec_run_{name})")
        if not is_published:
            copy(name, "run", "new")
    for name in KEYS:
        swap(name)
        if is_published:
            copy(name, "old", "run")
        carry_over_grants_and_publications(name)
        op.execute(f"DROP TABLE nightrec_old_{name}")
        op.execute(f"ALTER INDEX nightrec_new_{name}_pkey RENAME TO nightrec_run_{name}_pkey")


def copy(name: str, source: str, target: str) -> None:
    table, key = f"nightrec_{target}_{name}", f"run_id, {KEYS[name]}"
    op.execute(f"INSERT INTO {table} SELECT * FROM nightrec_{source}_{name}")
    op.execute(f"ALTER TABLE {table} ADD CONSTRAINT nightrec_new_{name}_pkey PRIMARY KEY ({key})")
    op.execute(f"ANALYZE {table}")


def swap(name: str) -> None:
    columns = ", ".join(each["name"] for each in sa.inspect(op.get_bind()).get_columns(f"nightrec_{name}"))
    # Readers lock the view before the table. Taking the locks in their order rules out a deadlock.
    op.execute(f"CREATE OR REPLACE {view(name, columns)}")
    op.rename_table(f"nightrec_run_{name}", f"nightrec_old_{name}")
    op.rename_table(f"nightrec_new_{name}", f"nightrec_run_{name}")
    op.execute(f"CREATE OR REPLACE {view(name, columns)}")


def carry_over_grants_and_publications(name: str) -> None:
    old, new = f"nightrec_old_{name}", f"nightrec_run_{name}"
    for role, right, is_grantable in grants(old):
        execute(f"GRANT {right} ON {new} TO {role}{' WITH GRANT OPTION' if is_grantable else ''}")
    naming_it = sa.text(
        "SELECT quote_ident(pubname) FROM pg_publication AS p JOIN pg_publication_rel ON prpubid = p.oid "
        "WHERE prrelid = to_regclass(:name) AND pg_has_role(pubowner, 'USAGE')"
    )
    for publication in op.get_bind().scalars(naming_it, {"name": old}).all():
        execute(f"ALTER PUBLICATION {publication} ADD TABLE {new}")


def keep_one_owner() -> None:
    """An administrator may be upgrading for the nightly role, which can vacuum only what it owns."""
    owner = op.get_bind().scalar(
        sa.text("SELECT relowner::regrole::text FROM pg_class WHERE oid = 'nightrec_runs'::regclass")
    )
    for name in (*NEW_TABLES, *NEW_VIEWS, *(f"run_{view}" for view in KEYS)):
        execute(f"ALTER TABLE nightrec_{name} OWNER TO {owner}")


def grants(table: str) -> list[tuple[str, str, bool]]:
    return [tuple(row) for row in op.get_bind().execute(sa.text(GRANTS), {"name": table})]


def execute(statement: str) -> None:
    """For a statement with the user's own names in it, which may hold a colon."""
    op.execute(statement.replace(":", r"\:"))
