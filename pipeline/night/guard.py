"""Inputs that a run refuses, because what it would publish is far worse than what is published."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.findings import HOW_TO_FORCE
from nightrec.pipeline.db.published import baselines
from nightrec.pipeline.db.runs import RunRow
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.continuity import broken_ids
from nightrec.pipeline.night.losses import HANDFUL, is_too_much, place_of
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.settings import Settings

type Counts = Mapping[str, Mapping[str, float]]

# Over this many runs, a gauge may fall by this many nights' allowance.
_DECAY_RUNS, _DECAY_NIGHTS = 14, 1.5
_LOG = ("ratings", "events")


class Gauge(NamedTuple):
    subject: str
    unit: str
    inputs: tuple[str, ...]
    # How many nights' allowance it may lose at once: stock and exclusions swing in ordinary trade.
    nights: float = 1


# Causes come before their effects, since a refusal names the first that fails.
_GAUGES = {
    "ratings": Gauge("The ratings", " rows", ("ratings",)),
    "events": Gauge("The events", " rows", ("events",)),
    "goal_events": Gauge("The purchases and other goals among the events", " rows", ("events",)),
    "items": Gauge("The items", " rows", ("items",)),
    "item_features": Gauge("The item features", " rows", ("item_features",)),
    "exclusions": Gauge("The exclusions", " rows", ("exclusions",), nights=6),
    "listable_items": Gauge("The available items", "", ("items",), nights=3),
    "users": Gauge("The users", "", _LOG),
    "pairs": Gauge("What known users rated or took", " items", _LOG),
    "rows_of_known_items": Gauge(
        "The ratings and events whose item id is among the items", " rows", (*_LOG, "items"), nights=3
    ),
    "rows_of_featured_items": Gauge(
        "The ratings and events whose item id is among the features",
        " rows",
        (*_LOG, "item_features"),
        nights=3,
    ),
    "likes": Gauge("The likes", "", _LOG, nights=1.5),
    "dislikes": Gauge("The low ratings and dislikes", "", _LOG, nights=1.5),
    "users_with_a_list": Gauge("The users who would get a list", "", ("items", "exclusions")),
}


def count_users_with_a_list(data: Dataset, allow_repeats: bool) -> int:
    """Those for whom some available item is neither seen nor excluded."""
    barred = [data.exclusions] if allow_repeats else [data.exclusions, data.seen]
    listable = int(data.listable.sum())
    suspects = np.flatnonzero(np.sum([np.diff(each.indptr) for each in barred], axis=0) >= listable)
    own = barred[0][suspects] + barred[-1][suspects]
    return data.user_count - int(np.count_nonzero((own > 0) @ data.listable.astype(np.int32) == listable))


def guard(
    run: Run, published: RunRow | None, data: Dataset, names: Names, counts: Counts, force: bool
) -> Record:
    """Refuse tonight's inputs, or say what they were judged against."""
    if published is None:
        return Record({"run": {"forced": int(force)}})
    problem = next(_problems(run, published, data, names, counts), None)
    if force:
        note = "This run was forced, so later nights are compared with it."
        return Record({"run": {"forced": 1}}, (f"{note} It overrode this: {problem}" if problem else note,))
    if problem:
        raise NightrecError(f"{problem} {HOW_TO_FORCE}")
    return Record({"run": {"forced": 0, "baseline": published["run_id"]}})


def _problems(run: Run, published: RunRow, data: Dataset, names: Names, counts: Counts) -> Iterator[str]:
    settings = run.settings
    yield from _shrinkage(counts, published, "since the published run", 1, settings)
    yield from broken_ids(run.database, published, data, names, settings)
    for earlier in baselines(run.database, published, _DECAY_RUNS)[1:]:
        since = f"over the nights since run {earlier['run_id']}"
        yield from _shrinkage(counts, earlier, since, _DECAY_NIGHTS, settings)


def _shrinkage(counts: Counts, run: RunRow, since: str, nights: float, settings: Settings) -> Iterator[str]:
    # Release 0.1.0 counted only the rows that it read.
    rows = "usable" if "usable" in run["counts"] else "read"
    now, before = _figures(counts, rows), _figures(run["counts"], rows)
    excused = _excused(now, before, run, settings)
    for name, gauge in _GAUGES.items():
        if name not in before or name in excused:
            continue
        lost = before[name] - now[name]
        if is_too_much(lost, before[name], settings, max(nights, gauge.nights)):
            yield (
                f"{gauge.subject} shrank by {lost / before[name]:.0%} {since}, from {before[name]:,}"
                f"{gauge.unit} to {now[name]:,}.{_newly_skipped(counts, run['counts'])} "
                f"Check {place_of(gauge.inputs, settings, counts['read'], run['counts']['read'])}."
            )


def _figures(counts: Counts, rows: str) -> dict[str, float]:
    size = counts["dataset"]
    figures = {name: size[name] for name in ("users", "listable_items", "likes")}
    return {
        "events": 0,
        **counts[rows],
        **figures,
        "pairs": size["ratings"],
        "dislikes": size["ratings"] - size["likes"],
    }


def _excused(
    now: Mapping[str, float], before: Mapping[str, float], run: RunRow, settings: Settings
) -> set[str]:
    """The gauges that somebody changed on purpose."""
    excused = set()
    if run["settings"].get("ratings", {}).get("liked_from", "auto") != settings.ratings.liked_from:
        excused |= {"likes", "dislikes"}
    for source, target in (_LOG, _LOG[::-1]):
        lost, gained = before[source] - now[source], now[target] - before[target]
        is_a_leap = is_too_much(gained, before[target], settings)
        if lost > HANDFUL and is_a_leap and not is_too_much(lost - gained, before[source], settings):
            excused |= {source, "dislikes", *(["goal_events"] if source == "events" else [])}
    return excused


def _newly_skipped(now: Counts, before: Counts) -> str:
    """The likeliest cause: the reason for skipping rows that grew most."""
    growth = {why: count - before["skipped"].get(why, 0) for why, count in now["skipped"].items()}
    why = max(growth, key=growth.__getitem__, default=None)
    return f" Skipped {why}: {now['skipped'][why]:,}." if why and growth[why] > HANDFUL else ""
