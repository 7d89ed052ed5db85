"""The report's sections, in the order that someone who asks "what happened last night?" wants them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.flows.report import charts
from nightrec.flows.report.markdown import bullets, literal, table
from nightrec.flows.stages import as_task
from nightrec.pipeline.db import results
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.night.run import Published, Run
from nightrec.pipeline.night.site import Site

USERS_COMPARED = 500
SAMPLE_LISTS = 3
SAMPLE_LENGTH = 5
RUNS_CHARTED = 60
CHARTED = "ndcg"

History = Mapping[str, Mapping[str, Mapping[int, float]]]


def headline(published: Published) -> str:
    counts = published.record.counts
    ratings, items = (_counted(counts["dataset"], name) for name in ("ratings", "items"))
    listed, users = _counted(counts["written"], "recommendations"), _counted(counts["listed"], "users")
    return f"Published run {published.run_id}: {listed} for {users}, from {ratings} of {items}."


def _counted(counts: Mapping[str, float], plural: str) -> str:
    return f"{counts[plural]:,} {plural.removesuffix('s') if counts[plural] == 1 else plural}"


def skips(published: Published) -> list[str]:
    return [f"Skipped {why}: {count:,}." for why, count in published.record.counts["skipped"].items()]


def write_report(run: Run, site: Site, published: Published, model: str) -> None:
    if as_task.get():  # without the flow there is no UI, and Prefect is not even imported
        from prefect.artifacts import create_markdown_artifact

        page = _page(run, site, published, model)
        create_markdown_artifact(page, key="nightrec-report", description=headline(published))


def _page(run: Run, site: Site, published: Published, model: str) -> str:
    top_k, counts = run.settings.recommendations.top_k, published.record.counts
    with run.database.reading() as connection:
        coverage = results.coverage(connection, run.id, top_k)
        change = results.change(connection, run.id, _spread(site.names.users, USERS_COMPARED))
        sampled = _spread(site.names.users, SAMPLE_LISTS)
        samples = [results.list_of(connection, run.id, user, SAMPLE_LENGTH) for user in sampled]
        history = results.metric_history(connection, run.id - RUNS_CHARTED + 1)
    read = [(name.replace("_", " "), count) for name, count in counts["read"].items()]
    written = [(PREFIX + name, count) for name, count in counts["written"].items()]
    parts = [
        "### The lists",
        bullets([*_coverage(counts["dataset"], top_k, coverage), _change(change)]),
        *_quality(history, run.id, model),
        "### Time per stage",
        charts.bars("Seconds per stage", run.timings, "{:.1f} s"),
        "### What was read",
        table(["Input", "Rows"], read),
        bullets([*skips(published), *published.record.notes]),
        "### What was written",
        table(["Output", "Rows"], written),
        "### Sample lists",
        *(
            table(["#", "Item", "Why"], [(r["rank"], _title(site, r["item_id"]), r["reason"]) for r in rows])
            for rows in filter(None, samples)
        ),
    ]
    return "\n\n".join(parts)


def _coverage(size: Mapping[str, float], top_k: int, found: results.Coverage) -> list[str]:
    return [
        f"{found.full_lists:,} of {size['users']:,} users have a full list of "
        f"{top_k}; {size['users'] - found.users:,} have none.",
        f"{found.items:,} of {size['listable_items']:,} available items are in at least one list.",
        f"{found.personal_places / max(found.places, 1):.1%} of the places are personal; "
        "any others come from the popular list.",
    ]


def _change(change: results.Change | None) -> str:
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


def _title(site: Site, item_id: str) -> str:
    return str(site.names.titles[pc.index(site.names.items, item_id).as_py()].as_py())
