"""The two ways in which functions are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's cache notices edits to a kernel's own file only. These hold code that kernels elsewhere call.
_PIPELINE = Path(__file__).parents[1]
_SHARED = "compute/heap.py", "compute/intrinsics.py", "ranking/top_k.py", "similarity/*.py"
_SHARED_FILES = sorted(file for pattern in _SHARED for file in _PIPELINE.glob(pattern))
_SHARED_VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in _SHARED_FILES)).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is serial and frees the GIL, so threads can share it."""
    function.__qualname__ += f"_{_SHARED_VERSION}"
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


@njit(fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def dot(a: Any, b: Any) -> Any:
    """For kernels. Free to add in any order, the compiler can use vectors."""
    total = np.float32(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return total


def inlined(function: Function) -> Function:
    """Compile a function that kernels call. It may not allocate, which spares it all reference counting."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, njit(forceinline=True, error_model="numpy", **options)(function))
