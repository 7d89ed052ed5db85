"""A throwaway Postgres server, started from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "s3cret-of-the-tests"


def find_binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class PostgresServer:
    """Use as a context manager. `url` logs in as the superuser, with a password."""

    def __init__(self, options="-c fsync=off"):
        self.binaries = find_binaries()
        self.port = free_port()
        self.options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories='' {options}"
        self.url = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        # Postgres refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nightrec-postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self._call("initdb", "-Upostgres", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._call("pg_ctl", "start", "--wait", "-l", "log", "-o", self.options)

    def stop(self):
        self._call("pg_ctl", "stop", "--wait", "-m", "fast")

    def _call(self, program, *arguments):
        command = [self.binaries / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
