"""`nightrec outcomes`."""

from dataclasses import asdict, fields
from typing import Annotated

import typer

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, configured, print_rows, say


def outcomes(
    limit: Annotated[int | None, typer.Option(min=1, help="How many periods.", show_default="30")] = None,
    experiments: Annotated[bool, typer.Option("--experiments", help="Show only the experiments.")] = False,
    output: FormatOption = Format.TABLE,
    config: ConfigOption = None,
) -> None:
    """Show what users did after the lists were published, and what experiments found."""
    from nightrec.flows.report.outcomes import PERIODS_SHOWN, describe_experiment, describe_outcomes
    from nightrec.pipeline.db import results, runs
    from nightrec.pipeline.db.outcomes import ExperimentResult, Outcome, experiment_results, recent_outcomes

    _, database = configured(config)
    results.published_settings(database)
    periods, found = recent_outcomes(database, limit or PERIODS_SHOWN), experiment_results(database)
    if output is not Format.TABLE:
        columns = [field.name for field in fields(ExperimentResult if experiments else Outcome)]
        print_rows(columns, [asdict(row) for row in (found if experiments else periods)], output)
        return
    if not experiments:
        live = runs.published_run(database) or {}
        # A run that was published before an upgrade says nothing of its times.
        has_times = "times" in live["counts"] or "experiment" not in live["settings"]
        say("\n".join(describe_outcomes(periods, has_times)))
        rows = [
            {
                "until (UTC)": f"{each.period_end:%Y-%m-%d %H:%M}",
                "run": each.run_id,
                "active users": each.active_users,
                "own list": f"{each.list_hits / each.active_users:.1%}",
                "best-sellers": f"{each.popular_hits / each.active_users:.1%}",
            }
            for each in periods
            if each.active_users
        ]
        if rows:
            say("")
            print_rows(list(rows[0]), rows)
    elif not found:
        say("No experiment has run. To start one, give it a name under [experiment] in the settings.")
    for result in found:
        say(f"\nThe experiment {result.experiment}", "bold")
        say("\n".join(describe_experiment(result)))
