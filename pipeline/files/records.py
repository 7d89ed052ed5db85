"""Formats whose readers give a row at a time: JSON objects, and a workbook's rows."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.grid import HEAD_ROWS, NO_VALUE, Grid, check_size
from nightrec.pipeline.files.names import count_known

MAX_BLANK_CELLS = 1_000_000


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value.is_integer() and abs(value) < 2**53:  # beyond that, digits are lost
            return str(int(value))
        case datetime():
            return str(value).removesuffix(" 00:00:00")  # a workbook's dates are all times
        case bytes():
            return value.decode(errors="backslashreplace")
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False, default=as_text)
        case _:
            return str(value)


def from_records(form: str, records: Iterator[tuple[int, Any]], memory: int) -> Grid:
    """A key may first appear in the last record."""
    tables, lines, odd = [pa.table({})], [], []
    names: dict[str, None] = {}
    while batch := list(islice(records, 20_000)):
        odd += [(line, ["not a JSON object"]) for line, record in batch if not isinstance(record, dict)]
        batch = [(line, record) for line, record in batch if record and isinstance(record, dict)]
        lines += [line for line, _ in batch]
        names |= {name: None for _, record in batch for name in record}
        check_size(memory, len(lines) + len(odd), len(names))
        cells = {name: pa.array([as_text(row.get(name)) for _, row in batch], pa.string()) for name in names}
        tables.append(pa.table(cells))
    table = pa.concat_tables(tables, promote_options="default")
    columns = [column.fill_null("") for column in table.columns]
    return Grid(form, columns, np.array(lines, np.int64), table.column_names, odd)


def read_workbook(data: bytes, wanted: str | None, memory: int) -> Grid:
    import openpyxl  # slow to import, and most files are not workbooks

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
    check_size(memory, size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    except (KeyError, ValueError):
        raise NightrecError("This archive is not an .xlsx workbook. Unpack it first.") from None

    def rows(sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut rows off
        return enumerate(sheet.iter_rows(), 1)

    def fit(sheet: Any) -> int:
        head = ([as_text(cell.value) for cell in row] for _, row in islice(rows(sheet), HEAD_ROWS))
        return max((count_known(cells) for cells in head if any(cells)), default=-1)

    def records(name: str) -> Iterator[tuple[int, dict[str, Any]]]:
        results, blanks = None, 0.0
        for line, row in rows(book[name]):
            values = [cell.value for cell in row]
            if any(cell.data_type == "f" for cell in row):  # their results take a second reader
                results = results or rows(
                    openpyxl.load_workbook(io.BytesIO(data), True, data_only=True)[name]
                )
                stored = next(cells for number, cells in results if number == line)
                values = [
                    NO_VALUE
                    if cell.data_type == "f" and (it.value, it.data_type) == (None, "n")
                    else it.value
                    for cell, it in zip(row, stored, strict=True)
                ]
            if values.count(None) < len(values):
                yield line, {str(number): value for number, value in enumerate(values)}
            elif (blanks := blanks + (len(values) or 0.1)) > MAX_BLANK_CELLS:
                raise NightrecError(
                    f"Sheet {name!r} has too many empty rows. Delete them, or save it as CSV."
                )

    fits = {sheet.title: fit(sheet) for sheet in book.worksheets}
    best = [name for name in fits if (name == wanted if wanted else fits[name] == max(fits.values()))]
    if len(best) != 1:
        raise NightrecError(f"Choose a sheet with --sheet: {', '.join(map(repr, fits))}.")
    return replace(from_records(f"xlsx, sheet {best[0]!r}", records(best[0]), memory), names=None)
