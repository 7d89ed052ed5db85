"""Finding a Prefect server: the user's own, else a running one of ours, else a new one."""

import fcntl
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import BinaryIO

from prefect.client.orchestration import get_client
from prefect.context import refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from nightrec.flows.server.home import Home, try_lock
from nightrec.pipeline.errors import NightrecError

LOOPBACK = "127.0.0.1"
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
                    stack.callback(_see_out, _start(home, port, server_lock), home, lease)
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


def _start(home: Home, port: int, server_lock: BinaryIO) -> threading.Thread:
    """Start the server's process, and give a thread that ends when it does."""
    home.credentials()
    # The socket is opened here, so the address is known at once and early requests wait in its backlog.
    with _listen(port) as listener, home.log.open("ab") as log:
        home.address.write_text(f"http://{LOOPBACK}:{listener.getsockname()[1]}")
        inherited = (listener.fileno(), server_lock.fileno())
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightrec.flows.server.process", *map(str, inherited)],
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


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    # Connections inherit this. Without it every reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _see_out(ended: threading.Thread, home: Home, lease: BinaryIO) -> None:
    """If no other command needs the server, wait while it saves and stops: our container may end with us."""
    lease.close()
    with home.users_lock.open("ab") as probe:
        # Either nobody holds the lock, or the server has just taken it for itself.
        unused = try_lock(probe, fcntl.LOCK_EX) or not try_lock(probe, fcntl.LOCK_SH)
    if unused:
        ended.join(STOP_SECONDS)


def _check_ours(home: Home) -> None:
    host = home.address.read_text().removeprefix("http://")
    try:
        with closing(HTTPConnection(host, timeout=START_SECONDS)) as connection:
            connection.request("GET", "/api/health")
            connection.getresponse().read()
    except (OSError, HTTPException):
        raise NightrecError(
            f"The Prefect server does not answer; {home.log} may say why. If it never starts, delete "
            f"{home.folder}: that loses what the UI holds, and no lists."
        ) from None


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
