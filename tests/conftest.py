import gc
import os
import signal

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from pydantic import SecretStr

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.db.urls import parse_url
from tests.postgres import PostgresServer, find_binaries, new_database

pytest_plugins = ["tests.prefect_fixtures"]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and its children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The developer's own settings must never point a test at a real database.
for name in [name for name in os.environ if name.startswith("NIGHTREC_")]:
    del os.environ[name]
# Idle threads of these libraries would spin, in every process, on the core that the other worker needs.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="passive")


# xdist deals out files in this order. The first compiles most kernels, while the other worker has tests that
# need none. Then come the longest, so that both workers end together.
ORDER = (
    "cli/test_evaluate_and_explain.py",
    "flows/test_server.py",
    "flows/test_operate.py",
    "db/test_deadline.py",
    "db/test_migrations.py",
    "values/",
    "files/",
    "flows/",
    "night/",
    "models/",
    "similarity/",
    "compute/",
    "",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [item.nodeid.startswith(f"tests/{each}") for each in ORDER].index(True))
    gc.freeze()  # or every full collection searches all that was imported


def skip_or_fail(reason):
    """A missing part is a skip on a laptop and a failure in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres_server_url():
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
    elif find_binaries():
        with PostgresServer() as server:
            yield server.url
    else:
        skip_or_fail("Postgres skipped: install it, or set TEST_POSTGRES_URL to a superuser's URL")


@pytest.fixture(scope="session")
def postgres_template(postgres_server_url, tmp_path_factory):
    """A database with the tables made. Copying it takes a third of the time of making them."""
    with new_database(postgres_server_url) as url:
        database = Database(parse_url(SecretStr(url), tmp_path_factory.getbasetemp()))
        upgrade(database)
        yield database.url.database


@pytest.fixture
def postgres_url(postgres_server_url, postgres_template, request):
    """An empty database, unless another fixture would make the tables anyway."""
    wants_tables = {"site", "database"} & set(request.fixturenames)
    with new_database(postgres_server_url, f"TEMPLATE {postgres_template}" if wants_tables else "") as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'nightrec.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def database(database_url, tmp_path):
    """The database at `database_url`, with its tables made."""
    database = Database(parse_url(SecretStr(database_url), tmp_path))
    upgrade(database)
    return database


@pytest.fixture
def site(database_url, tmp_path):
    from tests.site import Site

    return Site(database_url, tmp_path)
