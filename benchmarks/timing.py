"""Time contestants in turn, in this process or as commands, and print the results. Linux only."""

import ctypes
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

NIGHTREC = str(Path(sys.executable).with_name("nightrec"))
# A race is repeated until it has had this many rounds, or has taken this long.
ROUNDS, SECONDS = 5, 8


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    gigabytes: float = 0
    answer: Any = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        return f"{self.median:.3g} s, {self.gigabytes:.2f} GB"


def race(contestants: Mapping[str, Callable[[], Any]]) -> dict[str, Timing]:
    """The memory is the peak above what the process held before."""
    timings, began = {name: Timing() for name in contestants}, time.perf_counter()
    for _ in range(ROUNDS):
        for name, work in contestants.items():
            timing = timings[name]
            timing.answer = None
            ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again unseen
            Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
            before, start = _peak_gigabytes("self"), time.perf_counter()
            timing.answer = work()
            timing.seconds.append(time.perf_counter() - start)
            timing.gigabytes = max(timing.gigabytes, _peak_gigabytes("self") - before)
        if time.perf_counter() - began > SECONDS:
            break
    return timings


def time_command(
    command: Sequence[str], folder: Path, timing: Timing | None = None, **variables: str
) -> Timing:
    """The memory is the sum of the peaks of the command and its children at any one time."""
    timing, start = timing or Timing(), time.perf_counter()
    with open(folder / "output.txt", "w+") as output:  # noqa: PTH123
        process = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdout=output, stderr=output)
        while True:
            try:
                status = process.wait(0.05)
                break
            except psutil.TimeoutExpired:
                family = [process, *process.children(recursive=True)]
                timing.gigabytes = max(timing.gigabytes, sum(_peak_gigabytes(each.pid) for each in family))
        timing.seconds.append(time.perf_counter() - start)
        output.seek(0)
        timing.answer = output.read()
    if status:
        raise subprocess.SubprocessError(f"{' '.join(command)} failed:\n{timing.answer}")
    return timing


def _peak_gigabytes(process: int | str) -> float:
    try:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    except OSError:
        return 0  # it has just ended
    return int(found[1]) * 1024 / 1e9 if found else 0


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
