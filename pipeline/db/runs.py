"""The history of runs, and which one is published.

running ─┬─> published ─┬─> kept ────────┬─> pruned
         ├─> failed     └─> rolled_back ─┘        (a rollback publishes a kept or rolled-back run again)
         └─> cancelled
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, null, select, text, true, update

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.lock import Lock, exclusive, is_held
from nightrec.pipeline.db.schema import metrics, runs
from nightrec.pipeline.errors import NightrecError

DIED = "The run's process died, or lost its connection, before it could publish."
STOPPED = "The run's process was told to stop before it could publish."
HISTORY_LENGTH = 1000
_RESTORABLE = ("kept", "rolled_back")
_UNPUBLISHED = ("failed", "cancelled")

type RunRow = dict[str, Any]


def recent_runs(database: Database, limit: int) -> list[RunRow]:
    """The latest first. A dead run is given as failed, though recording that is left to the next run."""
    recent = _read(database, true(), limit)
    suspects = {run["run_id"] for run in recent if run["state"] == "running"}
    if not suspects or is_held(database):
        return recent
    # Read again, because it may have ended well just now.
    return [
        run | {"state": "failed", "error": DIED}
        if run["state"] == "running" and run["run_id"] in suspects
        else run
        for run in _read(database, true(), limit)
    ]


def published_run(database: Database) -> RunRow | None:
    return next(iter(_read(database, runs.c.state == "published", 1)), None)


def _read(database: Database, wanted: ColumnElement[bool], limit: int) -> list[RunRow]:
    with database.reading() as connection:
        # Reading upgrades nothing, so the table may lack the newer columns.
        present = connection.execute(select(text("*")).select_from(runs).limit(0)).keys()
    query = select(*(column if column.name in present else null().label(column.name) for column in runs.c))
    return database.fetch(query.where(wanted).order_by(runs.c.run_id.desc()).limit(limit))


def fail_dead_runs(lock: Lock) -> None:
    """Whoever holds the lock knows that no other run is alive."""
    with lock.writing() as connection:
        connection.execute(update(runs).where(runs.c.state == "running").values(state="failed", error=DIED))


def start_run(lock: Lock, settings: Mapping[str, Any], prefect_run_id: str | None) -> int:
    with lock.writing() as connection:
        run_id: int = connection.execute(select(func.coalesce(func.max(runs.c.run_id), 0) + 1)).scalar_one()
        started = {"state": "running", "started_at": datetime.now(UTC), "prefect_run_id": prefect_run_id}
        connection.execute(insert(runs).values(run_id=run_id, settings=settings, **started))
    return run_id


def publish(lock: Lock, run_id: int, record: Mapping[str, Any]) -> None:
    """One transaction moves every output view to this run."""
    with lock.writing() as connection:
        _unpublish(connection, "kept")
        if not _finish(connection, run_id, state="published", **record):
            raise NightrecError("This run was ended meanwhile, so it cannot publish. See `nightrec runs`.")


def end(database: Database, run_id: int, state: str, **values: Any) -> bool:
    """As failed or cancelled. False if the run had ended already."""
    with database.writing() as connection:
        return _finish(connection, run_id, state=state, **values)


def cancel(database: Database, prefect_run_id: str) -> None:
    """For a run whose process was ended before it could learn why."""
    is_cut_short = (runs.c.state == "running") | runs.c.error.in_((DIED, STOPPED))
    with database.writing() as connection:
        cut_short = update(runs).where(runs.c.prefect_run_id == prefect_run_id, is_cut_short)
        connection.execute(cut_short.values(state="cancelled", error=None))


def amend(database: Database, run_id: int, **values: Any) -> None:
    """Add what was learned after the run ended."""
    with database.writing() as connection:
        connection.execute(update(runs).where(runs.c.run_id == run_id).values(**values))


def rollback(database: Database, run_id: int | None = None) -> int:
    """Publish a stored run again: this one, or else the one before the published run."""
    with exclusive(database) as lock, lock.writing() as connection:
        stored = connection.scalars(select(runs.c.run_id).where(runs.c.state.in_(_RESTORABLE))).all()
        current = connection.scalar(select(runs.c.run_id).where(runs.c.state == "published")) or 0
        target = max((each for each in stored if each < current), default=0) if run_id is None else run_id
        if target not in stored:
            cause = "No earlier run is stored" if run_id is None else f"Run {run_id} cannot be restored"
            choices = (
                ", ".join(f"run {each}" for each in sorted(stored))
                or "none (runs.keep sets how many are kept)"
            )
            raise NightrecError(f"{cause}. Besides the published run, these are stored: {choices}.")
        _unpublish(connection, "rolled_back" if target < current else "kept")
        connection.execute(update(runs).where(runs.c.run_id == target).values(state="published"))
    return target


def retire_old_runs(lock: Lock, keep: int) -> set[int]:
    """Mark all but `keep` runs as pruned, never the published one. Returns those whose rows must stay."""
    with lock.writing() as connection:
        newest = select(runs.c.run_id).where(runs.c.state == "kept").order_by(runs.c.run_id.desc())
        spared = connection.scalars(newest.limit(keep - 1)).all()
        is_surplus = runs.c.state.in_(_RESTORABLE) & runs.c.run_id.not_in(spared)
        connection.execute(update(runs).where(is_surplus).values(state="pruned"))
        oldest = connection.execute(select(func.max(runs.c.run_id) - HISTORY_LENGTH)).scalar_one()
        connection.execute(
            delete(runs).where(runs.c.run_id <= oldest, runs.c.state.in_(("pruned", *_UNPUBLISHED)))
        )
        with_metrics = select(runs.c.run_id).where(runs.c.state.not_in(_UNPUBLISHED))
        connection.execute(delete(metrics).where(metrics.c.run_id.not_in(with_metrics)))
        is_stored = runs.c.state.in_(("running", "published", "kept"))
        return set(connection.scalars(select(runs.c.run_id).where(is_stored)))


def _unpublish(connection: Connection, state: str) -> None:
    connection.execute(update(runs).where(runs.c.state == "published").values(state=state))


def _finish(connection: Connection, run_id: int, **values: Any) -> bool:
    is_live = (runs.c.run_id == run_id) & (runs.c.state == "running")
    finished = update(runs).where(is_live).values(finished_at=datetime.now(UTC), **values)
    return connection.execute(finished).rowcount == 1
