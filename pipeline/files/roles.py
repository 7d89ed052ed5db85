"""Decide which column plays which role."""

import re
from collections.abc import Iterable, Mapping, Sequence

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files import names
from nightrec.pipeline.files.layouts import UNREAD
from nightrec.pipeline.files.names import STATUSES, find_handle, has_word, is_id, is_named, plain
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.values.availability import Aspect, Signal, fits, signal_of
from nightrec.pipeline.values.kinds import Role, role_of

PAIR, _LONG = ["user", "item"], ["feature", "value"]
CATALOGUE = ["title", "description", "boost", "available", "stock"]
_TIME = r"(9\d{8}|1\d{9})(\d{3})*(\.\d+)?|.*\d[-/.]\d\d?[-/.]\d.*|.*[A-Za-z]{3}.*\b(19|20)\d\d\b.*"
_NUMBER = r"(?i)[-+−]?\d+([.,' ]\d+)*|true|false|yes|no|[tfyn]"
_ON_A_SCALE = r"(?i)[-+−]?(\d|10)([.,]\d+)?|[a-z]+"


class Roles:
    """A mapping from roles to columns, built from the surest evidence to the least sure."""

    def __init__(self, sheet: Sheet, roles: Sequence[str], chosen: Mapping[str, str]) -> None:
        if foreign := [role for role in chosen if role not in roles]:
            raise NightrecError(f"--{foreign[0]} does not apply to this kind of file.")
        self._sheet = sheet
        self._choices = f"The columns are {_listing(sheet.names, ', ')}; give a name, or a number from 1. "
        self._choices += f"The file was read as {sheet.layout}; --separator and --encoding overrule that."
        self.open = [role for role in roles if role not in chosen]
        self.columns = {role: self._find(role, name) for role, name in chosen.items() if name != "none"}
        self.shared: dict[str, str] = {}  # column → role, for the roles that several columns play

    @property
    def free(self) -> list[str]:
        taken = {*self.columns.values(), *self.shared}
        return [name for name in self._sheet.names if name not in taken]

    def summary(self) -> dict[str, str]:
        several = {role: [n for n in self.shared if self.shared[n] == role] for role in self.shared.values()}
        return self.columns | {role: ", ".join(columns) for role, columns in several.items()}

    def take(self, role: str, candidates: Sequence[str]) -> None:
        """Give an open role to the only candidate. Several candidates are the user's to settle."""
        if role in self.open and len(candidates) > 1:
            remedy = f"Choose with --{role} COLUMN{'' if role in PAIR else f', or pass --{role} none'}."
            raise NightrecError(f"The {role} column could be {_listing(candidates, ' or ')}. {remedy}")
        if role in self.open and candidates:
            self.columns[role] = candidates[0]
            self.open.remove(role)

    def by_name(self, synonyms: Mapping[str, list[str]], roles: Iterable[str]) -> None:
        for role in roles:
            for level in synonyms[role]:
                self.take(role, self.named(level))

    def by_position(self, roles: Iterable[str]) -> None:
        for role in roles:
            self.take(role, self.free[:1])

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.free if is_named(name.split(" (column ")[0], pattern)]

    def unknown(self) -> list[str]:
        """Free columns that hold something, and whose names say nothing that we understand."""
        filled = (name for name in self.free if self._sheet.samples[name] and not names.count_known([name]))
        return [n for n in filled if not has_word(n, names.ORDER_WORDS) and not names.ROW_NUMBER.fullmatch(n)]

    def holds(self, name: str, pattern: str, share: float = 0.5) -> bool:
        sample = self._sheet.samples[name]
        return sum(bool(re.fullmatch(pattern, cell[:50])) for cell in sample) > share * len(sample)

    def require(self, roles: Sequence[str]) -> None:
        if missing := [role for role in roles if role not in self.columns]:
            which, options = " and which the ".join(missing), " ".join(f"--{role} COLUMN" for role in missing)
            raise NightrecError(f"Cannot tell which column is the {which}. Pass {options}. {self._choices}")

    def _find(self, role: str, wanted: str) -> str:
        columns = self._sheet.names
        numbered = [name for number, name in enumerate(columns, 1) if str(number) == wanted]
        alike = [name for name in columns if plain(name) == plain(wanted)]
        if not (found := [wanted] if wanted in columns else numbered or alike):
            raise NightrecError(f"--{role} {wanted!r} is not a column. {self._choices}")
        return found[0]


def _listing(columns: Sequence[str], joint: str) -> str:
    return joint.join(f"{name!r:.80}" for name in columns[:30]) + (" and more" if len(columns) > 30 else "")


def pair_roles(sheet: Sheet, options: ReadOptions, others: Sequence[str] = ()) -> Roles:
    """The user and the item, and those `others` that are plain to see."""
    roles = Roles(sheet, [*PAIR, *others], options.columns)
    roles.by_position([] if sheet.header else PAIR)
    roles.by_name(names.SYNONYMS, [*PAIR, "kind"])
    filled = [name for name in roles.free if sheet.samples[name] and not roles.holds(name, _NUMBER)]
    roles.take("kind", [name for name in filled if is_named(name, names.WEAK_KINDS)])
    unnamed = [n for n in filled if not has_word(n, names.NOT_KINDS) and not is_named(n, STATUSES)]
    known = {name: [role_of(cell) is not Role.IGNORE for cell in sheet.samples[name]] for name in unnamed}
    roles.take("kind", [name for name in unnamed if sum(known[name]) > len(known[name]) / 2])
    roles.take("order", roles.named("lineitem(sku|quantity|name)") and roles.named("name"))  # Shopify's
    roles.by_name(names.SYNONYMS, others)
    may_be_users = roles.unknown() or any(has_word(name, f"{names.USERS}|email") for name in roles.free)
    all_are_guests = "order" in roles.columns and ("user" not in roles.open or not may_be_users)
    missing = [role for role in (["item"] if all_are_guests else PAIR) if role not in roles.columns]
    candidates = list(filter(is_id, roles.unknown())) or roles.free
    if len(missing) == len(candidates) == 1 and not has_word(candidates[0], names.ORDER_WORDS):
        roles.take(missing[0], candidates)
    if "item" not in roles.columns and sum(roles.holds(name, _NUMBER) for name in roles.unknown()) > 3:
        raise NightrecError(UNREAD.format("a column per item (a matrix), unless --item COLUMN names one"))
    roles.require(missing)
    return roles


