"""`nightrec run` and `nightrec serve`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from nightrec.flows.cli.terminal import ConfigOption, remark, say
from nightrec.pipeline.errors import NightrecError

# Compiling makes millions of objects, and Python would search for garbage after every 700.
_OBJECTS_BETWEEN_SEARCHES = 50_000


def run(
    config: ConfigOption = None,
    force: Annotated[bool, typer.Option("--force", help="Publish even if the inputs look broken.")] = False,
) -> None:
    """Run the nightly flow once. The exit code is 0 only if it published."""
    run_night(config, force)


def run_night(config: Path | None, force: bool = False, meanwhile: Callable[[], None] = lambda: None) -> None:
    """Run the flow, with progress and a summary on the terminal. Raises unless it published.

    `meanwhile` is called while the Prefect server starts.
    """
    with _loading_libraries():
        from nightrec.pipeline.settings import load_settings

        settings = load_settings(config)
        from nightrec.flows.server.launcher import prefect_server

    with prefect_server(settings.state_folder) as server:
        with _loading_libraries():
            from nightrec.flows.cli.foreground import run_in_foreground
            from nightrec.pipeline.db.database import Database

        meanwhile()
        run_in_foreground(server, Database.of(settings), str(settings.file) if config else None, force)


def serve(
    config: ConfigOption = None,
    schedule: Annotated[bool, typer.Option(help="With --no-schedule, only show the UI.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the UI, if it is free.")] = 4200,
) -> None:
    """Run the flow on its schedule. Start a Prefect server and UI unless you have your own."""
    with _loading_libraries():
        from nightrec.flows import serving
        from nightrec.flows.alerts import notification_block
        from nightrec.flows.cron import next_times
        from nightrec.flows.server.launcher import prefect_server
        from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    next_times(settings.schedule, datetime.now(UTC))  # a mistyped schedule is refused before anything starts
    with serving.until_stopped(), prefect_server(settings.state_folder, port) as server:
        server.check()
        serving.look_after(server, settings, lookback=None)
        say(f"Prefect UI: {server.ui_url}")
        if server.home:  # a journal or a log file must not keep the password
            password = server.home.credentials() if sys.stdout.isatty() else f"in {server.home.password}"
            say(f"Password:   {password}")
        if schedule:
            runner, is_paused = serving.deploy(settings)
            due = next_times(settings.schedule, datetime.now(UTC))[0].astimezone(settings.schedule.timezone)
            if is_paused:
                say(
                    "Paused:     no night runs until you resume the deployment and its schedule in the UI",
                    "yellow",
                )
            else:
                say(f"Next run:   {due:%Y-%m-%d %H:%M} {settings.schedule.timezone}")
            try:  # better found now than on the night of the first failure
                if settings.schedule.notify_block:
                    notification_block(settings.schedule.notify_block)
            except NightrecError as problem:
                remark(f"Warning: {problem}", "yellow")  # not an error: the UI is where it is put right
            serving.run_schedule(runner, server, settings)
        elif server.home:
            serving.show_ui(server, settings)


@contextmanager
def _loading_libraries() -> Iterator[None]:
    """Imports make objects that last. Searching them for garbage, now and at exit, takes half a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
        gc.enable()
