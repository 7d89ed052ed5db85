"""The report's sections, in the order that someone who asks "what happened last night?" wants them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from prefect.artifacts import create_markdown_artifact

from nightrec.flows.report import charts
from nightrec.flows.report.markdown import bullets, literal, table
from nightrec.pipeline.db import overview
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.night.night import Night
from nightrec.pipeline.night.run import Run

USERS_COMPARED = 500
SAMPLE_LISTS = 3
SAMPLE_LENGTH = 5
RUNS_CHARTED = 60
CHARTED = "ndcg"

History = Mapping[str, Mapping[str, Mapping[int, float]]]


def headline(run: Run) -> str:
    users, ratings, items = (_counted(run.counts["dataset"], name) for name in ("users", "ratings", "items"))
    listed = _counted(run.counts["written"], "recommendations")
    return f"Published run {run.id}: {listed} for {users}, from {ratings} of {items}."


def _counted(counts: Mapping[str, int], plural: str) -> str:
    return f"{counts[plural]:,} {plural.removesuffix('s') if counts[plural] == 1 else plural}"


def skips(run: Run) -> list[str]:
    return [f"Skipped {why}: {count:,}." for why, count in run.counts["skipped"].items()]


def write_report(night: Night) -> None:
    create_markdown_artifact(_page(night), key="nightrec-report", description=headline(night.run))


def _page(night: Night) -> str:
    run, wishes = night.run, night.run.settings.recommendations
    with run.database.reading() as connection:
        coverage = overview.coverage(connection, run.id, wishes.top_k)
        change = overview.change(connection, run.id, _spread(night.names.users, USERS_COMPARED))
        sampled = _spread(night.names.users, SAMPLE_LISTS)
        samples = [overview.list_of(connection, run.id, user, SAMPLE_LENGTH) for user in sampled]
        history = overview.metric_history(connection, run.id - RUNS_CHARTED + 1)
    read = [(name.replace("_", " "), count) for name, count in run.counts["read"].items()]
    written = [(PREFIX + name, count) for name, count in run.counts["written"].items()]
    parts = [
        "### The lists",
        bullets([*_coverage(run, coverage), _change(change)]),
        *_quality(history, run.id, night.recipe.model),
        "### Time per stage",
        charts.bars("Seconds per stage", run.timings, "{:.1f} s"),
        "### What was read",
        table(["Input", "Rows"], read),
        bullets([*skips(run), *run.notes]),
        "### What was written",
        table(["Output", "Rows"], written),
        "### Sample lists",
        *(
            table(["#", "Item", "Why"], [(r["rank"], _title(night, r["item_id"]), r["reason"]) for r in rows])
            for rows in filter(None, samples)
        ),
    ]
    return "\n\n".join(parts)


def _coverage(run: Run, found: overview.Coverage) -> list[str]:
    size = run.counts["dataset"]
    return [
        f"{found.full_lists:,} of {size['users']:,} users have a full list of "
        f"{run.settings.recommendations.top_k}; {size['users'] - found.users:,} have none.",
        f"{found.items:,} of {size['listable_items']:,} available items are in at least one list.",
        f"{found.personal_places / max(found.places, 1):.1%} of the places are personal; "
        "any others come from the popular list.",
    ]


def _change(change: overview.Change | None) -> str:
    if change is None:
        return "There are no earlier lists to compare with."
    return (
        f"Since run {change.since_run}, {change.new_share:.0%} of the listed items are new and "
        f"{change.same_first_share:.0%} of the lists start as they did ({change.users:,} users compared)."
    )


def _quality(history: History, run_id: int, in_use: str) -> Iterator[str]:
    tonight = {
        metric: values
        for metric, models in history.items()
        if (values := {model: points[run_id] for model, points in models.items() if run_id in points})
    }
    if CHARTED not in tonight:
        return
    ranked = dict(sorted(tonight[CHARTED].items(), key=lambda pair: -pair[1]))
    yield "### Quality on held-out ratings"
    yield literal(
        f"The charts show {CHARTED}, by model and by run; higher is better. The lists come from {in_use}."
    )
    yield charts.bars("Quality by model", ranked, "{:.3f}")
    if any(len(points) > 1 for points in history[CHARTED].values()):
        followed = [model for model in (in_use, *list(ranked)[:3], "popular") if model in ranked]
        yield charts.lines("Quality by night", {model: history[CHARTED][model] for model in followed})
    rows = [(model, *(values.get(model) for values in tonight.values())) for model in ranked]
    yield table(["Model", *tonight], rows)


def _spread(users: pa.Array, count: int) -> list[str]:
    """Evenly spaced, and so much the same from night to night."""
    places = ((np.arange(count) + 0.5) * len(users) / count).astype(np.int64)
    return list(users.take(np.unique(places)).to_pylist())


def _title(night: Night, item_id: str) -> str:
    return str(night.names.titles[pc.index(night.names.items, item_id).as_py()].as_py())
