"""Layouts that do not have a row for each user and item."""

import hashlib
import re
from collections import Counter

import numpy as np
import pyarrow as pa

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Column
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import NUMBER_OR_DATE, Sheet, last_filled
from nightrec.pipeline.values.kinds import PURCHASE


def unread_layout(layout: str) -> NightrecError:
    return NightrecError(f"This file seems to have {layout}. Save it with one row for each user and item.")


def refuse_blocks_and_matrices(sheet: Sheet) -> None:
    if any(last_filled(cells) == 1 and re.fullmatch(r"\d+:", cells[0]) for _, cells in sheet.head):
        raise unread_layout("blocks by item, each under a line such as `1:`")
    if not sheet.has_header and len(sheet.names) >= 5 and not holds_baskets(sheet):
        cells = [cell for name in sheet.names[1:] for cell in sheet.samples[name]]
        second = sheet.samples[sheet.names[1]]
        are_ids = len(second) == len(sheet.head) and all(map(str.isdigit, second)) and len(sheet.names) < 9
        if all(re.fullmatch(r"-?\d{1,3}([.,]\d+)?", cell) for cell in cells) and not are_ids:
            raise unread_layout("a column per item (a matrix)")


def holds_baskets(sheet: Sheet) -> bool:
    """Rows of many lengths, with no gaps and no repeats, whose cells are all of one sort."""
    rows = [cells[: last_filled(cells)] for _, cells in sheet.head]
    lengths = Counter(map(len, rows))
    if sheet.has_header or len(lengths) < 3 or max(lengths.values()) > 0.7 * len(rows):
        return False
    if not all(map(all, rows)) or sum(len(set(row)) < len(row) for row in rows) > len(rows) / 2:
        return False
    numbers = [bool(NUMBER_OR_DATE.fullmatch(cell)) for row in rows for cell in row]
    return not any(numbers) or max(lengths) > 5


def read_baskets(sheet: Sheet, options: ReadOptions) -> Contents:
    """Each line is a guest's order, named after its items so that the next export gives it the same id."""
    firsts = [cells[0] for _, cells in sheet.head]
    others = {cell for _, cells in sheet.head for cell in cells[1:]}
    counts_up = all(map(str.isdigit, firsts)) and (np.diff([float(cell) for cell in firsts]) > 0).all()
    if counts_up or (len(set(firsts)) == len(firsts) and others.isdisjoint(firsts)):
        raise unread_layout("a user per line, followed by their items")
    seen: Counter[str] = Counter()
    found = []
    for line, cells in sheet.rows():
        digest = hashlib.sha256(repr(sorted(filter(None, cells))).encode()).hexdigest()[:16]
        seen[digest] += 1
        found += [(line, cell, f"{digest}-{seen[digest]}") for cell in cells if cell]
    lines, items, orders = zip(*found, strict=True)
    sheet.bad.expect(np.array(lines))
    ids = Column("item", pa.chunked_array([items]), sheet.bad).ids()
    rows = np.flatnonzero(sheet.bad.settle(options.skip_bad_rows))
    events = {"item_id": ids.take(rows), "kind": pa.repeat(PURCHASE, len(rows))}
    table = pa.table(events | {"order_id": pa.array(orders).take(rows)})
    return Contents({"events": table}, {"order": "each line is a basket", "item": "each cell"})
