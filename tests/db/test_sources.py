import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing

import psycopg
import pytest

from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.db.sources import titles
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError
from tests.site import Site

NOON = 1_704_110_400  # 2024-01-01 12:00 UTC


def read(site, name, query):
    rows = getattr(read_inputs(site.configure(sources={name: query})), name)
    rows = rows.select([name for name in rows.column_names if name not in ("quantity", "description")])
    return [tuple(row.values()) for row in rows.to_pylist()]


def test_sqlite_columns_may_mix_types_however_late(sqlite_url, tmp_path):
    site = Site(sqlite_url, tmp_path)
    site.sql(
        "CREATE TABLE r (user_id, item_id, rating, rated_at)",
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000) "
        "INSERT INTO r SELECT i, i, NULL, NULL FROM n",
        f"INSERT INTO r VALUES ({2**53 + 1}, 7.0, 4, {NOON}), ('007', 1.5, '4.5', '2024-01-01T13:00+01:00'), "
        f"(x'0aff', 'x', '', '{NOON}'), ('b', 'x', '4 stars', 'yesterday'), ('c', 'x', 2.5, '')",
    )
    assert read(site, "ratings", "SELECT * FROM r")[70000:] == [
        (str(2**53 + 1), "7", 4, NOON),
        ("007", "1.5", 4.5, NOON),
        ("0aff", "x", None, NOON),
        ("b", "x", float("inf"), float("inf")),
        ("c", "x", 2.5, None),
    ]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (f"{2**53 + 1}, 7.00::numeric(5, 2), 4::smallint, '2024-01-01 13:00+01'::timestamptz",
         (str(2**53 + 1), "7", 4, NOON)),
        (f"'{uuid.UUID(int=1)}'::uuid, 'x'::char(3), 4.3::real, '2024-01-01 12:00'::timestamp(0)",
         (str(uuid.UUID(int=1)), "x", 4.3, NOON)),
        ("'a'::varchar, 1, 4.5::numeric(2, 1), '2024-01-01'::date", ("a", "1", 4.5, NOON - 43_200)),
        ("'a', 1, true, '2024-01-01T12:00:00Z'::text", ("a", "1", 1, NOON)),
        (f"'a', 1, '3'::text, {NOON}::bigint", ("a", "1", 3, NOON)),
        ("'a', 1, NULL, 'infinity'::timestamp", ("a", "1", None, None)),
    ],
)  # fmt: skip
def test_postgres_types(postgres_url, tmp_path, columns, expected):
    query = f"SELECT * FROM (VALUES ({columns})) AS r (user_id, item_id, rating, rated_at)"
    assert read(Site(postgres_url, tmp_path), "ratings", query) == [expected]


def test_a_number_and_its_text_are_one_item(site):
    ratings = "SELECT 1 AS user_id, 7 AS item_id"
    features = "SELECT '7' AS item_id, 'red' AS colour UNION SELECT '8', 'red'"
    site.run(sources={"ratings": ratings, "item_features": features})
    assert site.listed("1", "naive_bayes") == ["8"]


def test_wide_features_with_arrays(site):
    tags = """'["a", "b"]'""" if site.database.is_sqlite else "ARRAY['a', 'b']"
    query = f"""SELECT 1 AS item_id, '[sic' AS "maker's", 9.5 AS price, {tags} AS tags, trim(NULL) AS z"""
    rows = read(site, "item_features", query)
    assert sorted(rows) == [
        ("1", "maker's", "[sic"),
        ("1", "price", "9.5"),
        ("1", "tags", "a"),
        ("1", "tags", "b"),
    ]


