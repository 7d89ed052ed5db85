"""An operator at the UI of a served shop. The UI, `runs` and `status` agree after each step."""

import json
import multiprocessing
import os
import signal
import time
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from nightrec.flows import time_limit
from nightrec.flows.reconciling import database_label
from nightrec.flows.server.launcher import Server
from nightrec.flows.serving import deploy, look_after
from nightrec.pipeline.settings import load_settings
from tests.flows.support import (
    ON_CALL,
    QUICK,
    QUICK_POLLING,
    STALL,
    Shop,
    browsing,
    has_ended,
    saving,
    serving,
    stalling,
    wait_until,
)


class Operator:
    """Serves, with `-c`, a shop whose settings are not in the working folder. No night falls due."""

    def __init__(self, folder, api):
        (folder / "shop").mkdir()
        self.folder, self.api, self.shop = folder, api, Shop(folder / "shop")
        self.variables = os.environ | QUICK_POLLING | stalling(folder)
        self.configure()
        deploy(load_settings(self.shop.config))
        self.deployment = api.get(f"/deployments/name/nightrec/{database_label(self.shop.database)}").json()[
            "id"
        ]

    def configure(self, more="", cron="0 0 29 2 *"):
        lines = ['database_url = "sqlite:///shop.db"', QUICK, ON_CALL, f'schedule.cron = "{cron}"', more]
        self.shop.config.write_text("\n".join(lines))

    @contextmanager
    def serving(self, saying):
        with serving(self.folder, "-c", self.shop.config, env=self.variables) as process:
            wait_until(lambda: len(process.log.read_text().splitlines()) > 1, "serve to start")
            assert process.log.read_text().splitlines()[1].startswith(saying)
            yield process
            assert "Traceback" not in process.log.read_text()

    def start_night(self, **parameters):
        run = {"parameters": parameters}
        return self.api.post(f"/deployments/{self.deployment}/create_flow_run", json=run).json()["id"]

    def stalled_night(self):
        """The flow run's id, and its process."""
        marker = self.folder / "stalled"
        marker.unlink(missing_ok=True)
        self.configure(STALL)
        flow_run = self.start_night()
        night = psutil.Process(int(wait_until(lambda: marker.exists() and marker.read_text(), "the stall")))
        wait_until(lambda: "Running" in self.stages(flow_run), "Prefect to show the stage")
        return flow_run, night

    def state(self, flow_run):
        return self.api.get(f"/flow_runs/{flow_run}").json()["state_name"]

    def stages(self, flow_run):
        of_run = {"task_runs": {"flow_run_id": {"any_": [flow_run]}}}
        return {task["state_name"] for task in self.api.post("/task_runs/filter", json=of_run).json()}

    def commands_say(self):
        runs = json.loads(self.shop.command("runs", "-f", "json").stdout)
        return [run["state"] for run in reversed(runs)], self.shop.command("status").exit_code


@pytest.fixture
def operator(tmp_path, api, alerts):
    return Operator(tmp_path, api)


def test_an_edit_a_cancel_and_a_pause_in_the_browser_outlast_a_restart(operator, prefect_server, alerts):
    home = f"/deployments/deployment/{operator.deployment}"
    with browsing(prefect_server.ui_url, prefect_server.home.credentials(), home) as page:
        schedules = page.get_by_role("complementary")
        with operator.serving("Next run"):
            page.reload()  # serve has replaced the schedule
            schedules.get_by_role("button", name="Open menu").click()
            page.get_by_role("menuitem", name="Edit").click()
            expect(page.get_by_role("dialog")).to_contain_text("Publish even if the inputs look broken")
            expect(page.get_by_role("dialog")).not_to_contain_text("config")
            page.get_by_role("textbox", name="Value").fill("0 3 29 2 *")
            with saving(page):
                page.get_by_role("button", name="Save").click()
            expect(schedules).to_contain_text("03:00")

            # Such a parameter can still be typed into the JSON tab of a form.
            published = operator.start_night(config=str(operator.folder / "another.toml"))
            wait_until(lambda: operator.state(published) in ("Completed", "Failed", "Crashed"), "the night")
            page.goto(f"/runs/flow-run/{published}")
            expect(page.get_by_role("main")).to_contain_text("run 1 (live)")
            assert operator.commands_say() == (["published"], 0)

            cancelled, night = operator.stalled_night()
            page.goto(f"/runs/flow-run/{cancelled}")
            assert operator.commands_say() == (["published", "running"], 0)
            page.get_by_role("button", name="Open menu").click()
            page.get_by_role("menuitem", name="Cancel").click()
            with saving(page):
                page.get_by_role("alertdialog").get_by_role("button", name="Cancel Flow Run").click()
            wait_until(lambda: operator.state(cancelled) == "Cancelled" and has_ended(night), "the cancel")
            assert operator.commands_say() == (["published", "cancelled"], 0)
            wait_until(lambda: operator.stages(cancelled) == {"Completed", "Cancelled"}, "its stage to end")

            page.goto(home)
            with saving(page):
                schedules.get_by_role("switch").click()

        operator.configure(cron="0 4 29 2 *")
        with operator.serving("Paused"):
            page.reload()
            expect(schedules).to_contain_text("04:00")
            expect(schedules.get_by_role("switch")).not_to_be_checked()
            expect(page.get_by_role("tabpanel")).to_contain_text("Cancelled")
            assert operator.commands_say() == (["published", "cancelled"], 0)
    assert alerts == []
    assert not (operator.folder / "nightrec.db").exists()


def test_a_paused_deployment_stays_paused(operator, api):
    api.post(f"/deployments/{operator.deployment}/pause_deployment").raise_for_status()
    operator.configure(cron="0 4 29 2 *")
    assert deploy(load_settings(operator.shop.config))[1] is True
    assert api.get(f"/deployments/{operator.deployment}").json()["paused"] is True
    api.post(f"/deployments/{operator.deployment}/resume_deployment").raise_for_status()
    assert deploy(load_settings(operator.shop.config))[1] is False


def test_killing_a_night_or_serve_ends_the_run_and_its_stage_with_one_alert_each(operator, alerts):
    with operator.serving("Next run") as serve:
        flow_run, night = operator.stalled_night()
        night.kill()
        wait_until(
            lambda: operator.stages(flow_run) == {"Completed", "Failed"} and alerts, "the stage to end"
        )
        assert operator.state(flow_run) in ("Crashed", "Failed")
        assert operator.commands_say() == (["failed"], 1)

        flow_run, night = operator.stalled_night()
        children = psutil.Process(serve.pid).children(recursive=True)
        serve.send_signal(signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, children)), "the children of serve to end")
        assert (operator.state(flow_run), len(alerts)) == ("Crashed", 2)
        assert operator.commands_say() == (["failed", "failed"], 1)


def test_serve_gives_up_on_a_night_that_is_frozen(operator, alerts, monkeypatch):
    child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=[600], daemon=True)
    child.start()
    flow_run = operator.start_night(config=str(operator.shop.config))
    operator.api.post(f"/flow_runs/{flow_run}/set_state", json={"state": {"type": "RUNNING"}, "force": True})
    settings, theirs = load_settings(operator.shop.config), Server(None)

    look_after(theirs, settings)
    assert (operator.state(flow_run), child.is_alive()) == ("Running", True)
    monkeypatch.setattr(time_limit, "SECONDS_TO_UNWIND", 0)
    operator.configure("runs.timeout_seconds = 0.001")
    look_after(theirs, settings)
    child.join(60)
    assert (operator.state(flow_run), child.exitcode, len(alerts)) == ("TimedOut", -signal.SIGKILL, 1)
