"""Any supported file to rows of text. Nothing is retyped here, so `007` stays `007`."""

import gzip
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.delimited import SEPARATORS, as_text, chunks_of, find_separator, read_delimited
from nightrec.pipeline.files.names import count_known
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.rows import HEAD_ROWS, MAX_COLUMNS, Block, NumberedRow, in_blocks

NAMES_LINE = 0  # the line number of a header that the format itself supplies
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, SyntaxError, pa.ArrowException)


@contextmanager
def open_rows(path: Path, options: ReadOptions) -> Iterator[tuple[str, Iterator[Block]]]:
    """A description of the format, and the rows. The contents decide, not the file's name."""
    try:
        with path.open("rb") as file:
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if _starts(file, b"\x1f\x8b") else file
            yield _read(stream, options)
    except UnicodeError:
        expected = options.encoding or "UTF-8, UTF-16 or Windows-1252"
        raise NightrecError(
            f"{path} is not {expected} text. Name its encoding, as in --encoding shift_jis."
        ) from None
    except _DAMAGE as error:
        raise NightrecError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _starts(stream: IO[bytes], signature: bytes) -> bool:
    start = stream.read(len(signature))
    stream.seek(0)
    return start == signature


def _read(stream: IO[bytes], options: ReadOptions) -> tuple[str, Iterator[Block]]:
    if _starts(stream, b"PAR1"):
        return "Parquet", _parquet(stream)
    if _starts(stream, b"PK\x03\x04"):
        return _workbook(stream, options.sheet)
    if _starts(stream, b"\xd0\xcf\x11\xe0"):
        raise NightrecError("This is an old or encrypted Excel file. Save it as plain .xlsx or CSV.")
    text = as_text(stream, options.encoding)
    encoding = text.encoding.replace("_", "-")
    chunks = chunks_of(text)
    first = next(chunks, "")
    if "".join(first[:200].split()).startswith(('{"', '[{"')):
        return f"JSON, {encoding}", in_blocks(_json_rows(text, is_array=first.lstrip()[0] == "["))
    separator = (SEPARATORS | {"\\t": "\t"}).get(
        options.separator or "", options.separator
    ) or find_separator(first)
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
    return f"{name}-separated, {encoding}", read_delimited(chain([first], chunks), separator)


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 2**53:  # beyond that, digits are lost
            return str(int(value))
        case datetime():
            return str(value).removesuffix(" 00:00:00")  # a workbook's dates are all times
        case bytes():
            return value.decode(errors="backslashreplace")
        case list():
            return "|".join(map(_text, value))
        case _:
            return str(value)


def _parquet(stream: IO[bytes]) -> Iterator[Block]:
    file = pq.ParquetFile(stream)
    names = file.schema_arrow.names
    yield from in_blocks([(NAMES_LINE, names)])
    line = 1
    for batch in file.iter_batches(batch_size=max(1, 500_000 // max(len(names), 1))):
        cells = pa.concat_arrays([_column_text(column) for column in batch.columns])
        by_row = cells.take(np.arange(len(cells)).reshape(len(names), -1).T.ravel())
        rows = pa.FixedSizeListArray.from_arrays(by_row, len(names)).cast(pa.list_(pa.string()))
        yield Block(np.arange(line, line + len(rows)), rows)
        line += len(rows)


def _column_text(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # drops the zone, leaving UTC
    if pa.types.is_float64(kind):  # Arrow would write a long id as 1.2e+13
        encoded = column.dictionary_encode(null_encoding="encode")
        return pa.array(map(_text, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return pa.array(map(_text, column.to_pylist()), pa.string())
    return pc.fill_null(column.cast(pa.string()), "")


def _workbook(stream: IO[bytes], wanted: str | None) -> tuple[str, Iterator[Block]]:
    import openpyxl  # slow to import, and most files are not workbooks

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except (KeyError, ValueError):
        raise NightrecError("This archive is not an .xlsx workbook. Unpack it first.") from None

    def rows(name: str) -> Iterator[NumberedRow]:
        book[name].reset_dimensions()  # some programs write wrong ones, which would cut rows off
        for line, values in enumerate(book[name].iter_rows(values_only=True), 1):
            yield line, [_text(value) for value in values]

    def fit(name: str) -> int:
        head = [cells for _, cells in islice(rows(name), HEAD_ROWS) if any(cells)]
        return max(map(count_known, head), default=-1)

    fits = {sheet.title: fit(sheet.title) for sheet in book.worksheets}
    best = [name for name in fits if (name == wanted if wanted else fits[name] == max(fits.values()))]
    if len(best) != 1:
        raise NightrecError(f"Choose a sheet with --sheet: {', '.join(map(repr, fits))}.")
    # A workbook does not store empty cells, so its rows are short without being broken.
    width = max((len(cells) for _, cells in islice(rows(best[0]), HEAD_ROWS)), default=0)
    padded = ((line, cells + [""] * (width - len(cells))) for line, cells in rows(best[0]))
    return f"xlsx, sheet {best[0]!r}", in_blocks(padded)


def _json_rows(text: IO[str], is_array: bool) -> Iterator[NumberedRow]:
    names: dict[str, None] = {}
    for _, record in _json_records(text, is_array):  # a key may first appear on the last line
        names |= dict.fromkeys(record or ())
        if len(names) > MAX_COLUMNS:
            break
    yield NAMES_LINE, list(names)
    for line, record in _json_records(text, is_array):
        yield line, ["not a JSON object"] if record is None else [_text(record.get(n)) for n in names]


def _json_records(text: IO[str], is_array: bool) -> Iterator[tuple[int, dict[str, Any] | None]]:
    def decode(source: str) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError) as error:
            if is_array:
                raise NightrecError(f"This is not valid JSON: {error}") from None

    text.seek(0)
    lines = (line for chunk in chunks_of(text) for line in chunk.split("\n"))
    records = decode("\n".join(lines)) if is_array else (decode(line.strip() or "{}") for line in lines)
    for number, record in enumerate(records, 1):
        yield number, record if isinstance(record, dict) else None
