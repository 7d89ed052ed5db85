"""Nightly top-K recommendation tables from the ratings and events in a SQLite or Postgres database."""

from importlib import import_module
from typing import TYPE_CHECKING

from nightrec.pipeline.errors import NightrecError

__all__ = [
    "EvaluationResult",
    "LoadResult",
    "NightrecError",
    "ReadOptions",
    "RunResult",
    "Settings",
    "evaluate",
    "load",
    "nightly",
    "run",
]

if TYPE_CHECKING:
    from nightrec.flows.api import EvaluationResult, RunResult, evaluate, load, run
    from nightrec.flows.flow import nightly
    from nightrec.pipeline.files.options import ReadOptions
    from nightrec.pipeline.loader import LoadResult
    from nightrec.pipeline.settings import Settings
else:

    def __getattr__(name: str) -> object:
        """Prefect and Numba take seconds to import, so each name is imported when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'nightrec' has no attribute {name!r}")
        home = {"nightly": "flows.flow", "Settings": "pipeline.settings"}.get(name, "flows.api")
        return getattr(import_module(f"nightrec.{home}"), name)

    def __dir__() -> list[str]:
        return __all__
