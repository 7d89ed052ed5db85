"""Outcomes and experiments in sentences, for the report and for `nightrec outcomes`."""

import math
from collections.abc import Sequence

from nightrec.flows.report.words import counted, day, model
from nightrec.pipeline.db.outcomes import ExperimentResult, Outcome
from nightrec.pipeline.evaluation.experiment import TARGET_LIFT

PERIODS_SHOWN = 30
NO_TIMES = "There are no outcomes without times: the run read no ratings or events with dates."
NONE_YET = "There are no outcomes yet. They begin once a night finds new events of users who had a list."
NOT_CAUSE = (
    "This shows prediction, not cause: they might have taken those items anyway. "
    "Only an experiment can show that the lists add anything."
)
_LONGEST_FORECAST = 365


def describe_outcomes(periods: Sequence[Outcome], has_times: bool) -> list[str]:
    """`periods` has the latest first."""
    if not (active := sum(each.active_users for each in periods)):
        return [NONE_YET if has_times else NO_TIMES]
    ours, popular = sum(each.list_hits for each in periods), sum(each.popular_hits for each in periods)
    base = counted(active, "active users") + ", counted once in each period" * (len(periods) > 1)
    return [
        f"From {day(periods[-1].period_start)} to {day(periods[0].period_end)}, {ours / active:.1%} of the "
        f"active users took an item from their list, and {popular / active:.1%} took one from the "
        f"best-seller list ({base}).",
        NOT_CAUSE,
        *[NO_TIMES] * (not has_times),
    ]


def describe_experiment(result: ExperimentResult) -> list[str]:
    """The verdict, then what it rests on."""
    arms = (
        f"Goal events are purchases and likes. From {day(result.period_start)} to {day(result.period_end)}, "
        f"{_arm(result.treatment_users, result.treatment_events, 'the usual lists')}, and "
        f"{_arm(result.control_users, result.control_events, 'the control')}."
    )
    return [_verdict(result), *[arms] * bool(result.treatment_users and result.control_users)]


def _arm(users: int, events: int, lists: str) -> str:
    return f"{counted(users, 'users')} with {lists} had {events / max(users, 1):.3g} goal events each"


def _verdict(result: ExperimentResult) -> str:
    if result.lift is None or result.lift_low is None or result.lift_high is None:
        return f"It is too early to tell. {_forecast(result)}"
    interval = f"between {result.lift_low:+.1%} and {result.lift_high:+.1%}"
    if result.lift_low > 0 or result.lift_high < 0:
        return (
            f"The lists cause {abs(result.lift):.1%} {'more' if result.lift > 0 else 'fewer'} goal events "
            f"per user than the control ({model(result.control)}). The true lift is {interval}, with 95% "
            "confidence however often you look."
        )
    if result.days_left == 0:
        return f"There is no clear difference from the control. The true lift is {interval}."
    return f"It is too early to tell: the lift is somewhere {interval}. {_forecast(result)}"


def _forecast(result: ExperimentResult) -> str:
    if not (result.treatment_events + result.control_events):
        return "Nobody in the experiment has had a goal event yet."
    if result.days_left is None or result.days_left > _LONGEST_FORECAST:
        remedy = "more users" + ", or a new experiment with control_share = 0.5" * (
            result.control_share < 0.4
        )
        return f"With these users, a {TARGET_LIFT:.0%} lift would not show within a year. It needs {remedy}."
    days = max(math.ceil(result.days_left), 1)
    return f"A {TARGET_LIFT:.0%} lift would take about {counted(days, 'more days')} to show."
