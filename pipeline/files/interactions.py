"""Files of users and items, to ratings, events and exclusions."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Coded
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.grid import Mask, Rows
from nightrec.pipeline.files.interaction_roles import interaction_roles, pair_roles
from nightrec.pipeline.files.layouts import holds_baskets, read_baskets, refuse_blocks_and_matrices
from nightrec.pipeline.files.lines import Lines, read_lines
from nightrec.pipeline.files.names import WEAK_RATINGS, plain
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.inputs import standing_rows
from nightrec.pipeline.values.kinds import PURCHASE, RETURN, Role, role_of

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
    given = roles.columns
    is_log = as_events or "kind" in given or "order" in given or (beside_events and "rating" not in given)
    lines = read_lines(sheet, roles, options, has_guests=is_log or "quantity" in given)
    kinds = lines.kinds.values.to_pylist()
    is_goal = lines.kinds.where([role_of(kind, overrides) is Role.GOAL for kind in kinds])
    is_undo = lines.kinds.where([role_of(kind, overrides) is Role.UNDO for kind in kinds])
    only_rates = lines.kinds.where([plain(kind) in _RATING_KINDS for kind in kinds])
    if "kind" in given and "rating" not in options.columns and plain(given.get("rating", "")) in WEAK_RATINGS:
        lines = replace(lines, ratings=_opinions(given["rating"], lines.ratings, only_rates))

    is_rated, is_guest = ~np.isnan(lines.ratings), lines.users.is_empty()
    is_event = ~is_rated | ~(only_rates | lines.kinds.is_empty()) | (as_events and "order" in given)
    is_void = is_event & (lines.quantities == 0) & (is_goal | is_undo)
    is_return = is_goal & (lines.quantities < 0)
    cancelled = lines.cancelled & is_goal & ~is_return
    needs_events = is_return | cancelled | (is_guest & ("quantity" in given))
    if not (is_log or (is_event & needs_events).any() or _repeats(lines, is_event & ~is_guest)):
        is_event[:] = False

    no_item = lines.items.is_empty() & ~is_goal & ~is_rated  # such as a page view
    for role, lacking in (("item", lines.items.is_empty() & ~no_item), ("user", is_guest & ~is_event)):
        sheet.bad.reject(lacking, f"column {given.get(role, role)!r} is empty", lambda _row: "")
    good = sheet.bad.settle(options.skip_bad_rows) & ~no_item

    rows = np.flatnonzero(good & (is_rated | ~(is_event | is_void)) & ~is_guest)
    ratings, is_event = _ratings(lines, rows), is_event & good
    undone = _on_the_same_line(cancelled, lines) & (is_goal | is_undo) & is_event
    has_events = is_event.any() or (as_events and not len(ratings))
    tables = {"ratings": ratings} if len(ratings) or not has_events else {}
    if has_events:
        tables["events"] = _events(lines, is_event & ~undone & ~is_void, is_return)
        tables["cancelled"] = _events(lines, is_event & cancelled, is_return)
    counts = {
        "Rows with no rating, which count as purchases": ratings["rating"].null_count,
        "Repeated ratings, for which one row stands": len(rows) - len(ratings),
        "Lines of cancelled or refunded orders, left out": undone.sum(),
        "Lines with a quantity of 0, left out": (good & is_void).sum(),
        "Events with no item, left out": no_item.sum(),
    }
    return Contents(tables, roles.summary(), dict.fromkeys(roles.free, ""), counts)


def _ratings(lines: Lines, rows: Rows) -> pa.Table:
    """One row for each user and item, in the order of the table's key."""
    values = pa.array(lines.ratings, from_pandas=True)
    kept = standing_rows(rows, _pairs(lines.users, lines.items), values, lines.times.cast(pa.int64()))
    columns = {"user_id": lines.users, "item_id": lines.items, "rating": values, "rated_at": lines.times}
    return pa.table({name: column.take(kept) for name, column in columns.items()})


def _events(lines: Lines, where: Mask, is_return: Mask) -> pa.Table:
    names = [kind or PURCHASE for kind in lines.kinds.values.to_pylist()]
    kinds = Coded(pa.array([*names, RETURN]), np.where(is_return, len(names), lines.kinds.codes))
    columns = {"user_id": lines.users, "item_id": lines.items, "kind": kinds, "occurred_at": lines.times}
    rows = np.flatnonzero(where)
    return pa.table({name: each.take(rows) for name, each in (columns | {"order_id": lines.orders}).items()})


def _repeats(lines: Lines, where: Mask) -> bool:
    return bool(where.any() and (np.diff(np.sort(_pairs(lines.users, lines.items)[where])) == 0).any())


def _on_the_same_line(marked: Mask, lines: Lines) -> Mask:
    """The marked rows, and the others for the same item of the same order, such as its refund."""
    if not marked.any():
        return marked
    orders = np.unique(_pairs(lines.users, lines.orders), return_inverse=True)[1]
    keys = orders * len(lines.items.values) + lines.items.codes
    return marked | np.isin(keys, keys[marked & ~lines.orders.is_empty()])


def _opinions(name: str, values: np.ndarray, only_rates: Mask) -> np.ndarray:
    """An event's value is a rating where its kind says so. Elsewhere it may as well be a price."""
    others = np.unique(values[~only_rates & ~np.isnan(values)])
    if len(others) > 1 or (others < 0).any():
        raise NightrecError(
            f"Column {name!r} gives the events values. Pass --rating {name!r} if they are opinions, "
            f"--quantity {name!r} if they are numbers of units, or --rating none if they are neither."
        )
    return np.where(only_rates, values, np.nan)


def _pairs(first: Coded, second: Coded) -> Rows:
    return first.codes.astype(np.int64) * len(second.values) + second.codes
