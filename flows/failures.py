"""How Prefect and the people on call hear that a night went wrong."""

import functools
import hashlib
import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ParamSpec
from uuid import UUID

from prefect import State, get_client, get_run_logger
from prefect.blocks.core import Block
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Completed, Failed
from prefect.utilities.urls import url_for

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.runs import DIED, recent_runs
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import load_settings

P = ParamSpec("P")

RUNS_CHECKED = 10
LONGEST_START = timedelta(minutes=10)
DIED_LATE = "Published, but its process died before it could say so."
UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}


def failing_in_one_sentence(night: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """Make the cause of a failure the whole message of the run's state."""

    @functools.wraps(night)
    def concluded(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        logging.getLogger("prefect.task_runs").addFilter(_without_traceback)
        try:
            return night(*args, **kwargs)
        except Exception as error:
            sentence = explain(error)
            get_run_logger().error("%s", sentence, exc_info=not isinstance(error, NightrecError))
            return Failed(message=sentence, data=error)

    return concluded


def explain(error: Exception) -> str:
    match error:
        case NightrecError():
            return str(error)
        case MemoryError():
            return "The machine ran out of memory. Set compute.memory_limit, or give it more."
        case _:
            return (
                f"A fault in nightrec ({type(error).__name__}) came up; the log in the UI has the traceback."
            )


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], NightrecError):
        record.exc_info = None
    return True


def database_label(database: Database) -> str:
    """Names deployments and tags runs, so that projects which share a Prefect server keep to their own."""
    label = re.sub(r"\W+", "-", Path(str(database.url.database)).stem)
    return f"{label}-{hashlib.sha256(f'{database} {database.schema}'.encode()).hexdigest()[:6]}"


def close_dead_runs(database: Database, own: UUID) -> None:
    """Prefect would show a killed run as running for ever. Our history knows how far each one got."""
    recent = recent_runs(database, RUNS_CHECKED)
    errors = {UUID(run["prefect_run_id"]): run["error"] for run in recent if run["prefect_run_id"]}
    # One that died before it took the lock is not in the history, but none takes this long to get there.
    overdue = {
        "tags": {"all_": [database_label(database)]},
        "start_time": {"before_": datetime.now(UTC) - LONGEST_START},
    }
    with get_client(sync_client=True) as client:
        for wanted in ({"id": {"any_": list(errors)}}, overdue):
            unfinished = FlowRunFilter.model_validate({**wanted, "state": UNFINISHED})
            for flow_run in client.read_flow_runs(flow_run_filter=unfinished):
                if flow_run.id != own:
                    _close(client, flow_run.id, errors.get(flow_run.id, DIED))


def _close(client: SyncPrefectClient, flow_run: UUID, error: str | None) -> None:
    tasks = TaskRunFilter.model_validate({"flow_run_id": {"any_": [flow_run]}, "state": UNFINISHED})
    for task_run in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task_run.id, Failed(message="Its process died."), force=True)
    state: State[Any] = Failed(message=error) if error else Completed(message=DIED_LATE)
    client.set_flow_run_state(flow_run, state, force=True)


def notify(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A hook for failed and crashed runs."""
    config = flow_run.parameters.get("config")
    try:
        name = load_settings(Path(config) if config else None).schedule.notify_block
    except NightrecError:
        return  # the run has failed with this very message
    if name:
        body = f"{state.message}\n{url_for(flow_run) or ''}".strip()
        notification_block(name).notify(body, subject="nightrec: the run failed")


def notification_block(name: str) -> Any:
    try:
        block = Block.load(name) if "/" in name else None
    except ValueError:
        block = None
    if not hasattr(block, "notify"):
        raise NightrecError(
            f"Setting schedule.notify_block: Prefect has no notification block {name!r}. Create it under "
            'Blocks in the UI, and name it as type/name, such as "slack-webhook/on-call".'
        )
    return block
