"""Blocks on a Dask cluster. The workers need nightrec installed, and no shared disk."""

import operator
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.errors import NightrecError

WAIT_SECONDS = 30
_SENDS = 3


@contextmanager
def cluster_workers(
    address: str, function: Callable[[Indices], Any]
) -> Iterator[tuple[Callable[[Indices], Any], int]]:
    """A way to submit blocks to `function`, and how many of them can run at once."""
    try:
        from distributed import Client
    except ImportError:
        raise NightrecError("compute.dask_address needs Dask. Install nightrec's `dask` extra.") from None
    try:
        client = Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise NightrecError(
            "No Dask scheduler answers at compute.dask_address. Start it, or unset that."
        ) from None
    with client:
        shared = _SharedFunction(client, function)
        yield (lambda rows: _Block(shared, rows)), sum(client.nthreads().values())


class _SharedFunction:
    """The function and its data, with a copy on every worker."""

    def __init__(self, client: Any, function: Callable[[Indices], Any]) -> None:
        self._client, self._function = client, function
        self.send()

    def send(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise NightrecError("The Dask cluster has no workers. Start some, and run again.") from None
        self._key = f"nightrec-{uuid.uuid4().hex}"
        self.remote = self._client.scatter({self._key: self._function}, broadcast=True)[self._key]
        # Dask's memory manager keeps as many copies as there are tasks waiting. These wait until we leave.
        self._waiting = [
            self._client.submit(id, self.remote, workers=[f"nobody-{self._key}"], pure=False)
            for _ in self._client.nthreads()
        ]

    def submit(self, rows: Indices) -> Any:
        return self._client.submit(operator.call, self.remote, rows, pure=False)


class _Block:
    def __init__(self, shared: _SharedFunction, rows: Indices) -> None:
        self._shared, self._rows = shared, rows
        self._future = shared.submit(rows)

    def result(self) -> Any:
        """Dask reruns a dead worker's blocks itself, unless the data's last copy died with it."""
        from distributed.client import FutureCancelledError

        for _ in range(_SENDS):
            try:
                return self._future.result()
            except FutureCancelledError:
                if self._shared.remote.status != "finished":
                    self._shared.send()
                self._future = self._shared.submit(self._rows)
        raise NightrecError("Dask's workers keep dying. Give them more memory, and look at their logs.")
