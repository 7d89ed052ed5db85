"""Any supported file or data frame to a sheet. The contents decide the format, not the name."""

import gzip
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import GARBLED, NO_VALUE, as_text
from nightrec.pipeline.files.delimited import read_delimited
from nightrec.pipeline.files.names import count_known
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import HEAD_ROWS, NumberedRow, Sheet, block, check_size, in_blocks, joined

MAX_LINE_BYTES = 10_000_000
MAX_BLANK_CELLS = 1_000_000
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_ONE_OBJECT = re.compile(rb'\s*{\s*(\n|"\w+"\s*:\s*\[\s*{[^\n]*]\s*}\s*$)')
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, SyntaxError, pa.ArrowException)


def read_file(path: Path, options: ReadOptions, memory: int) -> Sheet:
    try:
        data = _unpacked(path, memory)
        if data.startswith(b"PAR1"):
            file = pq.ParquetFile(pa.BufferReader(data))
            return _from_batches("Parquet", file.iter_batches(16_384), file.schema_arrow, options, memory)
        if data.startswith(b"PK\x03\x04"):
            return _read_workbook(data, options, memory)
    except _DAMAGE as error:
        raise NightrecError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise NightrecError("This is an old or encrypted Excel file. Save it as plain .xlsx or CSV.")
    data, encoding = _as_utf_8(data, options.encoding)
    read = _read_json if re.match(rb'\s*(\[\s*)?{\s*"', data) else read_delimited
    sheet = read(data, encoding, options, memory)
    if encoding == "windows-1252" and not options.encoding:  # which makes accents of any other script
        sheet.bad.signs |= GARBLED
    return sheet


def read_frame(frame: Any, options: ReadOptions, memory: int) -> Sheet:
    try:
        table = pa.table(frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise NightrecError(f"Give a path, or a frame that Arrow reads, one type a column: {error}") from None
    return _from_batches("data frame", table.to_batches(16_384), table.schema, options, memory)


def _unpacked(path: Path, memory: int) -> bytes:
    data, rows = io.BytesIO(), 0
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        has_lines = not re.match(rb"PAR1|PK\x03|\W*\[", stream.peek(100))
        while chunk := stream.read(MAX_LINE_BYTES):
            breaks = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))) or chunk.count(b"\r")
            if has_lines and not breaks and len(chunk) == MAX_LINE_BYTES:
                raise NightrecError(f"A line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            rows += breaks if has_lines else 0
            check_size(memory, rows, size=data.tell() + data.write(chunk))
    return data.getvalue()


def _as_utf_8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """With `\\n` for every line ending. Files joined end to end have byte-order marks inside them."""
    name = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        text, recoded = io.TextIOWrapper(io.BytesIO(data), name or "utf-8"), io.BytesIO()
        while piece := text.read(1_000_000):
            recoded.write(piece.replace("\ufeff", "").encode())
        return recoded.getvalue(), text.encoding.lower()
    except (UnicodeError, LookupError) as error:
        raise NightrecError(f"Cannot decode the file ({error}). Pass, say, --encoding cp1251.") from None


def _from_batches(form: str, batches: Any, schema: pa.Schema, options: ReadOptions, memory: int) -> Sheet:
    lines = count(1)
    blocks = (block(np.fromiter(lines, int, len(b)), map(_column_text, b.columns)) for b in batches)
    return Sheet(form, joined(blocks, memory), options, schema.names)


def _column_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(kind := column.type):
        return _column_text(column.dictionary).take(column.indices)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.array(map(as_text, column.to_pylist()), pa.string())
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # drops the zone, leaving UTC
    if pa.types.is_float64(kind):  # Arrow would write a long id as 1.2e+13
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64()).cast(pa.string())
        column = pc.coalesce(whole, pc.if_else(pc.is_nan(column), None, column).cast(pa.string()))
    return column.cast(pa.string())


def _read_json(text: bytes, encoding: str, options: ReadOptions, memory: int) -> Sheet:
    if not (is_array := re.match(rb"\s*\[", text)) and _ONE_OBJECT.match(text[:MAX_LINE_BYTES]):
        raise NightrecError("This JSON is one object. Save its rows as an array, or as one object a line.")
    check_size(memory, size=2 * len(text) if is_array else 0)  # an array is held as objects, all at once
    names: dict[str, None] = {}  # a key may first appear in the last object
    others = []

    def decode(source: bytes) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError) as error:
            if is_array:
                raise NightrecError(f"This is not valid JSON: {error}") from None
            return source.decode()

    def rows() -> Iterator[NumberedRow]:
        records = decode(text) if is_array else (decode(line.strip() or b"{}") for line in io.BytesIO(text))
        for line, record in enumerate(records, 1):
            if isinstance(record, dict):
                names.update(dict.fromkeys(record))
                yield line, [as_text(record.get(name)) for name in names]
            else:
                others.append((line, "not a JSON object", record))

    sheet = Sheet(f"JSON, {encoding}", joined(in_blocks(rows()), memory), options, list(names))
    sheet.bad.add(len(others), others)
    return sheet


def _read_workbook(data: bytes, options: ReadOptions, memory: int) -> Sheet:
    check_size(memory, size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    sheets = _worksheets(data, results=False)

    def fit(name: str) -> int:
        head = ([as_text(cell.value) for cell in row] for row in islice(sheets[name].rows, HEAD_ROWS))
        return max((count_known(cells) for cells in head if any(cells)), default=-1)

    fits = {name: fit(name) for name in sheets}
    best = [options.sheet] if options.sheet else [name for name in fits if fits[name] == max(fits.values())]
    if len(best) != 1 or best[0] not in sheets:
        raise NightrecError(f"Choose a sheet with --sheet: {', '.join(map(repr, fits))}.")
    grid = joined(in_blocks(_worksheet_rows(data, sheets[best[0]])), memory)
    return Sheet(f"xlsx, sheet {best[0]!r}", grid, options)


def _worksheets(data: bytes, results: bool) -> dict[str, Any]:
    """The sheets by name, with their formulas or else the stored `results` of those."""
    import openpyxl  # slow to import, and most files are not workbooks

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
    try:
        sheets: list[Any] = openpyxl.load_workbook(io.BytesIO(data), True, data_only=results).worksheets
    except KeyError, ValueError:
        raise NightrecError("This archive is not an .xlsx workbook. Unpack it first.") from None
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut rows off
    return {sheet.title: sheet for sheet in sheets}


def _worksheet_rows(data: bytes, sheet: Any) -> Iterator[NumberedRow]:
    results, blanks = None, 0.0
    for line, row in enumerate(sheet.rows, 1):
        cells = [as_text(cell.value) for cell in row]
        if formulas := [index for index, cell in enumerate(row) if cell.data_type == "f"]:
            results = results or enumerate(_worksheets(data, results=True)[sheet.title].rows, 1)
            stored = next(row for number, row in results if number == line)
            for index in formulas:
                is_missing = stored[index].value is None and stored[index].data_type == "n"
                cells[index] = NO_VALUE if is_missing else as_text(stored[index].value)
        if any(cells):
            yield line, cells
        elif (blanks := blanks + (len(cells) or 0.1)) > MAX_BLANK_CELLS:
            raise NightrecError(f"Sheet {sheet.title!r} has too many empty rows. Delete them.")
