"""`nightrec status`, `runs`, `rollback` and `forget`."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightrec.flows.cli.terminal import (
    ConfigOption,
    Format,
    FormatOption,
    configured,
    print_rows,
    remark,
    say,
)
from nightrec.pipeline.errors import NightrecError

if TYPE_CHECKING:
    from nightrec.pipeline.settings import Schedule, Settings

GRACE, DAY = timedelta(hours=1), timedelta(days=1)


def status(
    config: ConfigOption = None,
    max_age: Annotated[
        float | None,
        typer.Option(min=0, help="Hours after which lists are stale.", show_default="from the schedule"),
    ] = None,
) -> None:
    """Say whether all is well. The exit code is 1 if the last run failed or the lists are stale."""
    from nightrec.pipeline.db.runs import published_run, recent_runs

    settings, database = configured(config)
    now = datetime.now(UTC)
    recent, live = recent_runs(database, limit=10), published_run(database)
    problems = []
    # A run that is under way or was cancelled neither proves nor mends anything.
    ended = next((run for run in recent if run["state"] not in ("running", "cancelled")), None)
    if ended and ended["state"] == "failed":
        problems.append(_failure(ended))
    if ended and ended["state"] == "rolled_back":
        say(f"Run {ended['run_id']} was rolled back.")
    if ended and ended["warning"]:
        say(_warning(ended), "yellow")
    if recent and recent[0]["state"] == "cancelled":
        say(f"Run {recent[0]['run_id']} was cancelled.")
    if live is None:
        problems.append("Nothing is published yet. Try `nightrec run`.")
    else:
        age = now - live["started_at"]
        say(f"Run {live['run_id']} is published. It read the data {_duration(age)} ago.")
        if max_age is not None:
            limit = timedelta(hours=max_age)
        elif age < DAY and re.fullmatch(r"\d+ \d+ \* \* \*", settings.schedule.cron):
            limit = DAY  # surely fresh, which spares the second that Prefect takes to import
        else:
            limit = _shelf_life(settings.schedule, live)
        if age > limit:
            problems.append(
                f"The lists are stale: older than {_duration(limit)}. "
                "Is `nightrec serve` running, and not paused?"
            )
    if recent and recent[0]["state"] == "running":
        say(f"Run {recent[0]['run_id']} has been running for {_duration(now - recent[0]['started_at'])}.")
    for problem in problems:
        say(problem, "red")
    if problems:
        raise typer.Exit(1)


def runs(
    config: ConfigOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many runs to list.")] = 20,
    output: FormatOption = Format.TABLE,
) -> None:
    """List the latest runs. JSON and CSV add their counts, timings, notes, settings and Prefect runs."""
    from nightrec.pipeline.db import schema
    from nightrec.pipeline.db.runs import recent_runs

    _, database = configured(config)
    recent = recent_runs(database, limit)
    if output == Format.TABLE:
        columns = ["run", "state", "started (UTC)", "seconds", "ratings", "events", "recommendations"]
        print_rows(columns, [dict(zip(columns, _in_brief(run), strict=True)) for run in recent])
        for run in recent:
            if run["error"]:
                say(_failure(run), "red")
            if run["warning"]:
                say(_warning(run), "yellow")
    else:
        print_rows(schema.runs.columns.keys(), recent, output)


def rollback(
    run: Annotated[int | None, typer.Argument(help="By default, the one before the published run.")] = None,
    config: ConfigOption = None,
) -> None:
    """Publish an earlier run's lists again, at once."""
    from nightrec.pipeline.db import runs as ledger
    from nightrec.pipeline.db.migrate import upgrade

    settings, database = configured(config)
    database.require_file()
    upgrade(database)
    say(f"Run {ledger.rollback(database, run)} is published, until the next run replaces it.")
    _tell_prefect(settings)


def forget(user: Annotated[str, typer.Argument(help="The user's id.")], config: ConfigOption = None) -> None:
    """Remove a user from nightrec's input tables and from every stored run."""
    from nightrec.pipeline.db import erasure

    settings, database = configured(config)
    removed = {name: rows for name, rows in erasure.forget(database, user).items() if rows}
    for name, rows in removed.items():
        say(f"  {name:<32}{rows:>8,}")
    say(f"Removed these rows of user {user}." if removed else f"nightrec's tables hold no user {user}.")
    if theirs := [
        f"sources.{name}" for name in ("ratings", "events", "exclusions") if getattr(settings.sources, name)
    ]:
        say(
            f"The tables behind {' and '.join(theirs)} are your own to clean. While the user is in them, "
            "the next run makes their list again.",
            "yellow",
        )


def _tell_prefect(settings: Settings) -> None:
    """A server of ours that is not running hears of it from the next `serve` or `run`."""
    import httpx

    from nightrec.flows.reconciling import reconcile
    from nightrec.flows.server.launcher import has_server, prefect_server

    try:
        if has_server(settings.state_folder):
            with prefect_server(settings.state_folder) as server:
                server.check()
                reconcile(settings)
    except NightrecError, httpx.HTTPError:
        remark("Prefect is out of reach, so its UI will show this only after the next run.", "yellow")


def _shelf_life(schedule: Schedule, run: dict[str, Any]) -> timedelta:
    """Until the next run on the schedule has had ample time to publish."""
    from nightrec.flows.cron import next_times, shortest_interval

    # A scheduled run may begin a moment early.
    due = next_times(schedule, run["started_at"] + timedelta(seconds=30))
    wait: timedelta = max(due[0] - run["started_at"], shortest_interval(due))
    took: timedelta = run["finished_at"] - run["started_at"]
    return wait + 2 * took + GRACE


def _in_brief(run: dict[str, Any]) -> list[Any]:
    counts = run["counts"] or {}
    return [
        run["run_id"],
        run["state"],
        f"{run['started_at']:%Y-%m-%d %H:%M}",
        run["finished_at"] and round((run["finished_at"] - run["started_at"]).total_seconds()),
        *(counts.get("read", {}).get(name) for name in ("ratings", "events")),
        counts.get("written", {}).get("recommendations"),
    ]


def _failure(run: dict[str, Any]) -> str:
    return f"Run {run['run_id']} failed: {run['error']}"


def _warning(run: dict[str, Any]) -> str:
    return f"Warning at run {run['run_id']}: {run['warning']}"


def _duration(span: timedelta) -> str:
    minutes = span / timedelta(minutes=1)
    return f"{minutes:.0f} min" if minutes < 90 else f"{minutes / 60:.1f} hours"
