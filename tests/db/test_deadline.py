"""A query that never ends is ended: by the time limit, by a signal, or by the death of its process."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.db.sources import own_items
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError
from tests.postgres import sql, wait_until

# As under Prefect, SIGTERM has a handler, which runs only when the main thread is free to.
READER = """
import signal, sys
from pathlib import Path
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.settings import load_settings
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
read_inputs(load_settings(Path(sys.argv[1])))
"""
ASLEEP = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"


def endless(site):
    if site.database.is_sqlite:
        count = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
        return f"SELECT ({count}) AS user_id, 1 AS item_id"
    return "SELECT 1 AS user_id, 1 AS item_id FROM pg_sleep(600)"


def readers(process):
    return [child for child in process.children() if "sqlite_reader" in " ".join(child.cmdline())]


@pytest.mark.parametrize(
    "read", [read_inputs, lambda settings: own_items(settings, "1")], ids=["night", "look-up"]
)
def test_the_time_limit_cancels_the_query(site, read):
    settings = site.configure(sources={"ratings": endless(site), "timeout_seconds": 1})
    started = time.monotonic()
    with pytest.raises(NightrecError, match=r"limit of 1 seconds.*sources\.timeout_seconds") as failure:
        read(settings)
    assert time.monotonic() - started < 15
    assert not isinstance(failure.value, TransientDatabaseError)
    assert not (readers(psutil.Process()) if site.database.is_sqlite else sql(site.url, ASLEEP))


@pytest.mark.parametrize(
    "ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name
)
def test_the_query_ends_with_its_process(site, ending):
    site.configure(sources={"ratings": endless(site)})
    with psutil.Popen([sys.executable, "-c", READER, site.config], stderr=subprocess.DEVNULL) as process:
        try:
            if site.database.is_sqlite:
                wait_until(
                    lambda: any(str(site.database.path) in str(r.open_files()) for r in readers(process))
                )
            else:
                wait_until(lambda: sql(site.url, ASLEEP))
            children = process.children()
            process.send_signal(ending)
            assert process.wait(15) != 0
        finally:
            if process.poll() is None:
                process.kill()
    wait_until(lambda: not any(map(is_alive, children)), 15)
    wait_until(lambda: site.database.is_sqlite or not sql(site.url, ASLEEP), 15)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
