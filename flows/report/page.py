"""The report's sections: first whether the lists work, then what they are, and last what the night did."""

from collections.abc import Iterator, Mapping

from nightrec.flows.report import charts, words
from nightrec.flows.report.markdown import bullets, literal, table
from nightrec.flows.report.outcomes import PERIODS_SHOWN, describe_experiment, describe_outcomes
from nightrec.flows.report.quality import Quality
from nightrec.flows.report.samples import samples, spread
from nightrec.flows.stages import as_task
from nightrec.pipeline.db import outcomes, results, runs
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.night.evaluation import Evaluation
from nightrec.pipeline.night.run import Published, Run
from nightrec.pipeline.night.site import Site

KEY = "nightrec-report"
USERS_COMPARED = 500
RUNS_CHARTED = 60
FORCED = "This run was forced, so its inputs were not checked against the last run's."


def headline(published: Published) -> str:
    counts = published.record.counts
    inputs = " and ".join(
        _counted(counts["usable"], name) for name in ("ratings", "events") if counts["usable"][name]
    )
    items = _counted(counts["dataset"], "items")
    listed, users = _counted(counts["written"], "recommendations"), _counted(counts["listed"], "users")
    return f"Published run {published.run_id}: {listed} for {users}, from {inputs} of {items}."


def _counted(counts: Mapping[str, float], plural: str) -> str:
    return words.counted(counts[plural], plural)


def skips(published: Published) -> list[str]:
    return [f"Skipped {why}: {count:,}." for why, count in published.record.counts["skipped"].items()]


def write_report(run: Run, site: Site, published: Published, evaluation: Evaluation) -> None:
    if as_task.get():  # without the flow there is no UI, and Prefect is not even imported
        from prefect.artifacts import create_markdown_artifact

        create_markdown_artifact(_page(run, site, published, evaluation), KEY, headline(published))


def _page(run: Run, site: Site, published: Published, evaluation: Evaluation) -> str:
    top_k, counts = run.settings.recommendations.top_k, published.record.counts
    dates = {each["run_id"]: each["started_at"] for each in runs.recent_runs(run.database, RUNS_CHARTED)}
    with run.database.reading() as connection:
        coverage = results.coverage(connection, run.id, top_k)
        change = results.change(connection, run.id, spread(site.names.users, USERS_COMPARED))
        quality = Quality(
            results.metric_history(connection, min(dates)), dates, run.id, evaluation.recipe.model
        )
    basis = evaluation.record.notes if run.settings.evaluation.enabled else ()
    notes = [note for note in published.record.notes if note not in basis]
    read = [(name.replace("_", " "), count) for name, count in counts["read"].items()]
    written = [(PREFIX + name, count) for name, count in counts["written"].items()]
    parts = [
        f"## {quality.verdict(run.settings.evaluation.enabled)}",
        literal(" ".join(basis)),
        *[f"**{FORCED}**"] * bool(counts.get("run", {}).get("forced")),
        *_outcomes(run, has_times="times" in counts),
        *_experiment(run),
        "### The lists",
        bullets([*_coverage(counts["dataset"], top_k, coverage), _change(change)]),
        *samples(run.database, site),
        *quality.section(),
        "### What was read",
        table(["Input", "Rows"], read),
        bullets([*skips(published), *notes]),
        "### What was written",
        table(["Output", "Rows"], written),
        charts.bars(f"Seconds per stage, {words.day(dates[run.id])}", run.timings, "{:.1f} s"),
    ]
    return "\n\n".join(parts)


def _outcomes(run: Run, has_times: bool) -> Iterator[str]:
    periods = outcomes.recent_outcomes(run.database, PERIODS_SHOWN)
    yield "### What users did with earlier lists"
    yield from map(literal, describe_outcomes(periods, has_times))
    if len(busy := [each for each in periods if each.active_users]) > 1:
        shares = {
            "Their own list": {each.period_end: each.list_hits / each.active_users for each in busy},
            "The best-seller list": {each.period_end: each.popular_hits / each.active_users for each in busy},
        }
        yield charts.lines("Active users who took a listed item", shares, "{:.1%}")


def _experiment(run: Run) -> Iterator[str]:
    for result in outcomes.experiment_results(run.database):
        if result.experiment == run.settings.experiment.name:
            verdict, *details = map(literal, describe_experiment(result))
            yield from (f"### The experiment “{literal(result.experiment)}”", f"**{verdict}**", *details)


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
