"""Columns of text, the ids and numbers in them, and the account of the rows that cannot be used."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.options import DecimalMark
from nightrec.pipeline.values.ids import unwrapped

MAX_KEY_BYTES = 800  # three of them must fit in one Postgres index entry
EXAMPLES = 10

type Mask = NDArray[np.bool_]
type Places = NDArray[np.int64]

NO_VALUE = "#FORMULA WITH NO STORED VALUE"
LOST = r"\\N|#N/A|#[A-Z/0]+[!?]"  # what databases and spreadsheets write for a missing value
# Patterns of damaged cells, and what is wrong with each.
GARBLED = {r"[°-ÿ][\x80-ÿ€]{3}|([‚ƒ].){3}": "is garbled; name the file's --encoding, such as cp1251"}
_NO_IDS = {
    rf"^({LOST}|\d\.\d+[eE]\+\d+)$": "lost its id in the export",  # a spreadsheet rounds long ones
    r'^"[^"]*$': "opens a quote that is never closed",
    r"""^[{[]+["']""": "is nested; it must hold one plain id",
    r"[\x00\n]": "holds a line break or a NUL",
    rf"^\C{{{MAX_KEY_BYTES + 1}}}": f"is over {MAX_KEY_BYTES} bytes",
}


class BadRows:
    """Counts bad rows, and remembers the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.signs = {NO_VALUE: "was never calculated"}  # of the damage that any cell may have
        self._first: list[tuple[int, str]] = []
        self.examples: list[str] = []

    def expect(self, lines: Places) -> None:
        """Start to follow the rows that were read from these lines."""
        self.lines, self.is_good = lines, np.ones(len(lines), bool)

    def add(self, count: int, examples: Iterable[tuple[int, str, object]]) -> None:
        self.count += int(count)
        found = ((line, f"line {line}: {problem}: {cell!r:.80}") for line, problem, cell in examples)
        self._first = sorted([*self._first, *islice(found, EXAMPLES)])[:EXAMPLES]
        self.examples = [example for _, example in self._first]

    def settle(self, skip: bool) -> Mask:
        """Which rows to load. Raises if there are bad ones that may not be skipped, or no others."""
        good = int(self.is_good.sum())
        if good and (skip or not self.count):
            return self.is_good
        remedy = f"Correct them, or pass --skip-bad-rows to load the other {good:,}."
        if self.count > good:
            remedy = f"{'Most rows cannot' if good else 'No row can'} be used, so the layout may be misread. "
            remedy += "Check the columns: `nightrec load --help` shows how to name them."
        heading = f"Nothing was loaded. Bad rows: {self.count:,}"
        raise NightrecError("\n".join([heading, *(f"  {line}" for line in self.examples), remedy]))


@dataclass(frozen=True, eq=False)
class Column:
    """Row `n` holds `values[codes[n]]`, so that what many rows hold is studied only once."""

    name: str
    values: pa.Array
    codes: NDArray[np.signedinteger[Any]]
    bad: BadRows

    @classmethod
    def of(cls, name: str, text: pa.ChunkedArray, bad: BadRows, has_repeats: bool) -> Column:
        if not has_repeats:
            return cls(name, text, np.arange(len(text), dtype=np.int32), bad)
        encoded = pc.dictionary_encode(text).combine_chunks()
        return cls(name, encoded.dictionary, encoded.indices.to_numpy(), bad)

    @property
    def text(self) -> pa.Array:
        return self.values.take(self.codes)

    def where(self, of_values: Any) -> Mask:
        marked = np.asarray(of_values, bool)
        is_mixed = marked.any() and not marked.all()  # usually not, and then no row is looked up
        return np.asarray(marked[self.codes]) if is_mixed else np.full(len(self.codes), marked.any())

    def matches(self, pattern: str) -> Mask:
        return self.where(pc.match_substring_regex(self.values, pattern))

    def is_empty(self) -> Mask:
        return self.where(pc.equal(self.values, ""))

    def take(self, rows: Places) -> pa.Array:
        """These rows, with null for an empty cell."""
        return pa.DictionaryArray.from_arrays(self.codes[rows], self.values, mask=self.is_empty()[rows])

    def inheriting(self, leaders: Places) -> Column:
        """With each empty cell filled from the row that leads its own."""
        return replace(self, codes=np.where(self.is_empty(), self.codes[leaders], self.codes))

    def first_rows(self) -> Places:
        """For each row, the first one with the same cell. A row with an empty cell leads only itself."""
        _, firsts, places = np.unique(self.codes, return_index=True, return_inverse=True)
        return np.where(self.is_empty(), np.arange(len(places)), firsts[places])

    def reject(self, where: Mask, problem: str) -> None:
        rows, problem = np.flatnonzero(where & self.bad.is_good), f"column {self.name!r} {problem}"
        self.bad.is_good[rows] = False
        self.bad.add(len(rows), ((self.bad.lines[n], problem, str(self.values[self.codes[n]])) for n in rows))

    def checked(self) -> Column:
        for pattern, problem in self.bad.signs.items():
            self.reject(self.matches(pattern), problem)
        return self

    def ids(self, missing: str | None = None) -> Column:
        """With its values in bytewise order. They may be empty if there is a pattern for `missing` ones."""
        ids = pc.replace_substring_regex(self.checked().values, f"(?i)^({missing or ''})$", "")
        for pattern, problem in (({"^$": "is empty"} if missing is None else {}) | _NO_IDS).items():
            self.reject(self.where(wrong := pc.match_substring_regex(ids, pattern)), problem)
            ids = pc.if_else(wrong, "", ids)
        ordered = pc.unique(ids := unwrapped(ids)).sort()
        return replace(self, values=ordered, codes=pc.index_in(ids, ordered).to_numpy()[self.codes])


def parse_numbers(text: pa.Array, column: str, mark: DecimalMark | None) -> pa.Array:
    """Floats, with null for text that is no number. With no `mark`, other values settle what `1,234` is."""
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # as accountants write it
    by_point, by_comma = _read_numbers(text, ".", ","), _read_numbers(text, ",", ".")
    if not mark and len(doubtful := text.filter(pc.not_equal(by_point, by_comma))):
        some_point = pc.any(pc.and_(by_point.is_valid(), by_comma.is_null())).as_py()
        some_comma = pc.any(pc.and_(by_comma.is_valid(), by_point.is_null())).as_py()
        # 4.125 among small numbers is an average. Only beside 987 might it be a count of thousands.
        may_group = some_comma or pc.any(pc.match_substring_regex(text, r",|^\d{3}$")).as_py()
        if some_point == some_comma and may_group:
            raise NightrecError(
                f"In column {column!r}, {doubtful[0].as_py()!r} could be a fraction or a number of "
                "thousands. Pass --decimal point or --decimal comma."
            )
        mark = "comma" if some_comma else "point"
    # `4,5` and `4.5` can mean only one thing each, so a column may mix them.
    return pc.coalesce(by_comma, by_point) if mark == "comma" else pc.coalesce(by_point, by_comma)


def _read_numbers(text: pa.Array, decimal: str, group: str) -> pa.Array:
    whole = rf"[1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+"
    number = rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
    valid = pc.if_else(pc.match_substring_regex(text, number), text, None)
    digits = pc.replace_substring_regex(valid, f"[{group} '+]", "")
    return pc.replace_substring(digits, decimal, ".").cast(pa.float64())


def as_text(value: Any) -> str:
    match value:
        case str() | None:
            return value or ""
        case float() if value.is_integer() and abs(value) < 2**53:  # beyond that, digits are lost
            return str(int(value))
        case datetime():
            return str(value).removesuffix(" 00:00:00")  # a workbook's dates are all times
        case bytes():
            return value.decode(errors="backslashreplace")
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False, default=as_text)
    return str(value)
