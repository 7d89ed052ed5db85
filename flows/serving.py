"""The schedule: a cron deployment, and a Prefect runner that gives each night a process of its own."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import cast
from uuid import UUID

import httpx
import psutil
from prefect import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import PrefectException
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from nightrec.flows.flow import nightly
from nightrec.flows.lifecycle import SERVED_CONFIG, settings_of
from nightrec.flows.reconciling import RUNS_CHECKED, database_label, reconcile
from nightrec.flows.server.launcher import Server
from nightrec.flows.time_limit import end_if_frozen
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

log = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKS = 5
# For this long after a run ends, Prefect's runner and its queue of task records may still change it.
SETTLING = timedelta(minutes=1)


def deploy(settings: Settings) -> tuple[Runner, bool]:
    """A runner, and whether the schedule is paused. The settings say when to run, and Prefect whether."""
    label = database_label(Database.of(settings))
    # Left unpaused at shutdown, so that a night missed during downtime is waiting afterwards.
    runner = Runner(name="nightrec", limit=1, pause_on_shutdown=False)
    with get_client(sync_client=True) as client:
        found = client.read_deployments(
            deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [label]}})
        )
        paused, schedules = (found[0].paused, found[0].schedules) if found else (False, [])
        active = any(each.active for each in schedules) or not schedules
        for extra in schedules[1:]:
            client.delete_deployment_schedule(found[0].id, extra.id)
        slug = schedules[0].slug if schedules else None
        cron = Cron(settings.schedule.cron, timezone=settings.schedule.timezone.key, active=active, slug=slug)
        deployment = runner.add_flow(
            nightly,
            name=label,
            tags=[label],
            schedule=cron,
            paused=paused,
            parameters={},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        # A served night ignores `config`, so the UI's forms should not offer it.
        form = nightly.parameters.model_dump_for_openapi()
        del form["properties"]["config"]
        client.update_deployment(cast(UUID, deployment), DeploymentUpdate(parameter_openapi_schema=form))
    return runner, paused or not active


def run_schedule(runner: Runner, server: Server, settings: Settings) -> None:
    os.environ[SERVED_CONFIG] = str(settings.file) if settings.file.exists() else ""
    # Prefect says "skipped" every few seconds of a run that only waits for the one before.
    logging.getLogger("prefect.runner").addFilter(lambda record: "at capacity" not in record.getMessage())

    async def run() -> None:
        running = asyncio.create_task(runner.start())
        while not (await asyncio.wait([running], timeout=SECONDS_BETWEEN_CHECKS))[0]:
            await asyncio.to_thread(look_after, server, settings)
        await running

    asyncio.run(run())


def show_ui(server: Server, settings: Settings) -> None:
    while True:
        time.sleep(SECONDS_BETWEEN_CHECKS)
        look_after(server, settings)


def look_after(server: Server, settings: Settings, lookback: timedelta | None = SETTLING) -> None:
    """Keep the UI true, and the schedule moving. Between runs, the database is left in peace."""
    # The runner outlasts an outage of the user's server. Ours comes back only if `serve` is restarted.
    if server.home:
        server.check()
    begun = {"tags": {"all_": [database_label(Database.of(settings))]}, "start_time": {"is_null_": False}}
    since = datetime.now(UTC) - lookback if lookback else datetime.min.replace(tzinfo=UTC)
    try:
        with get_client(sync_client=True) as client:
            latest = client.read_flow_runs(
                flow_run_filter=FlowRunFilter.model_validate(begun),
                sort=FlowRunSort.START_TIME_DESC,
                limit=RUNS_CHECKED,
            )
        for run in latest:
            if run.deployment_id and run.state and run.state.is_running():
                end_if_frozen(settings_of(run), run)
        if any(not run.end_time or (run.updated and run.updated > since) for run in latest):
            reconcile(settings)
    except (NightrecError, PrefectException, httpx.HTTPError, psutil.Error) as error:
        log.warning(
            "The UI may be out of date. %s", error if isinstance(error, NightrecError) else type(error)
        )


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM are both the ordinary way to stop."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
