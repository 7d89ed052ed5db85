"""`nightrec demo`."""

import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from nightrec.flows.cli.results import Side, show, similar
from nightrec.flows.cli.run import run_night
from nightrec.flows.cli.terminal import remark, say
from nightrec.pipeline.errors import NightrecError

SETTINGS = """# Written by `nightrec demo`.
database_url = "sqlite:///shop.db"

[shelves.again]
model = "buy_again"

[shelves.departments]
per = "department"
top_k = 3

[shelves.bargains]
items = "SELECT item_id FROM nightrec_item_features WHERE feature = 'range' AND value = 'Basic'"
top_k = 5
"""
USER, ITEM = "coffee-fan-1", "P002"
QUERY = f"""SELECT r.rank, i.title, r.reason
FROM nightrec_recommendations AS r JOIN nightrec_items AS i USING (item_id)
WHERE r.user_id = '{USER}' ORDER BY r.rank;"""


def demo(
    folder: Annotated[Path, typer.Option(help="Where to keep the shop.")] = Path("nightrec-demo"),
) -> None:
    """Run a night on a sample shop, in a SQLite file of its own."""
    from nightrec.pipeline.db.sources import titles
    from nightrec.pipeline.sample_shop import sample_shop
    from nightrec.pipeline.settings import ENV_PREFIX, FILE_NAME, load_settings

    # A variable such as NIGHTREC_DATABASE_URL would put the sample shop into a real database.
    for name in [name for name in os.environ if name.upper().startswith(ENV_PREFIX)]:
        del os.environ[name]
    config = folder / FILE_NAME
    _claim(folder, config)
    settings = load_settings(config)
    shop = sample_shop()
    database = _stock(config, shop)
    sizes = (
        f"{len(shop['items'])} products, {len(shop['ratings']):,} ratings and {len(shop['events']):,} events"
    )
    say(f"Made a shop with {sizes} in {folder}.")
    run_night(config, force=True, meanwhile=lambda: _rehearse(shop))

    say(f"\nFor {USER}", "bold")
    show(USER, config=config)
    for shelf in settings.shelves:
        say(f"\nTheir shelf `{shelf}`", "bold")
        show(USER, shelf=shelf, config=config)
    say(f"\nBought with {titles(settings, [ITEM])[ITEM]}", "bold")
    similar(Side.ITEM, ITEM, relation="bought_together", limit=5, config=config)
    say(
        f"\nThe lists are tables. Try this in `sqlite3 {shlex.quote(str(folder / database.name))}`:",
        "bold",
    )
    say(QUERY)
    say(f"\nTo see the run in the Prefect UI: nightrec serve --no-schedule -c {shlex.quote(str(config))}")


def _stock(config: Path, shop: dict[str, Any]) -> Path:
    """Fill the database that the settings name, and give its file."""
    from nightrec.pipeline.db.database import Database
    from nightrec.pipeline.db.loading import store
    from nightrec.pipeline.db.migrate import upgrade
    from nightrec.pipeline.settings import load_settings

    database = Database.of(load_settings(config))
    upgrade(database)
    store(database, shop, replace=True)
    return database.path


def _rehearse(shop: dict[str, Any]) -> None:
    """A night on a copy of the shop compiles the numeric code, which need not wait for Prefect."""
    from nightrec.flows.api import run

    remark("  Starting Prefect and compiling numeric code. Later runs reuse both.", "dim")
    with TemporaryDirectory() as folder:
        config = Path(folder) / "rehearsal.toml"
        config.write_text(SETTINGS)
        _stock(config, shop)
        run(config)


def _claim(folder: Path, config: Path) -> None:
    """The demo replaces the data in its folder, so it takes only an empty one or its own."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (
            config.exists() and config.read_text() and SETTINGS.startswith(config.read_text())
        ):
            raise NightrecError(
                f"{folder} holds other files or changed settings. Name a new one with --folder."
            )
        config.write_text(SETTINGS)
    except OSError as error:
        raise NightrecError(
            f"Cannot write to {folder}: {error.strerror}. Name another with --folder."
        ) from None
