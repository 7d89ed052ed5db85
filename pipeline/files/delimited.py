"""Delimited text to rows."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.names import ITEM_IDS, count_known, plain
from nightrec.pipeline.files.rows import HEAD_ROWS, MAX_FIELD_LENGTH, Block, NumberedRow, in_blocks

SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "|": "|", "space": " "}
CHUNK_LENGTH = 4_000_000
MAX_LINE_LENGTH = 10_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def as_text(stream: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    """Decode a stream, with any line ending read as a newline."""
    if encoding is None:
        # ASCII says nothing about the encoding, and the first accent may come after a million rows.
        chunks = iter(lambda: stream.read(CHUNK_LENGTH) + stream.readline(MAX_LINE_LENGTH), b"")
        evidence = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
        stream.seek(0)
        if evidence.startswith((b"\xff\xfe", b"\xfe\xff")):
            evidence = evidence[:2]
        matches = charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=np.inf)
        # Not `best()`, which judges by looks and so reads a `€` in UTF-8 as Windows-1252.
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or (match.encoding == "cp1252" and match.chaos > 0.2):
            raise UnicodeError
        encoding = match.encoding
    try:
        return io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise NightrecError(f"--encoding {encoding!r} is not an encoding; try shift_jis.") from None


def chunks_of(text: IO[str]) -> Iterator[str]:
    """Whole lines, a few megabytes at a time."""
    while chunk := text.read(CHUNK_LENGTH):
        rest = text.readline(MAX_LINE_LENGTH)
        if len(rest) == MAX_LINE_LENGTH:
            raise NightrecError(f"A line is longer than the limit of {MAX_LINE_LENGTH:,} characters.")
        yield (chunk + rest).replace("\ufeff", "").removesuffix("\n")


def find_separator(chunk: str) -> str:
    """The separator that reveals a header or, failing that, splits the most lines alike."""
    head = [line for line in chunk.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]

    if (
        head and re.fullmatch(r"\w+ \w+", head[0]) and plain(head[0]) in ITEM_IDS
    ):  # one column, headed `Item ID`
        return ","

    def fit(separator: str) -> tuple[int, float, int]:
        rows = [cells for _, cells in _parse(deque(head), iter(()), separator, 1)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        # Titles and dates hold spaces too, so spaces need twice the evidence.
        share = widths[width] / max(len(rows), 1) / (2 if separator == " " else 1)
        if share <= 0.25:
            return 0, 0, separator == ","
        return count_known(next(row for row in rows if len(row) == width)), share, width

    return max(SEPARATORS.values(), key=fit)


def read_delimited(chunks: Iterator[str], separator: str) -> Iterator[Block]:
    line = 1
    for chunk in chunks:
        if separator != " " and _quotes_hide_nothing(chunk, separator):
            # The usual case, and ten times as fast: no Python object is made for a row.
            lines = pc.split_pattern(pa.array([chunk.replace('"', "")]), "\n").flatten()
            yield Block(np.arange(line, line + len(lines)), pc.split_pattern(lines, separator))
            line += len(lines)
        else:
            pending = deque(chunk.split("\n"))
            for block in in_blocks(_parse(pending, chunks, separator, line)):
                yield block
            line = int(block.lines[-1]) + 1 + "".join(block.rows[-1].as_py()).count("\n")


def _quotes_hide_nothing(chunk: str, separator: str) -> bool:
    """Whether every quote wraps a whole cell that would read the same without it."""
    if '"' not in chunk:
        return True
    mark = re.escape(separator)
    cell = f'("[^"\\n{mark}]*"|[^"\\n{mark}]*)'
    return bool(pc.match_substring_regex(chunk, f"^{cell}(({mark}|\\n){cell})*$").as_py())


def _parse(pending: deque[str], more: Iterator[str], separator: str, line: int) -> Iterator[NumberedRow]:
    """Split the pending lines. A quoted cell may run on into the next chunk."""
    delimiter = separator if len(separator) == 1 else "\x1f"  # the csv module takes one character
    taken: list[str] = []

    def take() -> str | None:
        if not pending and (chunk := next(more, None)) is not None:
            pending.extend(chunk.split("\n"))
        if not pending:
            return None
        taken.append(pending.popleft())
        return taken[-1].replace(separator, delimiter).rstrip(" ") + "\n"

    csv.field_size_limit(MAX_FIELD_LENGTH)
    while pending:
        taken.clear()
        reader = csv.reader(iter(take, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = [cell.replace(delimiter, separator) for cell in next(reader)]
            # Two stray quotes would swallow the rows between them.
            stray = len(taken) > 1 and all(text.count(separator) == len(cells) - 1 for text in taken)
        except csv.Error:
            stray = True
        if stray:  # as in `"Weird Al" Yankovic`: these quotes are part of the text
            pending.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = [re.sub(r'^ *"([^"]*)" *$', r"\1", cell) for cell in taken[0].split(separator)]
        yield line, cells
        line += len(taken)
