"""Runs that meet with an accident, each in a process of its own."""

import gc
import multiprocessing
import os
import resource
import signal

import fastapi.encoders  # noqa: F401
import prefect.server.schemas.schedules
import prefect.utilities.visualization  # noqa: F401
import psycopg  # noqa: F401
import pyarrow as pa
from numba.core.registry import cpu_target

from nightrec.flows import lifecycle  # noqa: F401
from nightrec.flows.flow import nightly
from nightrec.flows.stages import Watcher, watcher
from nightrec.pipeline.db import outputs, runs
from nightrec.pipeline.errors import NightrecError

# Forked from a process that has imported everything, a run starts in a fraction of the time.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])
# Numba and Arrow leave imports to their first call.
cpu_target.target_context.refresh()
pa.array([0]).to_numpy()
gc.freeze()

INSIDE_A_WRITE = "inside a write"
INSIDE_PUBLISHING = "inside publishing"


def start(target, *arguments):
    process = _processes.Process(target=target, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(300)
    return process.exitcode


def barrier(parties):
    return _processes.Barrier(parties)


def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def killed_at(point, config, variables):
    """`point` is one of the two above, or a stage, at whose end the process dies."""
    os.environ.update(variables)

    class Assassin(Watcher):
        def finished(self, stage, seconds):
            if stage == point:
                die()

    watcher.set(Assassin())
    if point == INSIDE_A_WRITE:
        insert = outputs.insert
        outputs.insert = lambda *arguments: die(insert(*arguments))
    if point == INSIDE_PUBLISHING:
        runs._finish = die  # by now the transaction has unpublished the old run
    nightly(config)


def racing(config, starting_line):
    starting_line.wait(60)
    exit_with(config, {"under way": 3})


def with_a_full_disk(config):
    class Filler(Watcher):
        def started(self, stage):
            if stage == "write lists":
                resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    watcher.set(Filler())
    exit_with(config, {"Free some disk space": 4})


def exit_with(config, codes):
    try:
        nightly(config)
    except NightrecError as error:
        raise SystemExit(next((code for words, code in codes.items() if words in str(error)), 1)) from error
