import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest

from nightrec.flows.server.home import Home


@pytest.fixture
def api(prefect_server):
    credentials = tuple(prefect_server.home.credentials().split(":"))
    with httpx.Client(base_url=f"{prefect_server.ui_url}/api", auth=credentials, timeout=60) as client:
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
