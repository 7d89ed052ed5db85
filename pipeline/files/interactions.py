"""Files of users and items, to ratings, events and exclusions."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files import names
from nightrec.pipeline.files.cells import Column, Mask, Places, parse_numbers
from nightrec.pipeline.files.layouts import with_a_row_per_item
from nightrec.pipeline.files.names import is_named
from nightrec.pipeline.files.options import DecimalMark, ReadOptions
from nightrec.pipeline.files.roles import PAIR, Roles, interaction_roles, pair_roles
from nightrec.pipeline.files.sheet import Contents, Sheet
from nightrec.pipeline.inputs import LARGEST_RATING, standing_rows
from nightrec.pipeline.values.kinds import PURCHASE, RETURN, Role, role_of
from nightrec.pipeline.values.times import read_times

MAX_KINDS = 1_000
_YES, _NO = "true|t|yes|y", "false|f|no|n"
_ABSENT = r"\\N|null|none|nan|n/a|<na>"
_GUEST = f"{_ABSENT}|guest|anonymous|not logged in"
_CANCELLED = "cancell?ed|refunded|void(ed)?|failed|declined|chargeback"
_RATING_KINDS = "rated?|rating|review(ed)?|stars|score|vote"
_WHAT_VALUES = "Column {0!r} gives the events values. Pass --rating {0!r} if they are opinions, "
_WHAT_VALUES += "--quantity {0!r} if they are numbers of units, or --rating none if they are neither."


def read_exclusions(sheet: Sheet, options: ReadOptions) -> Contents:
    roles = pair_roles(sheet, options)
    columns = sheet.read(roles.columns.values())
    users, items = (columns[roles.columns[role]].ids() for role in PAIR)
    rows = np.flatnonzero(sheet.bad.settle(options.skip_bad_rows))
    kept = rows[np.unique(_pairs(users, items)[rows], return_index=True)[1]]
    tables = {"exclusions": _table(kept, user_id=users, item_id=items)}
    counts = {"Duplicates left out": len(rows) - len(kept)}
    return Contents(tables, roles.columns, dict.fromkeys(roles.free, ""), counts)


def read_interactions(
    sheet: Sheet, options: ReadOptions, overrides: Mapping[str, str], as_events: bool, beside_events: bool
) -> Contents:
    """Rated rows become ratings. The others become events if they have kinds, orders, returns or repeats.

    `beside_events` says that events are stored already, so that a file of purchases must join them.
    """
    sheet = with_a_row_per_item(sheet, options)
    roles = interaction_roles(sheet, options, as_events)
    given = roles.columns
    is_log = as_events or "kind" in given or "order" in given or (beside_events and "rating" not in given)
    lines = Lines(sheet, roles, options, has_guests=is_log or "quantity" in given)
    pa.default_memory_pool().release_unused()  # the text, which was most of the memory
    kinds = lines.kinds.values.to_pylist()
    is_goal = lines.kinds.where([role_of(kind, overrides) is Role.GOAL for kind in kinds])
    is_undo = lines.kinds.where([role_of(kind, overrides) is Role.UNDO for kind in kinds])
    only_rates = lines.kinds.where([is_named(kind, _RATING_KINDS) for kind in kinds])
    is_weak = "rating" not in options.columns and is_named(given.get("rating", ""), names.WEAK_RATINGS)
    if is_weak and "kind" in given:
        # An event's value is a rating where its kind says so. Elsewhere it may as well be a price.
        others = np.unique(lines.ratings[~only_rates & ~np.isnan(lines.ratings)])
        if len(others) > 1 or (others < 0).any():
            raise NightrecError(_WHAT_VALUES.format(given["rating"]))
        lines.ratings[~only_rates] = np.nan

    is_rated, is_guest = ~np.isnan(lines.ratings), lines.users.is_empty()
    is_event = ~is_rated | ~(only_rates | lines.kinds.is_empty()) | (as_events and "order" in given)
    is_void = is_event & (lines.quantity_signs == 0) & (is_goal | is_undo)
    is_return = is_goal & (lines.quantity_signs < 0)
    cancelled = lines.cancelled & is_goal & ~is_return
    needs_events = is_return | cancelled | (is_guest & ("quantity" in given))
    repeats = 0 in np.diff(np.sort(_pairs(lines.users, lines.items)[is_event & ~is_guest]))
    is_event &= is_log or repeats or (is_event & needs_events).any()

    no_item = lines.items.is_empty() & ~is_goal & ~is_rated  # such as a page view
    lines.items.reject(lines.items.is_empty() & ~no_item, "is empty")
    lines.users.reject(is_guest & ~is_event, "is empty")
    good = sheet.bad.settle(options.skip_bad_rows) & ~no_item

    rows, is_event = np.flatnonzero(good & (is_rated | ~(is_event | is_void)) & ~is_guest), is_event & good
    values = pa.array(lines.ratings, from_pandas=True)
    kept = standing_rows(rows, _pairs(lines.users, lines.items), values, lines.times.cast("int64"))
    ratings = _table(kept, user_id=lines.users, item_id=lines.items, rating=values, rated_at=lines.times)
    undone = lines.on_the_same_line(cancelled) & (is_goal | is_undo) if cancelled.any() else cancelled
    has_events = is_event.any() or (as_events and not len(ratings))
    tables = {"ratings": ratings} if len(ratings) or not has_events else {}
    if has_events:
        tables["events"] = lines.events(is_event & ~undone & ~is_void, is_return)
        tables["cancelled"] = lines.events(is_event & cancelled, is_return)
    counts = {
        "Rows with no rating, which count as purchases": ratings["rating"].null_count,
        "Repeated ratings, for which one row stands": len(rows) - len(ratings),
        "Lines of cancelled or refunded orders, left out": (undone & is_event).sum(),
        "Lines with a quantity of 0, left out": (good & is_void).sum(),
        "Events with no item, left out": no_item.sum(),
    }
    return Contents(tables, roles.summary(), dict.fromkeys(roles.free, ""), counts)


class Lines:
    """A sheet's rows, each column with its type. What a file leaves out is empty text, NaN or null."""

    def __init__(self, sheet: Sheet, roles: Roles, options: ReadOptions, has_guests: bool) -> None:
        time, order = roles.columns.get("time"), roles.columns.get("order")  # an order's number may be both
        by_name = sheet.read([*roles.columns.values(), *roles.shared], time if time != order else None)
        nothing = pa.array([""]), np.zeros(len(sheet.bad.lines), np.int32), sheet.bad
        columns = {role: Column(role, *nothing) for role in names.SYNONYMS}
        columns |= {role: by_name[name] for role, name in roles.columns.items()}
        if order:
            heading = {role: columns[role] for role in ("order", "user", "time", "kind")}
            leaders = _leading_rows(heading)
            columns |= {role: column.inheriting(leaders) for role, column in heading.items()}
            for name in filter(lambda name: is_named(name, names.ORDER_STATUSES), roles.shared):
                by_name[name] = by_name[name].inheriting(leaders)
        in_a_shop = "order" in roles.columns or "quantity" in roles.columns
        self.cancelled = np.any([_says_cancelled(by_name[name], in_a_shop) for name in roles.shared], axis=0)
        self.times = _times(columns["time"], options)
        self.ratings = _numbers(columns["rating"], options.decimal)
        self.quantity_signs = np.sign(_numbers(columns["quantity"], "point")).astype(np.float16)
        self.users, self.items = columns["user"].ids(_GUEST if has_guests else ""), columns["item"].ids("")
        self.kinds, self.orders = columns["kind"].ids(_ABSENT), columns["order"].ids(_ABSENT)
        if len(self.kinds.values) > MAX_KINDS:
            raise NightrecError(f"Column {roles.columns['kind']!r} does not hold kinds. Pass --kind none.")

    def on_the_same_line(self, marked: Mask) -> Mask:
        """The marked rows, and the others for the same item of the same order, such as its refund."""
        orders = np.unique(_pairs(self.users, self.orders), return_inverse=True)[1]
        keys = orders * len(self.items.values) + self.items.codes
        return marked | np.isin(keys, keys[marked & ~self.orders.is_empty()])

    def events(self, where: Mask, is_return: Mask) -> pa.Table:
        named = [kind or PURCHASE for kind in self.kinds.values.to_pylist()]
        codes = np.where(is_return, len(named), self.kinds.codes)
        kinds = replace(self.kinds, values=pa.array([*named, RETURN]), codes=codes)
        columns = {"user_id": self.users, "item_id": self.items, "kind": kinds, "occurred_at": self.times}
        return _table(np.flatnonzero(where), **columns, order_id=self.orders)


