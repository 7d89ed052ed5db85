"""The grid of text that every format is read into, the limits on its size, and the table that is in it."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import BadRows, Column, Mask
from nightrec.pipeline.files.names import count_known, plain
from nightrec.pipeline.files.options import ReadOptions

HEAD_ROWS = 100  # how many rows are studied to find the layout
MAX_COLUMNS = 5_000
NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")

type NumberedRow = tuple[int, list[str]]


def block(lines: Iterable[int], columns: Iterable[pa.Array]) -> pa.Table:
    """Some of a grid: the line on which each row starts, then its cells."""
    cells = {str(number): pc.utf8_trim_whitespace(column) for number, column in enumerate(columns)}
    return pa.table({"line": pa.array(lines, pa.int64())} | cells)


def in_blocks(rows: Iterator[NumberedRow]) -> Iterator[pa.Table]:
    while batch := dict(islice(rows, 2_000)):
        columns = islice(zip_longest(*batch.values()), MAX_COLUMNS + 1)  # enough to be refused
        yield block(list(batch), (pa.array(column, pa.string()) for column in columns))


def joined(blocks: Iterable[pa.Table], memory: int, lacking: str | None = "") -> pa.Table:
    """A row that is shorter than others gets `lacking` for its other cells."""
    kept, rows, width, size = [block([], [])], 0, 0, 0
    for each in blocks:
        rows, width, size = rows + len(each), max(width, each.num_columns - 1), size + each.nbytes
        check_size(memory, rows, width, size // 2)  # unlike a file's bytes, these are held only once
        kept.append(each)
    grid = pa.concat_tables(kept, promote_options="default")
    return pa.table([c.fill_null(lacking) if c.null_count else c for c in grid.columns], grid.column_names)


def check_size(memory: int, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    if columns > MAX_COLUMNS:
        raise NightrecError(f"The file has more columns than the limit of {MAX_COLUMNS:,}.")
    for amount, unit, cost in (rows, "rows", 180), (rows * columns, "cells", 20), (size, "bytes", 6):
        if amount > memory // cost:
            raise NightrecError(
                f"The file unpacks to more than {memory // cost:,} {unit}, which is the limit with "
                f"{memory / 1e9:.1f} GB of memory. Load it in parts."
            )


@dataclass(frozen=True)
class Contents:
    """What a sheet gave, and how it was read."""

    tables: dict[str, pa.Table]  # as `db.loading.store` takes them
    columns: dict[str, str]  # role → the file's column or columns
    unused: dict[str, str] = field(default_factory=dict)  # column → why
    counts: dict[str, int] = field(default_factory=dict)  # what befell some rows → how many
    features: list[str] = field(default_factory=list)


class Sheet:
    """The layout of a grid, learned from its first rows. Some formats give the `names` of its columns."""

    def __init__(self, form: str, grid: pa.Table, options: ReadOptions, names: Sequence[str] = ()) -> None:
        self._grid, self.bad, self.layout = grid, BadRows(), form
        self._is_filled = _has_text(grid, 0)
        if not (head := list(islice(self.rows(), HEAD_ROWS))):
            raise NightrecError("The file is empty.")
        line, self.header = 0, [name.strip() for name in names]
        if not names:
            head = _below_titles(head)
            line, self.header = _find_header(head, options) or (0, [])
            self.layout += f", header on line {line}" if line else ", no header"
        self.head = [cells for number, cells in head if number > line]
        if not self.head:
            raise NightrecError("The file has no rows of data.")
        self._first_line = head[-len(self.head)][0]
        self._widest = len(self.header) or max(multimode(map(len, self.head)))
        named = [self.header] if self.header else self.head  # a closing separator makes no column
        width = min(self._widest, max(len(filled_part(cells)) for cells in named))
        self.names = _unique(self.header[:width] or [""] * width)
        self.samples = {
            name: [cells[index] for cells in self.head if len(cells) >= width and cells[index]]
            for index, name in enumerate(self.names)
        }

    def rows(self, where: Mask | None = None) -> Iterator[NumberedRow]:
        """The marked rows, or all that are not blank."""
        marked, step = self._is_filled if where is None else where, 1_000
        for start in (start for start in range(0, len(marked), step) if marked[start : start + step].any()):
            columns = self._grid.slice(start, step).filter(marked[start : start + step]).to_pydict().values()
            yield from (
                (line, [c for c in row if c is not None]) for line, *row in zip(*columns, strict=True)
            )

    def read(self, names: Container[str], uncoded: str | None = None) -> dict[str, Column]:
        """The named columns, less the rows that do not belong. One with few repeats is best `uncoded`."""
        lines, columns, width = self._grid["line"].to_numpy(), self._grid.columns[1:], len(self.names)
        keep = self._is_filled & (lines >= self._first_line)
        repeats = keep & bool(self.header)  # files joined end to end repeat their header
        for column, name in zip(columns, self.header[:width], strict=False):
            repeats &= repeats.any() and np.asarray(pc.equal(column, name).fill_null(False))
        is_odd = np.asarray(columns[width - 1].is_null()) | _has_text(self._grid, self._widest)
        ragged, keep = keep & ~repeats & is_odd, keep & ~repeats & ~is_odd
        self.bad.add(ragged.sum(), ((n, f"expected {width} fields", row) for n, row in self.rows(ragged)))
        self.bad.expect(lines[keep])
        only_top = keep[(top := len(keep) - keep.sum()) :].all()  # as usual, and then nothing is copied
        wanted = (each for each in zip(self.names, columns, strict=False) if each[0] in names)
        texts = {name: text[top:] if only_top else text.filter(keep) for name, text in wanted}
        del self._grid  # most of the memory
        return {name: Column.of(name, text, self.bad, name != uncoded) for name, text in texts.items()}


def _has_text(grid: pa.Table, from_column: int) -> Mask:
    found = np.zeros(len(grid), bool)
    for column in grid.columns[1 + from_column :]:
        found |= found.all() or np.asarray(pc.not_equal(column, "").fill_null(False))
    return found


def filled_part(cells: list[str]) -> list[str]:
    return cells[: max((number for number, cell in enumerate(cells, 1) if cell), default=0)]


def _below_titles(head: list[NumberedRow]) -> list[NumberedRow]:
    """Without the lone cells that stand above a table of several columns."""
    filled = [sum(map(bool, cells)) for _, cells in head]
    enough = min(2, max(multimode(filled)))
    return head[next(n for n, (_, cells) in enumerate(head) if filled[n] >= enough or cells[0].isdigit()) :]


def _find_header(head: list[NumberedRow], options: ReadOptions) -> NumberedRow | None:
    if options.header is False:
        return None
    chosen = {plain(name) for name in options.columns.values() if not name.isdigit()} - {"none"}
    best, best_fit, widest_above = None, 0, 0
    for line, cells in head:
        # A row with a number may be data that happens to hold a word such as "Movie".
        telling = cells[:1] if any(map(NUMBER_OR_DATE.fullmatch, cells)) else cells
        fit, filled = count_known(telling) + sum(plain(c) in chosen for c in telling), sum(map(bool, cells))
        # What stands above a header is narrower than it, unless the header is unmistakable.
        if fit > best_fit and (filled > widest_above or fit >= max(filled, 2)):
            best, best_fit = (line, cells), fit
        widest_above = max(widest_above, filled)
    return best or (head[0] if options.header or _stands_out(*(cells for _, cells in head)) else None)


def _stands_out(first: list[str], *body: list[str]) -> bool:
    """Whether a row of unknown words heads a column that has digits in every other row."""
    columns = zip(first, *(cells for cells in body if len(cells) == len(first)), strict=True)
    return not any(map(NUMBER_OR_DATE.fullmatch, first)) and any(
        name and not re.search(r"\d", name) and any(cells) and all(re.search(r"\d|^$", c) for c in cells)
        for name, *cells in columns
    )


def _unique(header: list[str]) -> list[str]:
    """A name for every column: unnamed and repeated ones are told apart by their numbers."""
    numbered = [f"{name} (column {n})" if name else f"column {n}" for n, name in enumerate(header, 1)]
    return [name if name and header.count(name) == 1 else numbered[n] for n, name in enumerate(header)]
