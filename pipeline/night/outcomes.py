"""The stage that compares the live lists with what users have done since.

Periods follow the events' own clock and lie end to end, so an event belongs to one period, whenever it
arrives and however often a night is run. A period starts no earlier than the last event that its lists saw.
"""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from nightrec.pipeline.arrays import pattern
from nightrec.pipeline.dataset.data import Names
from nightrec.pipeline.dataset.ids import look_up
from nightrec.pipeline.db import outcomes
from nightrec.pipeline.db.outcomes import DatedRun, Outcome
from nightrec.pipeline.evaluation.experiment import in_control
from nightrec.pipeline.evaluation.outcomes import Timeline, took_one_of_the_first
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site

# So many earlier periods are counted again for late events and returns, while their lists are stored.
_RECOUNTED = 7
_USERS_AT_ONCE = 500


def timeline_of(site: Site) -> Timeline | None:
    """None if the data has no dates."""
    times = site.record.counts.get("times")
    return Timeline(site.data, times["latest"]) if times else None


def record_outcomes(run: Run, site: Site) -> None:
    if (timeline := timeline_of(site)) is None:
        return
    now, stored = datetime.fromtimestamp(timeline.latest, UTC), outcomes.dated_runs(run.database)
    earlier = outcomes.recent_outcomes(run.database, _RECOUNTED)
    for old in earlier:
        if old.run_id in stored and old.period_end <= now:
            users, _ = timeline.goals_between(old.period_start.timestamp(), old.period_end.timestamp())
            if len(users) != old.goal_events:
                _count(run, site.names, timeline, stored[old.run_id], old.period_start, old.period_end)
    for lists in stored.values():
        start = max([datetime.fromtimestamp(lists.latest, UTC), *(old.period_end for old in earlier)])
        if lists.is_live and start < now:
            _count(run, site.names, timeline, lists, start, now)


def _count(
    run: Run, names: Names, timeline: Timeline, lists: DatedRun, start: datetime, end: datetime
) -> None:
    """The best-seller list keeps to the rule on repeats that the run's own lists had."""
    config, experiment = lists.settings["recommendations"], lists.settings["experiment"]
    users, items = timeline.goals_between(start.timestamp(), end.timestamp())
    goals, everyone = pattern(users, items, (len(names.users), len(names.items))), np.unique(users)
    active = list_hits = popular_hits = 0
    with run.database.reading() as connection:
        popular = look_up(pa.array(outcomes.popular_list(connection, lists.run_id), pa.string()), names.items)
        for first in range(0, len(everyone), _USERS_AT_ONCE):
            block = everyone[first : first + _USERS_AT_ONCE]
            ids, taken = np.array(names.users.take(block).to_pylist(), object), goals[block]
            treated = ids
            if experiment["name"]:
                treated = ids[~in_control(experiment["name"], ids, experiment["control_share"])]
            places = outcomes.listed(connection, lists.run_id, treated.tolist())
            pairs = zip(
                ids.repeat(np.diff(taken.indptr)), names.items.take(taken.indices).to_pylist(), strict=True
            )
            have_lists = {user for user, _ in places}
            skipped = timeline.barred(block, popular, lists.latest, config["allow_repeats"])
            took_popular = took_one_of_the_first(taken, popular, skipped, config["top_k"])
            active += len(have_lists)
            list_hits += len({user for user, _ in places.intersection(pairs)})
            popular_hits += len(have_lists.intersection(ids[took_popular]))
    counts = len(users), active, list_hits, popular_hits, len(everyone) - active
    outcomes.store_outcome(run.database, Outcome(start, end, lists.run_id, *counts))
