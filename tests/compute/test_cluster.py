"""A real Dask scheduler and two worker processes, on loopback."""

import random
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

from nightrec.pipeline.compute import cluster
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.errors import NightrecError
from tests.postgres import free_port, wait_until
from tests.site import Site, random_ratings


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and the workers' processes."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


def test_a_cluster_gives_the_same_tables_even_when_a_worker_dies(dask, sqlite_url, tmp_path, monkeypatch):
    address, workers = dask
    chance = random.Random(0)
    features = [(f"i{item}", "tag", tag) for item in range(70) for tag in chance.sample("abcde", 2)]
    site = Site(sqlite_url, tmp_path).fill(random_ratings(chance, 300, 60, 15), item_features=features)
    site.run()
    local = site.outputs()

    fetched, fetch = [], cluster._Block.result

    def fetch_and_kill_one_midway(block):
        fetched.append(block)
        if len(fetched) == 20:
            workers[0].kill()
        return fetch(block)

    monkeypatch.setattr(cluster._Block, "result", fetch_and_kill_one_midway)
    site.run(compute={"dask_address": address})
    assert site.outputs() == local
    assert workers[0].wait(5) < 0


def test_the_data_stays_on_every_worker_while_they_idle(dask):
    address, _ = dask
    with Client(address, set_as_default=False) as client:
        # The tasks that hold the copies reach the scheduler a moment after the data does.
        client.amm.stop()
        with cluster.cluster_workers(address, len):
            wait_until(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) == 3)
            unwanted = client.scatter("unwanted", broadcast=True)

            def copies(prefix):
                return [len(workers) for key, workers in client.who_has().items() if key.startswith(prefix)]

            # Once the memory manager has dropped a copy of this one, it has been past ours too.
            wait_until(lambda: client.amm.run_once() or copies(unwanted.key) == [1])
            assert copies("nightrec-") == [2]
        wait_until(lambda: not copies("nightrec-"))


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.2)
    with pytest.raises(NightrecError, match="No Dask scheduler"):
        list(Compute(1, 10**9, f"tcp://127.0.0.1:{free_port()}").map(len, [[1]]))
