"""Columns of text, and the account of the rows that cannot be used."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nightrec.pipeline.errors import NightrecError

MAX_KEY_BYTES = 800  # three of them must fit in one Postgres index entry
EXAMPLES = 10

# What databases and spreadsheets write for a missing id, and a long id that a spreadsheet has rounded.
_LOST_ID = r"^(\\N|#N/A|#[A-Z/0]+[!?]|\d\.\d+[eE]\+\d+)$"


class BadRows:
    """Counts bad rows, and remembers the first few."""

    def __init__(self) -> None:
        self.count = 0
        self._examples: list[tuple[int, str]] = []

    def expect(self, lines: NDArray[np.int64]) -> None:
        """Start to follow the rows that were read from these lines."""
        self.lines = lines
        self.is_good = np.ones(len(lines), bool)

    def add(self, count: int, examples: Iterable[tuple[int, str, object]]) -> None:
        self.count += count
        for line, problem, value in islice(examples, EXAMPLES):
            self._examples.append((line, f"line {line}: {problem}: {excerpt(value)}"))
        self._examples = sorted(self._examples)[:EXAMPLES]

    @property
    def examples(self) -> list[str]:
        return [example for _, example in self._examples]

    def settle(self, skip: bool) -> NDArray[np.bool_]:
        """Which rows to load. Raises if there are bad ones that may not be skipped, or no others."""
        any_good = self.is_good.any()
        if any_good and (skip or not self.count):
            return self.is_good
        remedy = (
            f"Correct them, or pass --skip-bad-rows to load the other {self.is_good.sum():,}."
            if any_good
            else "No row can be used. Check the columns: `nightrec load --help` shows how to name them."
        )
        heading = f"Nothing was loaded. Bad rows: {self.count:,}"
        raise NightrecError("\n".join([heading, *(f"  {line}" for line in self.examples), remedy]))


@dataclass(frozen=True)
class Column:
    name: str
    text: pa.ChunkedArray
    bad: BadRows

    def reject(self, where: pa.Array | NDArray[np.bool_], problem: str) -> None:
        self.reject_rows(np.flatnonzero(np.asarray(where)), problem)

    def reject_rows(self, rows: NDArray[np.int64], problem: str) -> None:
        rows = rows[self.bad.is_good[rows]]
        self.bad.is_good[rows] = False
        problem = f"column {self.name!r} {problem}"
        self.bad.add(len(rows), ((self.bad.lines[r], problem, self.text[r].as_py()) for r in rows))

    def reject_unread(self, values: pa.Array, problem: str) -> None:
        """Reject the rows that have text but got no value from it."""
        self.reject(pc.and_(values.is_null(), pc.not_equal(self.text, "")), problem)

    def distinct(self) -> tuple[pa.Array, NDArray[np.int32]]:
        return distinct(self.text)

    def ids(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """The distinct ids in bytewise order, and each row's place among them."""
        ids, codes = self.distinct()
        for wrong, problem in (
            (pc.equal(ids, ""), "is empty"),
            (pc.match_substring_regex(ids, _LOST_ID), "lost its id in the export"),
            (pc.match_substring_regex(ids, r'^"[^"]*$'), "opens a quote that is never closed"),
            (pc.match_substring_regex(ids, r"[\x00\n]"), "holds a line break or a NUL"),
            (pc.greater(pc.binary_length(ids), MAX_KEY_BYTES), f"is over {MAX_KEY_BYTES} bytes"),
        ):
            self.reject(np.asarray(wrong)[codes], problem)
        order = pc.sort_indices(ids).to_numpy()
        return ids.take(order), np.argsort(order).astype(np.int32)[codes]


def distinct(text: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct values, and each row's place among them: so that each is studied only once."""
    encoded = pc.dictionary_encode(text).combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()


def excerpt(value: object) -> str:
    """Users' text as it is safe and short enough to show."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
