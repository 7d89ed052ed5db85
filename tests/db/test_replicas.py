"""Logical replication, a hot standby and backups go on working, night after night."""

import subprocess
import uuid
from contextlib import contextmanager

import psycopg
import pytest

from nightrec.pipeline.db import runs, schema
from nightrec.pipeline.db.erasure import forget
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.errors import NightrecError
from tests.conftest import skip_or_fail
from tests.db.support import QUICK, as_the_first_release_left_it, database_at, publish, shown
from tests.postgres import PostgresServer, changed, find_binaries, new_database, sql, wait_until
from tests.site import Site

LISTS = "SELECT DISTINCT item_id FROM nightrec_recommendations"


@pytest.fixture(scope="module")
def primary():
    if not find_binaries():
        skip_or_fail("Replication skipped: install Postgres")
    # Without autovacuum, whatever happens here is nightrec's doing.
    options = "-c fsync=off -c wal_level=logical -c autovacuum=off -c wal_retrieve_retry_interval=50ms"
    with PostgresServer(options) as server:
        yield server


@pytest.fixture
def shop(primary):
    with new_database(primary.url) as url:
        sql(url, "CREATE TABLE orders (id int PRIMARY KEY)")
        yield url


@pytest.fixture
def copy(primary):
    with new_database(primary.url) as url:
        sql(url, "CREATE TABLE orders (id int PRIMARY KEY)")
        yield url


@contextmanager
def subscribed(shop, copy, published="ALL TABLES", options=""):
    """Gives a function that waits for a new row of the application's to arrive."""
    sql(shop, f"CREATE PUBLICATION everything FOR {published} {options}")
    sql(shop, "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')")
    sql(
        copy,
        f"CREATE SUBSCRIPTION copy CONNECTION '{shop}' PUBLICATION everything "
        "WITH (create_slot = false, copy_data = false)",
    )

    def catch_up():
        [(order,)] = sql(shop, "INSERT INTO orders SELECT count(*) FROM orders RETURNING id")
        wait_until(lambda: sql(copy, "SELECT 1 FROM orders WHERE id = %s", [order]))

    try:
        yield catch_up
    finally:
        sql(copy, "DROP SUBSCRIPTION copy")


def follow_the_documented_steps(shop, copy, monkeypatch):
    upgrade(database_at(copy))
    with monkeypatch.context() as patch:
        patch.setenv("PGOPTIONS", "-c nightrec.subscribers=ready")
        upgrade(database_at(shop))
    sql(copy, "ALTER SUBSCRIPTION copy REFRESH PUBLICATION WITH (copy_data = false)")


def test_a_subscriber_keeps_up_from_the_first_night_on(shop, copy, tmp_path, monkeypatch):
    with subscribed(shop, copy) as catch_up:
        with pytest.raises(NightrecError, match=r"publication 'everything'.*nightrec init"):
            upgrade(database_at(shop))
        catch_up()
        follow_the_documented_steps(shop, copy, monkeypatch)
        catch_up()
        site = Site(shop, tmp_path)
        for item in "pqr":
            site.fill(f"a: x5, b: x5 {item}5").run(**QUICK)
        runs.rollback(site.database)
        site.sql("INSERT INTO nightrec_events (user_id, item_id) VALUES ('b', 'x'), ('b', 'x'), (NULL, 'x')")
        forget(site.database, "b")
        catch_up()
        assert sql(copy, LISTS) == [("q",)]
        for table in schema.metadata.tables.values():
            rows = f"SELECT t::text FROM {table.name} AS t ORDER BY 1"
            assert sql(copy, rows) == sql(shop, rows)


