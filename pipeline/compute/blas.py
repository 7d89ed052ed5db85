"""Hold BLAS to one thread. Our own threads share out the work, and sums split by BLAS round differently."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController


def serial_blas() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> Any:
    """The search takes milliseconds, which a small night would spend sixty times."""
    import_module("scipy.linalg")  # it brings a BLAS of its own, and only what is loaded is found
    return ThreadpoolController()
