"""Which column is which, in a file about items."""

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.names import DESCRIPTIONS, ITEM_FILE_SYNONYMS, is_id, plain
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.roles import Roles
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.files.variants import find_handle
from nightrec.pipeline.values.availability import Aspect, Signal, fits, signal_of

_LONG = ("feature", "value")


def item_roles(sheet: Sheet, options: ReadOptions, for_catalogue: bool) -> tuple[Roles, dict[str, Signal]]:
    """The roles, and the columns that speak of availability."""
    roles = Roles(
        sheet, ["item", "title", "description", "boost", "available", "stock", *_LONG], options.columns
    )
    roles.by_name(ITEM_FILE_SYNONYMS)
    first = sheet.names[0]
    if first in roles.free and (is_id(first) or len(roles.free) == 1 or not sheet.has_header):
        roles.take("item", [first])
    roles.take("item", [name for name in roles.free if name == find_handle(sheet.names)])
    roles.require(["item"])
    spoken_for = {*map(plain, (*options.keep, *options.drop))}
    for name in DESCRIPTIONS.split():
        roles.take("description", roles.named({name} - spoken_for)[:1])
    roles.take("boost", roles.named({"boost"} - spoken_for))
    signals = _signals(sheet, roles, spoken_for)
    if len(sheet.names) == 3 and "none" not in map(options.columns.get, _LONG):
        _settle_three_columns(sheet, roles, for_catalogue)
    if not sheet.has_header and (for_catalogue or len(sheet.names) == 3):
        roles.take("title", [name for name in roles.free if not roles.holding_numbers([name])][:1])
    if any(options.columns.get(role, "none") != "none" for role in _LONG):
        roles.require(_LONG)
    if not all(role in roles.columns for role in _LONG):
        roles.columns = {role: name for role, name in roles.columns.items() if role not in _LONG}
    return roles, signals


def _signals(sheet: Sheet, roles: Roles, spoken_for: set[str]) -> dict[str, Signal]:
    signals = {}
    for role, aspect in (("available", Aspect.LISTED), ("stock", Aspect.COUNT)):
        if name := roles.columns.pop(role, None):
            signals[name], roles.shared[name] = signal_of(name, sheet.names) or Signal(aspect), role
    for name in roles.free:
        if plain(name) in spoken_for or not (signal := signal_of(name, sheet.names)):
            continue
        role = "available" if signal.aspect in (Aspect.LISTED, Aspect.HIDDEN) else "stock"
        is_plain = "stock" in plain(name) or "availab" in plain(name)  # so that odd values are bad rows
        qualifies = signal.aspect in (Aspect.TRACKED, Aspect.BACKORDERS)
        if (role in roles.open or qualifies) and (is_plain or fits(signal, sheet.samples[name])):
            signals[name], roles.shared[name] = signal, role
    return signals


def _settle_three_columns(sheet: Sheet, roles: Roles, for_catalogue: bool) -> None:
    """Three columns may be a long file under other names. Then the ids and the names repeat."""
    ids = sheet.samples[roles.columns["item"]]
    names = sheet.samples[next(name for name in sheet.names if name != roles.columns["item"])]
    repeats = max(len(set(ids)), len(set(names))) <= 0.75 * len(ids)
    if not sheet.has_header:
        could_be_titles = for_catalogue or len(set(names)) > 0.75 * len(names) >= 15
        if repeats or not could_be_titles:
            roles.by_position(_LONG)
    elif "feature" in roles.columns:
        roles.by_position(["value"])
    elif repeats and "value" in roles.columns:
        roles.columns.pop("title", None)  # item, name, value
        roles.by_position(["feature"])
    elif repeats and len(roles.free) == 2:
        raise NightrecError(
            "Items repeat, so these may be rows of item, feature and value. If so, pass --feature "
            f"{roles.free[0]!r} --value {roles.free[1]!r}. If each column is a feature, pass --feature none."
        )