@pytest.mark.parametrize(
    "published", ["ALL TABLES", "TABLE orders, nightrec_runs, nightrec_run_recommendations"]
)
def test_a_first_release_database_that_is_replicated_upgrades(shop, copy, monkeypatch, published):
    for url in (shop, copy):
        as_the_first_release_left_it(database_at(url))
    with subscribed(shop, copy, published, "WITH (publish_via_partition_root)") as catch_up:
        with pytest.raises(NightrecError, match="subscriber"):
            publish(database_at(shop), "refused")
        follow_the_documented_steps(shop, copy, monkeypatch)
        catch_up()
        assert sql(copy, LISTS) == [("old 2",)]
        publish(database_at(shop), "new")
        catch_up()
        assert sql(
            copy, "SELECT run_id, count(*) FROM nightrec_run_recommendations GROUP BY 1 ORDER BY 1"
        ) == [
            (2, 3),
            (3, 3),
        ]


def test_a_slow_reader_on_a_standby_holds_up_nobody(primary, shop):
    database = database_at(shop)
    publish(database, "first", 2000, keep=1)
    with PostgresServer("-c fsync=off -c hot_standby_feedback=on", standby_of=primary) as server:
        standby = changed(shop, port=server.port, query={"options": "-clock_timeout=1s"})
        wait_until(lambda: sql(shop, "SELECT 1 FROM pg_stat_replication WHERE backend_xmin IS NOT NULL"))
        with psycopg.connect(standby) as slow:
            # Between its statements it holds locks but no snapshot, so VACUUM is free to empty pages.
            for output in schema.OUTPUTS:
                slow.execute(f"SELECT count(*) FROM {output.view.name}")
            for label, length in (("second", 2000), ("third", 3), ("fourth", 3), ("fifth", 3)):
                publish(database, label, length, keep=1)
                wait_until(lambda: sql(standby, LISTS) == [(label,)], 20)  # noqa: B023
            assert slow.execute(LISTS).fetchall() == [("fifth",)]


def test_a_night_runs_no_ddl_and_logs_no_exclusive_lock(primary, shop, tmp_path):
    """A standby replays each exclusive lock that the primary logs."""
    site = Site(shop, tmp_path)
    sql(
        shop,
        "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''DDL''; END';"
        "CREATE EVENT TRIGGER no_ddl ON ddl_command_start EXECUTE FUNCTION refuse()",
    )
    [(start,)] = sql(shop, "SELECT pg_current_wal_insert_lsn()")
    for item in "pq":
        site.fill(f"a: x5, b: x5 {item}5").run(force=True, runs={"keep": 1}, **QUICK)
    for label, length in (("large", 2000), ("small", 3), ("larger", 4000)):
        publish(site.database, label, length, keep=1)
    [(end,)] = sql(shop, "SELECT pg_current_wal_flush_lsn()")
    command = [primary.binaries / "pg_waldump", "-p", primary.folder / "data", "-s", start, "-e", end]
    log = subprocess.run(command, capture_output=True, text=True).stdout
    assert "DELETE" in log
    assert "desc: LOCK xid" not in log


def test_storage_stays_flat_without_autovacuum_and_look_ups_use_the_index(shop):
    database, sizes = database_at(shop), []
    for night in range(10):
        publish(database, str(night), 10_000, only=[schema.recommendations])
        sizes += sql(shop, "SELECT pg_total_relation_size('nightrec_run_recommendations')")[0]
        plan = sql(shop, "EXPLAIN SELECT * FROM nightrec_recommendations WHERE user_id = 'k00007'")
        assert "Index Cond: ((run_id = " in str(plan)
        assert "AND (user_id = 'k00007'" in str(plan)
    assert sizes[-1] <= 1.02 * sizes[4] <= 4 * sizes[0]


@pytest.mark.parametrize("install", [as_the_first_release_left_it, upgrade], ids=["upgraded", "new"])
def test_a_backup_role_goes_on_working(primary, shop, install):
    database, role = database_at(shop), f"backup_{uuid.uuid4().hex}"
    install(database)
    sql(
        shop, f"CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}"
    )
    for label in ("first night", "second night"):
        publish(database, label)
        command = [primary.binaries / "pg_dump", changed(shop, username=role, password="pw")]
        assert label in subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert shown(database) == {"second night"}
