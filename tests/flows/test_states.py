"""Prefect, `runs` and `status` tell one story of a cancel, a rollback and a hang."""

import os
import signal
import time
from datetime import timedelta

import pytest
from prefect import get_client, runtime
from prefect.exceptions import CancelledRun
from prefect.states import Cancelling

from nightrec import NightrecError, Settings, nightly
from nightrec.flows.time_limit import TimeLimit
from tests.flows.support import ON_CALL, QUICK, STALL, Shop, nightrec, stalling, when_stage_starts


@pytest.fixture
def shop(tmp_path, alerts):
    return Shop(tmp_path, settings=f"{QUICK}\n{ON_CALL}\n")


@pytest.fixture
def shown(shop, api):
    def shown():
        flow_runs = [
            api.get(f"/flow_runs/{shop.prefect_run(n + 1)}").json() for n in range(len(shop.states()))
        ]
        return [(each["name"], each["state_name"]) for each in flow_runs]

    return shown


def cancel():
    get_client(sync_client=True).set_flow_run_state(runtime.flow_run.id, Cancelling())


def test_a_cancel_holds_until_the_lists_are_published_and_not_after(shop, shown, alerts):
    with when_stage_starts("report", cancel):
        assert nightly(shop.config) == 1
    with when_stage_starts("write lists", cancel), pytest.raises(CancelledRun):
        nightly(shop.config)

    assert shop.states() == ["published", "cancelled"]
    assert shown() == [("run 1 (live)", "Completed"), ("run 2", "Cancelled")]
    assert (shop.command("status").exit_code, alerts) == (0, [])


def test_ctrl_c_is_a_cancel_unless_it_comes_after_publishing(shop, shown, alerts):
    for stage in ("report", "write lists"):
        with (
            when_stage_starts(stage, lambda: os.kill(os.getpid(), signal.SIGINT)),
            pytest.raises(KeyboardInterrupt),
        ):
            nightly(shop.config)

    assert shop.states() == ["published", "cancelled"]
    assert shown() == [("run 1 (live)", "Completed"), ("run 2", "Cancelled")]
    assert alerts == []


def test_the_ui_shows_which_run_is_live_after_a_rollback(shop, shown, api):
    nightly(shop.config)
    nightly(shop.config)
    assert shown() == [("run 1", "Completed"), ("run 2 (live)", "Completed")]
    shop.command("rollback")
    assert shown() == [("run 1 (live)", "Completed"), ("run 2", "RolledBack")]
    shop.command("rollback", "2")
    assert shown() == [("run 1", "Completed"), ("run 2 (live)", "Completed")]
    assert (
        api.get(f"/flow_runs/{shop.prefect_run(2)}").json()["state"]["message"].startswith("Published run 2")
    )


@pytest.mark.parametrize(("cron", "minutes"), [("0 2 * * 1-5", 1296), ("0 * * * *", 54), ("* * * * *", 15)])
def test_the_time_limit_ends_before_the_next_run_is_due(cron, minutes):
    assert TimeLimit(Settings(schedule={"cron": cron})).seconds == timedelta(minutes=minutes).total_seconds()


def test_a_run_that_hangs_fails_and_alerts_and_the_next_one_runs(shop, shown, alerts, monkeypatch):
    with monkeypatch.context() as patch, when_stage_starts("make room", lambda: time.sleep(600)):
        patch.setenv("NIGHTREC_RUNS__TIMEOUT_SECONDS", "3")
        with pytest.raises(NightrecError, match="given up after 0:00:03"):
            nightly(shop.config)
    nightly(shop.config)

    assert shop.states() == ["failed", "published"]
    assert shown() == [("run 1", "Failed"), ("run 2 (live)", "Completed")]
    assert ["given up" in alert["text"] for alert in alerts] == [True]


def test_a_run_that_heeds_no_signal_is_reported_and_its_process_ended(shop, shown, alerts, tmp_path):
    deaf = stalling(tmp_path, "import signal; signal.signal(signal.SIGALRM, signal.SIG_IGN)")
    shop.config.write_text(f"{shop.config.read_text()}{STALL}\nruns.timeout_seconds = 5")
    result = nightrec("run", cwd=tmp_path, env=os.environ | deaf)

    assert (result.returncode, "Error: The run was given up" in result.stderr) == (1, True)
    assert shown() == [("run 1", "TimedOut")]
    assert "Run 1 failed: The run was given up" in shop.command("status").stdout
    assert ["given up" in alert["text"] for alert in alerts] == [True]
