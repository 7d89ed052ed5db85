"""The night as a Prefect flow."""

from typing import Any

from prefect import State, flow

from nightrec.flows.failures import failing_in_one_sentence, notify
from nightrec.flows.lifecycle import concluded, opened
from nightrec.flows.nightly import night


@flow(name="nightrec", on_failure=[notify], on_crashed=[notify])
@failing_in_one_sentence
def nightly(config: str | None = None, force: bool = False) -> State[Any]:
    """Read the ratings, compute similarities and lists, and publish them all at once."""
    with opened(config) as run:
        published = night(run, force)
    return concluded(published)
