"""Files of users and items: ratings, events, order lines and exclusions."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Coded, Column
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.grid import Mask, Rows
from nightrec.pipeline.files.interaction_roles import interaction_roles, pair_roles
from nightrec.pipeline.files.layouts import holds_baskets, read_baskets, refuse_blocks_and_matrices
from nightrec.pipeline.files.names import WEAK_RATINGS, plain
from nightrec.pipeline.files.numbers import YES_OR_NO, parse_numbers
from nightrec.pipeline.files.options import DecimalMark, ReadOptions
from nightrec.pipeline.files.orders import is_cancelled, leading_rows
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.inputs import LARGEST_RATING, standing_rows
from nightrec.pipeline.values.kinds import PURCHASE, RETURN, Role, role_of
from nightrec.pipeline.values.times import read_times

MAX_KINDS = 1_000
_TIME = pa.timestamp("us")
_ABSENT = r"\\N|null|none|nan|n/a|<na>"
_GUEST = _ABSENT + "|guest|anonymous|not logged in"
_RATING_KINDS = {"rate", "rated", "rating", "review", "reviewed", "stars", "score", "vote"}


def read_exclusions(sheet: Sheet, options: ReadOptions) -> Contents:
    roles = pair_roles(sheet, options)
    columns = sheet.read(roles.columns.values())
    users, items = (columns[roles.columns[role]].ids() for role in ("user", "item"))
    rows = np.flatnonzero(sheet.bad.settle(options.skip_bad_rows))
    kept = rows[np.unique(_pairs(users, items)[rows], return_index=True)[1]]
    table = pa.table({"user_id": users.take(kept), "item_id": items.take(kept)})
    counts = {"Duplicates left out": len(rows) - len(kept)}
    return Contents({"exclusions": table}, roles.columns, dict.fromkeys(roles.free, ""), counts)


def read_interactions(
    sheet: Sheet, options: ReadOptions, overrides: Mapping[str, str], as_events: bool, beside_events: bool
) -> Contents:
    """Rated rows become ratings. The others become events if they have kinds, orders, returns or repeats.

    `beside_events` says that events are stored already, so that a file of purchases must join them.
    """
    refuse_blocks_and_matrices(sheet)
    if holds_baskets(sheet) and not options.columns:
        return read_baskets(sheet, options)
    roles = interaction_roles(sheet, options, as_events)
    given = roles.columns.keys()
    columns, cancelled = _read_lines(sheet, roles.columns, list(roles.shared))
    is_log = as_events or bool({"kind", "order"} & given) or (beside_events and "rating" not in given)

    # A column's text is most of the memory, so each is let go as soon as it has been typed.
    pa.default_memory_pool().release_unused()
    times = _times(columns.pop("time", None), len(cancelled), options)
    ratings = _numbers(columns.pop("rating", None), len(times), options.decimal)
    quantities = _numbers(columns.pop("quantity", None), len(times), "point")  # only the sign matters
    absent = Coded(pa.array([""]), np.zeros(len(times), np.int32))
    orders, kinds = (columns.pop(r).ids(_ABSENT) if r in given else absent for r in ("order", "kind"))
    users = (
        columns["user"].ids(_GUEST if is_log or "quantity" in given else "") if "user" in given else absent
    )
    items = columns["item"].ids("")
    if len(kinds.values) > MAX_KINDS:
        raise NightrecError(f"Column {roles.columns['kind']!r} does not hold kinds. Pass --kind none.")
    spellings = kinds.values.to_pylist()
    is_goal, is_undo = (
        kinds.where([role_of(k, overrides) is r for k in spellings]) for r in (Role.GOAL, Role.UNDO)
    )
    only_rates = kinds.where([plain(kind) in _RATING_KINDS for kind in spellings])
    if "kind" in given and "rating" not in options.columns:
        ratings = _opinions(roles.columns.get("rating", ""), ratings, only_rates)

    is_rated = ~np.isnan(ratings)
    is_event = ~is_rated | ~(only_rates | kinds.is_empty()) | (as_events and "order" in given)
    is_return = (quantities < 0) & is_goal
    is_void = is_event & (quantities == 0) & (is_goal | is_undo)
    no_item = items.is_empty() & ~is_goal & ~is_rated  # such as a page view
    columns.pop("item").reject(items.is_empty() & ~no_item, "is empty")
    cancelled &= is_goal & ~is_return
    undone = _on_the_same_line(cancelled, orders, users, items) & (is_goal | is_undo)
    is_plain = is_event & sheet.bad.is_good & ~users.is_empty()
    has_repeats = (np.diff(np.sort(_pairs(users, items)[is_plain])) == 0).any()
    if not (is_log or has_repeats or (is_event & (is_return | cancelled)).any()):
        is_event &= users.is_empty() & ("quantity" in given)  # a guest's order line
        is_event |= is_event.any() & ~is_rated
    if "user" in given:
        columns.pop("user").reject(users.is_empty() & ~is_event, "is empty")
    pa.default_memory_pool().release_unused()
    good = sheet.bad.settle(options.skip_bad_rows) & ~no_item

    def events(where: Mask) -> pa.Table:
        rows = np.flatnonzero(where & good & is_event)
        names = pa.array([*(kind or PURCHASE for kind in spellings), RETURN])
        kind = Coded(names, np.where(is_return, len(spellings), kinds.codes))
        coded = {"user_id": users, "item_id": items, "kind": kind, "order_id": orders}
        return pa.table({n: each.take(rows) for n, each in coded.items()} | {"occurred_at": times.take(rows)})

    rows = np.flatnonzero(good & (is_rated | ~(is_event | is_void)) & ~users.is_empty())
    values = pa.array(ratings, from_pandas=True)
    kept = standing_rows(rows, _pairs(users, items), values, times.cast(pa.int64()))
    tables = {}
    if len(kept) or not is_event.any():
        pairs = {"user_id": users.take(kept), "item_id": items.take(kept)}
        tables["ratings"] = pa.table(pairs | {"rating": values.take(kept), "rated_at": times.take(kept)})
    if is_event.any():
        tables |= {"events": events(~undone & ~is_void), "cancelled": events(cancelled)}
    counts = {
        "Rows with no rating, which count as purchases": (~is_rated[kept]).sum(),
        "Repeated ratings, for which one row stands": len(rows) - len(kept),
        "Lines of cancelled or refunded orders, left out": (good & undone & is_event).sum(),
        "Lines with a quantity of 0, left out": (good & is_void).sum(),
        "Events with no item, left out": no_item.sum(),
    }
    return Contents(tables, roles.summary(), dict.fromkeys(roles.free, ""), counts)


def _read_lines(sheet: Sheet, names: dict[str, str], statuses: list[str]) -> tuple[dict[str, Column], Mask]:
    """Each role's column, with what an order's first line says filled in; and the cancelled lines."""
    by_name = sheet.read([*names.values(), *statuses])
    columns = {role: by_name[name] for role, name in names.items()}
    leaders, cancelled = None, np.zeros(len(sheet.bad.lines), bool)
    if "order" in columns:
        heading = [role for role in ("user", "time", "kind") if role in columns]
        leaders = leading_rows(columns["order"], columns.get("user"), map(columns.__getitem__, heading))
        columns |= {role: columns[role].inheriting(leaders) for role in ("order", *heading)}
    for name in statuses:
        cancelled |= is_cancelled(by_name[name], leaders, in_a_shop="order" in names or "quantity" in names)
    return columns, cancelled


def _on_the_same_line(marked: Mask, orders: Coded, users: Coded, items: Coded) -> Mask:
    """The marked rows, and the others for the same item of the same order, such as its refund."""
    if not marked.any():
        return marked
    purchases = Coded(users.values, np.unique(_pairs(users, orders), return_inverse=True)[1].astype(np.int32))
    lines = _pairs(purchases, items)
    return marked | np.isin(lines, lines[marked & ~orders.is_empty()])


def _opinions(name: str, values: np.ndarray, only_rates: Mask) -> np.ndarray:
    """An event's value is a rating where its kind says so. Elsewhere it may as well be a price."""
    if plain(name) not in WEAK_RATINGS:
        return values
    if len(np.unique(values[~only_rates & ~np.isnan(values)])) > 1:
        raise NightrecError(
            f"Column {name!r} gives the events values. Pass --rating {name!r} if they are opinions, "
            f"--quantity {name!r} if they are numbers of units, or --rating none if they are neither."
        )
    return np.where(only_rates, values, np.nan)


def _pairs(first: Coded, second: Coded) -> Rows:
    return first.codes.astype(np.int64) * len(second.values) + second.codes


def _times(column: Column | None, size: int, options: ReadOptions) -> pa.Array:
    if column is None:
        return pa.nulls(size, _TIME)
    seconds, unreadable = read_times(column.text, column.name, options.date_order)
    column.reject(unreadable, "is not a date or a time")
    return pa.array(np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64), _TIME, mask=np.isnan(seconds))


def _numbers(column: Column | None, size: int, decimal: DecimalMark | None) -> np.ndarray:
    if column is None:
        return np.broadcast_to(np.nan, size)
    cells = column.coded()
    numbers = np.asarray(parse_numbers(cells.values, column.name, decimal, YES_OR_NO), float)
    column.reject(
        cells.where(np.isnan(numbers) & np.asarray(pc.not_equal(cells.values, ""))), "is not a number"
    )
    column.reject(cells.where(np.abs(numbers) > LARGEST_RATING), "is beyond ±1e12")
    return numbers[cells.codes]
