"""`nightrec run` and `nightrec serve`."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.terminal import ConfigOption, say
from pipeline.errors import NightrecError


def run(
    config: ConfigOption = None,
    force: Annotated[bool, typer.Option("--force", help="Publish even if an input has shrunk.")] = False,
) -> None:
    """Run the nightly flow once. The exit code is 0 only if it published."""
    run_night(config, force)


def run_night(config: Path | None, force: bool = False) -> None:
    """Run the flow, with progress and a summary on the terminal. Raises unless it published."""
    with _loading_libraries():
        from pipeline.settings import load_settings

        settings = load_settings(config)
        from flows.server.launcher import prefect_server

    with prefect_server(settings.state_folder) as server:
        with _loading_libraries():
            import httpx
            from prefect.exceptions import PrefectException

            from flows.cli.display import showing_progress
            from flows.nightly import nightly

        _hide_log_stream()
        with showing_progress() as display:
            with display.busy("start Prefect"):
                server.check()
            try:
                state = nightly(str(settings.file) if config else None, force, return_state=True)
            except (httpx.HTTPError, PrefectException):
                lost = "The Prefect server stopped answering"
                if not display.summary:
                    raise NightrecError(
                        f"{lost}, and nothing was published. Check it and run again."
                    ) from None
                display.summary.append(f"{lost}, so its record of this run is incomplete.")
        if not display.summary:
            state.result(raise_on_failure=True)
        say(display.summary[0], "bold")
        for line in display.summary[1:]:
            say(line)


def serve(
    config: ConfigOption = None,
    schedule: Annotated[bool, typer.Option(help="With --no-schedule, only show the UI.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the UI, if it is free.")] = 4200,
) -> None:
    """Run the flow on its schedule, with a Prefect server and UI unless you have your own."""
    from flows.cron import next_time
    from pipeline.settings import load_settings

    settings = load_settings(config)
    next_time(settings.schedule, datetime.now(UTC))  # a mistyped schedule is refused before anything starts
    with _loading_libraries():
        from flows import serving
        from flows.server.launcher import prefect_server

    with serving.until_stopped(), prefect_server(settings.state_folder, port) as server:
        server.check()
        say(f"Prefect UI: {server.ui_url}")
        if server.home:
            say(f"Password:   {server.home.credentials()}")
        if schedule:
            runner = serving.deploy(settings)
            due = next_time(settings.schedule, datetime.now(UTC))
            say(f"Next run:   {due:%Y-%m-%d %H:%M} {settings.schedule.timezone}")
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


def _hide_log_stream() -> None:
    """Keep Prefect's logs off the terminal. They still reach the UI."""
    for handler in logging.root.handlers:
        if handler.name == "console":
            handler.setLevel(logging.CRITICAL)
