"""`status`, `runs` and `rollback`, on runs that were made without Prefect."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from nightrec.flows.cli.app import app
from nightrec.flows.cli.operate import _shelf_life
from nightrec.pipeline.db.schema import runs
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.run import open_run
from nightrec.pipeline.settings import Schedule, load_settings
from tests.flows.support import HOSTILE, Shop


@pytest.fixture
def shop(database_url, tmp_path):
    return Shop(tmp_path, database_url)


def command(shop, *arguments):
    return CliRunner().invoke(app, [*arguments, "--config", str(shop.config)], catch_exceptions=False)


def publish(shop, hours_ago=0):
    with open_run(load_settings(shop.config), "a-prefect-run") as run:
        run.publish(Record({"dataset": {"ratings": 320}}), {})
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
        result = command(shop, "status", *options)
        return result.exit_code, result.stdout.splitlines()[-1]

    assert status() == (1, "Nothing is published yet. Try `nightrec run`.")
    publish(shop, hours_ago=26)
    assert status() == (1, "The lists are stale: older than 25.0 hours. Is `nightrec serve` running?")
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
    assert _shelf_life(Schedule(cron=cron, timezone=zone), run) == timedelta(hours=hours + 2)


def test_runs_lists_the_history_for_people_and_for_scripts(shop):
    publish(shop)
    fail(shop)

    assert f"Run 2 failed: Bad title {HOSTILE}" in command(shop, "runs").stdout
    _, first = json.loads(command(shop, "runs", "-f", "json").stdout)
    assert (first["state"], first["prefect_run_id"]) == ("published", "a-prefect-run")
    assert first["settings"]["recommendations"]["top_k"] == 10
    assert datetime.fromisoformat(first["started_at"]).utcoffset() == timedelta(0)
    [latest] = csv.DictReader(command(shop, "runs", "-f", "csv", "-n", "1").stdout.splitlines())
    assert (latest["run_id"], latest["state"]) == ("2", "failed")


def test_rollback_goes_back_and_forth(shop):
    publish(shop)
    publish(shop)
    assert command(shop, "rollback").stdout.startswith("Run 1 is published")
    assert shop.states() == ["published", "rolled_back"]
    command(shop, "rollback", "2")
    assert shop.states() == ["kept", "published"]
