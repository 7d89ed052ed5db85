"""`nightrec run` and `nightrec serve`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from nightrec.flows.cli.terminal import ConfigOption, remark, say


def run(
    config: ConfigOption = None,
    force: Annotated[bool, typer.Option("--force", help="Publish even if an input has shrunk.")] = False,
) -> None:
    """Run the nightly flow once. The exit code is 0 only if it published."""
    run_night(config, force)


def run_night(config: Path | None, force: bool = False) -> None:
    """Run the flow, with progress and a summary on the terminal. Raises unless it published."""
    with _loading_libraries():
        from nightrec.pipeline.settings import load_settings

        settings = load_settings(config)
        from nightrec.flows.server.launcher import prefect_server

    with prefect_server(settings.state_folder) as server:
        with _loading_libraries():
            from nightrec.flows.cli.foreground import run_in_foreground
            from nightrec.pipeline.db.database import Database

        run_in_foreground(server, Database.of(settings), str(settings.file) if config else None, force)


def serve(
    config: ConfigOption = None,
    schedule: Annotated[bool, typer.Option(help="With --no-schedule, only show the UI.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the UI, if it is free.")] = 4200,
) -> None:
    """Run the flow on its schedule. Start a Prefect server and UI unless you have your own."""
    from nightrec.flows.cron import next_time
    from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    next_time(settings.schedule, datetime.now(UTC))  # a mistyped schedule is refused before anything starts
    with _loading_libraries():
        from nightrec.flows import serving
        from nightrec.flows.server.launcher import prefect_server

    with serving.until_stopped(), prefect_server(settings.state_folder, port) as server:
        server.check()
        say(f"Prefect UI: {server.ui_url}")
        if server.home:
            say(f"Password:   {server.home.credentials()}")
        if schedule:
            runner = serving.deploy(settings)
            due = next_time(settings.schedule, datetime.now(UTC))
            say(f"Next run:   {due:%Y-%m-%d %H:%M} {settings.schedule.timezone}")
            if problem := serving.notification_problem(settings):
                remark(f"Warning: {problem}", "yellow")  # not an error: the UI is where it is put right
            serving.run_schedule(runner, server)
        elif server.home:
            serving.show_ui(server)


@contextmanager
def _loading_libraries() -> Iterator[None]:
    """Imports make objects that last. Searching them for garbage, now and at exit, takes half a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
