"""The stage that measures the experiment so far, and puts tonight's new users into its arms.

A user joins on the night of their first list, and only what they do afterwards counts. So nothing that the
lists cause decides who is compared.
"""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.dataset.ids import look_up
from nightrec.pipeline.dataset.times import DAY
from nightrec.pipeline.db import outcomes
from nightrec.pipeline.db.outcomes import CONTROL, TREATMENT, ExperimentResult
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.evaluation.experiment import days_left, in_control, lift
from nightrec.pipeline.evaluation.outcomes import Timeline
from nightrec.pipeline.night.lister import Control
from nightrec.pipeline.night.outcomes import timeline_of
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site, require_usable
from nightrec.pipeline.settings import Experiment

# What users did in so many days before they joined forecasts what they do next.
_HABIT_DAYS = 90


def run_experiment(run: Run, site: Site) -> Control | None:
    """Who is to get the control's lists tonight."""
    config, ids = site.settings.experiment, site.names.users
    if config.name is None:
        if config.model_fields_set - {"name"}:
            raise NightrecError("The experiment has no name. Set experiment.name, or remove [experiment].")
        return None
    if (timeline := timeline_of(site)) is None:
        raise NightrecError(
            "An experiment needs to know when things happened, and the ratings and events have no dates. "
            "Give them `rated_at` or `occurred_at`, or remove [experiment]."
        )
    require_usable("experiment.control", config.control, site.context, site.settings)
    members = outcomes.members(run.database, config.name)
    if len(members):
        _require_same_design(run)
    users = look_up(members["user_id"], ids)
    result = _measure(config, timeline, members, users)
    outcomes.store_experiment(run.database, result)

    is_control, is_new = np.zeros(len(ids), bool), np.ones(len(ids), bool)
    is_control[users[users >= 0]] = members["is_control"].to_numpy()[users >= 0]
    is_new[users[users >= 0]] = False
    new = ids.filter(is_new)
    is_control[is_new] = in_control(config.name, new.to_pylist(), config.control_share)
    arms = pa.array([TREATMENT, CONTROL]).take(is_control[is_new].astype(np.int8))
    outcomes.enrol(
        run.database, config.name, run.id, result.period_end, pa.table({"user_id": new, "arm": arms})
    )
    return Control(config.control, is_control)


def _measure(config: Experiment, timeline: Timeline, members: pa.Table, users: Indices) -> ExperimentResult:
    """From the whole log, so that late events and returns are in it. `users` is -1 for one who left it."""
    is_control, joined = members["is_control"].to_numpy().astype(bool), members["joined_at"].to_numpy()
    end = timeline.latest
    start = joined.min(initial=end)

    def goals_since(times: Floats) -> Floats:
        starts = np.full(timeline.data.user_count, end)
        starts[users[users >= 0]] = times[users >= 0]
        return np.where(users >= 0, timeline.goals_since(starts)[users], 0.0)

    totals = goals_since(joined)
    early = totals - goals_since((joined + end) / 2)
    habits = (goals_since(joined - _HABIT_DAYS * DAY) - totals) * (end - joined) / DAY
    estimate, low, high = lift(totals, habits, is_control) or (None, None, None)
    return ExperimentResult(
        str(config.name),
        config.control,
        config.control_share,
        datetime.fromtimestamp(start, UTC),
        datetime.fromtimestamp(end, UTC),
        int((~is_control).sum()),
        int(is_control.sum()),
        int(totals[~is_control].sum()),
        int(totals[is_control].sum()),
        lift=estimate,
        lift_low=low,
        lift_high=high,
        days_left=days_left(totals, early, habits, is_control, (end - start) / DAY),
    )


def _require_same_design(run: Run) -> None:
    """With another share, the arms would hold old and new users in different proportions."""
    config = run.settings.experiment
    for old in outcomes.experiment_results(run.database):
        is_same = (old.control, old.control_share) == (config.control, config.control_share)
        if old.experiment == config.name and not is_same:
            raise NightrecError(
                f"The experiment {config.name!r} began with control = {old.control!r} and control_share = "
                f"{old.control_share:g}, and a change would spoil it. Put them back, or give it a new name."
            )
