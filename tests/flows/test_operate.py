"""`status`, `runs`, `rollback` and `forget`, on runs that were made without Prefect."""

import csv
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from nightrec.flows.cli.operate import _shelf_life
from nightrec.flows.cron import next_times
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.runs import recent_runs
from nightrec.pipeline.db.schema import runs
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.run import open_run
from nightrec.pipeline.settings import Schedule, load_settings
from tests.flows.support import HOSTILE, Shop, wait_until

PREFECT_RUN = "00000000-0000-0000-0000-000000000001"


@pytest.fixture
def shop(database_url, tmp_path):
    return Shop(tmp_path, database_url)


def publish(shop, hours_ago=0):
    with open_run(load_settings(shop.config), PREFECT_RUN) as run:
        run.publish(Record({"read": {"ratings": 320, "events": 45}}), {})
    then = datetime.now(UTC) - timedelta(hours=hours_ago)
    with shop.database.writing() as connection:
        connection.execute(
            update(runs).where(runs.c.run_id == run.id).values(started_at=then, finished_at=then)
        )


def fail(shop):
    with pytest.raises(NightrecError), open_run(load_settings(shop.config)):
        raise NightrecError(f"Bad title {HOSTILE}\x1b[2J.")


def test_status_is_zero_only_while_the_lists_are_fresh_and_the_last_run_went_well(shop):
    def status(*options):
        result = shop.command("status", *options)
        return result.exit_code, result.stdout.splitlines()[-1]

    assert status() == (1, "Nothing is published yet. Try `nightrec run`.")
    publish(shop, hours_ago=26)
    assert status() == (
        1,
        "The lists are stale: older than 25.0 hours. Is `nightrec serve` running, and not paused?",
    )
    assert status("--max-age", "48")[0] == 0
    publish(shop, hours_ago=24.5)
    assert status() == (0, "Run 2 is published. It read the data 24.5 hours ago.")
    fail(shop)
    assert status() == (1, f"Run 3 failed: Bad title {HOSTILE}\\x1b[2J.")
    with open_run(load_settings(shop.config)) as run:
        assert status()[0] == 1, "a run that has only begun proves nothing"
        run.publish(Record(), {})
    assert status()[0] == 0


@pytest.mark.parametrize(
    ("cron", "zone", "started", "hours"),
    [
        ("0 2 * * *", "UTC", "2026-06-05T02:00:03Z", 24),
        ("0 2 * * 1-5", "UTC", "2026-06-05T02:00:03Z", 72),  # a Friday
        ("0 2 * * 1-5", "UTC", "2026-06-05T01:59:59Z", 72),
        ("0 4 * * *", "Europe/Paris", "2026-10-24T02:00:03Z", 25),  # the clocks go back
    ],
)
def test_lists_keep_until_the_next_run_on_the_schedule_is_overdue(cron, zone, started, hours):
    start = datetime.fromisoformat(started)
    run = {"started_at": start, "finished_at": start + timedelta(minutes=30)}
    assert (
        round(_shelf_life(Schedule(cron=cron, timezone=zone), run) / timedelta(minutes=1)) == (hours + 2) * 60
    )


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 2 * * 5L", None),
        ("0 2 * * L5", [26, 31]),
        ("0 2 */2 * 1", [7, 8]),
        ("0 2 * * MON-SUN", [6, 7]),
        ("0 2 30 2 *", None),
        ("0 0 2 * * *", None),
    ],
)
def test_a_cron_line_is_read_as_prefect_reads_it(cron, days):
    friday = datetime.fromisoformat("2026-06-05T12:00Z")
    if days:
        assert [time.day for time in next_times(Schedule(cron=cron), friday)[:2]] == days
    else:
        with pytest.raises(NightrecError, match="names no time"):
            next_times(Schedule(cron=cron), friday)


def test_looking_at_a_dead_run_turns_no_night_away(shop):
    publish(shop)
    shop.execute("UPDATE nightrec_runs SET state = 'running'")
    done, seen = threading.Event(), set()

    def look():
        while not done.is_set():
            seen.add(recent_runs(shop.database, 1)[0]["state"])

    with ThreadPoolExecutor(2) as pool:
        lookers = [pool.submit(look) for _ in range(2)]
        try:
            for _ in range(10):
                wait_until(lambda: "failed" in seen, "the run to be seen dead")
                with exclusive(shop.database):
                    seen.clear()
                    wait_until(lambda: "running" in seen, "the lock to be seen")
                    seen.clear()
        finally:
            done.set()
    assert [looker.result() for looker in lookers] == [None, None]


def test_a_cancelled_run_is_no_failure_and_hides_none(shop):
    def cancel():
        with pytest.raises(KeyboardInterrupt), open_run(load_settings(shop.config)):
            raise KeyboardInterrupt

    publish(shop)
    cancel()
    assert shop.command("status").exit_code == 0
    fail(shop)
    cancel()
    assert shop.command("status").exit_code == 1
    assert shop.states() == ["published", "cancelled", "failed", "cancelled"]


def test_runs_lists_the_history_for_people_and_for_scripts(shop):
    publish(shop)
    fail(shop)

    table = shop.command("runs").stdout
    assert f"Run 2 failed: Bad title {HOSTILE}" in table
    assert table.splitlines()[3].split()[-2:] == ["320", "45"]
    _, first = json.loads(shop.command("runs", "-f", "json").stdout)
    assert (first["state"], first["prefect_run_id"]) == ("published", PREFECT_RUN)
    assert first["settings"]["recommendations"]["top_k"] == 10
    assert datetime.fromisoformat(first["started_at"]).utcoffset() == timedelta(0)
    [latest] = csv.DictReader(shop.command("runs", "-f", "csv", "-n", "1").stdout.splitlines())
    assert (latest["run_id"], latest["state"]) == ("2", "failed")


def test_rollback_goes_back_and_forth(shop):
    publish(shop)
    publish(shop)
    assert shop.command("rollback").stdout.startswith("Run 1 is published")
    assert shop.states() == ["published", "rolled_back"]
    shop.command("rollback", "2")
    assert shop.states() == ["kept", "published"]


def test_forget_says_what_it_removed_and_what_is_the_users_own_to_clean(shop, monkeypatch):
    said = shop.command("forget", "customer-1").stdout
    assert said.split()[:2] == ["nightrec_ratings", "8"]
    assert "your own" not in said
    monkeypatch.setenv("NIGHTREC_SOURCES__EVENTS", "SELECT * FROM orders")
    said = shop.command("forget", "customer-1").stdout
    assert "hold no user customer-1" in said
    assert "The tables behind sources.events are your own to clean" in said
