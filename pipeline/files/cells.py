"""Columns of text, and the account of the rows that cannot be used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.grid import NO_VALUE, Mask, Rows
from nightrec.pipeline.values.ids import unwrapped

MAX_KEY_BYTES = 800  # three of them must fit in one Postgres index entry
EXAMPLES = 10

# What databases and spreadsheets write for a missing id, and a long id that a spreadsheet has rounded.
_LOST_ID = r"^(\\N|#N/A|#[A-Z/0]+[!?]|\d\.\d+[eE]\+\d+)$"


class BadRows:
    """Counts bad rows, and remembers the first few."""

    def __init__(self) -> None:
        self.count = 0
        self._examples: list[tuple[int, str]] = []

    def expect(self, lines: Rows) -> None:
        """Start to follow the rows that were read from these lines."""
        self.lines = lines
        self.is_good = np.ones(len(lines), bool)

    def add(self, count: int, examples: Iterable[tuple[int, str, object]]) -> None:
        self.count += count
        for line, problem, value in islice(examples, EXAMPLES):
            self._examples.append((line, f"line {line}: {problem}: {excerpt(value)}"))
        self._examples = sorted(self._examples)[:EXAMPLES]

    def reject(self, where: pa.Array | Mask, problem: str, cell: Callable[[int], str]) -> None:
        rows = np.flatnonzero(np.asarray(where, bool) & self.is_good)
        self.is_good[rows] = False
        self.add(len(rows), ((self.lines[row], problem, cell(row)) for row in rows.data))

    @property
    def examples(self) -> list[str]:
        return [example for _, example in self._examples]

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


class Coded(NamedTuple):
    """A column as its distinct values, and each row's place among them: so that each is studied only once."""

    values: pa.Array
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, text: pa.ChunkedArray) -> "Coded":
        encoded = pc.dictionary_encode(text).combine_chunks()
        return cls(encoded.dictionary, encoded.indices.to_numpy())

    def where(self, of_values: Any) -> Mask:
        marked = np.asarray(of_values, bool)
        is_mixed = marked.any() != marked.all() and len(marked)  # usually not, and then no row is looked up
        return np.asarray(marked[self.codes]) if is_mixed else np.full(len(self.codes), marked.any())

    def is_empty(self) -> Mask:
        return self.where(pc.equal(self.values, ""))

    def take(self, rows: Rows) -> pa.Array:
        """These rows, with null for an empty cell."""
        taken = Coded(self.values, self.codes[rows])
        return pa.DictionaryArray.from_arrays(taken.codes, self.values, mask=taken.is_empty())


@dataclass(frozen=True)
class Column:
    name: str
    text: pa.ChunkedArray
    bad: BadRows

    def reject(self, where: pa.Array | Mask, problem: str) -> None:
        self.bad.reject(where, f"column {self.name!r} {problem}", lambda row: self.text[row].as_py())

    def is_empty(self) -> Mask:
        return np.asarray(pc.equal(self.text, ""), bool)

    def inheriting(self, leaders: Rows) -> "Column":
        """With each empty cell filled from the row that leads its own."""
        if not (empty := self.is_empty()).any():
            return self
        return replace(self, text=self.text.take(np.where(empty, leaders, np.arange(len(leaders)))))

    def coded(self) -> Coded:
        cells = Coded.of(self.text)
        self.reject(cells.where(pc.equal(cells.values, NO_VALUE)), "was never calculated")
        return cells

    def ids(self, missing: str | None = None) -> Coded:
        """Ids in bytewise order. They may be empty if there is a pattern for `missing` ones."""
        ids, codes = self.coded()
        if missing is not None:
            ids = pc.if_else(pc.match_substring_regex(ids, f"(?i)^({missing})$"), "", ids)
        is_sound = np.ones(len(ids), bool)
        for wrong, problem in (
            (pc.and_(pc.equal(ids, ""), missing is None), "is empty"),
            (pc.match_substring_regex(ids, _LOST_ID), "lost its id in the export"),
            (pc.match_substring_regex(ids, r'^"[^"]*$'), "opens a quote that is never closed"),
            (pc.match_substring_regex(ids, r"""^[{[]+["']"""), "is nested; it must hold one plain id"),
            (pc.match_substring_regex(ids, r"[\x00\n]"), "holds a line break or a NUL"),
            (pc.greater(pc.binary_length(ids), MAX_KEY_BYTES), f"is over {MAX_KEY_BYTES} bytes"),
        ):
            self.reject(Coded(ids, codes).where(wrong), problem)
            is_sound &= ~np.asarray(wrong, bool)
        ids = unwrapped(pc.if_else(is_sound, ids, ""))
        ordered = pc.unique(ids).sort()
        return Coded(ordered, pc.index_in(ids, ordered).to_numpy()[codes])


def first_rows(groups: Coded) -> Rows:
    """For each row, the first one of its group. A row with an empty cell is in no group."""
    _, firsts, places = np.unique(groups.codes, return_index=True, return_inverse=True)
    return np.where(groups.is_empty(), np.arange(len(places)), firsts[places])


def excerpt(value: object) -> str:
    """Users' text as it is safe and short enough to show."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
