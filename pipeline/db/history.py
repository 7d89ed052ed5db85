"""The history as an operator should see it: times in UTC, and no dead run posing as a live one."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import RowMapping

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.db.runs import DIED, published_run, recent_runs
from nightrec.pipeline.errors import NightrecError


def history(database: Database, limit: int) -> list[dict[str, Any]]:
    """The latest first. Changes nothing: recording a death is left to the next run."""
    recent = [_in_utc(run) for run in recent_runs(database, limit)]
    if any(run["state"] == "running" for run in recent):
        # If the lock is free, nothing is running.
        with suppress(NightrecError), exclusive(database):
            recent = [_in_utc(run) for run in recent_runs(database, limit)]
            for run in recent:
                if run["state"] == "running":
                    run.update(state="failed", error=DIED)
    return recent


def published(database: Database) -> dict[str, Any] | None:
    run = published_run(database)
    return _in_utc(run) if run else None


def _in_utc(run: RowMapping) -> dict[str, Any]:
    """SQLite forgets the zone."""
    return {
        name: value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value
        for name, value in run.items()
    }