def interaction_roles(sheet: Sheet, options: ReadOptions, as_events: bool) -> Roles:
    roles = pair_roles(sheet, options, ["kind", "order", "rating", "time", "quantity"])
    roles.shared = {n: "status" for n in roles.named(STATUSES) if plain(n) not in map(plain, options.drop)}
    roles.take("time", [name for name in roles.unknown() if roles.holds(name, _TIME) and not is_id(name)])
    positions = [name for name in sheet.names if is_named(name, names.POSITIONS)]  # an order's number too
    roles.take("time", [name for name in positions if "".join(sheet.samples[name]).isdigit()][:1])
    # On order lines only a column that says so is a rating: `weight` is the parcel's.
    is_shop = any(has_word(name, names.ORDER_WORDS) for name in sheet.names) and "kind" not in roles.columns
    weak = roles.named(names.VERDICTS if is_shop else names.WEAK_RATINGS)
    roles.take("rating", [name for name in weak if roles.holds(name, _NUMBER) or not sheet.samples[name]])
    is_log = as_events or "kind" in roles.columns
    roles.by_position([] if sheet.header or len(sheet.names) > 4 or is_log else ["rating", "time"])
    numbers = [n for n in roles.unknown() if roles.holds(n, _NUMBER) and not has_word(n, names.NOT_RATINGS)]
    if numbers and "rating" in roles.open and not is_shop and not (is_log and sheet.header):
        said = "rating|score|stars|count|plays"
        fitting = [name for name in numbers if has_word(name, said) or roles.holds(name, _ON_A_SCALE, 0.89)]
        if is_log or not fitting:
            raise NightrecError(
                f"Column {numbers[0]!r} holds numbers. If they are ratings or play counts, pass --rating "
                f"{numbers[0]!r}. If not, pass --rating none; --time, --order or --quantity may take them."
            )
        roles.take("rating", fitting)
    return roles


def item_roles(sheet: Sheet, options: ReadOptions, for_catalogue: bool) -> tuple[Roles, dict[str, Signal]]:
    """The roles, and the columns that speak of availability."""
    roles = Roles(sheet, ["item", *CATALOGUE, *_LONG], options.columns)
    roles.by_name(names.ITEM_FILE_SYNONYMS, names.ITEM_FILE_SYNONYMS)
    first = sheet.names[0]
    if first in roles.free and (is_id(first) or len(roles.free) == 1 or not sheet.header):
        roles.take("item", [first])
    roles.take("item", [name for name in roles.free if name == find_handle(sheet.names)])
    roles.require(["item"])
    spoken_for = {*map(plain, (*options.keep, *options.drop))}
    for role, pattern in [("boost", "boost"), *(("description", n) for n in names.DESCRIPTIONS.split())]:
        roles.take(role, [name for name in roles.named(pattern) if plain(name) not in spoken_for][:1])
    signals = _signals(sheet, roles, spoken_for)
    if len(sheet.names) == 3 and "none" not in map(options.columns.get, _LONG):
        _settle_three_columns(sheet, roles, for_catalogue)
    if not sheet.header and (for_catalogue or len(sheet.names) == 3):
        roles.take("title", [name for name in roles.free if not roles.holds(name, _NUMBER)][:1])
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
        if plain(name) not in spoken_for and (signal := signal_of(name, sheet.names)):
            role = "available" if signal.aspect in (Aspect.LISTED, Aspect.HIDDEN) else "stock"
            is_wanted = role in roles.open or signal.aspect in (Aspect.TRACKED, Aspect.BACKORDERS)
            # Where the name leaves no doubt, odd values are bad rows.
            if is_wanted and (is_named(name, ".*(stock|availab).*") or fits(signal, sheet.samples[name])):
                signals[name], roles.shared[name] = signal, role
    return signals


def _settle_three_columns(sheet: Sheet, roles: Roles, for_catalogue: bool) -> None:
    """Three columns may be a long file under other names. Then the ids and the features repeat."""
    ids = sheet.samples[roles.columns["item"]]
    features = sheet.samples[next(name for name in sheet.names if name != roles.columns["item"])]
    repeats = max(len(set(ids)), len(set(features))) <= 0.75 * len(ids)
    could_be_titles = for_catalogue or len(set(features)) > 0.75 * len(features) >= 15
    if "feature" in roles.columns or (not sheet.header and (repeats or not could_be_titles)):
        roles.by_position(_LONG)
    elif repeats and "value" in roles.columns:
        roles.columns.pop("title", None)  # item, name, value
        roles.by_position(_LONG)
    elif repeats and len(roles.free) == 2:
        raise NightrecError(
            "Items repeat, so these may be rows of item, feature and value. If so, pass --feature "
            f"{roles.free[0]!r} --value {roles.free[1]!r}. If each column is a feature, pass --feature none."
        )
