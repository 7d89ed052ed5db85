"""The two ways in which functions are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Numba's cache notices edits to a kernel's own file only. These hold code that kernels elsewhere call.
_PIPELINE = Path(__file__).parents[1]
_SHARED = (
    "compute/heap.py",
    "compute/intrinsics.py",
    "ranking/screening.py",
    "ranking/top_k.py",
    "similarity/*.py",
)
_SHARED_FILES = sorted(file for pattern in _SHARED for file in _PIPELINE.glob(pattern))
_SHARED_VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in _SHARED_FILES)).hexdigest()[:8]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is serial and frees the GIL, so threads can share it."""
    function.__qualname__ += f"_{_SHARED_VERSION}"
    compiled = njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy")(function)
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


class _Unbuilt(JITCodeLibrary):  # type: ignore[misc]
    """Numba would optimise and assemble each inlined function alone, and again in each of its callers."""

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _Inliner(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that kernels call. It may not allocate, which spares it all reference counting."""
    options = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "pipeline_class": _Inliner,
    }
    return cast(Function, njit(forceinline=True, error_model="numpy", **options)(function))
