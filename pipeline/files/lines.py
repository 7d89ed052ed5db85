"""The rows of a file of users and items, each column with its type."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Coded, Column
from nightrec.pipeline.files.grid import Mask
from nightrec.pipeline.files.names import POSITIONS, plain
from nightrec.pipeline.files.numbers import YES_OR_NO, parse_numbers
from nightrec.pipeline.files.options import DecimalMark, ReadOptions
from nightrec.pipeline.files.orders import is_cancelled, leading_rows
from nightrec.pipeline.files.roles import Roles
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.inputs import LARGEST_RATING
from nightrec.pipeline.values.times import read_times

MAX_KINDS = 1_000
_TIME = pa.timestamp("us")
_ABSENT = r"\\N|null|none|nan|n/a|<na>"
_GUEST = _ABSENT + "|guest|anonymous|not logged in"


@dataclass(frozen=True)
class Lines:
    """What a file leaves out is empty text, NaN or null."""

    users: Coded
    items: Coded
    kinds: Coded
    orders: Coded
    times: pa.Array
    ratings: np.ndarray
    quantities: np.ndarray
    cancelled: Mask


def read_lines(sheet: Sheet, roles: Roles, options: ReadOptions, has_guests: bool) -> Lines:
    by_name = sheet.read([*roles.columns.values(), *roles.shared])
    columns = {role: by_name[name] for role, name in roles.columns.items()}
    size, leaders = len(sheet.bad.lines), None
    if "order" in columns:
        heading = [role for role in ("user", "time", "kind") if role in columns]
        leaders = leading_rows(columns["order"], columns.get("user"), [columns[role] for role in heading])
        columns |= {role: columns[role].inheriting(leaders) for role in ("order", *heading)}
    in_a_shop = "order" in columns or "quantity" in columns
    statuses = [is_cancelled(by_name[name], leaders, in_a_shop) for name in roles.shared]
    del by_name

    def take(role: str) -> Column | None:
        """A column's text is most of the memory, so each is let go as soon as it has been typed."""
        pa.default_memory_pool().release_unused()
        return columns.pop(role, None)

    def ids(role: str, missing: str) -> Coded:
        return column.ids(missing) if (column := take(role)) else Coded(pa.array([""]), np.zeros(size, "i4"))

    lines = Lines(
        times=_times(column, options) if (column := take("time")) else pa.nulls(size, _TIME),
        ratings=_numbers(take("rating"), size, options.decimal),
        quantities=_numbers(take("quantity"), size, "point"),  # only the sign matters
        users=ids("user", _GUEST if has_guests else ""),
        items=ids("item", ""),
        kinds=ids("kind", _ABSENT),
        orders=ids("order", _ABSENT),
        cancelled=np.any([np.zeros(size, bool), *statuses], axis=0),
    )
    if len(lines.kinds.values) > MAX_KINDS:
        raise NightrecError(f"Column {roles.columns['kind']!r} does not hold kinds. Pass --kind none.")
    return lines


def _times(column: Column, options: ReadOptions) -> pa.Array:
    if (
        plain(column.name) in POSITIONS
        and pc.all(pc.match_substring_regex(column.text, r"^\d{0,9}$")).as_py()
    ):
        seconds = _numbers(column, len(column.text), "point") + 1  # no dates, and 0 would be a placeholder
    else:
        seconds, unreadable = read_times(column.text, column.name, options.date_order)
        column.reject(unreadable, "is not a date or a time")
    return pa.array(np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64), _TIME, mask=np.isnan(seconds))


def _numbers(column: Column | None, size: int, decimal: DecimalMark | None) -> np.ndarray:
    if column is None:
        return np.broadcast_to(np.nan, size)
    cells = column.coded()
    numbers = np.asarray(parse_numbers(cells.values, column.name, decimal, YES_OR_NO), float)
    column.reject(cells.where(np.isnan(numbers)) & ~cells.is_empty(), "is not a number")
    column.reject(cells.where(np.abs(numbers) > LARGEST_RATING), "is beyond ±1e12")
    return numbers[cells.codes]
