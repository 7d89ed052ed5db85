import json
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock

from nightrec.flows.server.home import Home
from tests.flows.support import PatientClient


@pytest.fixture
def api(prefect_server):
    credentials = tuple(prefect_server.home.credentials().split(":"))
    with PatientClient(base_url=f"{prefect_server.ui_url}/api", auth=credentials, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def copy_state(prefect_server, tmp_path_factory):
    """For tests that start their own server: a ready database saves it seconds of migrations."""
    ready = tmp_path_factory.mktemp("state") / "prefect.db"
    with closing(sqlite3.connect(prefect_server.home.folder / "prefect.db")) as shared:
        shared.execute("VACUUM INTO ?", [str(ready)])
    with closing(sqlite3.connect(ready)) as copy, copy:
        for table in ("task_run", "flow_run", "deployment"):
            copy.execute(f"DELETE FROM {table}")

    def copy_to(folder):
        home = Home(folder / ".nightrec" / "prefect")
        home.create()
        shutil.copy(ready, home.folder)
        return home.folder.parent

    return copy_to


@pytest.fixture
def state_folder(copy_state, tmp_path):
    return copy_state(tmp_path)


@pytest.fixture
def webhook():
    """An address, and what is posted to it. Any path below it answers 404."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if self.path == "/" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/", received
        server.shutdown()


@pytest.fixture
def alerts(webhook, prefect_server):
    """What the block that `ON_CALL` names has sent."""
    url, received = webhook
    block = CustomWebhookNotificationBlock(name="hook", url=url, json_data={"text": "{{body}}"})
    block.save("on-call", overwrite=True)
    return received
