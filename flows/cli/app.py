"""The list of commands, and the one place where errors become messages."""

import os
import sys
import warnings
from importlib import metadata
from typing import Annotated

import typer

from nightrec.flows.cli import demo, evaluate, explain, init, load, operate, outcomes, results, run
from nightrec.flows.cli.terminal import remark, say
from nightrec.pipeline.errors import NightrecError

app = typer.Typer(
    help="Nightly top-K recommendation tables from the ratings and events in SQLite or Postgres.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can show local variables, and with them passwords.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        say(f"nightrec {metadata.version('nightrec')}")
        raise typer.Exit


app.command()(demo.demo)
app.command()(init.init)
app.command()(load.load)
app.command()(run.run)
app.command()(run.serve)
app.command()(results.show)
app.command()(results.similar)
app.command()(explain.explain)
app.command()(evaluate.evaluate)
app.command()(outcomes.outcomes)
app.command()(operate.status)
app.command()(operate.runs)
app.command()(operate.rollback)
app.command()(operate.forget)


def main() -> None:
    # Prefect would otherwise report home as soon as it is imported.
    os.environ.setdefault("DO_NOT_TRACK", "1")
    # A monitoring user may have no home, and we keep nothing there.
    warnings.filterwarnings("ignore", "Failed to create the Prefect home")
    try:
        app()
    except NightrecError as error:
        remark(f"Error: {error}", "red")
        sys.exit(1)
