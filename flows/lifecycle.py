"""What Prefect needs to hear as a run opens and concludes."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prefect import State, get_client, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import TerminationSignal
from prefect.logging.handlers import APILogHandler
from prefect.states import Cancelled, Completed, Failed

from nightrec.flows.catching_up import skip_missed_nights
from nightrec.flows.nightly import night
from nightrec.flows.reconciling import CANCELLED, database_label, reconcile
from nightrec.flows.report.failure import write_failure
from nightrec.flows.report.page import headline, skips
from nightrec.flows.server.launcher import keep_alive
from nightrec.flows.stages import stage, watcher
from nightrec.flows.tasks import advance, is_cancelled, stages_as_tasks
from nightrec.flows.time_limit import TimeLimit, owns_process
from nightrec.pipeline.db import runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.errors import CancelledRunError, NightrecError, explain
from nightrec.pipeline.night.run import Published, open_run
from nightrec.pipeline.settings import Settings, load_settings

# How `serve` gives its nights their settings file. Unlike a parameter, it cannot be edited in the UI.
SERVED_CONFIG = "NIGHTREC_SERVED_CONFIG"


def settings_of(flow_run: FlowRun) -> Settings:
    config = flow_run.parameters.get("config")
    if flow_run.deployment_id and SERVED_CONFIG in os.environ:
        config = os.environ[SERVED_CONFIG]
    elif flow_run.deployment_id and not config:
        # Saving a schedule in the UI stores a blank over the deployment's value.
        config = get_client(sync_client=True).read_deployment(flow_run.deployment_id).parameters.get("config")
    return load_settings(config)


def run_night(force: bool) -> State[Any]:
    """The state's message is the headline or the cause of the failure, and its result is the run's id."""
    context, log = FlowRunContext.get(), get_run_logger()
    assert context is not None
    assert context.flow_run is not None
    flow_run = context.flow_run
    try:
        if flow_run.deployment_id:
            skip_missed_nights(flow_run.deployment_id)
        settings = settings_of(flow_run)
        published = _publish(settings, flow_run, force)
    except CancelledRunError:
        return Cancelled(message=CANCELLED)
    except Exception as error:
        cause = explain(error)
        log.error("%s", cause, exc_info=not isinstance(error, NightrecError))
        write_failure(cause)
        return Failed(message=cause, data=error)
    for line in skips(published):
        log.info(line)
    watcher.get().published(
        [headline(published), *skips(published), *published.record.notes, *published.warnings]
    )
    state: State[Any] = Completed(message=" ".join([headline(published), *published.warnings]))
    if is_cancelled():  # too late, but Prefect would now accept no other end
        context.client.set_flow_run_state(flow_run.id, state, force=True)
    return Completed(message=state.message, data=published.run_id)


def _publish(settings: Settings, flow_run: FlowRun, force: bool) -> Published:
    database, limit, timings = Database.of(settings), TimeLimit(settings), dict[str, float]()
    client, is_deployed = get_client(sync_client=True), bool(flow_run.deployment_id)
    with ExitStack() as stack:
        stack.enter_context(limit.abandoning(flow_run, end_process=is_deployed or owns_process.get()))
        stack.enter_context(_logging_to_prefect())
        stack.enter_context(stages_as_tasks(timings))
        if is_deployed:
            stack.enter_context(keep_alive(settings.state_folder))
            # A scheduled run waits for a database that is restarting. A person would rather be told at once.
            stage("reach the database", upgrade, database)
        run = stack.enter_context(open_run(settings, str(flow_run.id), advance))
        run.timings = timings
        client.update_flow_run(flow_run.id, tags={*flow_run.tags, database_label(database)})
        reconcile(settings)
        try:
            with limit.interrupting():
                published = night(run, force)
        except TerminationSignal:
            if is_cancelled():
                runs.end(database, run.id, "cancelled")
            raise
        published = published.warning_of(_name_the_live_run(settings))
        run.conclude(published.warnings)
        return published


def _name_the_live_run(settings: Settings) -> str | None:
    try:
        reconcile(settings)
    except Exception as error:
        get_run_logger().warning("The UI does not show which run is live.", exc_info=True)
        return f"Prefect was not told which run is live ({type(error).__name__})."
    return None


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    log, handler = logging.getLogger("nightrec"), APILogHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
