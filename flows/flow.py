"""The night as a Prefect flow, and its hooks. As in the API, the numeric libraries wait for a call."""

import os
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.logging.loggers import flow_run_logger

from nightrec.flows.alerts import alert
from nightrec.flows.reconciling import reconcile
from nightrec.pipeline.db import runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError


def after_a_bad_end(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A crash may turn out to be a Ctrl-C, or to have come after publishing. Only a true failure is told."""
    from nightrec.flows.lifecycle import settings_of

    try:
        settings = settings_of(flow_run)
    except NightrecError as error:
        flow_run_logger(flow_run).warning("No alert can be sent without the settings. %s", error)
        return
    if not state.is_failed():
        try:
            if state.is_cancelling():
                runs.cancel(Database.of(settings), str(flow_run.id))
            reconcile(settings)
        except NightrecError as error:
            flow_run_logger(flow_run).warning("This run's state could not be checked. %s", error)
        state = get_client(sync_client=True).read_flow_run(flow_run.id).state or state
    if state.is_failed() or state.is_crashed():
        alert(settings, flow_run, state.message)


class _Nightly(Flow[..., Any]):
    def __call__(self, config: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Prefect stores a flow's arguments before it checks them."""
        if not isinstance(config, str | os.PathLike | None):
            raise NightrecError(
                "nightly takes the path of a settings file, because Prefect stores its arguments. "
                "Give a Settings object to nightrec.run."
            )
        return super().__call__(config and os.fspath(config), *args, **kwargs)


def _as_flow(night: Any) -> Flow[..., Any]:
    hooks: Any = [after_a_bad_end]
    return _Nightly(night, name="nightrec", on_failure=hooks, on_crashed=hooks, on_cancellation=hooks)


@_as_flow
def nightly(config: str | None = None, force: bool = False) -> State[Any]:
    """Read the ratings and events, compute similarities and lists, and publish them all at once.

    Args:
        config: The path of the settings file. By default, nightrec.toml in the working folder.
        force: Publish even if the inputs look broken beside the last run's. Use it for one run, once you
            know that the change is real.
    """
    from nightrec.flows.lifecycle import run_night

    return run_night(force)
