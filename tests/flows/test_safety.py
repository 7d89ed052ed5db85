"""Whatever happens to a run, readers see one whole run, and the next run needs no help."""

import json
import signal
import threading
import time
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest
from prefect import get_client
from prefect.states import Running

from nightrec.flows import reconciling
from nightrec.flows.flow import nightly
from nightrec.pipeline.db.runs import DIED, published_run
from nightrec.pipeline.db.schema import OUTPUTS
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError
from tests.flows import accidents
from tests.flows.support import QUICK, Shop, when_stage_starts
from tests.postgres import PostgresServer

pytestmark = pytest.mark.usefixtures("prefect_server")

SIZES = "SELECT " + ", ".join(f"(SELECT count(*) FROM {output.view.name})" for output in OUTPUTS)


def shape(number):
    """Settings that give every output another size, so that sizes tell runs apart and show a mixture."""
    return {"NIGHTREC_RECOMMENDATIONS__TOP_K": str(number), "NIGHTREC_SIMILARITY__NEIGHBORS": str(number)}


def published_sizes(shop):
    written = published_run(shop.database)["counts"]["written"]
    return tuple(written.get(output.name, 0) for output in OUTPUTS)


@contextmanager
def polling(shop, tolerated=()):
    """Everything that a reader saw meanwhile, errors included."""
    database, seen, done = shop.database, set(), threading.Event()

    def poll():
        while not done.is_set():
            try:
                with suppress(*tolerated), database.explaining_failures(), database.connect() as connection:
                    while not done.wait(0.05):
                        with database.begin(connection, write=False):
                            seen.add(tuple(connection.exec_driver_sql(SIZES).one()))
            except Exception as error:
                seen.add(error)
            time.sleep(0.02)

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        yield seen
        time.sleep(0.3)
    finally:
        done.set()
        reader.join()


def stored_runs(shop):
    return {run for output in OUTPUTS for (run,) in shop.execute(f"SELECT run_id FROM {output.rows.name}")}


def test_a_run_killed_at_any_stage_leaves_whole_lists_and_is_tidied_away(database_url, tmp_path, api):
    shop = Shop(tmp_path, database_url, QUICK)
    nightly(str(shop.config))
    write_nothing = ("outcomes", "experiment", "learn", "evaluate", "fit models")
    stages = [name for name in published_run(shop.database)["timings"] if name not in write_nothing]
    before_publishing = [accidents.INSIDE_A_WRITE, *stages[: stages.index("publish")]]
    before_publishing.append(accidents.INSIDE_PUBLISHING)
    whole = [published_sizes(shop)]

    def kill_at(point, size):
        run = accidents.start(accidents.killed_at, point, str(shop.config), shape(size))
        assert accidents.exit_code(run) == -signal.SIGKILL, point

    with polling(shop) as seen:
        for point in before_publishing:
            kill_at(point, 2)
            assert shop.execute(SIZES) == whole, point
        status = shop.command("status")
        assert (status.exit_code, DIED in status.stdout) == (1, True)
        for size, point in enumerate(stages[stages.index("publish") :], start=3):
            kill_at(point, size)
            assert published_sizes(shop) not in whole, point
            whole.append(published_sizes(shop))
        last = nightly(str(shop.config))

    assert len(seen) > 1
    assert seen <= set(whole)
    assert stored_runs(shop) == {last - 1, last}
    assert shop.states().count("failed") == len(before_publishing)
    for run_id, state in enumerate(shop.states(), start=1):
        in_prefect = api.get(f"/flow_runs/{shop.prefect_run(run_id)}").json()["state_type"]
        assert in_prefect == ("FAILED" if state == "failed" else "COMPLETED"), run_id
    assert api.get(f"/flow_runs/{shop.prefect_run(2)}").json()["state"]["message"] == DIED


def test_a_second_run_and_a_rollback_are_refused_while_one_runs(database_url, tmp_path):
    shop = Shop(tmp_path, database_url, QUICK)
    nightly(str(shop.config))
    answers = []

    def intrude():
        answers.append(accidents.exit_code(accidents.start(accidents.racing, str(shop.config), line)))
        with pytest.raises(NightrecError, match="under way"):
            shop.command("rollback")
        answers.append(json.loads(shop.command("runs", "-f", "json").stdout)[0]["state"])

    line = accidents.barrier(1)
    with polling(shop) as seen, when_stage_starts("publish", intrude):
        nightly(str(shop.config))

    assert answers == [3, "running"]
    assert shop.states() == ["kept", "published"]
    assert seen == {published_sizes(shop)}


def test_of_two_runs_started_together_one_publishes_at_a_time(database_url, tmp_path):
    shop, line = Shop(tmp_path, database_url, QUICK), accidents.barrier(2)
    both = [accidents.start(accidents.racing, str(shop.config), line) for _ in range(2)]
    outcome = sorted(map(accidents.exit_code, both)), shop.states()
    assert outcome in [([0, 3], ["published"]), ([0, 0], ["kept", "published"])]
    assert shop.execute(SIZES) == [published_sizes(shop)]


@pytest.mark.usefixtures("postgres_server_url")  # for its skip when there is no Postgres
def test_a_run_that_lost_its_lock_in_a_restart_cannot_publish(tmp_path, api, monkeypatch):
    with PostgresServer() as server:
        shop = Shop(tmp_path, server.url, QUICK)
        nightly(str(shop.config))
        first = published_sizes(shop)
        for name, value in shape(2).items():
            monkeypatch.setenv(name, value)

        def restart():
            server.stop()
            server.start()

        with polling(shop, tolerated=[TransientDatabaseError]) as seen:
            with when_stage_starts("write lists", restart), pytest.raises(NightrecError, match="lock went"):
                nightly(str(shop.config))
            assert shop.execute(SIZES) == [first]
            nightly(str(shop.config))

        assert seen == {first, published_sizes(shop)}
        assert shop.states() == ["kept", "failed", "published"]
        assert stored_runs(shop) == {1, 3}
        assert "lock went" in api.get(f"/flow_runs/{shop.prefect_run(2)}").json()["state"]["message"]


def test_a_full_disk_is_named_and_leaves_the_lists_whole(tmp_path):
    shop = Shop(tmp_path, settings=QUICK)
    nightly(str(shop.config))
    with polling(shop) as seen:
        assert accidents.exit_code(accidents.start(accidents.with_a_full_disk, str(shop.config))) == 4
    assert seen == {published_sizes(shop)}
    nightly(str(shop.config))
    assert shop.states() == ["kept", "failed", "published"]


def test_a_run_that_died_before_it_took_the_lock_is_closed_in_prefect(sqlite_url, tmp_path, api, monkeypatch):
    shop = Shop(tmp_path, sqlite_url, QUICK)
    with get_client(sync_client=True) as client:
        ours, theirs = (
            client.create_flow_run(nightly, tags=[tag], state=Running()).id
            for tag in (reconciling.database_label(shop.database), "another-shop")
        )

    def states():
        nightly(str(shop.config))
        return [api.get(f"/flow_runs/{run}").json()["state_type"] for run in (ours, theirs)]

    assert states() == ["RUNNING", "RUNNING"]
    monkeypatch.setattr(reconciling, "LONGEST_START", timedelta(0))
    assert states() == ["FAILED", "RUNNING"]
