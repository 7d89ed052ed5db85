"""Throwaway Postgres servers and poolers, started from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import make_url

PASSWORD = "s3cret-of-the-tests"
# Postgres and pgbouncer refuse to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def find_binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def sql(url, statements, parameters=None):
    """Outside any transaction. Returns the rows, if there are any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements, parameters)
        return cursor.fetchall() if cursor.description else None


def changed(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


@contextmanager
def new_database(server_url, options=""):
    name = f"test_{uuid.uuid4().hex}"
    sql(server_url, f"CREATE DATABASE {name} {options}")
    try:
        yield changed(server_url, database=name)
    finally:
        sql(server_url, f"DROP DATABASE {name} WITH (FORCE)")


def _folder():
    folder = Path(tempfile.mkdtemp(prefix="nightrec-postgres-"))
    if USER:
        shutil.chown(folder, USER)
    return folder


class PostgresServer:
    """Use as a context manager. `url` logs in as the superuser, with a password."""

    def __init__(self, options="-c fsync=off", standby_of=None, environment=None, login="md5"):
        self.binaries = find_binaries()
        self.port = free_port()
        self.options, self.standby_of, self.environment = options, standby_of, environment or {}
        self.login = login  # SCRAM is slow by design, and a night logs in some fifty times
        self.url = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self.folder = _folder()
        (self.folder / "password").write_text(PASSWORD)
        if self.standby_of:
            self._call("pg_basebackup", "-d", self.standby_of.url, "-R", "-cfast", "--no-sync")
        else:
            self._call("initdb", "-Upostgres", f"-A{self.login}", "--pwfile=password", "-EUTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} {self.options}"
        self._call("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "--wait", "-m", "fast")

    def _call(self, program, *arguments):
        command = [self.binaries / program, "-D", "data", *arguments]
        environment = os.environ | self.environment
        subprocess.run(
            command, cwd=self.folder, user=USER, env=environment, check=True, stdout=subprocess.DEVNULL
        )


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


@contextmanager
def pgbouncer(url, mode):
    """The URL of the same database through a pooler."""
    server, port, folder = make_url(url), free_port(), _folder()
    (folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
    (folder / "ini").write_text(
        f"[databases]\n* = host={server.host} port={server.port or 5432}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\ndefault_pool_size = 3\n"
    )
    pooled = changed(url, host="127.0.0.1", port=port)
    with subprocess.Popen([find_pgbouncer(), "-q", "ini"], cwd=folder, user=USER) as process:
        try:
            wait_until(lambda: psycopg.pq.PGconn.ping(pooled.encode()) == psycopg.pq.Ping.OK)
            yield pooled
        finally:
            process.kill()
            shutil.rmtree(folder)
