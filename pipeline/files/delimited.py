"""Which dialect delimited text is in. Arrow's reader does the splitting."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.grid import HEAD_ROWS, Grid, check_size
from nightrec.pipeline.files.names import ITEM_IDS, count_known, plain

SEPARATORS = {"::": "::", "tab": "\t", "semicolon": ";", "comma": ",", "|": "|", "space": " "}
MAX_LINE_BYTES = 10_000_000
MAX_ODD_ROWS = 1_000_000
_STAND_IN = "\x1f"  # for a separator such as `::`, as readers take a single byte


def read_delimited(text: bytes, separator: str | None, memory: int) -> Grid:
    head = text[: text.find(b"\n", 1_000_000) + 1 or None]
    separator = (SEPARATORS | {"\\t": "\t"}).get(separator or "", separator) or _find_separator(head)
    widths = Counter(map(len, _head_rows(head, separator))) or Counter([1])
    check_size(memory, columns=max(widths))
    names = [str(number) for number in range(widths.most_common(1)[0][0])]
    check_size(memory, breaks := text.count(b"\n"), len(names))
    text, mark = _standard(text, separator)
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        if len(odd) > MAX_ODD_ROWS:
            return "error"
        return "skip"

    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(text or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * MAX_LINE_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        if len(odd) <= MAX_ODD_ROWS:
            raise
        raise NightrecError(
            f"Over {MAX_ODD_ROWS:,} rows lack {len(names)} fields. Check --separator."
        ) from None

    # The reader counts rows, and a quoted cell may span lines.
    is_regular = np.ones(len(columns[0]) + len(odd), bool)
    is_regular[list(odd)] = False
    spans = np.ones(len(is_regular), np.int64)
    if len(spans) < breaks + (not text.endswith(b"\n")):
        spans[is_regular] += sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        spans[~is_regular] += np.array([row.count("\n") for row in odd.values()], np.int64)
    lines = np.cumsum(spans) - spans + 1
    odd_rows = zip(lines[~is_regular].tolist(), csv.reader(odd.values(), delimiter=mark), strict=True)
    if mark != separator and b'"' in text:
        columns = [pc.replace_substring(column, mark, separator) for column in columns]
    name = next((name for name, known in SEPARATORS.items() if known == separator), separator)
    return Grid(f"{name}-separated", columns, lines[is_regular], odd_rows=list(odd_rows))


def _standard(text: bytes, separator: str) -> tuple[bytes, str]:
    """The text as RFC 4180 has it, and its separator. Readers drop stray quotes, or swallow rows at them."""
    mark = separator if len(separator.encode()) == 1 else _STAND_IN
    text = text.replace(separator.encode(), mark.encode()) if mark != separator else text
    if mark == " " and any(padding in b"\n" + text for padding in (b"  ", b" \n", b"\n ")):
        text = re.sub(rb'(?m)("[^"\n]*")|^ +| +$|( ) +', rb"\1\2", text)
    ends = rf"\x{ord(mark):02x}\n"
    cell = rf'("([^"\n]|"")*"|[^"{ends}]*)'
    to_last_quote = text[: text.find(b"\n", text.rfind(b'"') + 1) + 1 or None]
    if pc.match_substring_regex(to_last_quote, f"^{cell}([{ends}]{cell})*$").as_py():
        return text, mark
    # Prose holds commas, but a quote that runs over a line break and then a tab has swallowed a row.
    guard = rf'(?![^"\n]*+\n[^"{mark}]*+{mark})' if mark in ("\t", _STAND_IN) else ""
    quoted, last = rf'"{guard}[^"]*+(?:""[^"]*+)*"', rf" *(?![^{ends}])"
    sound = rf'(?>(?:(?:{quoted}|(?! *")[^{ends}]*+)(?:[{ends}]|\Z)){{0,1000}})'
    unsound = rf' *(?:({quoted}){last}|"((?:[^"\\\n]|\\.)*)"{last}|("[^{ends}]*))'

    def mend(match: re.Match[bytes]) -> bytes:
        before, padded, backslashed, stray = match.groups(b"")
        inner = (stray or backslashed.replace(b'\\"', b'"')).replace(b'"', b'""')
        return before + (b'"%b"' % inner if inner else padded)

    return re.sub(f"({sound})(?:{unsound})?".encode(), mend, text), mark


def _head_rows(head: bytes, separator: str) -> list[list[str]]:
    text, mark = _standard(head, separator)
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(io.StringIO(text.decode()), delimiter=mark)
    return list(islice((row for row in rows if "".join(row).strip()), HEAD_ROWS))


def _find_separator(head: bytes) -> str:
    """The separator that reveals a header or, failing that, splits the most rows alike."""
    if (lone := re.match(rb"\s*(\w+ \w+)\n", head)) and plain(lone[1].decode()) in ITEM_IDS:
        return ","  # one column, headed `Item ID`
    # Rows of any length, such as baskets, give no other evidence.
    likeliest = "\t" if b"\t" in head else "," if re.search(rb"[^\d\s]", head) else " "

    def fit(separator: str) -> tuple[int, float, int]:
        rows = _head_rows(head, separator) if separator.encode() in head else []
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        # Titles and dates hold spaces too, so spaces need twice the evidence.
        share = widths[width] / max(len(rows), 1) / (2 if separator == " " else 1)
        if share <= 0.25:
            return 0, 0, separator == likeliest
        return count_known(next(row for row in rows if len(row) == width)), share, width

    return max(SEPARATORS.values(), key=fit)
