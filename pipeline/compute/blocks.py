"""Run one function over blocks of rows, and stream its results in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.blas import serial_blas
from nightrec.pipeline.compute.machine import usable_cores, usable_memory
from nightrec.pipeline.settings import Settings

type Submit = Callable[[Indices], Any]

# Larger blocks gain nothing, and fall out of the processor's cache.
_LARGEST_BLOCK_BYTES = 32 * 2**20
_BLOCKS_PER_WORKER = 8
# A block of less work would take longer to start than to do. The second is for rows of unknown work.
_LEAST_STEPS, _STEPS_PER_ROW = 100_000, 2000.0


@dataclass(frozen=True)
class Compute:
    threads: int
    # What blocks and dense matrices may use. For a night, what its data leaves.
    memory_limit: int
    dask_address: str | None = None
    # Told how many blocks are done, and of how many.
    on_progress: Callable[[int, int], None] | None = None

    @classmethod
    def of(cls, settings: Settings, on_progress: Callable[[int, int], None] | None = None) -> Compute:
        config = settings.compute
        memory_limit = config.memory_limit or usable_memory() * 3 // 4
        return cls(config.threads or usable_cores(), memory_limit, config.dask_address, on_progress)

    def split(
        self, rows: Indices, bytes_per_row: Indices | int, work: Floats | None = None, multiple_of: int = 1
    ) -> list[Indices]:
        """Cut `rows` into runs that each fit in memory, and that give every thread several turns."""
        block_bytes = min(_LARGEST_BLOCK_BYTES, self.memory_limit / (12 * self.threads))
        work = np.full(len(rows), _STEPS_PER_ROW) if work is None else work
        total = float(work.sum())
        turns = min(self.threads * _BLOCKS_PER_WORKER, total / _LEAST_STEPS)
        shares = np.maximum(bytes_per_row / block_bytes, work * (turns / max(total, 1)))
        block_of_row = (np.cumsum(shares) - shares).astype(np.int64)
        cuts = np.unique((np.flatnonzero(np.diff(block_of_row)) + 1) // multiple_of * multiple_of)
        return np.split(rows, cuts[cuts > 0])

    def map[Result](
        self,
        function: Callable[[Any], Result],
        blocks: Sequence[Any],
        uses_blas: bool = False,
        ahead: int = 0,
    ) -> Iterator[Result]:
        """`function` holds the data. For Dask it must pickle, and it is sent to each worker once."""
        with ExitStack() as stack:
            if uses_blas:  # each thread would otherwise start a team of its own
                stack.enter_context(serial_blas())
            submit, workers = stack.enter_context(self._workers(function))
            # By default only a few blocks run ahead of the reader, so a slow database cannot fill the memory.
            ahead = ahead or 4 * workers
            pending = deque(map(submit, blocks[:ahead]))
            for done in range(len(blocks)):
                result = pending.popleft().result()
                pending.extend(map(submit, blocks[done + ahead : done + ahead + 1]))
                if self.on_progress:
                    self.on_progress(done + 1, len(blocks))
                yield result

    def map_rows[Result](
        self, function: Callable[[Indices], Result], rows: Indices, bytes_per_row: int
    ) -> Iterator[Result]:
        """`map` over blocks of rows that all cost the same."""
        return self.map(function, self.split(rows, bytes_per_row), uses_blas=True)

    @contextmanager
    def team(self) -> Iterator[Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]]:
        """A `map` on this machine's threads, for many short rounds of work on the same arrays."""
        with serial_blas(), ThreadPoolExecutor(self.threads) as pool:
            yield lambda function, parts: list(pool.map(function, parts))

    @contextmanager
    def _workers(self, function: Callable[[Indices], Any]) -> Iterator[tuple[Submit, int]]:
        if self.dask_address:
            from nightrec.pipeline.compute.cluster import cluster_workers

            with cluster_workers(self.dask_address, function) as workers:
                yield workers
        else:
            pool = ThreadPoolExecutor(self.threads)
            try:
                yield (lambda rows: pool.submit(function, rows)), self.threads
            finally:
                pool.shutdown(cancel_futures=True)
