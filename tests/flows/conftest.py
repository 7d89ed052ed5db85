import sqlite3
from contextlib import closing

import httpx
import pytest

from flows.server.home import Home


@pytest.fixture
def api(prefect_server):
    credentials = tuple(prefect_server.home.credentials().split(":"))
    with httpx.Client(base_url=f"{prefect_server.ui_url}/api", auth=credentials, timeout=60) as client:
        yield client


@pytest.fixture
def state_folder(prefect_server, tmp_path):
    """For a test that starts its own server: a copy of the shared one's database saves its migrations."""
    home = Home(tmp_path / ".nightrec" / "prefect")
    home.create()
    with (
        closing(sqlite3.connect(prefect_server.home.folder / "prefect.db")) as shared,
        closing(sqlite3.connect(home.folder / "prefect.db")) as copy,
    ):
        shared.backup(copy)
    return home.folder.parent
