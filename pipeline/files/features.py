"""Cells to feature values, and which columns should not become features at all."""

import ast
import html
import json
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.files.cells import LOST, MAX_KEY_BYTES, Column, Places, as_text, parse_numbers
from nightrec.pipeline.files.names import ROW_NUMBER, has_word, is_named, untyped, words
from nightrec.pipeline.files.options import DecimalMark

_MISSING = re.compile(rf"|\?|-|(?i:null|#?n/a|nan|\(no genres listed\))|{LOST}")
_LIST_NAMES = ".*(genre|tag|keyword|categor|label|topic|theme|cuisine).*"
_LINK = re.compile(r"(https?://|www\.)|\S+@\S+\.\w+$|\S+\.(jpe?g|png|gif|webp|html?)$", re.IGNORECASE)
_CURRENCY = r"^[$€£¥] ?| ?[$€£¥]$| (USD|EUR|GBP|CAD|AUD|CHF|JPY|INR)$"
# Codes with leading zeros, those like 1E5 and those too long for a float stay as they are.
_NUMERAL = re.compile(r"[-+−]?(?!0\d)(\d[\d.,' ]{0,14}|\d+\.\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+)")

# Matched against the last word of a column's name, or the whole name.
_NOT_FEATURES = {
    "identifies the item": "url|uri|link|href|images?|img|picture|photo|thumbnail|poster|slug|"
    "sku|ean|upc|gtin|isbn(13)?|asin|mpn|barcode|uuid|guid|address|email|phone|fax|latitude|longitude",
    "free text": "description|desc|summary|synopsis|overview|plot|html|comments?|remarks",
    "bookkeeping": "timestamp|(created|updated)(at)?|modified|userid|stock|inventory|useconfig.*",
    "private, and features are shown in reasons": "costs?|cost(price|peritem)|margin|profit|"
    "wholesale(price)?|purchaseprice|supplier",
}
# As numbers these sum up the ratings themselves, held-out ones too. As words (a rating of PG) they describe.
_OUTCOMES = "(ratings?|votes?|reviews?)(count|average)?|scored?|stars|members|popularity|views|likes|sales|"
_OUTCOMES += "favorites|sold|(sales)?rank"
_NAMING_KEYS = ("name", "title", "label", "display_name", "rendered", "en")
_ENOUGH_TO_JUDGE = 50


class Feature:
    """A column of a wide file, or some `rows` of a long file's values. Each distinct cell is studied once."""

    def __init__(self, name: str, column: Column, rows: Places | None = None) -> None:
        self.name, self.column = name, column
        self._rows = np.arange(len(column.codes)) if rows is None else rows
        distinct, self._codes = np.unique(column.codes[self._rows], return_inverse=True)
        self._cells = [_tidy(cell) for cell in column.values.take(distinct).to_pylist()]
        self._filled = [cell for cell in self._cells if cell]
        self._numerals = [re.sub(_CURRENCY, "", c) for c in self._filled if c != "NA"]  # or else Namibia
        self._is_numeric = bool(self._numerals) and all(map(_NUMERAL.fullmatch, self._numerals))
        marks = " " if name.endswith("_seq") else "|;," if rows is None else "|"
        mark = next(filter(self._makes_lists, marks), "|")
        # Commas in a cell that is too long for one value make a list.
        marks_used = ("," if len(c.encode()) > MAX_KEY_BYTES and mark not in c else mark for c in self._cells)
        self._lists = list(map(_parts, self._cells, marks_used, strict=True))

    def objection(self) -> str | None:
        """Why this should not be a feature, if it should not. An empty one clears the stored values."""
        last_word, values = "".join(words(self.name)[-1:]), [value for cell in self._lists for value in cell]
        rows = np.array([*map(bool, self._cells)])[self._codes].sum()
        is_outcome = has_word(self.name, _OUTCOMES) and not has_word(self.name, "price")
        is_measure = self._is_numeric and last_word not in ("id", "code", "no", "number", "index")
        is_unshared = len(set(values)) == len(values) and len(self._filled) > 0.95 * rows
        are_links = sum(bool(_LINK.match(cell)) for cell in self._filled) > len(self._filled) / 2
        by_name = {why: is_named(self.name, p) or is_named(last_word, p) for why, p in _NOT_FEATURES.items()}
        by_values = {
            "bookkeeping": ROW_NUMBER.fullmatch(self.name),
            "sums up ratings or sales, which would leak into evaluation": self._is_numeric and is_outcome,
            "nested objects": not values and any(cell.startswith(("{", "[{")) for cell in self._filled),
            "free text": sum(len(value.split()) for value in values) > 8 * len(values),
            "identifies the item": are_links or (is_unshared and not is_measure and rows >= _ENOUGH_TO_JUDGE),
        }
        return next((why for why, applies in (*by_name.items(), *by_values.items()) if applies), None)

    def values(self, decimal: DecimalMark | None) -> list[Any]:
        """Columns of row, feature and value. Numbers get one spelling, so `12,50 €` equals `12.5`."""
        lists: list[list[Any]] = self._lists
        if self._is_numeric:
            bare = pc.replace_substring_regex(pa.array(self._cells), _CURRENCY, "")
            numbers = parse_numbers(bare, self.name, decimal).to_pylist()
            if len(numbers) - numbers.count(None) == len(self._numerals):
                lists = [[] if number is None else [f"{number:.15g}"] for number in numbers]
        by_row = pa.array([cell or [None] for cell in lists], pa.list_(pa.string())).take(self._codes)
        rows = self._rows[pc.list_parent_indices(by_row).to_numpy()]
        stored_name = "_".join(untyped(self.name).replace("\0", "").lower().split())
        return [rows, pa.repeat(stored_name, len(rows)), by_row.flatten()]

    def _makes_lists(self, mark: str) -> bool:
        """A comma may be prose or a decimal mark, unless splitting at it finds shared values."""
        if mark != ",":
            return any(mark in cell for cell in self._filled)
        if not any(re.search(r"\D,|,\D|,.*,", cell) for cell in self._filled):
            return False
        parts = [part for cell in self._filled for part in _parts(cell, mark)]
        return is_named(self.name, _LIST_NAMES) or len(set(parts)) <= 0.75 * len(parts)


def _tidy(cell: str) -> str:
    """One spelling for what looks the same, and an empty cell for what is missing."""
    cell = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), cell)  # web shops export `&amp;`
    cell = unicodedata.normalize("NFKC", cell).replace("\0", "").strip()
    return "" if _MISSING.fullmatch(cell) else cell


def _parts(cell: str, mark: str) -> list[str]:
    parts = cell.split(mark) if (nested := leaves(cell)) is None else nested
    return list(dict.fromkeys(part.strip() for part in parts if not _MISSING.fullmatch(part.strip())))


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
