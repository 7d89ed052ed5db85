"""Find the table in a grid: its header, its columns, and the rows that do not fit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import BadRows, Column
from nightrec.pipeline.files.grid import HEAD_ROWS, Grid, Mask, NumberedRow, Rows
from nightrec.pipeline.files.names import count_known, plain
from nightrec.pipeline.files.options import ReadOptions

NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")


class Sheet:
    """The layout of a file, learned from its first rows. It takes over the grid's columns."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self._columns, self._lines, self.bad = grid.columns, grid.lines, BadRows()
        for index, column in enumerate(self._columns):
            self._columns[index] = pc.utf8_trim_whitespace(column)
        trimmed = ((line, [cell.strip() for cell in cells]) for line, cells in grid.odd_rows)
        self._odd = [row for row in trimmed if any(row[1])]
        self._is_filled = self._any_filled(self._columns)
        head = list(islice(self.rows(), HEAD_ROWS))
        if not head:
            raise NightrecError("The file is empty.")
        header = (0, [name.strip() for name in grid.names]) if grid.names else _find_header(head, options)
        self.has_header = header is not None
        self.layout = grid.form
        if not grid.names:
            self.layout += f", header on line {header[0]}" if header else ", no header"
        self.head = [row for row in head if row[0] > header[0]] if header else head[_count_titles(head) :]
        if not self.head:
            raise NightrecError("The file has no rows of data.")
        self._widest = len(header[1]) if header else usual(len(cells) for _, cells in self.head)
        # A closing separator makes no column.
        named = [header] if header else self.head
        width = min(self._widest, max(last_filled(cells) for _, cells in named))
        self._header = header[1][:width] if header else []
        self.names = _unique(self._header or [""] * width)
        self.samples = {
            name: [cells[index] for _, cells in self.head if len(cells) >= width and cells[index]]
            for index, name in enumerate(self.names)
        }

    def rows(self) -> Iterator[NumberedRow]:
        """Every row that is not blank, however wide."""
        return merge(self._regular(np.flatnonzero(self._is_filled)), self._odd)

    def read(self, names: Iterable[str]) -> dict[str, Column]:
        """The named columns, less blank rows and rows of the wrong width. The others are let go."""
        width, problem = len(self.names), f"expected {len(self.names)} fields"
        keep = self._is_filled & (self._lines >= self.head[0][0])
        ragged = keep & (self._any_filled(self._columns[self._widest :]) | (len(self._columns) < width))
        examples = ((line, problem, cells) for line, cells in self._regular(np.flatnonzero(ragged)))
        self.bad.add(int(ragged.sum()), examples)
        repeats = np.flatnonzero(keep if self._header else [])  # files joined end to end repeat their header
        for column, name in zip(self._columns, self._header, strict=False):
            repeats = repeats[np.asarray(pc.equal(column, name))[repeats]] if len(repeats) else repeats
        keep &= ~ragged
        keep[repeats] = False

        odd = {
            line: row for line, row in self._odd if line >= self.head[0][0] and row[:width] != self._header
        }
        fitting = {
            line: row for line, row in odd.items() if len(row) >= width and not any(row[self._widest :])
        }
        self.bad.add(
            len(odd) - len(fitting), ((n, problem, row) for n, row in odd.items() if n not in fitting)
        )
        lines = np.append(self._lines[keep], np.array(list(fitting), np.int64))
        order = np.argsort(lines) if fitting else slice(None)
        self.bad.expect(lines[order])

        def read_column(index: int) -> pa.ChunkedArray:
            column = unread.pop(index) if keep.any() else pa.chunked_array([], pa.string())
            chunks = (column[start:] if keep[start:].all() else column.filter(keep[: len(column)])).chunks
            text = pa.chunked_array([*chunks, [row[index] for row in fitting.values()]], pa.string())
            return text.take(order) if fitting else text

        wanted, unread, start = set(names), dict(enumerate(self._columns)), np.append(keep, True).argmax()
        self._columns.clear()
        return {n: Column(n, read_column(i), self.bad) for i, n in enumerate(self.names) if n in wanted}

    def _regular(self, rows: Rows) -> Iterator[NumberedRow]:
        return ((int(self._lines[row]), [column[row].as_py() for column in self._columns]) for row in rows)

    def _any_filled(self, columns: list[pa.ChunkedArray]) -> Mask:
        filled = np.zeros(len(self._lines), bool)
        for column in columns:
            if not filled.all():
                filled |= np.asarray(pc.not_equal(column, ""), bool)
        return filled


def last_filled(cells: list[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell), default=0)


def _find_header(head: list[NumberedRow], options: ReadOptions) -> NumberedRow | None:
    if options.header is False:
        return None
    chosen = {plain(name) for name in options.columns.values() if not name.isdigit()} - {"none"}

    def fit(cells: list[str]) -> int:
        if any(map(NUMBER_OR_DATE.fullmatch, cells)):
            cells = cells[:1]  # perhaps data that happens to hold a word such as "Movie"
        return count_known(cells) + sum(plain(cell) in chosen for cell in cells)

    # What stands above a header is narrower than it, unless the header is unmistakable.
    best, best_fit, widest_above = None, 0, 0
    for row in head[_count_titles(head) :]:
        filled = _count_filled(row[1])
        if (row_fit := fit(row[1])) > best_fit and (filled > widest_above or row_fit >= max(filled, 2)):
            best, best_fit = row, row_fit
        widest_above = max(widest_above, filled)
    if best:
        return best
    first, *body = head[_count_titles(head) :]
    return first if options.header or _stands_out(first[1], [cells for _, cells in body]) else None


def _stands_out(first: list[str], body: list[list[str]]) -> bool:
    """Whether a row of unknown words heads a column that has digits in every other row."""
    if not body or any(map(NUMBER_OR_DATE.fullmatch, first)):
        return False
    columns = zip(first, *(cells for cells in body if len(cells) == len(first)), strict=True)
    return any(
        name and not re.search(r"\d", name) and any(cells) and all(re.search(r"\d|^$", c) for c in cells)
        for name, *cells in columns
    )


def _count_titles(head: list[NumberedRow]) -> int:
    """How many lone cells stand above a table of several columns."""
    filled = [_count_filled(cells) for _, cells in head]
    enough = min(2, usual(filled))
    return next(n for n, (_, cells) in enumerate(head) if filled[n] >= enough or cells[0].isdigit())


def _count_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _unique(header: list[str]) -> list[str]:
    """A name for every column: unnamed and repeated ones are told apart by their numbers."""
    counts = Counter(header)
    return [
        name if name and counts[name] == 1 else f"{name} (column {number})" if name else f"column {number}"
        for number, name in enumerate(header, 1)
    ]
