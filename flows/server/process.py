"""The server's own process: Prefect's app on an inherited socket, for as long as a command uses it."""

import asyncio
import fcntl
import gc
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from nightrec.flows.server.home import Home
from nightrec.flows.server.retrying import retrying_when_busy

KEEP_RUNS_FOR = "P90D"
DRAIN_SECONDS = 20


def server_settings(home: Home, address: str) -> dict[str, str]:
    settings = {
        "ANALYTICS_ENABLED": "false",
        "API_AUTH_STRING": home.credentials(),
        "API_CORS_ALLOWED_ORIGINS": address,
        # Relative, so that the UI also works through an SSH tunnel.
        "UI_API_URL": "/api",
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default the UI is copied into site-packages, which may be read-only.
        "UI_STATIC_DIRECTORY": str(home.folder / "ui"),
        "SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "SERVICES_DB_VACUUM_RETENTION_PERIOD": KEEP_RUNS_FOR,
        # A transaction for every change of a task's state would take a core from the run.
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
        # These poll every few seconds, for things that a nightly job can wait a minute for.
        "SERVICES_LATE_RUNS_LOOP_SECONDS": "60",
        "SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS": "60",
        "SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "60",
        "SERVICES_REPOSSESSOR_LOOP_SECONDS": "60",
        "SERVICES_FOREMAN_LOOP_SECONDS": "60",
        "EVENTS_PROACTIVE_GRANULARITY": "PT60S",
    }
    return {
        "DO_NOT_TRACK": "1",
        "PREFECT_HOME": str(home.folder),
        **{f"PREFECT_SERVER_{name}": value for name, value in settings.items()},
    }


def build_app() -> Any:
    from prefect.server.api.server import create_app

    app = create_app()
    services = app.router.lifespan_context

    @asynccontextmanager
    async def services_that_finish_their_work(app: Any) -> AsyncIterator[None]:
        async with services(app):
            gc.freeze()
            gc.enable()
            yield
            with suppress(TimeoutError):
                await asyncio.wait_for(_events_handled(), DRAIN_SECONDS)

    app.router.lifespan_context = services_that_finish_their_work
    return retrying_when_busy(app)


async def _events_handled() -> None:
    """Task runs reach the database through a queue, which Prefect abandons when it stops."""
    from prefect.server.utilities.messaging.memory import Topic

    while any(not reader._queue.empty() for reader in Topic.by_name("events")._subscriptions):
        await asyncio.sleep(0.02)


def main(home: Home, listener: socket.socket, server_lock: int) -> None:
    # Starting up makes a million lasting objects and little garbage.
    gc.disable()
    os.environ.update(server_settings(home, home.address.read_text()))
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(build_app(), log_config=None, timeout_graceful_shutdown=3))
    users = home.users_lock.open("ab")

    def stop_when_unused() -> None:
        # Kept until this process ends, so a newcomer waits for that and then starts a fresh server.
        fcntl.flock(users, fcntl.LOCK_EX)
        server.should_exit = True

    threading.Thread(target=stop_when_unused, daemon=True).start()
    server.run([listener])
    os.close(server_lock)
    # Everything is saved, and a command may be waiting: skip the interpreter's slow teardown.
    os._exit(0)


if __name__ == "__main__":
    main(Home(Path.cwd()), socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
