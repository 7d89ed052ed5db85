"""The schedule: a cron deployment, and a Prefect runner that gives each night a process of its own."""

import asyncio
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from nightrec.flows.failures import database_label, notification_block
from nightrec.flows.flow import nightly
from nightrec.flows.server.launcher import Server
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings

SECONDS_BETWEEN_CHECKS = 10


def deploy(settings: Settings) -> Runner:
    label = database_label(Database.of(settings))
    # Left unpaused at shutdown, so that a night missed during downtime is waiting afterwards.
    runner = Runner(name="nightrec", limit=1, pause_on_shutdown=False)
    # Unlike `add_deployment`, this hands the flow itself to the night's process. That process then never
    # searches the working folder, where the user may have packages called `flows` and `pipeline` too.
    runner.add_flow(
        nightly,
        name=label,
        tags=[label],
        schedule=Cron(settings.schedule.cron, timezone=settings.schedule.timezone.key),
        parameters={"config": str(settings.file) if settings.file.exists() else None},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return runner


def notification_problem(settings: Settings) -> str | None:
    """Better found now than on the night of the first failure."""
    try:
        if settings.schedule.notify_block:
            notification_block(settings.schedule.notify_block)
    except NightrecError as error:
        return str(error)
    return None


def run_schedule(runner: Runner, server: Server) -> None:
    # Prefect says "skipped" every few seconds of a run that only waits for the one before.
    logging.getLogger("prefect.runner").addFilter(lambda record: "at capacity" not in record.getMessage())

    async def run() -> None:
        running = asyncio.create_task(runner.start())
        # The runner outlasts an outage of the user's server. Ours comes back only if `serve` is restarted.
        while not (await asyncio.wait([running], timeout=SECONDS_BETWEEN_CHECKS))[0]:
            if server.home:
                await asyncio.to_thread(server.check)
        await running

    asyncio.run(run())


def show_ui(server: Server) -> None:
    while True:
        time.sleep(SECONDS_BETWEEN_CHECKS)
        server.check()


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM are both the ordinary way to stop."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
