"""Cells to feature values, and which columns should not become features at all."""

import ast
import html
import json
import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.files.cells import MAX_KEY_BYTES
from nightrec.pipeline.files.names import is_row_number, plain, untyped, words
from nightrec.pipeline.files.numbers import parse_numbers
from nightrec.pipeline.files.options import DecimalMark
from nightrec.pipeline.files.records import as_text

_MISSING = {"", "?", "-", "null", "n/a", "nan", "\\n", "(no genres listed)"}
_MISSING |= {"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
_LIST_NAMES = re.compile(r"(genre|tag|keyword|categor|label|topic|theme|cuisine)")
_LINK = re.compile(r"(https?://|www\.)|\S+@\S+\.\w+$|\S+\.(jpe?g|png|gif|webp|html?)$", re.IGNORECASE)
_CURRENCY = r"^[$€£¥] ?| ?[$€£¥]$| (USD|EUR|GBP|CAD|AUD|CHF|JPY|INR)$"
# Codes with leading zeros, those like 1E5 and those too long for a float stay as they are.
_NUMERAL = re.compile(r"[-+−]?(?!0\d)(\d[\d.,' ]{0,14}|\d+\.\d+([eE][-+]?\d+)?)")

# Matched against the last word of a column's name, or the whole name.
_NOT_FEATURES = {
    "identifies the item": "url uri link href image images img picture photo thumbnail poster slug "
    "sku ean upc gtin isbn isbn13 asin mpn barcode uuid guid address email phone fax latitude longitude",
    "free text": "description desc summary synopsis overview plot html comment comments remarks",
    "bookkeeping": "timestamp created updated modified createdat updatedat userid stock inventory",
    "private, and features are shown in reasons": "cost costs costprice costperitem margin profit "
    "wholesale wholesaleprice purchaseprice supplier",
}
# As numbers these sum up the ratings themselves, held-out ones too. As words (a rating of PG) they describe.
_OUTCOMES = "rating ratings score scored stars vote votes review reviews members popularity views likes "
_OUTCOMES += "sales sold rank favorites voteaverage votecount ratingcount ratingscount reviewcount salesrank"
_NAMING_KEYS = ("name", "title", "label", "display_name", "rendered", "en")
_ENOUGH_TO_JUDGE = 50


def feature_name(column: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", untyped(column)).replace("\0", "").lower().split())


class Feature:
    """The distinct cells of one feature, and the values that each of them holds."""

    def __init__(self, name: str, cells: list[str], counts: list[int], list_marks: str) -> None:
        self.name = name
        self._cells = [_tidy(cell) for cell in cells]
        self._filled = [cell for cell in self._cells if cell]
        self._filled_rows = sum(count for cell, count in zip(self._cells, counts, strict=True) if cell)
        self._numerals = [cell for cell in self._filled if cell != "NA"]  # among words, NA is Namibia
        bare = (re.sub(_CURRENCY, "", cell) for cell in self._numerals)
        self._is_numeric = bool(self._numerals) and all(map(_NUMERAL.fullmatch, bare))
        self._list_marks = list_marks

    def objection(self) -> str | None:
        """Why this should not be a feature, if it should not."""
        endings = {plain(self.name), *words(self.name)[-1:]}
        for reason, names in _NOT_FEATURES.items():
            if endings.intersection(names.split()):
                return reason
        if is_row_number(self.name) or plain(self.name).startswith("useconfig"):
            return "bookkeeping"
        if not self._filled:
            return None  # so that loading it clears the stored values
        naming = {*endings, *words(self.name)}
        if self._is_numeric and naming.intersection(_OUTCOMES.split()) and "price" not in naming:
            return "sums up ratings or sales, which would leak into evaluation"
        if sum(bool(_LINK.match(cell)) for cell in self._filled) > len(self._filled) / 2:
            return "identifies the item"
        values = [value for cell in self._lists for value in cell]
        if not values and any(cell.startswith(("{", "[{")) for cell in self._filled):
            return "nested objects"
        if sum(len(value.split()) for value in values) > 8 * len(values):
            return "free text"
        is_measure = self._is_numeric and not endings & {"id", "code", "no", "number", "index"}
        is_unshared = len(set(values)) == len(values) and len(self._filled) > 0.95 * self._filled_rows
        if is_unshared and not is_measure and self._filled_rows >= _ENOUGH_TO_JUDGE:
            return "identifies the item"
        return None

    def values(self, decimal: DecimalMark | None) -> list[list[str]]:
        """For each cell, its values. Numbers get one spelling, so `12,50 €` equals `12.5`."""
        if self._is_numeric:
            bare = pc.replace_substring_regex(pa.array(self._cells), _CURRENCY, "")
            numbers = parse_numbers(bare, self.name, decimal).to_pylist()
            if len(numbers) - numbers.count(None) == len(self._numerals):
                return [[] if number is None else [f"{number:.15g}"] for number in numbers]
        return self._lists

    @cached_property
    def _lists(self) -> list[list[str]]:
        mark = next(filter(self._makes_lists, self._list_marks), "|")
        # Commas in a cell that is too long for one value make a list.
        return [_parts(cell, "," if is_too_long(cell) and mark not in cell else mark) for cell in self._cells]

    def _makes_lists(self, mark: str) -> bool:
        """A comma may be prose or a decimal mark, unless splitting at it finds shared values."""
        if mark != ",":
            return any(mark in cell for cell in self._filled)
        if not any(re.search(r"\D,|,\D|,.*,", cell) for cell in self._filled):
            return False
        parts = [part for cell in self._filled for part in _parts(cell, mark)]
        return bool(_LIST_NAMES.search(plain(self.name))) or len(set(parts)) <= 0.75 * len(parts)


def _tidy(cell: str) -> str:
    """One spelling for what looks the same, and an empty cell for what is missing."""
    cell = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), cell)  # web shops export `&amp;`
    cell = unicodedata.normalize("NFKC", cell).replace("\0", "").strip()
    return "" if cell.lower() in _MISSING else cell


def _parts(cell: str, mark: str) -> list[str]:
    parts = cell.split(mark) if (nested := leaves(cell)) is None else nested
    return list(dict.fromkeys(part.strip() for part in parts if part.strip().lower() not in _MISSING))


def leaves(cell: str) -> list[str] | None:
    """The values in a list or an object as JSON or Python prints it. An object gives its name, or nothing."""
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _flat(parse(cell))
    return None


def _flat(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _flat(next((value[key] for key in _NAMING_KEYS if key in value), None))
    if isinstance(value, list | tuple | set):
        return [leaf for part in value for leaf in _flat(part)]
    return [] if value is None else [as_text(value)]


def is_too_long(value: str) -> bool:
    return len(value.encode()) > MAX_KEY_BYTES
