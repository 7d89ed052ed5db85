"""Look-ups in the stored results, for the commands and the report."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from nightrec.pipeline.db import schema, sources
from nightrec.pipeline.db.database import Database, Rows
from nightrec.pipeline.db.runs import published_run
from nightrec.pipeline.db.schema import metrics, runs
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.values.kinds import Role, role_of, undone_by

_IDS_PER_QUERY = 500
_lists = schema.recommendations.rows


def recommendations(database: Database, user_id: str, model: str | None = None) -> Rows:
    """The list to show or, given a model, that model's own."""
    view = (schema.model_recommendations if model else schema.recommendations).view
    query = select(view).where(view.c.user_id == user_id).order_by(view.c.rank)
    return database.fetch(query.where(view.c.model == model) if model else query)


def fallback_list(settings: Settings, user_id: str, length: int) -> Rows:
    """For a user with no list: the popular one, less what they have rated, taken or excluded as of today."""
    database, view = Database.of(settings), schema.popular_items.view
    taken = _taken(sources.own_events(settings, user_id), settings.events.roles)
    own = sources.own_items(settings, user_id) | taken
    others = [row for row in database.fetch(select(view).order_by(view.c.rank)) if row["item_id"] not in own]
    popular = {"model": "popular", "reason": "Popular", "because_item_id": None}
    return [row | popular | {"rank": rank} for rank, row in enumerate(others[:length], 1)]


def _taken(events: Sequence[tuple[str, str | None]], roles: Mapping[str, str]) -> set[str]:
    """Disliked, or taken and not given back. An item that was only viewed may still be listed."""
    goals, disliked = Counter[str](), set()
    for (item, kind), count in Counter(events).items():
        if role_of(kind, roles) is Role.DISLIKE:
            disliked.add(item)
        elif role_of(kind, roles) is Role.GOAL:
            goals[item] += count
        elif undone_by(kind, [None], roles):
            goals[item] -= count
    return disliked | set(+goals)


def related(database: Database, item_id: str, relation: str, length: int) -> Rows:
    view = schema.related_items.view
    query = select(view).where(view.c.item_id == item_id, view.c.relation == relation, view.c.rank <= length)
    return database.fetch(query.order_by(view.c.rank))


def shelves(database: Database, user_id: str) -> Rows:
    """All of a user's shelves, by name and rank. The user '' is a visitor."""
    view = schema.shelves.view
    return database.fetch(select(view).where(view.c.user_id == user_id).order_by(view.c.shelf, view.c.rank))


def similar(database: Database, subject: str, own_id: str, measure: str | None, length: int) -> Rows:
    """`subject` is "item" or "user"."""
    view = {"item": schema.similar_items, "user": schema.similar_users}[subject].view
    query = select(view).where(view.c[f"{subject}_id"] == own_id, view.c.rank <= length)
    query = query.order_by(view.c.measure, view.c.rank)
    return database.fetch(query.where(view.c.measure == measure) if measure else query)


def published_settings(database: Database) -> dict[str, Any]:
    if (run := published_run(database)) is None:
        raise NightrecError(f"Nothing is published in {database} yet. Run `nightrec run` first.")
    return dict(run["settings"])


def similarities_to(database: Database, item_id: str, others: Sequence[str]) -> Rows:
    """Strongest first within each measure. A pair counts whichever of its items lists the other."""
    view = schema.similar_items.view
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    with database.reading() as connection:
        for start in range(0, len(others), _IDS_PER_QUERY):
            for own, other in (
                (view.c.item_id, view.c.other_item_id),
                (view.c.other_item_id, view.c.item_id),
            ):
                query = select(
                    view.c.measure, other.label("item_id"), view.c.score, view.c.similarity, view.c.overlap
                )
                query = query.where(own == item_id, other.in_(others[start : start + _IDS_PER_QUERY]))
                pairs |= {(row.measure, row.item_id): row._asdict() for row in connection.execute(query)}
    return sorted(pairs.values(), key=lambda row: (row["measure"], -row["score"], row["item_id"]))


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
