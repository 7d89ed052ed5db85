import random
import sqlite3
import threading
import uuid
from contextlib import closing

import psycopg
import pyarrow as pa
import pytest
from sqlalchemy import make_url

from nightrec.pipeline.db import outputs, runs, schema
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.metrics import store_metrics
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.errors import AlreadyRunningError, NightrecError
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.run import open_run
from tests.db.support import QUICK
from tests.site import Site, random_ratings


def night_recommending(site, item, **sections):
    return site.fill(f"a: x5, b: x5 {item}5").run(**QUICK, **sections)


def states(site):
    return [state for (state,) in site.sql("SELECT state FROM nightrec_runs ORDER BY run_id")]


def stored_runs(site):
    return {run for o in schema.OUTPUTS for (run,) in site.sql(f"SELECT DISTINCT run_id FROM {o.rows.name}")}


def test_two_runs_are_kept_and_rollback_moves_between_them(site):
    for item in "pqr":
        night_recommending(site, item)
    assert (states(site), stored_runs(site)) == (["pruned", "kept", "published"], {2, 3})
    assert runs.rollback(site.database) == 2
    assert site.listed("a") == ["q"]
    for gone in (None, 1):
        with pytest.raises(NightrecError, match="these are stored: run 3"):
            runs.rollback(site.database, gone)
    runs.rollback(site.database, 3)
    assert site.listed("a") == ["r"]


def test_after_a_rollback_the_good_run_is_the_one_kept(site):
    for item in "pq":
        night_recommending(site, item)
    runs.rollback(site.database)
    night_recommending(site, "r")
    assert states(site) == ["kept", "pruned", "published"]


def test_a_failed_run_leaves_the_published_one_and_no_rows(site):
    night_recommending(site, "p", runs={"keep": 1})

    def fail_midway():
        with open_run(site.configure(runs={"keep": 1})) as run:
            with run.writing(schema.popular_items) as write:
                write(pa.table({"rank": [1], "item_id": ["half"], "score": [1.0]}))
            store_metrics(run.database, run.id, {"blend": {"ndcg": 1}})
            raise ValueError("a row's value")

    with pytest.raises(ValueError, match="row"):
        fail_midway()
    assert (states(site), stored_runs(site), site.listed("a")) == (["published", "failed"], {1}, ["p"])
    assert site.sql("SELECT * FROM nightrec_metrics") == []
    assert site.sql("SELECT error FROM nightrec_runs WHERE run_id = 2") == [("Stopped by ValueError.",)]


def test_a_retried_write_replaces_the_first_attempt(site, monkeypatch):
    monkeypatch.setattr(outputs, "_ROWS_PER_TRANSACTION", 7)
    with open_run(site.configure()) as run:
        for attempt in ("first", "second"):
            with run.writing(schema.popular_items) as write:
                write(pa.table({"rank": range(1, 251), "item_id": [attempt] * 250, "score": [0.1] * 250}))
        run.publish(Record(), {})
    assert site.sql("SELECT item_id, count(*) FROM nightrec_popular_items GROUP BY 1") == [("second", 250)]


def test_the_lock_keeps_out_runs_and_rollbacks(site):
    with exclusive(site.database):
        for attempt in (site.run, lambda: runs.rollback(site.database)):
            with pytest.raises(AlreadyRunningError):
                attempt()


def test_a_run_that_was_declared_dead_cannot_publish(site):
    with open_run(site.configure()) as run:
        site.sql("UPDATE nightrec_runs SET state = 'failed'")
        with pytest.raises(NightrecError, match="cannot publish"):
            run.publish(Record(), {})


def test_a_run_that_lost_its_lock_cannot_publish(postgres_url, tmp_path):
    site = Site(postgres_url, tmp_path)
    with open_run(site.configure()) as run:
        site.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database ON oid = database "
            "WHERE locktype = 'advisory' AND datname = current_database()"
        )
        for _ in range(2):
            with pytest.raises(NightrecError, match="lock went with it"):
                run.publish(Record(), {})
    assert states(site) == ["running"]


def test_a_collapsed_input_is_refused_until_forced(site):
    ratings = random_ratings(random.Random(0), 20, 20, 5)
    site.fill(ratings, exclusions=[("u0", "i0")]).run(**QUICK)
    site.fill(ratings[:70], exclusions=[]).run(**QUICK)
    with pytest.raises(NightrecError, match=r"ratings shrank by 31%.*from 70 rows to 48.*--force"):
        site.fill(ratings[:48]).run(**QUICK)
    site.run(force=True, **QUICK)
    assert states(site) == ["pruned", "kept", "failed", "published"]


