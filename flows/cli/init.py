"""`nightrec init`."""

from pathlib import Path

from nightrec.flows.cli.terminal import ConfigOption, configured, say
from nightrec.pipeline.errors import NightrecError

TEMPLATE = Path(__file__).with_name("template.toml")


def init(config: ConfigOption = None) -> None:
    """Create or upgrade the tables. Write a commented nightrec.toml if there is none."""
    from nightrec.pipeline.db.migrate import upgrade
    from nightrec.pipeline.settings import FILE_NAME

    file = config or Path(FILE_NAME)
    if not file.exists():
        try:
            # Only its owner may read it: it is where a database password will go.
            file.touch(mode=0o600)
            file.write_bytes(TEMPLATE.read_bytes())
        except OSError as error:
            raise NightrecError(f"Cannot write {file}: {error.strerror}. Check its folder.") from None
        say(f"Wrote {file}.")
    settings, database = configured(file)
    upgrade(database)
    say(f"The tables in {database} are up to date.")
    has_data = settings.sources.ratings or settings.sources.events
    first = (
        ""
        if has_data
        else "`nightrec load ratings FILE`, `load events FILE` or a query under [sources], then "
    )
    say(f"Next: {first}`nightrec run`.")
