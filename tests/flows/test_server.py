"""A server of ours: who may use it, how long it lives, and what it keeps."""

import socket
import sqlite3
import stat
import subprocess
import sys
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest

from nightrec.flows.server.home import Home
from nightrec.flows.server.launcher import Server, running
from nightrec.pipeline.errors import NightrecError
from tests.flows.support import has_ended, own_environment, wait_until

HOLD = """
import sys, pathlib
from nightrec.flows.server.home import Home
from nightrec.flows.server.launcher import running
with running(Home(pathlib.Path(sys.argv[1]))) as address:
    print(address, flush=True)
    sys.stdin.read()
"""

QUICK_TASKS = """
import sys, pathlib
from prefect import flow, task
from nightrec.flows.server.launcher import prefect_server
step = task(lambda: None, name="step")
with prefect_server(pathlib.Path(sys.argv[1])) as server:
    server.check()
    flow(lambda: [step() for _ in range(100)] and None, name="quick")()
"""


def query(home, sql):
    with closing(sqlite3.connect(home.folder / "prefect.db")) as connection:
        return connection.execute(sql).fetchall()


def test_the_api_needs_the_password_which_only_its_owner_can_read(prefect_server):
    url, home = f"{prefect_server.ui_url}/api/flow_runs/count", prefect_server.home
    assert prefect_server.ui_url.startswith("http://127.0.0.1:")
    assert httpx.post(url).status_code == 401
    assert httpx.post(url, auth=("admin", "admin")).status_code == 401
    assert httpx.post(url, auth=tuple(home.credentials().split(":"))).status_code == 200
    assert stat.S_IMODE(home.password.stat().st_mode) == 0o600


def test_other_web_origins_are_refused(prefect_server):
    def preflight(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return httpx.options(f"{prefect_server.ui_url}/api/flow_runs/count", headers=headers).status_code

    assert preflight(prefect_server.ui_url) == 200
    assert preflight("https://elsewhere.example") == 400


def test_analytics_are_off(prefect_server, api):
    assert api.get("/admin/settings").json()["server"]["analytics_enabled"] is False


def test_a_server_keeps_every_task_record_and_stops_with_its_command(state_folder):
    with socket.socket() as proxy:  # it refuses connections, so a run that goes through it fails
        proxy.bind(("127.0.0.1", 0))
        proxy_url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = own_environment(HTTP_PROXY=proxy_url, NO_PROXY="", no_proxy="")
        subprocess.run([sys.executable, "-c", QUICK_TASKS, state_folder], env=environment, check=True)

    home = Home(state_folder / "prefect")
    tasks = "SELECT state_name, count(*) FROM task_run WHERE name LIKE 'step%' GROUP BY 1"
    assert query(home, tasks) == [("Completed", 100)]
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(home.folder)]


def test_a_server_is_shared_outlives_its_starter_and_dies_with_its_last_user(state_folder):
    home = Home(state_folder / "prefect")
    old_run, recent_run = (add_finished_run(home, days_ago) for days_ago in (100, 80))

    def hold():
        command = [sys.executable, "-c", HOLD, home.folder]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with hold() as first, hold() as second:
        address = first.stdout.readline()
        assert second.stdout.readline() == address
        [server] = [child for each in (first, second) for child in psutil.Process(each.pid).children()]
        starter, other = (first, second) if server.ppid() == first.pid else (second, first)

        starter.kill()
        starter.wait()
        wait_until(lambda: (old_run,) not in query(home, "SELECT id FROM flow_run"), "old runs to be pruned")
        assert (recent_run,) in query(home, "SELECT id FROM flow_run")
        Server(address, home).check()

        other.kill()
        wait_until(lambda: has_ended(server), "the server to stop")


def add_finished_run(home, days_ago):
    run_id, flow_id = str(uuid.uuid4()), str(uuid.uuid4())
    ended = f"{datetime.now(UTC) - timedelta(days=days_ago):%Y-%m-%d %H:%M:%S.%f}"
    with closing(sqlite3.connect(home.folder / "prefect.db")) as connection, connection:
        connection.execute("INSERT INTO flow (id, name) VALUES (?, ?)", (flow_id, flow_id))
        connection.execute(
            "INSERT INTO flow_run (id, flow_id, name, end_time, state_type) VALUES (?, ?, '', ?, 'FAILED')",
            (run_id, flow_id, ended),
        )
    return run_id


def test_a_server_that_cannot_start_names_its_log(tmp_path):
    home = Home(tmp_path / "prefect")
    home.create()
    (home.folder / "prefect.db").write_text("not a database" * 100)
    with running(home) as address, pytest.raises(NightrecError, match=r"server\.log may say why"):
        Server(address, home).check()
    assert "not a database" in home.log.read_text()


def test_a_state_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / ".nightrec").touch()
    with pytest.raises(NightrecError, match="Cannot keep Prefect's state"):
        running(Home(tmp_path / ".nightrec" / "prefect")).__enter__()