def test_a_query_is_taken_as_written(site):
    query = "WITH t AS (SELECT 'x' AS \"Item_ID\", '5% :off?' AS title) SELECT * FROM t; -- the end\n"
    assert read(site, "items", query) == [("x", "5% :off?", "true", None)]
    assert titles(site.configure(sources={"items": query}), ["x", "y"]) == {"x": "5% :off?"}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            "SELECT 1 AS customer, 2 AS item_id",
            "sources.ratings has no column user_id; it has customer, item_id",
        ),
        ("SELECT 1 AS user_id, 2 AS item_id, 1 AS stars", "no column rat.*stars"),
        ("SELECT * FROM nowhere", "sources.ratings.*nowhere"),
        (
            "SELECT 1 AS user_id, 2 AS item_id, 'great' AS rating",
            "cannot be read|invalid text representation",
        ),
        ("DELETE FROM nightrec_ratings RETURNING user_id, item_id", "syntax error"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(site, query, message):
    site.fill("a: x5, b: x5 y5").run()
    with pytest.raises(NightrecError, match=message) as failure:
        site.run(sources={"ratings": query})
    assert not isinstance(failure.value, TransientDatabaseError)
    assert "great" not in str(failure.value)
    assert (site.listed("a"), site.sql("SELECT count(*) FROM nightrec_ratings")) == (["y"], [(3,)])


def test_postgres_sources_cannot_write(postgres_url, tmp_path):
    site = Site(postgres_url, tmp_path)
    site.sql("CREATE SEQUENCE counter")
    with pytest.raises(NightrecError, match="read-only"):
        read(site, "ratings", "SELECT nextval('counter') AS user_id, 1 AS item_id")


def test_sources_can_be_another_database(site, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop #1.db")) as shop:
        shop.execute(
            "CREATE TABLE r AS SELECT 'a' AS user_id, 'x' AS item_id UNION VALUES ('b', 'y'), ('b', 'z')"
        )
    site.fill(exclusions=[("a", "y")]).run(
        sources={"url": "sqlite:///shop #1.db", "ratings": "SELECT * FROM r"}
    )
    assert site.listed("a") == ["z"]


def test_all_inputs_come_from_one_snapshot(postgres_url, tmp_path):
    site = Site(postgres_url, tmp_path).fill("a: x5")
    waits = "SELECT user_id, item_id FROM nightrec_ratings, pg_advisory_xact_lock_shared(1)"
    with psycopg.connect(postgres_url, autocommit=True) as application:
        application.execute("SELECT pg_advisory_lock(1)")

        def write_while_ratings_are_read():
            while not application.execute(
                "SELECT 1 FROM pg_locks WHERE objid = 1 AND NOT granted"
            ).fetchall():
                time.sleep(0.01)
            application.execute(
                "INSERT INTO nightrec_exclusions VALUES ('a', 'y'); SELECT pg_advisory_unlock(1)"
            )

        threading.Thread(target=write_while_ratings_are_read, daemon=True).start()
        assert len(read_inputs(site.configure(sources={"ratings": waits})).exclusions) == 0
    assert len(read_inputs(site.configure()).exclusions) == 1


def test_reading_does_not_drop_this_processs_sqlite_locks(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as ours:
        ours.execute("CREATE TABLE t (x)")
        site = Site("sqlite:///app.db", tmp_path).fill("a: x5")
        ours.execute("BEGIN IMMEDIATE")
        assert len(read_inputs(site.configure()).ratings) == 1
        writer = "import sqlite3; sqlite3.connect('app.db', timeout=0).execute('BEGIN IMMEDIATE')"
        other = subprocess.run([sys.executable, "-c", writer], cwd=tmp_path, capture_output=True, text=True)
    assert "database is locked" in other.stderr
    assert "adbc_driver_sqlite" not in sys.modules


def test_sqlite_inputs_come_from_one_snapshot_too(sqlite_url, tmp_path):
    site = Site(sqlite_url, tmp_path)
    site.sql("CREATE TABLE clock AS SELECT 0 AS ticks")
    slow = (
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000) "
        "SELECT i AS user_id, ticks AS item_id FROM clock, n"
    )
    settings, done = (
        site.configure(
            sources={"ratings": slow, "items": "SELECT ticks AS item_id FROM clock", "exclusions": slow}
        ),
        threading.Event(),
    )

    def tick():
        while not done.wait(0.002):
            site.sql("UPDATE clock SET ticks = ticks + 1")

    writer = threading.Thread(target=tick)
    writer.start()
    inputs = read_inputs(settings)
    done.set()
    writer.join()
    seen = {rows["item_id"][0].as_py() for rows in (inputs.ratings, inputs.items, inputs.exclusions)}
    assert len(seen) == 1
    assert int(seen.pop()) < site.sql("SELECT ticks FROM clock")[0][0]
