"""Layouts that do not have a row for each user and item."""

import hashlib
import re
from collections import Counter

import pyarrow as pa

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import NUMBER_OR_DATE, Sheet, block, filled_part

UNREAD = "This file seems to have {}. Save it with one row for each user and item."
_SCORE = r"|-?\d{1,3}([.,]\d+)?"


def with_a_row_per_item(sheet: Sheet, options: ReadOptions) -> Sheet:
    """The sheet itself, or its baskets as order lines. Other layouts are refused by name."""
    rows = [filled_part(cells) for cells in sheet.head]
    if any(len(row) == 1 and re.fullmatch(r"\d+:", row[0]) for row in rows):
        raise NightrecError(UNREAD.format("blocks by item, each under a line such as `1:`"))
    are_baskets = not sheet.header and _are_baskets(rows)
    if not sheet.header and not are_baskets and len(sheet.names) >= 5:
        has_item_ids = len(sheet.names) < 9 and all("".join(row[1:2]).isdigit() for row in rows)
        if not has_item_ids and all(re.fullmatch(_SCORE, cell) for row in rows for cell in row[1:]):
            raise NightrecError(UNREAD.format("a column per item (a matrix)"))
    return _as_order_lines(sheet, rows) if are_baskets and not options.columns else sheet


def _are_baskets(rows: list[list[str]]) -> bool:
    """Rows of many lengths, with no gaps and few repeats, whose cells are all of one sort."""
    lengths = Counter(map(len, rows))
    are_uneven = len(lengths) >= 3 and max(lengths.values()) <= 0.7 * len(rows)
    are_sets = all(map(all, rows)) and sum(len(set(row)) < len(row) for row in rows) <= len(rows) / 2
    has_numbers = any(NUMBER_OR_DATE.fullmatch(cell) for row in rows for cell in row)
    return are_uneven and are_sets and (not has_numbers or max(lengths) > 5)


def _as_order_lines(sheet: Sheet, head: list[list[str]]) -> Sheet:
    """Each line is a guest's order, named after its items so that the next export gives it the same id."""
    firsts, others = [row[0] for row in head], {cell for row in head for cell in row[1:]}
    counts_up = all(map(str.isdecimal, firsts)) and firsts == sorted(set(firsts), key=float)
    if counts_up or (len(set(firsts)) == len(firsts) and others.isdisjoint(firsts)):
        raise NightrecError(UNREAD.format("a user per line, followed by their items"))
    seen, found = Counter[str](), []
    for line, cells in sheet.rows():
        digest = hashlib.sha256(repr(sorted(filter(None, cells))).encode()).hexdigest()[:16]
        seen[digest] += 1
        found += [(line, f"{digest}-{seen[digest]}", cell) for cell in cells if cell]
    lines, *columns = map(pa.array, zip(*found, strict=True))
    order_lines = Sheet(sheet.layout, block(lines, columns), ReadOptions(), ["basket", "item"])
    order_lines.bad = sheet.bad
    return order_lines
