"""Load a file or a data frame into the input tables."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.compute.machine import usable_memory
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.loading import TABLES, count_available, has_events, store
from nightrec.pipeline.db.migrate import upgrade
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.formats import read_file, read_frame
from nightrec.pipeline.files.interactions import read_exclusions, read_interactions
from nightrec.pipeline.files.items import read_items
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import Contents, Sheet
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.values.kinds import Role, role_of

_FEW_AVAILABLE = 0.1
_DEFAULTS = ReadOptions()
# What `replace` clears when ratings or events are loaded.
_CLEARED = {
    "ratings": "all stored ratings",
    "unrated": "the rows of nightrec_ratings that had no rating",
    "events": "all stored events",
    "purchases": "the purchases and returns among the stored events",
}


class KindCount(NamedTuple):
    role: str
    events: int


@dataclass(frozen=True)
class LoadResult:
    """How the source was read, and what was stored."""

    layout: str
    columns: dict[str, str]  # role → the source's column or columns
    features: list[str]
    unused: dict[str, str]  # column → why, where there is more to say
    kinds: dict[str, KindCount]  # the commonest first
    counts: dict[str, int]  # what befell some rows → how many
    bad_rows: int
    bad_examples: list[str]
    loaded: dict[str, int]  # table → rows in the source, new or not
    sizes: dict[str, int]  # table → rows that it now holds
    notes: list[str]
    warnings: list[str]


def load(
    kind: str,
    source: Any,
    settings: Settings,
    options: ReadOptions = _DEFAULTS,
    replace: bool = False,
    progress: Callable[[str], object] = lambda _message: None,
) -> LoadResult:
    """Store all of `source`, or raise NightrecError and store nothing.

    `kind` is ratings, events, items, features or exclusions. `source` is a path, or anything that Arrow
    reads, such as a pandas or Polars frame.
    """
    if kind not in TABLES:
        raise NightrecError(f"Cannot load {kind!r}. Choose from {', '.join(TABLES)}.")
    _refuse_if_queried(kind, settings)
    database = Database.of(settings)
    upgrade(database)
    progress("Reading")
    beside_events = kind == "ratings" and not settings.sources.events and has_events(database)
    sheet, contents = read(kind, source, options, settings.events.roles, beside_events)
    tables = contents.tables
    for table in tables.keys() & {"ratings", "events"}:
        _refuse_if_queried(table, settings)
    if replace and kind in ("ratings", "events"):
        cleared = _parts_to_replace(kind, contents)
        sizes = store(database, tables, progress=progress, clear=cleared)
    else:
        cleared, sizes = [], store(database, tables, replace, progress)

    kinds = _count_kinds(tables["events"], settings.events.roles) if "events" in tables else {}
    counts = dict(contents.counts)
    if "events" in tables and "user_id" in tables["events"].column_names:
        counts["Guests' events, which count for orders and trends"] = tables["events"]["user_id"].null_count
    if "items" in tables and "available" in tables["items"].column_names:
        counts["Unavailable, so in no list"] = tables["items"]["available"].to_pylist().count(False)
    notes = [f"Replaced {_CLEARED[part]}." for part in cleared]
    if kind == "ratings" and "events" in tables:
        notes.append("This is a log of orders or events, so it is stored as events, with every repeat.")
    if kind == "events" and "ratings" in tables:
        notes.append("The rows that have a rating are stored as ratings.")
    return LoadResult(
        sheet.layout,
        contents.columns,
        contents.features,
        contents.unused,
        kinds,
        {what: int(count) for what, count in counts.items() if count},
        sheet.bad.count,
        sheet.bad.examples,
        {name: len(tables[name].drop_null() if name == "features" else tables[name]) for name in sizes},
        sizes,
        notes,
        list(_warnings(database, settings, kinds, sizes)),
    )


def read(
    kind: str,
    source: Any,
    options: ReadOptions = _DEFAULTS,
    roles: Mapping[str, str] | None = None,
    beside_events: bool = False,
) -> tuple[Sheet, Contents]:
    """The first half of a load, which needs no database. `roles` is the setting `events.roles`."""
    try:
        if isinstance(source, str | os.PathLike):
            sheet = read_file(Path(source), options, _memory())
        else:
            sheet = read_frame(source, options, _memory())
        if kind == "exclusions":
            return sheet, read_exclusions(sheet, options)
        if kind in ("items", "features"):
            return sheet, read_items(sheet, options, for_catalogue=kind == "items")
        return sheet, read_interactions(sheet, options, roles or {}, kind == "events", beside_events)
    except MemoryError:
        raise NightrecError("These rows need more memory than there is. Load them in parts.") from None


def _memory() -> int:
    """Under `ulimit -v`, only what is left of the address space."""
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(psutil, "RLIMIT_AS") else -1
    return usable_memory() if limit < 0 else min(usable_memory(), int(limit - process.memory_info().vms))


def _refuse_if_queried(table: str, settings: Settings) -> None:
    name = "item_features" if table == "features" else table
    if getattr(settings.sources, name):
        raise NightrecError(
            f"Runs read sources.{name} and would ignore this file's {table}. Remove that setting first."
        )


def _parts_to_replace(kind: str, contents: Contents) -> list[str]:
    """Only what the file can speak for: order lines say nothing of stars, or of views."""
    if kind == "events":
        return ["events"] if "events" in contents.tables else []
    if "events" not in contents.tables:
        return ["ratings"]
    parts = ["ratings" if "rating" in contents.columns else "unrated"]
    if "kind" in contents.columns:
        return [*parts, "events"]
    return [*parts, "purchases"] if "order" in contents.columns or parts == ["unrated"] else parts


def _count_kinds(events: pa.Table, roles: Mapping[str, str]) -> dict[str, KindCount]:
    found = sorted(pc.value_counts(events["kind"]).to_pylist(), key=lambda each: -each["counts"])
    return {each["values"]: KindCount(role_of(each["values"], roles).value, each["counts"]) for each in found}


def _warnings(
    database: Database, settings: Settings, kinds: Mapping[str, KindCount], sizes: Mapping[str, int]
) -> Iterator[str]:
    chosen = dict.fromkeys(settings.events.roles, Role.GOAL)
    if unknown := [name for name in kinds if role_of(name, chosen) is Role.IGNORE]:
        example = ", ".join(f'{json.dumps(name, ensure_ascii=False)} = "interest"' for name in unknown[:10])
        yield (
            "Runs ignore the kinds of event that they do not know. Give each a role (goal, interest, undo, "
            f"dislike or ignore) in nightrec.toml:\n  [events]\n  roles = {{ {example} }}"
        )
    if "features" in sizes and settings.sources.item_features:
        yield "Runs read sources.item_features, so they will ignore this file's features."
    if "items" in sizes and (available := count_available(database)) <= _FEW_AVAILABLE * sizes["items"]:
        yield (
            f"Only {available:,} of {sizes['items']:,} items are available, and no other can be in a list. "
            "If that is wrong, load the file again with other columns for --available and --stock."
        )
