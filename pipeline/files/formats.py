"""Any supported file or data frame to a grid of text. The contents decide the format, not the name."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.delimited import MAX_LINE_BYTES, read_delimited
from nightrec.pipeline.files.grid import Grid, check_size
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.records import as_text, from_records, read_workbook

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
_NOT_WESTERN = (
    rb"[\xb0-\xff][\x80-\xff]{3}|(?:[\x82\x83].){3}"  # Windows-1252 would make accents of any script
)
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, SyntaxError, pa.ArrowException)


def read_file(path: Path, options: ReadOptions, memory: int) -> Grid:
    try:
        data = _unpacked(path, memory)
        if data.startswith(b"PAR1"):
            file = pq.ParquetFile(pa.BufferReader(data))
            check_size(memory, file.metadata.num_rows, len(file.schema_arrow))
            return _from_batches("Parquet", file.schema_arrow.names, file.iter_batches(16_384), memory)
        if data.startswith(b"PK\x03\x04"):
            return read_workbook(data, options.sheet, memory)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise NightrecError("This is an old or encrypted Excel file. Save it as plain .xlsx or CSV.")
        data, encoding = _utf_8(data, options.encoding)
        is_json = re.match(rb'\s*(\[\s*)?{\s*"', data)
        grid = _json(data, memory) if is_json else read_delimited(data, options.separator, memory)
        return replace(grid, form=f"{grid.form}, {encoding}")
    except UnicodeError:
        raise NightrecError(f"Cannot decode {path}. Name its encoding, as in --encoding cp1251.") from None
    except _DAMAGE as error:
        raise NightrecError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_frame(frame: Any, memory: int) -> Grid:
    try:
        table = pa.table(frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise NightrecError(f"Give a path, or a frame that Arrow reads, one type a column: {error}") from None
    return _from_batches("data frame", table.column_names, table.to_batches(100_000), memory)


def _from_batches(form: str, names: list[str], batches: Iterable[pa.RecordBatch], memory: int) -> Grid:
    texts, rows, size = [], 0, 0
    for batch in batches:
        texts.append([_column_text(column) for column in batch.columns])
        rows, size = rows + len(batch), size + sum(text.nbytes for text in texts[-1])
        check_size(memory, rows, len(names), size // 2)  # unlike a text file's, these are held only once
    columns = [pa.chunked_array([text[index] for text in texts], pa.string()) for index in range(len(names))]
    return Grid(form, columns, np.arange(1, rows + 1), names)


def _unpacked(path: Path, memory: int) -> bytes:
    data, rows = io.BytesIO(), 0
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        has_lines = not re.match(rb"PAR1|PK\x03|\W*\[", stream.peek(100))
        while chunk := stream.read(MAX_LINE_BYTES):
            breaks = chunk.count(b"\n") or chunk.count(b"\r")
            if has_lines and not breaks and len(chunk) == MAX_LINE_BYTES:
                raise NightrecError(f"A line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            rows += breaks if has_lines else 0
            check_size(memory, rows, size=data.tell() + data.write(chunk))
    return data.getvalue()


def _utf_8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    if encoding is None and data.isascii() and b"\0" not in data:  # nothing to decode
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data, "utf-8"
    if encoding is None:
        encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
        if encoding == "Windows-1252" and re.search(_NOT_WESTERN, data):
            raise UnicodeError
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8")
    except LookupError:
        raise NightrecError(f"--encoding {encoding!r} is not an encoding; try cp1250.") from None
    pieces = iter(partial(text.read, 1_000_000), "")
    recoded = io.BytesIO()
    recoded.writelines(piece.replace("\ufeff", "").encode() for piece in pieces)
    return recoded.getvalue(), text.encoding.lower()


def _column_text(column: pa.Array) -> pa.Array:
    column = column.dictionary.cast(pa.string()).take(column.indices) if _is_coded(column) else column
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # drops the zone, leaving UTC
    if pa.types.is_float64(kind):  # Arrow would write a long id as 1.2e+13
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64()).cast(pa.string())
        column = pc.coalesce(whole, pc.if_else(pc.is_nan(column), None, column).cast(pa.string()))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.array(map(as_text, column.to_pylist()), pa.string())
    return pc.fill_null(column.cast(pa.string()), "")


def _is_coded(column: pa.Array) -> bool:
    return pa.types.is_dictionary(column.type) and "string" in str(column.type.value_type)


def _json(text: bytes, memory: int) -> Grid:
    is_array = bool(re.match(rb"\s*\[", text))

    def decode(source: bytes) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError) as error:
            if is_array:
                raise NightrecError(f"This is not valid JSON: {error}") from None

    if not is_array and re.match(rb'\s*{\s*(\n|"\w+"\s*:\s*\[\s*{[^\n]*]\s*}\s*$)', text[:MAX_LINE_BYTES]):
        raise NightrecError("This JSON is one object. Save its rows as an array, or as one object a line.")
    check_size(memory, size=2 * len(text) * is_array)  # an array is held as objects, all at once
    records = decode(text) if is_array else (decode(line.strip() or b"{}") for line in io.BytesIO(text))
    return from_records("JSON", enumerate(records, 1), memory)
