"""The history of outcomes and experiments."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from sqlalchemy import Column, Connection, delete, insert, select

from nightrec.pipeline.db import bulk, schema
from nightrec.pipeline.db.database import Database, Rows
from nightrec.pipeline.db.schema import experiment_users, experiments, outcomes, runs

CONTROL, TREATMENT = "control", "treatment"
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Outcome:
    period_start: datetime
    period_end: datetime
    run_id: int
    goal_events: int
    active_users: int
    list_hits: int
    popular_hits: int
    other_users: int


@dataclass(frozen=True)
class ExperimentResult:
    experiment: str
    control: str
    control_share: float
    period_start: datetime
    period_end: datetime
    treatment_users: int
    control_users: int
    treatment_events: int
    control_events: int
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    days_left: float | None


@dataclass(frozen=True)
class DatedRun:
    run_id: int
    is_live: bool
    latest: float  # the time of the last event that it saw
    settings: dict[str, Any]


def recent_outcomes(database: Database, limit: int) -> list[Outcome]:
    """The latest first."""
    return [Outcome(**row) for row in _latest(database, outcomes.c.period_start, limit)]


def experiment_results(database: Database) -> list[ExperimentResult]:
    """The latest first."""
    return [ExperimentResult(**row) for row in _latest(database, experiments.c.period_end, None)]


def _latest(database: Database, time: Column[Any], limit: int | None) -> Rows:
    query = select(time.table).order_by(time.desc()).limit(limit)
    return database.fetch(query) if database.has_table(time.table.name) else []


def store_outcome(database: Database, outcome: Outcome) -> None:
    """It replaces an earlier count of the same period."""
    with database.writing() as connection:
        connection.execute(delete(outcomes).where(outcomes.c.period_start == outcome.period_start))
        connection.execute(insert(outcomes).values(asdict(outcome)))


def store_experiment(database: Database, result: ExperimentResult) -> None:
    with database.writing() as connection:
        connection.execute(delete(experiments).where(experiments.c.experiment == result.experiment))
        connection.execute(insert(experiments).values(asdict(result)))


def dated_runs(database: Database) -> dict[int, DatedRun]:
    """The runs whose lists can still be read, and whose data had dates."""
    with database.reading() as connection:
        return {
            r.run_id: DatedRun(r.run_id, r.state == "published", r.counts["times"]["latest"], r.settings)
            for r in connection.execute(select(runs).where(runs.c.state.in_(("published", "kept"))))
            if "times" in (r.counts or {})
        }


def popular_list(connection: Connection, run_id: int) -> Sequence[str]:
    rows = schema.popular_items.rows
    return connection.scalars(
        select(rows.c.item_id).where(rows.c.run_id == run_id).order_by(rows.c.rank)
    ).all()


def listed(connection: Connection, run_id: int, users: Sequence[str]) -> set[tuple[str, str]]:
    """The user and the item of each place in these users' lists."""
    rows = schema.recommendations.rows
    query = select(rows.c.user_id, rows.c.item_id).where(rows.c.run_id == run_id, rows.c.user_id.in_(users))
    return {(user, item) for user, item in connection.execute(query).all()}


def members(database: Database, experiment: str) -> pa.Table:
    """`user_id`, `is_control`, `joined_at` in seconds. A night that never published enrolled nobody."""
    users, is_ours = experiment_users.c, experiment_users.c.experiment == experiment
    unpublished = select(runs.c.run_id).where(runs.c.state.in_(("running", "failed", "cancelled")))
    with database.writing() as connection:
        connection.execute(delete(experiment_users).where(is_ours, users.run_id.in_(unpublished)))
    columns = pa.schema({"user_id": pa.string(), "is_control": pa.bool_(), "joined_at": pa.timestamp("us")})
    with database.reading() as connection:
        found = connection.execute(
            select(users.user_id, users.arm == CONTROL, users.joined_at).where(is_ours)
        )
        parts = [
            pa.record_batch(list(zip(*part, strict=True)), columns)
            for part in found.partitions(_ROWS_AT_ONCE)
        ]
    rows = pa.Table.from_batches(parts, columns)
    return rows.set_column(2, "joined_at", pa.array(rows["joined_at"].cast(pa.int64()).to_numpy() / 1e6))


def enrol(database: Database, experiment: str, run_id: int, time: datetime, users: pa.Table) -> None:
    """`users` has `user_id` and `arm`."""
    for name, value in {"experiment": experiment, "run_id": run_id, "joined_at": time}.items():
        users = users.append_column(name, pa.repeat(value, len(users)))
    for start in range(0, len(users), _ROWS_AT_ONCE):
        with database.writing() as connection:
            bulk.insert(connection, experiment_users, users[start : start + _ROWS_AT_ONCE])
