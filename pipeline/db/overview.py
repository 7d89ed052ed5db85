"""What the report says about a run's lists. Only `coverage` reads them all, and it does so once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, RowMapping, func, select

from nightrec.pipeline.db.schema import metrics, recommendations, runs

_lists = recommendations.rows


@dataclass(frozen=True)
class Coverage:
    users: int
    full_lists: int
    items: int
    places: int
    personal_places: int


@dataclass(frozen=True)
class Change:
    since_run: int
    users: int
    new_share: float
    same_first_share: float


def coverage(connection: Connection, run_id: int, top_k: int) -> Coverage:
    counts = select(
        func.count().filter(_lists.c.rank == 1),
        func.count().filter(_lists.c.rank == top_k),
        func.count(_lists.c.item_id.distinct()),
        func.count(),
        func.count().filter(_lists.c.model != "popular"),
    )
    return Coverage(*connection.execute(counts.where(_lists.c.run_id == run_id)).one())


def change(connection: Connection, run_id: int, users: Sequence[str]) -> Change | None:
    """How these users' lists differ from the last stored run's. None if there is nothing to compare."""
    previous = connection.scalar(select(func.max(runs.c.run_id)).where(runs.c.state == "kept"))
    if previous is None:
        return None
    now, before = (_items(connection, each, users) for each in (run_id, previous))
    if not (both := now.keys() & before.keys()):
        return None
    new = sum(len(set(now[user]) - set(before[user])) for user in both)
    same_first = sum(now[user][0] == before[user][0] for user in both)
    return Change(previous, len(both), new / sum(len(now[user]) for user in both), same_first / len(both))


def list_of(connection: Connection, run_id: int, user: str, length: int) -> Sequence[RowMapping]:
    rows = select(_lists.c.rank, _lists.c.item_id, _lists.c.reason).order_by(_lists.c.rank).limit(length)
    return (
        connection.execute(rows.where(_lists.c.run_id == run_id, _lists.c.user_id == user)).mappings().all()
    )


def metric_history(connection: Connection, first_run: int) -> dict[str, dict[str, dict[int, float]]]:
    """Values by metric, model and run."""
    history: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    recent = select(metrics).where(metrics.c.run_id >= first_run).order_by(metrics.c.metric, metrics.c.model)
    for row in connection.execute(recent):
        history[row.metric][row.model][row.run_id] = row.value
    return history


def _items(connection: Connection, run_id: int, users: Sequence[str]) -> dict[str, list[str]]:
    rows = select(_lists.c.user_id, _lists.c.item_id).order_by(_lists.c.user_id, _lists.c.rank)
    items = defaultdict(list)
    for user, item in connection.execute(rows.where(_lists.c.run_id == run_id, _lists.c.user_id.in_(users))):
        items[user].append(item)
    return items
