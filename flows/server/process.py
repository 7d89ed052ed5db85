"""The server's own process: `prefect server start`, for as long as a command uses it."""

import fcntl
import gc
import os
import runpy
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from nightrec.flows.server.home import LOOPBACK, Home
from nightrec.pipeline.db.sqlite_cache import limit_cache

KEEP_RUNS_FOR = "P90D"
# Prefect lets each of its connections keep 80 MB of pages, which fill run by run.
SQLITE_CACHE_BYTES = 8_000_000


def server_settings(home: Home, address: str) -> dict[str, str]:
    settings = {
        "ANALYTICS_ENABLED": "false",
        "API_HOST": LOOPBACK,
        "API_PORT": str(urlsplit(address).port),
        "API_AUTH_STRING": home.credentials(),
        "API_CORS_ALLOWED_ORIGINS": address,
        # Relative, so that the UI also works through an SSH tunnel.
        "UI_API_URL": "/api",
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default the UI is copied into site-packages, which may be read-only.
        "UI_STATIC_DIRECTORY": str(home.folder / "ui"),
        "SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "SERVICES_DB_VACUUM_RETENTION_PERIOD": KEEP_RUNS_FOR,
        # A stopping server saves the batch that it holds, but drops what queues behind a full one.
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "5000",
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


def is_listening(port: int) -> bool:
    """Asking whether it is this process that listens is slow, so that comes second."""
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0 and any(
            each.status == psutil.CONN_LISTEN for each in psutil.Process().net_connections("tcp4")
        )


def serve_while_used(home: Home, start_lock: int) -> None:
    while not is_listening(int(os.environ["PREFECT_SERVER_API_PORT"])):
        time.sleep(0.05)
        gc.freeze()  # or Prefect searches all that it has imported for garbage
    gc.enable()
    os.close(start_lock)
    # Never closed, so a newcomer waits until this process has ended and then starts a fresh server.
    fcntl.flock(os.open(home.users_lock, os.O_WRONLY), fcntl.LOCK_EX)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    # Starting up makes a million lasting objects and little garbage.
    gc.disable()
    limit_cache(SQLITE_CACHE_BYTES)
    own_home = Home(Path.cwd())
    os.environ.update(server_settings(own_home, own_home.address.read_text()))
    threading.Thread(target=serve_while_used, args=(own_home, int(sys.argv[1])), daemon=True).start()
    sys.argv[1:] = ["server", "start"]
    # Uvicorn passes the signal on once it has stopped, which would be before Prefect closes its database.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with suppress(SystemExit):
        runpy.run_module("prefect", run_name="__main__")
    # Everything is saved, and a command may be waiting: skip the interpreter's slow teardown.
    os._exit(0)
