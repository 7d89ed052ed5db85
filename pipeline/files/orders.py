"""What an order's lines share, and which orders came to nothing."""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from nightrec.pipeline.files.cells import Coded, Column, first_rows
from nightrec.pipeline.files.grid import Mask, Rows
from nightrec.pipeline.files.names import plain
from nightrec.pipeline.files.numbers import YES_OR_NO

_CANCELLED = {"cancelled", "canceled", "refunded", "voided", "void", "failed", "declined", "chargeback"}
_OF_ORDERS = {
    "status",
    "state",
    "orderstatus",
    "orderstate",
    "financialstatus",
    "paymentstatus",
    "poststatus",
}
_DATES = {word + ending for word in ("cancelled", "canceled", "refunded") for ending in ("at", "on", "date")}
_FLAGS = {start + word for word in ("cancelled", "canceled", "refunded", "returned") for start in ("", "is")}
STATUS_NAMES = _OF_ORDERS | _DATES | _FLAGS | {"itemstatus", "lineitemstatus", "linestatus"}


def leading_rows(order: Column, user: Column | None, heading: Iterable[Column]) -> Rows:
    """For each line, the first one of its order. `heading` are the columns that only that one may fill."""
    rows = np.arange(len(order.text))
    continues = np.all([column.is_empty() for column in (order, *heading)], axis=0)
    above = np.maximum.accumulate(np.where(continues, 0, rows))
    leaders = first_rows(Coded.of(order.inheriting(above).text))
    if user is None:
        return leaders
    # Where each customer's orders are numbered from 1, a number is not one order.
    users = Coded.of(user.text)
    is_shared = (users.codes != users.codes[leaders]) & ~users.is_empty()
    return np.where(np.isin(leaders, leaders[is_shared]), rows, leaders)


def is_cancelled(column: Column, leaders: Rows | None, in_a_shop: bool) -> Mask:
    """Outside a shop, `returned` is a loan that went well."""
    name = plain(column.name)
    if leaders is not None and name in _OF_ORDERS | _DATES:
        column = column.inheriting(leaders)
    cells = column.coded()
    if name in _DATES:
        return cells.where(pc.match_substring_regex(cells.values, "[1-9]"))
    words = _CANCELLED | ({"returned"} if in_a_shop else set())
    if name.removeprefix("is") in words:
        words = words | {"1", "10", *(word for word, value in YES_OR_NO.items() if value)}
    return cells.where([plain(cell).removeprefix("wc") in words for cell in cells.values.to_pylist()])
