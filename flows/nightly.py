"""The night, from start to finish."""

from typing import Any

from prefect import State, flow

from nightrec.flows import tasks
from nightrec.flows.failures import failing_in_one_sentence, notify
from nightrec.flows.lifecycle import concluded, opened


@flow(name="nightrec", on_failure=[notify], on_crashed=[notify])
@failing_in_one_sentence
def nightly(config: str | None = None, force: bool = False) -> State[Any]:
    """Read the ratings, compute similarities and lists, and publish them all at once."""
    with opened(config) as run:
        tasks.make_room(run)
        night = tasks.read_inputs(run, force)
        if "items" in night.plan.between:
            tasks.similar_items(night)
        if "users" in night.plan.between:
            tasks.similar_users(night)
        tasks.evaluate(night)
        tasks.write_lists(night)
        tasks.publish(run)
        # The lists are out, so these two may fail without failing the night.
        extras = [tasks.report(night, return_state=True), tasks.prune(run, return_state=True)]
    return concluded(run, extras)
