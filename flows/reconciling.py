"""Prefect cannot know how far a run got, or that it was rolled back. Our history does, and corrects it."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Cancelled, Completed, Failed

from nightrec.flows.alerts import alert
from nightrec.pipeline.db import runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.runs import DIED, STOPPED, RunRow
from nightrec.pipeline.settings import Settings

RUNS_CHECKED = 10
LONGEST_START = timedelta(minutes=10)
LIVE = " (live)"
CANCELLED = "The run was cancelled, and published nothing."
CUT_SHORT = "Published. It was stopped only afterwards."
WITHDRAWN = "Withdrawn by a rollback. "
TIMED_OUT = "TimedOut"
_UNFINISHED = ["PENDING", "RUNNING", "CANCELLING"]


def database_label(database: Database) -> str:
    """Names deployments and tags runs, so that projects which share a Prefect server keep to their own."""
    label = re.sub(r"\W+", "-", Path(str(database.url.database)).stem)
    return f"{label}-{hashlib.sha256(f'{database} {database.schema}'.encode()).hexdigest()[:6]}"


def find_flow_runs(client: SyncPrefectClient, **criteria: Any) -> list[FlowRun]:
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(criteria))


def reconcile(settings: Settings) -> None:
    """Give the latest flow runs their true states, and the published one the name `run 7 (live)`."""
    database = Database.of(settings)
    recent, live = runs.recent_runs(database, RUNS_CHECKED), runs.published_run(database)
    # A flow run that was retried has several rows, and its last one stands.
    history = {
        UUID(run["prefect_run_id"]): run for run in [live, *recent[::-1]] if run and run["prefect_run_id"]
    }
    ours = {"all_": [database_label(database)]}
    with get_client(sync_client=True) as client:
        # One that died before it took the lock is not in the history, but none takes this long to get there.
        overdue = {"before_": datetime.now(UTC) - LONGEST_START}
        for flow_run in find_flow_runs(
            client, tags=ours, start_time=overdue, state={"type": {"any_": _UNFINISHED}}
        ):
            if flow_run.id not in history:
                _correct(client, settings, flow_run, Failed(message=DIED))
        for flow_run in find_flow_runs(client, tags=ours, name={"like_": LIVE}):
            if flow_run.id not in history:
                client.set_flow_run_name(flow_run.id, flow_run.name.removesuffix(LIVE))
        for flow_run in find_flow_runs(client, id={"any_": list(history)}) if history else ():
            run, shown = history[flow_run.id], flow_run.state
            name = f"run {run['run_id']}{LIVE if run['state'] == 'published' else ''}"
            if flow_run.name != name:
                client.set_flow_run_name(flow_run.id, name)
            if shown and _has_ended(run, shown, is_latest=run is recent[0]):
                if run["error"] in (DIED, STOPPED) and (shown.is_cancelling() or shown.is_cancelled()):
                    runs.cancel(database, str(flow_run.id))
                    run |= {"state": "cancelled"}
                _correct(client, settings, flow_run, _true_state(run, shown))


def _has_ended(run: RunRow, shown: State[Any], is_latest: bool) -> bool:
    """No if its own process has yet to tell Prefect, or if it is being retried."""
    if shown.is_running():
        return shown.timestamp < run["started_at"] and (run["error"] == DIED or not is_latest)
    return run["state"] != "running" and (shown.is_final() or shown.is_cancelling())


def _true_state(run: RunRow, shown: State[Any]) -> State[Any]:
    message = (shown.message or "").removeprefix(WITHDRAWN) if shown.is_completed() else CUT_SHORT
    match run["state"]:
        case "cancelled":
            return shown if shown.is_cancelled() else Cancelled(message=CANCELLED)
        case "failed":
            return shown if shown.is_failed() or shown.is_crashed() else Failed(message=run["error"])
        case "rolled_back":
            return Completed(name="RolledBack", message=WITHDRAWN + message)
        case "pruned" if shown.is_completed():
            return shown
        case _:
            return Completed(message=message)


def _correct(client: SyncPrefectClient, settings: Settings, flow_run: FlowRun, state: State[Any]) -> None:
    if state.name != flow_run.state_name:
        client.set_flow_run_state(flow_run.id, state, force=True)
        if state.message == DIED:
            alert(settings, flow_run, DIED)
    if state.is_cancelled():
        _end_stages(client, flow_run.id, [*_UNFINISHED, "CRASHED"], Cancelled())
    elif state.is_crashed() or state.name == TIMED_OUT or state.message in (DIED, CUT_SHORT):
        _end_stages(client, flow_run.id, _UNFINISHED, Failed(message="Its process died."))


def _end_stages(client: SyncPrefectClient, flow_run: UUID, shown: list[str], state: State[Any]) -> None:
    stages = {"flow_run_id": {"any_": [flow_run]}, "state": {"type": {"any_": shown}}}
    for task_run in client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(stages)):
        client.set_task_run_state(task_run.id, state, force=True)
