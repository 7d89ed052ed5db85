"""Default nights beside those of another installation's `nightrec`, such as an earlier commit's."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scipy.sparse import csr_array

from benchmarks.nights import Tables, as_ratings, shop
from benchmarks.timing import NIGHTREC, Timing, heading, row, time_command

# Nights on less data than this are repeated, after one that compiles.
_SMALL, _ROUNDS = 900_000, 2


def nights(other: str, cases: Sequence[tuple[str, str, csr_array, Tables]]) -> None:
    """A case is a name, a database, ratings, and our tables. The other gets ratings and features."""
    heading("Beside another commit", "Data", "Database", "This", "Other", "Ratio", "Seconds by stage")
    for name, kind, ratings, tables in cases:
        timings = {NIGHTREC: Timing(), other: Timing()}
        for nightrec, timing in timings.items():
            with shop(kind, ratings, tables if nightrec == NIGHTREC else as_ratings, nightrec) as site:
                if is_small := ratings.nnz < _SMALL:
                    site.night()
                for _ in range(_ROUNDS if is_small else 1):
                    site.night(timing)
                if nightrec == NIGHTREC:
                    stages = {stage: round(s, 1) for stage, s in site.stages().items() if s >= 0.5}
        row(name, kind, *_compared(*timings.values()), json.dumps(stages))


def first_demo(other: str) -> None:
    heading("The first demo", "This", "Other", "Ratio")
    timings = []
    for nightrec in (NIGHTREC, other):
        with tempfile.TemporaryDirectory() as folder:
            timings.append(
                time_command([nightrec, "demo"], Path(folder), NUMBA_CACHE_DIR=f"{folder}/kernels")
            )
    row(*_compared(*timings))


def cores(ratings: csr_array, count: int) -> None:
    heading("All cores against one", f"{count} cores", "One core", "Ratio")
    with shop("SQLite", ratings) as site:
        site.night()
        every, one = Timing(), Timing()
        for _ in range(_ROUNDS):
            site.night(every)
            time_command(["taskset", "--cpu-list", "0", NIGHTREC, "run"], site.folder, one)
    row(*_compared(every, one))


def _compared(ours: Timing, theirs: Timing) -> tuple[Timing, Timing, str]:
    return ours, theirs, f"{theirs.median / ours.median:.2f}x"
