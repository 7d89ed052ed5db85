"""Telling the people on call that a night failed."""

from typing import Any

from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for

from nightrec.pipeline.db import runs
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings


def alert(settings: Settings, flow_run: FlowRun, cause: str | None) -> None:
    if not (name := settings.schedule.notify_block):
        return
    try:
        block = notification_block(name)
        with block.raise_on_failure():
            block.notify(f"{cause}\n{url_for(flow_run) or ''}".strip(), subject="nightrec: the run failed")
    except Exception as error:
        # Another library's text would hold the webhook's address, which is its secret.
        why = (
            error if isinstance(error, NightrecError) else f"Check the block {name} ({type(error).__name__})."
        )
        _warn(settings, flow_run, f"The alert was not delivered. {why}")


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


def _warn(settings: Settings, flow_run: FlowRun, warning: str) -> None:
    """In the log, and for `nightrec status` on the latest run: this one, unless it never began."""
    log = flow_run_logger(flow_run)
    log.warning("%s", warning)
    try:
        database = Database.of(settings)
        for latest in runs.recent_runs(database, 1):
            runs.amend(database, latest["run_id"], warning=warning)
    except NightrecError as error:
        log.warning("`nightrec status` will not know of that. %s", error)
