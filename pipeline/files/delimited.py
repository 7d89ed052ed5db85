"""Which dialect delimited text is in. Arrow splits the regular parts of it, and Python's `csv` the rest."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow

from nightrec.pipeline.files.names import ITEM_IDS, count_known, is_named
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import HEAD_ROWS, NumberedRow, Sheet, block, check_size, in_blocks, joined

SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "|": "|", "space": " "}
_STAND_IN = "\x1f"  # for a separator such as `::`, as both readers take a single byte
_HEAD_BYTES, _PIECE_BYTES, _SMALL_PIECE_BYTES = 1_000_000, 4_000_000, 64_000


def read_delimited(text: bytes, encoding: str, options: ReadOptions, memory: int) -> Sheet:
    csv.field_size_limit(2**31 - 1)
    head = text[: text.find(b"\n", _HEAD_BYTES) + 1 or None]
    given = options.separator or _find_separator(head)
    separator = SEPARATORS.get(given, given.replace("\\t", "\t"))
    width = max(multimode(map(len, _head_rows(head, separator))), default=1)
    check_size(memory, text.count(b"\n") if width > 10 else 0, width)  # Arrow widens blank lines
    name = next((name for name, known in SEPARATORS.items() if known == separator), separator)
    grid = joined(_blocks(text, separator, width), memory, lacking=None)  # here a short row is a bad one
    return Sheet(f"{name}-separated, {encoding}", grid, options)


def _blocks(text: bytes, separator: str, width: int) -> Iterator[pa.Table]:
    """Arrow is many times as fast, so a piece that it cannot take is cut down before `csv` gets it."""
    file, line, size = io.BytesIO(text), 1, _PIECE_BYTES
    while piece := file.read(size) + file.readline():
        if table := _with_arrow(piece, separator, width):
            yield block(np.arange(line, line := line + len(table)), table.columns)
            size = min(2 * size, _PIECE_BYTES)
        elif size > _SMALL_PIECE_BYTES:
            file.seek(-len(piece), io.SEEK_CUR)
            size //= 4
        else:
            start = file.seek(-len(piece), io.SEEK_CUR)
            yield from in_blocks(_rows(file, separator, start + len(piece), line))
            line += text.count(b"\n", start, file.tell())


def _with_arrow(piece: bytes, separator: str, width: int) -> pa.Table | None:
    """If each line is a row. Arrow would drop a stray quote, and take two spaces for an empty cell."""
    mark, has_quotes = _mark(separator), b'"' in piece
    if has_quotes or mark == " ":
        edges = (b"\n" + piece).replace(separator.encode(), b"\n").replace(b'\n"\n', b'"\n')
        closing = edges.replace(b'\n"', b"\n").replace(b'""', b"")
        are_paired = edges.count(b'\n"') == closing.count(b'"\n') == closing.count(b'"')
        if not are_paired or mark != separator or (mark == " " and b"\n\n" in edges):
            return None
    types = {str(number): pa.string() for number in range(width)}
    with suppress(pa.ArrowInvalid):  # a row of another width
        table = arrow.read_csv(
            pa.BufferReader(piece if mark == separator else piece.replace(separator.encode(), mark.encode())),
            arrow.ReadOptions(column_names=list(types), use_threads=False, block_size=len(piece)),
            arrow.ParseOptions(delimiter=mark, ignore_empty_lines=False),
            arrow.ConvertOptions(column_types=types, check_utf8=False),
        )
        return table if not has_quotes or len(table) == piece.count(b"\n") else None
    return None


def _rows(file: io.BytesIO, separator: str, end: int, line: int = 1) -> Iterator[NumberedRow]:
    """The rows that start before `end`, each in the first dialect that it keeps to."""
    mark = _mark(separator)
    padding, wrapped = re.compile(rf'" +(?={re.escape(mark)}|$)'), re.compile(r'"([^"]*)" *')
    # Not generators, which would stay spent once an unclosed quote had run to the end.
    lines = map(lambda text: text.decode().replace(separator, mark), file)  # noqa: C417
    loose_lines = map(lambda text: padding.sub('"', text.replace('\\"', '""')), lines)  # noqa: C417
    read = partial(csv.reader, delimiter=mark, skipinitialspace=True, strict=True)
    # RFC 4180; the same with `\"` or with spaces after a quote; and quotes as text, as in `"Big Al" Jones`.
    readers = [read(lines), read(loose_lines), literal := read(lines, quoting=csv.QUOTE_NONE)]
    while (start := file.tell()) < end:
        for reader in readers:
            file.seek(start)
            before = reader.line_num
            with suppress(csv.Error):
                cells, span = next(reader), reader.line_num - before
                # Prose holds commas, but a line break and then a tab are rows between two stray quotes.
                later = (cell.partition("\n")[2] for cell in cells if '"' not in cell)
                if span == 1 or mark not in ("\t", _STAND_IN) or mark not in "".join(later):
                    break
        if reader is literal:
            cells = [match[1] if (match := wrapped.fullmatch(cell)) else cell for cell in cells]
        yield line, cells if mark == separator else [cell.replace(mark, separator) for cell in cells]
        line += span


def _mark(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else _STAND_IN


def _head_rows(head: bytes, separator: str) -> list[list[str]]:
    rows = _rows(io.BytesIO(head), separator, len(head))
    return list(islice((cells for _, cells in rows if "".join(cells).strip()), HEAD_ROWS))


def _find_separator(head: bytes) -> str:
    """The separator that reveals a header or, failing that, splits the most rows alike."""
    if (lone := re.match(rb"\s*(\w+ \w+)\n", head)) and is_named(lone[1].decode(), ITEM_IDS):
        return ","  # one column, headed `Item ID`
    # Rows of any length, such as baskets, give no other evidence.
    likeliest = "\t" if b"\t" in head else "," if re.search(rb"[^\d\s]", head) else " "

    def fit(separator: str) -> tuple[int, float, int]:
        rows = _head_rows(head, separator) if separator.encode() in head else []
        width = max(multimode(len(row) for row in rows if len(row) > 1), default=0)
        alike = [row for row in rows if len(row) == width]
        # Titles and dates hold spaces too, so spaces need twice the evidence.
        share = len(alike) / max(len(rows), 1) / (2 if separator == " " else 1)
        return (count_known(alike[0]), share, width) if share > 0.25 else (0, 0, separator == likeliest)

    return max(SEPARATORS.values(), key=fit)
