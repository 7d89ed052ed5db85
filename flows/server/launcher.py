"""Finding a Prefect server: the user's own, else a running one of ours, else a new one."""

import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from prefect.client.orchestration import get_client
from prefect.context import refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from nightrec.flows.server.home import LOOPBACK, Home, try_lock
from nightrec.pipeline.errors import NightrecError

START_SECONDS = 180
STOP_SECONDS = 30


@dataclass(frozen=True)
class Server:
    ui_url: str | None
    home: Home | None = None  # None for the user's own server

    def check(self) -> None:
        """Return once the server answers, which for a new one takes a few seconds."""
        if self.home:
            _check_ours(self.home)
        else:
            _check_theirs()


@contextmanager
def prefect_server(state_folder: Path, port: int = 0) -> Iterator[Server]:
    """Point Prefect's client at a server. A new one listens on `port` if that is free.

    A new server is still starting when this yields, so the caller can do other things before `check`.
    """
    if get_current_settings().api.url:
        yield Server(get_current_settings().ui_url)
        return
    home = Home(state_folder / "prefect")
    with running(home, port) as address, pointed_at(address, home) as server:
        yield server


def has_server(state_folder: Path) -> bool:
    """Whether `prefect_server` would find one, and not start one."""
    home = Home(state_folder / "prefect")
    if get_current_settings().api.url:
        return True
    if not os.access(home.server_lock, os.W_OK):
        return False
    with home.start_lock.open("ab") as start_lock, home.server_lock.open("ab") as server_lock:
        fcntl.flock(start_lock, fcntl.LOCK_EX)
        return not try_lock(server_lock, fcntl.LOCK_EX)


@contextmanager
def pointed_at(address: str, home: Home) -> Iterator[Server]:
    """Through the environment, which unlike `temporary_settings` reaches every thread and child process."""
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    variables = {
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_UI_URL": address,
        "PREFECT_API_AUTH_STRING": home.credentials(),
        # Each costs requests, to learn what we know or to tell what nobody reads.
        "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
        "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        # A company's HTTP_PROXY could not reach our loopback, and must not see the password.
        "no_proxy": direct if direct == "*" else ",".join(filter(None, [direct, LOOPBACK])),
    }
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    refresh_global_settings_context()
    try:
        yield Server(address, home)
    finally:
        # Prefect would send these at exit, when the server may be gone.
        APILogWorker.drain_all(STOP_SECONDS)
        EventsWorker.drain_all(STOP_SECONDS)
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
        refresh_global_settings_context()


@contextmanager
def running(home: Home, port: int = 0) -> Iterator[str]:
    """Keep a server of ours alive, starting it if need be, and give its address."""
    with ExitStack() as stack:
        try:
            home.create()
            lease = stack.enter_context(_lease(home))
            with home.start_lock.open("ab") as start_lock, home.server_lock.open("ab") as server_lock:
                fcntl.flock(start_lock, fcntl.LOCK_EX)
                if try_lock(server_lock, fcntl.LOCK_EX):
                    stack.callback(_see_out, _start(home, port, start_lock, server_lock), home, lease)
                address = home.address.read_text()
        except OSError as error:
            raise NightrecError(
                f"Cannot keep Prefect's state in {home.folder}: {error.strerror}. Make that folder "
                "writable, or set PREFECT_API_URL to a Prefect server of your own."
            ) from None
        yield address


@contextmanager
def keep_alive(state_folder: Path) -> Iterator[None]:
    """If `serve` is killed, its scheduled run needs the server a moment longer, to report that."""
    home = Home(state_folder / "prefect")
    with ExitStack() as stack:
        with suppress(OSError):  # the server is the user's own
            stack.enter_context(_lease(home))
        yield


@contextmanager
def _lease(home: Home) -> Iterator[BinaryIO]:
    with home.users_lock.open("ab") as lease:
        fcntl.flock(lease, fcntl.LOCK_SH)
        yield lease


def _start(home: Home, port: int, start_lock: BinaryIO, server_lock: BinaryIO) -> threading.Thread:
    """Start the server's process, and give a thread that ends when it does."""
    home.credentials()
    with _reserve(port) as reserved, home.log.open("ab") as log:
        home.address.write_text(f"http://{LOOPBACK}:{reserved.getsockname()[1]}")
        inherited = (start_lock.fileno(), server_lock.fileno(), reserved.fileno())
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightrec.flows.server.process", str(start_lock.fileno())],
            cwd=home.folder,
            env={k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "NIGHTREC_"))},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=inherited,
            # Ctrl-C must leave it time to record the run that was interrupted.
            start_new_session=True,
        )
    ended = threading.Thread(target=process.wait, daemon=True)
    ended.start()
    return ended


def _reserve(port: int) -> socket.socket:
    """Bound but not listening: the server can take the port, and the kernel gives it to nobody else."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        reserved.bind((LOOPBACK, port))
    except OSError:
        reserved.bind((LOOPBACK, 0))
    return reserved


def _see_out(ended: threading.Thread, home: Home, lease: BinaryIO) -> None:
    """If no other command needs the server, wait while it saves and stops: our container may end with us."""
    lease.close()
    with home.users_lock.open("ab") as probe:
        # Either nobody holds the lock, or the server has just taken it for itself.
        unused = try_lock(probe, fcntl.LOCK_EX) or not try_lock(probe, fcntl.LOCK_SH)
    if unused:
        ended.join(STOP_SECONDS)


def _check_ours(home: Home) -> None:
    """By its locks, not by a request: whatever else may answer on that port must not get the password."""
    deadline = time.monotonic() + START_SECONDS
    with home.start_lock.open("ab") as start_lock, home.server_lock.open("ab") as server_lock:
        while not (started := try_lock(start_lock, fcntl.LOCK_EX)) and time.monotonic() < deadline:
            time.sleep(0.02)
        if not started or try_lock(server_lock, fcntl.LOCK_EX):
            raise NightrecError(
                f"The Prefect server does not answer; {home.log} may say why. If it never starts, delete "
                f"{home.folder}: that loses what the UI holds, and no lists."
            )


def _check_theirs() -> None:
    with get_client(sync_client=True) as client:
        try:
            client.hello()
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            problem = f"refuses us with HTTP status {status}" if status else "does not answer"
            raise NightrecError(
                f"Your Prefect server at {client.api_url.netloc.decode()} {problem}. Check it and your "
                "credentials for it, or unset PREFECT_API_URL and nightrec will start a server itself."
            ) from None
