"""Find the table among a file's rows: its header, its columns, and the rows that do not fit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import BadRows, Column
from nightrec.pipeline.files.formats import NAMES_LINE, open_rows
from nightrec.pipeline.files.names import count_known, plain
from nightrec.pipeline.files.options import Progress, ReadOptions
from nightrec.pipeline.files.rows import HEAD_ROWS, MAX_COLUMNS, MAX_FIELD_LENGTH, Block, NumberedRow

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")


class Sheet:
    """The layout of a file, learned from its first rows, and one reading of the rest."""

    def __init__(self, form: str, blocks: Iterator[Block], options: ReadOptions) -> None:
        blocks = map(_within_limits, blocks)
        seen, head = _head(blocks)
        self._blocks = chain(seen, blocks)
        header = _find_header(head, options)
        self.has_header = header is not None
        self.layout = form
        if not header or header[0] != NAMES_LINE:
            self.layout += f", header on line {header[0]}" if header else ", no header"
        if header:
            body = [row for row in head if row[0] > header[0]]
            self._header, self._widest = _trimmed(header[1]), len(header[1])
            width = len(self._header)
        else:
            body = head[_count_titles(head) :]
            self._header, self._widest = [], _usual(len(cells) for _, cells in body)
            width = self._widest - all(cells[-1] == "" for _, cells in body)  # a closing separator
        if not body:
            raise NightrecError("The file has no rows of data.")
        self._first_line = body[0][0]
        self.names = _unique(self._header or [""] * width)
        self.samples = {
            name: [cells[index] for _, cells in body if len(cells) >= width and cells[index]]
            for index, name in enumerate(self.names)
        }

    def read(self, names: Iterable[str], progress: Progress) -> tuple[dict[str, Column], BadRows]:
        """The named columns as trimmed text, less blank rows and rows of the wrong width."""
        parts: dict[str, list[pa.Array]] = {name: [] for name in names}
        places = {name: index for index, name in enumerate(self.names)}
        lines, bad = [], BadRows()
        for block in self._blocks:
            cells = pc.utf8_trim_whitespace(block.rows.flatten())
            offsets = block.rows.offsets.to_numpy()
            fitting = self._fitting_rows(block, cells, offsets, bad)
            lines.append(block.lines[fitting])
            for name, part in parts.items():
                part.append(cells.take(offsets[:-1][fitting] + places[name]))
            progress(f"Read {block.lines[-1]:,} lines")
        bad.expect(np.concatenate(lines))
        return {name: Column(name, pa.chunked_array(part), bad) for name, part in parts.items()}, bad

    def _fitting_rows(self, block: Block, cells: pa.Array, offsets: np.ndarray, bad: BadRows) -> np.ndarray:
        starts, ends = offsets[:-1], offsets[1:]
        filled_before = np.append(0, np.cumsum(pc.binary_length(cells).to_numpy() > 0))
        is_data = (filled_before[ends] > filled_before[starts]) & (block.lines >= self._first_line)
        overflows = filled_before[ends] > filled_before[np.minimum(starts + self._widest, ends)]
        ragged = is_data & (overflows | (ends - starts < len(self.names)))
        bad.add(
            int(ragged.sum()),
            (
                (block.lines[row], f"expected {len(self.names)} fields", block.rows[row].as_py())
                for row in np.flatnonzero(ragged)
            ),
        )
        rows = np.flatnonzero(is_data & ~ragged)
        repeats = rows if self._header else rows[:0]  # files joined end to end repeat their header
        for index, name in enumerate(self._header):
            repeats = repeats[np.asarray(pc.equal(cells.take(starts[repeats] + index), name))]
        return np.setdiff1d(rows, repeats, assume_unique=True)


@contextmanager
def open_sheet(path: Path, options: ReadOptions) -> Iterator[Sheet]:
    with open_rows(path, options) as (form, blocks):
        yield Sheet(form, blocks, options)


def _within_limits(block: Block) -> Block:
    widths = pc.list_value_length(block.rows).to_numpy()
    if widths.max() > MAX_COLUMNS:
        line = block.lines[widths.argmax()]
        raise NightrecError(f"Line {line} has more columns than the limit of {MAX_COLUMNS:,}.")
    lengths = pc.utf8_length(block.rows.flatten()).to_numpy()
    if lengths.max(initial=0) > MAX_FIELD_LENGTH:
        line = block.lines[np.searchsorted(widths.cumsum(), lengths.argmax(), side="right")]
        raise NightrecError(f"Line {line} has a field past the limit of {MAX_FIELD_LENGTH:,} characters.")
    return block


def _head(blocks: Iterator[Block]) -> tuple[list[Block], list[NumberedRow]]:
    """The first rows that are not blank, and the blocks that were used up to find them."""
    seen: list[Block] = []
    head: list[NumberedRow] = []
    for block in blocks:
        seen.append(block)
        for line, row in zip(block.lines, block.rows, strict=True):
            if any(cells := [cell.strip() for cell in row.as_py()]):
                head.append((int(line), cells))
            if len(head) == HEAD_ROWS:
                return seen, head
    if not head:
        raise NightrecError("The file is empty.")
    return seen, head


def _find_header(head: list[NumberedRow], options: ReadOptions) -> NumberedRow | None:
    if head[0][0] == NAMES_LINE:
        return head[0]
    if options.header is False:
        return None
    chosen = {plain(name) for name in options.columns.values() if not name.isdigit()} - {"none"}

    def fit(cells: list[str]) -> int:
        if any(map(_NUMBER_OR_DATE.fullmatch, cells)):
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
    if not body or any(map(_NUMBER_OR_DATE.fullmatch, first)):
        return False
    columns = zip(first, *(cells for cells in body if len(cells) == len(first)), strict=True)
    return any(
        name and not re.search(r"\d", name) and any(cells) and all(re.search(r"\d|^$", c) for c in cells)
        for name, *cells in columns
    )


def _count_titles(head: list[NumberedRow]) -> int:
    """How many lone cells stand above a table of several columns."""
    filled = [_count_filled(cells) for _, cells in head]
    enough = min(2, _usual(filled))
    return next(n for n, (_, cells) in enumerate(head) if filled[n] >= enough or cells[0].isdigit())


def _count_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(index for index, cell in enumerate(cells) if cell) + 1]


def _unique(header: list[str]) -> list[str]:
    """A name for every column: unnamed and repeated ones are told apart by their numbers."""
    counts = Counter(header)
    return [
        name if name and counts[name] == 1 else f"{name} (column {number})" if name else f"column {number}"
        for number, name in enumerate(header, 1)
    ]