def _leading_rows(heading: dict[str, Column]) -> Places:
    """For each line, the first one of its order. Only that one need fill the columns of the `heading`."""
    rows = np.arange(len(heading["order"].codes))
    continues = np.all([column.is_empty() for column in heading.values()], axis=0)
    leaders = heading["order"].inheriting(np.maximum.accumulate(np.where(continues, 0, rows))).first_rows()
    # Where each customer's orders are numbered from 1, a number is not one order.
    is_shared = (heading["user"].codes != heading["user"].codes[leaders]) & ~heading["user"].is_empty()
    return np.where(np.isin(leaders, leaders[is_shared]), rows, leaders)


def _says_cancelled(column: Column, in_a_shop: bool) -> Mask:
    words = _CANCELLED + "|returned" * in_a_shop  # elsewhere that is a loan that went well
    if is_named(column.name, names.CANCELLED_AT):
        words = ".*[1-9].*"
    elif is_named(column.name, f"(is)?({words})"):
        words += f"|{_YES}|10?"  # `1.0` is compared without its point
    return column.where([is_named(cell, f"(wc)?({words})") for cell in column.checked().values.to_pylist()])


def _times(column: Column, options: ReadOptions) -> pa.Array:
    if is_named(column.name, names.POSITIONS) and column.matches(r"^\d{0,9}$").all():
        seconds = _numbers(column, "point") + 1  # no dates, and 0 would be a placeholder
    else:
        seconds, unreadable = read_times(column.values, column.name, options.date_order)
        column.reject(column.where(unreadable), "is not a date or a time")
        seconds = seconds[column.codes]
    return pa.array(np.rint(seconds * 1e6), from_pandas=True).cast("int64", safe=False).cast("timestamp[us]")


def _numbers(column: Column, decimal: DecimalMark | None) -> np.ndarray:
    text = pc.replace_substring_regex(column.checked().values, f"(?i)^({_YES})$", "1")
    text = pc.replace_substring_regex(text, f"(?i)^({_NO})$", "0")
    numbers = np.asarray(parse_numbers(text, column.name, decimal), float)
    column.reject(column.where(np.isnan(numbers)) & ~column.is_empty(), "is not a number")
    column.reject(column.where(np.abs(numbers) > LARGEST_RATING), "is beyond ±1e12")
    return numbers.take(column.codes)


def _pairs(first: Column, second: Column) -> Places:
    return first.codes.astype(np.int64) * len(second.values) + second.codes


def _table(rows: Places, **columns: Column | pa.Array) -> pa.Table:
    return pa.table({name: column.take(rows) for name, column in columns.items()})
