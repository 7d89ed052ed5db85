"""What Prefect needs to hear as a run opens and concludes."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from prefect import State, get_client, get_run_logger
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed

from nightrec.flows.catching_up import skip_missed_nights
from nightrec.flows.failures import close_dead_runs
from nightrec.flows.report.page import headline, skips
from nightrec.flows.server.launcher import keep_alive
from nightrec.flows.stages import advance, stage, timing_stages, watcher
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.night.run import Published, Run, open_run
from nightrec.pipeline.settings import load_settings


@contextmanager
def opened(config: str | None) -> Iterator[Run]:
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    flow_run = context.flow_run
    if flow_run.deployment_id:
        skip_missed_nights(flow_run.deployment_id)
    settings = load_settings(Path(config) if config else None)
    with _logging_to_prefect(), ExitStack() as stack:
        if flow_run.deployment_id:
            stack.enter_context(keep_alive(settings.state_folder))
            # A scheduled run waits for a database that is restarting. A person would rather be told at once.
            stage("reach the database", upgrade, Database.of(settings))
        run = stack.enter_context(open_run(settings, str(flow_run.id), advance))
        stack.enter_context(timing_stages(run.timings))
        close_dead_runs(run.database, flow_run.id)
        get_client(sync_client=True).set_flow_run_name(flow_run.id, f"run {run.id}")
        yield run


def concluded(published: Published) -> State[Any]:
    """The result is the run's id."""
    for line in skips(published):
        get_run_logger().info(line)
    watcher.get().published(
        [headline(published), *skips(published), *published.record.notes, *published.warnings]
    )
    return Completed(message=" ".join([headline(published), *published.warnings]), data=published.run_id)


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    log, handler = logging.getLogger("nightrec.pipeline"), APILogHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
