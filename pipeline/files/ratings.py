"""Files of users and items: ratings, purchases, play counts and exclusions."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.files.cells import Column
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.names import ORDER_SYNONYMS, SYNONYMS, is_about_orders, is_id
from nightrec.pipeline.files.numbers import YES_OR_NO, parse_numbers
from nightrec.pipeline.files.options import Progress, ReadOptions, silent
from nightrec.pipeline.files.roles import Roles
from nightrec.pipeline.files.sheet import Sheet, open_sheet
from nightrec.pipeline.files.times import TIME, parse_times
from nightrec.pipeline.inputs import LARGEST_RATING, standing_rows

_PAIR = ("user", "item")


def read_ratings(path: Path, options: ReadOptions, progress: Progress = silent) -> Contents:
    """One row for each user and item, in the order of the table's key."""
    return _read(path, options, progress, _rating_roles)


def read_exclusions(path: Path, options: ReadOptions, progress: Progress = silent) -> Contents:
    contents = _read(path, options, progress, _pair_roles)
    contents.tables = {"exclusions": contents.tables["ratings"].select(["user_id", "item_id"])}
    return contents


def _pair_roles(sheet: Sheet, options: ReadOptions, *others: str) -> Roles:
    roles = Roles(sheet, [*_PAIR, *others], options.columns)
    if not sheet.has_header:
        roles.by_position(_PAIR)
    roles.by_name(ORDER_SYNONYMS if any(map(is_about_orders, sheet.names)) else SYNONYMS)
    missing = [role for role in _PAIR if role not in roles.columns]
    candidates = list(filter(is_id, roles.unknown())) or roles.free
    if len(missing) == len(candidates) == 1:
        roles.take(missing[0], candidates)
    roles.require(_PAIR)
    return roles


def _rating_roles(sheet: Sheet, options: ReadOptions) -> Roles:
    roles = _pair_roles(sheet, options, "rating", "time", "quantity")
    roles.take("time", roles.holding_times([name for name in roles.unknown() if not is_id(name)]))
    unknown = [name for name in roles.unknown() if not is_id(name)]
    if not sheet.has_header and len(sheet.names) <= 4:
        roles.by_position(["rating", "time"])
    elif roles.holding_numbers(unknown) and not any(map(is_about_orders, sheet.names)):
        roles.take("rating", unknown)
    return roles


def _read(
    path: Path, options: ReadOptions, progress: Progress, assign: Callable[[Sheet, ReadOptions], Roles]
) -> Contents:
    with open_sheet(path, options) as sheet:
        roles = assign(sheet, options)
        by_name, bad = sheet.read(roles.columns.values(), progress)
    columns = {role: by_name[name] for role, name in roles.columns.items()}
    del by_name

    def take(role: str) -> Column:
        """A column's text is most of the memory, so each is let go as soon as it has been typed."""
        pa.default_memory_pool().release_unused()
        return columns.pop(role)

    progress("Checking the rows")
    size = len(bad.lines)
    users, user_codes = take("user").ids()
    items, item_codes = take("item").ids()
    ratings, times, returned = pa.nulls(size, pa.float64()), pa.nulls(size, TIME), np.zeros(size, bool)
    if "rating" in columns:
        ratings = _numbers(take("rating"), options)
    if "time" in columns:
        times = parse_times(take("time"), options.date_order)
    if "quantity" in columns and "rating" not in roles.columns:
        returned = np.asarray(_numbers(take("quantity"), options).fill_null(1)) <= 0
    pa.default_memory_pool().release_unused()
    good = bad.settle(options.skip_bad_rows)

    rows = np.flatnonzero(good & ~returned)
    pairs = user_codes.astype(np.int64) * len(items) + item_codes
    kept = standing_rows(rows, pairs, ratings, times.cast(pa.int64()))
    del pairs
    table = pa.table(
        {
            "user_id": pa.DictionaryArray.from_arrays(user_codes[kept], users),
            "item_id": pa.DictionaryArray.from_arrays(item_codes[kept], items),
            "rating": ratings.take(kept),
            "rated_at": times.take(kept),
        }
    )
    return Contents(
        {"ratings": table},
        sheet.layout,
        roles.columns,
        bad,
        duplicates=len(rows) - len(kept),
        returns=int((good & returned).sum()),
        unused=dict.fromkeys(roles.free, ""),
    )


def _numbers(column: Column, options: ReadOptions) -> pa.Array:
    spellings, codes = column.distinct()
    numbers = parse_numbers(spellings, column.name, options.decimal, YES_OR_NO).take(codes)
    column.reject_unread(numbers, "is not a number")
    column.reject(pc.greater(pc.abs(numbers), LARGEST_RATING).fill_null(False), "is beyond ±1e12")
    return numbers
