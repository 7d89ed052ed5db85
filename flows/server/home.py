"""The files through which a server and the commands that use it find each other.

They speak through `flock`, because the kernel drops such a lock when its holder dies, however it dies.
"""

import fcntl
import secrets
from pathlib import Path
from typing import BinaryIO

LOOPBACK = "127.0.0.1"


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = folder / "address"
        self.password = folder / "password"
        self.log = folder / "server.log"
        # Shared by every command that uses the server. The server stops when it can have it alone.
        self.users_lock = folder / "users.lock"
        # Held by the server for as long as `address` is true.
        self.server_lock = folder / "server.lock"
        # Held by a command while it looks for a server, and then by a new server until it listens.
        self.start_lock = folder / "start.lock"

    def create(self) -> None:
        self.folder.parent.mkdir(exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")

    def credentials(self) -> str:
        """`user:password`, as Prefect's login page and its clients want it. Made on first use."""
        self.password.touch(mode=0o600)
        if not self.password.read_text().strip():
            self.password.write_text(f"admin:{secrets.token_urlsafe(18)}\n")
        return self.password.read_text().strip()


def try_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
