"""One Prefect server for the whole test session."""

import os
import tempfile

import pytest

from nightrec.flows.server.home import Home


def pytest_configure(config):
    """The developer's own Prefect set-up must never receive a test's runs."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="prefect-home-")
    config.add_cleanup(home.cleanup)
    os.environ.update(PREFECT_HOME=home.name, DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
    # A test that forgets `prefect_server` fails, rather than starting one of Prefect's temporary servers.
    os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "false"


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """A running server of ours. Flows use it, here and in every process that a test starts."""
    from nightrec.flows.server.launcher import pointed_at, running

    home = Home(tmp_path_factory.mktemp("prefect"))
    with running(home) as address, pointed_at(address, home) as server:
        server.check()
        yield server