def test_a_backup_that_left_out_the_lists_gets_them_back_with_the_next_night(site):
    site.fill(random_ratings(random.Random(0), 20, 20, 5)).run(**QUICK)
    before = site.outputs()
    site.sql(*(f"DELETE FROM {output.rows.name}" for output in schema.OUTPUTS))
    site.run(**QUICK)
    assert site.outputs() == before


def test_storage_stops_growing(site, monkeypatch):
    monkeypatch.setattr(runs, "HISTORY_LENGTH", 4)
    sizes = []
    for night in range(9):
        site.fill(random_ratings(random.Random(night), 60, 40, 8)).run(force=True, **QUICK)
        [(size,)] = site.sql(
            "PRAGMA page_count"
            if site.database.is_sqlite
            else "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relname ~ '^nightrec_run_'"
        )
        sizes.append(size)
    assert sizes[-1] <= 1.03 * float(sizes[4])
    assert len(states(site)) == 4


def test_a_polling_reader_always_sees_one_whole_run(site):
    night_recommending(site, "p")
    query = (
        "SELECT r.item_id, s.other_item_id FROM nightrec_recommendations AS r, nightrec_similar_items AS s "
        "WHERE r.user_id = 'a' AND s.item_id = 'x' AND s.measure = 'jaccard'"
    )
    seen, done = set(), threading.Event()

    def poll():
        while not done.wait(0.005):
            with site.database.reading() as connection:
                seen.add(tuple(map(tuple, connection.exec_driver_sql(query))))

    reader = threading.Thread(target=poll)
    reader.start()
    for item in "qrs":
        night_recommending(site, item)
    assert reader.is_alive()
    done.set()
    reader.join()
    assert {(("q", "q"),), (("r", "r"),)} <= seen <= {((item, item),) for item in "pqrs"}


def test_a_long_reader_neither_stops_a_run_nor_makes_rows_pile_up(postgres_url, tmp_path):
    site = Site(postgres_url, tmp_path)
    with psycopg.connect(postgres_url) as backup:
        backup.execute("SELECT * FROM nightrec_recommendations")
        for item in "pq":
            night_recommending(site, item, runs={"keep": 1})
        assert stored_runs(site) == {2}


def test_a_users_view_survives_runs_and_upgrades(site):
    site.sql("CREATE VIEW best AS SELECT item_id FROM nightrec_recommendations WHERE rank = 1")
    for item in "pqr":
        night_recommending(site, item)
        upgrade(site.database)
        assert site.sql("SELECT * FROM best") == [(item,)]


def test_a_role_that_owns_only_its_schema_can_run_and_its_grants_survive(postgres_url, tmp_path):
    owner, reader = (f"{name}_{uuid.uuid4().hex}" for name in ("owner", "reader"))
    url = make_url(postgres_url).set(username=owner, password="pw").render_as_string(hide_password=False)
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(
            f"""CREATE ROLE {owner} LOGIN PASSWORD 'pw'; CREATE ROLE {reader};
            CREATE SCHEMA "My recs" AUTHORIZATION {owner}; REVOKE CREATE ON SCHEMA public FROM PUBLIC"""
        )
        site = Site(url, tmp_path, "My recs")
        site.sql(
            f'GRANT USAGE ON SCHEMA "My recs" TO {reader}',
            f"GRANT SELECT ON nightrec_recommendations TO {reader}",
        )
        for item in "pqr":
            night_recommending(site, item, database_schema="My recs")
        admin.execute(f"SET ROLE {reader}")
        assert admin.execute('SELECT item_id FROM "My recs".nightrec_recommendations').fetchall() == [("r",)]
        admin.execute(f"RESET ROLE; DROP OWNED BY {owner}, {reader}; DROP ROLE {owner}, {reader}")


def test_only_files_that_we_create_are_switched_to_wal(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE t (x)")
    for name, mode in (("theirs", "delete"), ("ours", "wal")):
        site = Site(f"sqlite:///{name}.db", tmp_path)
        night_recommending(site, "p")
        assert site.sql("PRAGMA journal_mode") == [(mode,)]
