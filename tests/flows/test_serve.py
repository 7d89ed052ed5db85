"""`nightrec serve`, as a user runs it: the schedule, the UI, downtime and stopping."""

import os
import pty
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from nightrec.flows.flow import nightly
from nightrec.flows.reconciling import database_label
from nightrec.flows.server.home import Home
from nightrec.flows.serving import deploy
from nightrec.pipeline.db.runs import published_run
from nightrec.pipeline.settings import load_settings
from tests.flows.support import (
    HOSTILE,
    NIGHTREC,
    QUICK,
    QUICK_POLLING,
    Shop,
    browsing,
    has_ended,
    nightrec,
    own_environment,
    serving,
    wait_until,
)

SCHEDULE = """
[schedule]
cron = "* * * * *"
timezone = "Asia/Tokyo"
notify_block = "slack-webhook/typo"
"""


class Served:
    """A shop that is served every minute, from a folder with packages named like our subpackages."""

    def __init__(self, shop, process):
        self.shop, self.process, self.folder = shop, process, shop.config.parent
        wait_until(lambda: "Next run" in process.log.read_text() or process.poll(), "serve to start")
        self.printed = dict(
            re.findall(r"^(Prefect UI|Password|Next run): +(.*)", process.log.read_text(), re.M)
        )
        self.url = self.printed["Prefect UI"]
        self.password = Path(self.printed["Password"].removeprefix("in ")).read_text().strip()

    def post(self, path, **body):
        return httpx.post(f"{self.url}/api{path}", json=body, auth=tuple(self.password.split(":"))).json()

    def first_night(self):
        done = {"state": {"type": {"any_": ["COMPLETED"]}}, "tags": {"all_": ["auto-scheduled"]}}
        by_name = {"name": {"any_": [database_label(self.shop.database)]}}
        query = {"flow_runs": done, "deployments": by_name, "sort": "START_TIME_ASC"}
        return wait_until(lambda: self.post("/flow_runs/filter", **query), "a scheduled run")[0]


@pytest.fixture(scope="module")
def served(tmp_path_factory, copy_state):
    folder = tmp_path_factory.mktemp("served")
    copy_state(folder)
    for package in ("flows", "pipeline", "migrations"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("raise SystemExit('the user\\'s own package')")
    shop = Shop(folder, settings=QUICK + SCHEDULE, titles=True)
    with serving(folder, env=own_environment(**QUICK_POLLING)) as process:
        served = Served(shop, process)
        [server] = [
            c
            for c in psutil.Process(process.pid).children()
            if "nightrec.flows.server.process" in c.cmdline()
        ]
        yield served
        process.terminate()
        assert process.wait(60) == 0, "SIGTERM is a clean stop"
        assert has_ended(server)
        assert "Traceback" not in process.log.read_text()


def test_serve_prints_where_the_ui_is_and_registers_the_schedule(served):
    assert served.password == Home(served.folder / ".nightrec" / "prefect").credentials()
    assert served.printed["Next run"].endswith(" Asia/Tokyo")
    [deployment] = served.post("/deployments/filter", deployments={"name": {"like_": "shop-"}})
    [schedule] = [each["schedule"] for each in deployment["schedules"]]
    assert (schedule["cron"], schedule["timezone"]) == ("* * * * *", "Asia/Tokyo")
    assert list(deployment["parameter_openapi_schema"]["properties"]) == ["force"]


def test_only_a_terminal_is_shown_the_password(served):
    reader, terminal = pty.openpty()
    command = [NIGHTREC, "serve", "--no-schedule"]
    with subprocess.Popen(command, cwd=served.folder, env=own_environment(), stdout=terminal) as second:
        os.close(terminal)
        with open(reader) as screen:  # noqa: PTH123
            lines = [screen.readline() for _ in range(2)]
            second.terminate()
    assert lines[1].split() == ["Password:", served.password]
    assert served.password.removeprefix("admin:") not in served.process.log.read_text()


def test_serve_warns_of_a_missing_notification_block(served):
    warning = (
        "Warning: Setting schedule.notify_block: Prefect has no notification block 'slack-webhook/typo'."
    )
    assert wait_until(lambda: warning in served.process.log.read_text(), "the warning", 30)


def test_run_finds_a_running_serve(served):
    other = Shop(served.folder, "sqlite:///other.db", QUICK, name="other.toml")
    result = nightrec("run", "-c", "other.toml", cwd=served.folder, env=own_environment())
    assert result.returncode == 0, result.stderr
    [found] = served.post("/flow_runs/filter", flow_runs={"id": {"any_": [other.prefect_run(1)]}})
    assert found["state_name"] == "Completed"


def test_after_downtime_one_run_makes_up_for_all(tmp_path, api):
    shop = Shop(tmp_path, "sqlite:///late.db", f'{QUICK}\nschedule.cron = "0 0 29 2 *"')
    deploy(load_settings(shop.config))
    deployment = api.get(f"/deployments/name/{nightly.name}/{database_label(shop.database)}").json()["id"]

    def miss(days_ago):
        due = {"scheduled_time": (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()}
        run = {"state": {"type": "SCHEDULED", "state_details": due}, "tags": ["auto-scheduled"]}
        return api.post(f"/deployments/{deployment}/create_flow_run", json=run).json()["id"]

    def states():
        return [api.get(f"/flow_runs/{run}").json()["state_name"] for run in missed]

    missed = [miss(days_ago) for days_ago in (3, 2, 1)]
    with serving(tmp_path) as process:
        wait_until(lambda: states()[0] not in ("Scheduled", "Late", "Pending", "Submitting", "Running"), "it")

    assert states() == ["Completed", "Skipped", "Skipped"]
    assert shop.states() == ["published"]
    assert "Password" not in process.log.read_text(), "the user's own server was configured"


def test_a_mistyped_schedule_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "nightrec.toml").write_text('[schedule]\ncron = "0 25 * * *"')
    result = nightrec("serve", cwd=tmp_path, env=own_environment())
    assert (result.returncode, result.stderr[:30]) == (1, "Error: Setting schedule.cron: ")
    assert not (tmp_path / ".nightrec").exists()


def test_a_scheduled_run_publishes(served):
    assert served.first_night()["id"] == served.shop.prefect_run(1)
    assert served.shop.execute("SELECT count(*) FROM nightrec_recommendations") == [(400,)]


def test_the_ui_shows_the_stages_and_the_report_with_titles_as_text(served):
    night = served.first_night()
    with browsing(served.url, served.password, f"/runs/flow-run/{night['id']}") as page:
        page.get_by_role("tab", name="Details").click()
        expect(page.get_by_role("tabpanel").get_by_text(night["state"]["message"])).to_be_visible()
        page.get_by_role("tab", name="Task Runs").click()
        for stage in published_run(served.shop.database)["timings"]:
            expect(page.get_by_role("link", name=stage, exact=True)).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("nightrec-report").click()

        expect(page.get_by_role("cell", name=HOSTILE).first).to_be_visible()
        chart = page.get_by_alt_text("Seconds per stage")
        assert chart.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        assert page.locator("td img, td a, td em").count() == 0
        assert "customer-" not in page.content()
