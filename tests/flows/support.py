"""A small shop, commands started as a user would start them, and waiting for what they do."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pyarrow as pa
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from nightrec.flows.cli.app import app
from nightrec.flows.stages import Watcher, watcher
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.loading import store
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.settings import load_settings
from tests.conftest import skip_or_fail

NIGHTREC = Path(sys.executable).with_name("nightrec")
HOSTILE = "<img src=x> [red] | *x* www.example.com"
QUICK = 'recommendations.model = "item_knn"\nevaluation.enabled = false'
STALL = 'compute.dask_address = "the mock"'
QUICK_POLLING = {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
ON_CALL = 'schedule.notify_block = "custom-webhook/on-call"'
# With no graphics card, a spinner or a fade keeps a core busy.
_STILL = """const sheet = new CSSStyleSheet();
sheet.replaceSync("*, ::before, ::after { animation-duration: 0s !important; transition: none !important }");
document.adoptedStyleSheets = [sheet];"""


class Shop:
    """Settings in `folder`, and a database with 40 customers and 30 products.

    With `titles`, all are hostile. Reading text costs each new process two seconds of imports.
    """

    def __init__(self, folder, url="sqlite:///shop.db", settings="", name="nightrec.toml", titles=False):
        self.config = folder / name
        self.config.write_text(f"database_url = {json.dumps(url)}\n{settings}")
        self.database = Database.of(load_settings(self.config))
        upgrade(self.database)
        items, dice = [f"p{number}" for number in range(30)], random.Random(0)
        ratings = [
            {"user_id": f"customer-{user}", "item_id": item, "rating": float(dice.randint(2, 5))}
            for user in range(40)
            for item in dice.sample(items, 8)
        ]
        catalogue = pa.table({"item_id": items, "title": [f"{HOSTILE} {item}" for item in items]})
        catalogue = catalogue if titles else catalogue.select(["item_id"])
        store(self.database, {"ratings": pa.Table.from_pylist(ratings), "items": catalogue})

    def execute(self, sql):
        with self.database.writing() as connection:
            result = connection.exec_driver_sql(sql)
            return [tuple(row) for row in result] if result.returns_rows else None

    def command(self, *arguments):
        return CliRunner().invoke(app, [*arguments, "--config", str(self.config)], catch_exceptions=False)

    def states(self):
        return [state for (state,) in self.execute("SELECT state FROM nightrec_runs ORDER BY run_id")]

    def prefect_run(self, run_id):
        return self.execute(f"SELECT prefect_run_id FROM nightrec_runs WHERE run_id = {run_id}")[0][0]


def nightrec(*arguments, **options):
    return subprocess.run([NIGHTREC, *arguments], capture_output=True, text=True, timeout=300, **options)


@contextmanager
def serving(folder, *arguments, env=None):
    """`nightrec serve`, whose output goes to the file `.log`."""
    log = folder / "serve.log"
    with log.open("w") as output:
        command = [NIGHTREC, "serve", "--port", "0", *arguments]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    process.log = log
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def browsing(url, password, path):
    """A page of the UI, logged in. It must ask nothing of any other site."""
    if not (chromium := shutil.which("chromium")):
        skip_or_fail("Browser test skipped: install Chromium")
    expect.set_options(timeout=60_000)
    # Routing would keep other sites out too, but it turns off the cache, and the UI's scripts are large.
    options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=options) as browser,
    ):
        page = browser.new_page(
            base_url=url, viewport={"width": 1280, "height": 1600}, reduced_motion="reduce"
        )
        page.set_default_timeout(60_000)
        page.add_init_script(_STILL)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path)
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Logout")).to_be_visible()
        yield page
        assert [each for each in asked if not each.startswith((f"{url}/", "data:", "blob:"))] == []


@contextmanager
def saving(page):
    """Around the click that saves, and until Prefect has answered."""
    changes = re.compile("/schedules/|/set_state")
    with page.route(changes, _save_again_if_busy), page.expect_response(changes):
        yield


def _save_again_if_busy(route):
    """Prefect answers 503 when two of its SQLite transactions collide, and a person then clicks again."""
    route.fulfill(response=wait_until(lambda: (r := route.fetch()).status != 503 and r, "Prefect"))


class PatientClient(httpx.Client):
    """Like Prefect's own client, it tries again after a 503."""

    def send(self, request, **options):
        send = super().send
        return wait_until(lambda: (r := send(request, **options)).status_code != 503 and r, "Prefect")


def own_environment(**more):
    """The environment of a user who has no Prefect server."""
    theirs = ("PREFECT_API_", "PREFECT_UI_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | more


def stalling(folder, before=""):
    """Variables under which a night with the setting `STALL` stands still, and makes the file `stalled`."""
    (folder / "mock").mkdir()
    code = f"{before}\nimport os, time\nopen('stalled', 'w').write(str(os.getpid()))\ntime.sleep(600)"
    (folder / "mock" / "distributed.py").write_text(code)
    return {"PYTHONPATH": str(folder / "mock")}


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


@contextmanager
def when_stage_starts(name, action):
    class Meddler(Watcher):
        def started(self, stage):
            if stage == name:
                action()

    token = watcher.set(Meddler())
    try:
        yield
    finally:
        watcher.reset(token)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
