"""Which column is which, in a file of users and items."""

import re

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files import names
from nightrec.pipeline.files.layouts import unread_layout
from nightrec.pipeline.files.names import SYNONYMS, is_about_orders, is_id, plain, words
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.orders import STATUS_NAMES
from nightrec.pipeline.files.roles import Roles
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.values.kinds import Role, role_of

_PAIR = ("user", "item")
_NOT_KINDS = {"category", "genre", "status", "name", "title", "description"}
_ON_A_SCALE = re.compile(r"(?i)[-+−]?(\d|10)([.,]\d+)?|[a-z]+")


def pair_roles(sheet: Sheet, options: ReadOptions, *others: str) -> Roles:
    roles = Roles(sheet, [*_PAIR, *others], options.columns)
    if not sheet.has_header:
        roles.by_position(_PAIR)
    roles.by_name({role: SYNONYMS[role] for role in _PAIR})
    if others:
        _by_name_or_value(sheet, roles)
    missing = [role for role in _PAIR if role not in roles.columns]
    candidates = list(filter(is_id, roles.unknown())) or roles.free
    if len(missing) == len(candidates) == 1:
        roles.take(missing[0], candidates)
    if "item" not in roles.columns and len(roles.holding_numbers(roles.unknown())) > 3:
        raise unread_layout("a column per item (a matrix); if not, pass --user COLUMN and --item COLUMN")
    roles.require(["item"] if "order" in roles.columns and "user" not in roles.open else _PAIR)
    return roles


def _by_name_or_value(sheet: Sheet, roles: Roles) -> None:
    def holds_kinds(name: str) -> bool:
        known = [role_of(cell) is not Role.IGNORE for cell in sheet.samples[name]]
        return sum(known) > len(known) / 2

    roles.by_name({"kind": SYNONYMS["kind"][:1]})
    vague = roles.named(SYNONYMS["kind"][1])
    roles.take("kind", [name for name in vague if sheet.samples[name] and not roles.holding_numbers([name])])
    unnamed = [name for name in roles.free if not _NOT_KINDS & {*words(name)}]
    roles.take("kind", [name for name in unnamed if plain(name) not in STATUS_NAMES and holds_kinds(name)])
    if roles.named({"lineitemsku", "lineitemquantity", "lineitemname"}):
        roles.take("order", roles.named({"name"}))  # Shopify's
    roles.by_name({role: SYNONYMS[role] for role in ("order", "rating", "time", "quantity")})
    could_be_users = roles.unknown() or [n for n in roles.free if {*names.USERS, "email"} & {*words(n)}]
    if "order" in roles.columns and "user" in roles.open and not could_be_users:
        roles.open.remove("user")  # all are guests' orders


def interaction_roles(sheet: Sheet, options: ReadOptions, as_events: bool) -> Roles:
    roles = pair_roles(sheet, options, "kind", "order", "rating", "time", "quantity")
    roles.shared |= dict.fromkeys(roles.named(STATUS_NAMES - {*map(plain, options.drop)}), "status")
    unknown = [name for name in roles.unknown() if not is_id(name)]
    roles.take("time", roles.holding_times(unknown))
    positions = [name for name in sheet.names if plain(name) in names.POSITIONS]  # an order's number too
    roles.take("time", [name for name in positions if "".join(sheet.samples[name]).isdigit()][:1])
    is_log = as_events or "kind" in roles.columns
    weak = [n for n in roles.named(names.WEAK_RATINGS) if roles.holding_numbers([n]) or not sheet.samples[n]]
    if any(map(is_about_orders, sheet.names)) and "kind" not in roles.columns:
        # On order lines only a column that says so is a rating: `weight` is the parcel's.
        roles.take("rating", [name for name in weak if plain(name) in names.VERDICTS])
        return roles
    roles.take("rating", weak)
    if not sheet.has_header and len(sheet.names) <= 4 and not is_log:
        roles.by_position(["rating", "time"])
    numbers = roles.holding_numbers([n for n in roles.unknown() if names.NOT_RATINGS.isdisjoint(words(n))])
    if numbers and "rating" in roles.open and not (is_log and sheet.has_header):
        fitting = [name for name in numbers if _is_rating(name, sheet.samples[name]) and not is_log]
        if not fitting:
            raise NightrecError(
                f"Column {numbers[0]!r} holds numbers. If they are ratings or play counts, pass --rating "
                f"{numbers[0]!r}. If not, pass --rating none; --time, --order or --quantity may take them."
            )
        roles.take("rating", fitting)
    return roles


def _is_rating(name: str, sample: list[str]) -> bool:
    says_so = not {"rating", "score", "stars", "count", "plays"}.isdisjoint(words(name))
    return says_so or sum(bool(_ON_A_SCALE.fullmatch(cell)) for cell in sample) >= 0.9 * len(sample)
