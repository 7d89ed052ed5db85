"""From the batches that a query gives to an input table, batch by batch so that raw text never piles up."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import COLUMNS, NUMBERS, TIMES, column_type
from nightrec.pipeline.values.availability import read_availability
from nightrec.pipeline.values.times import Seconds, read_times

MAX_ID_BYTES = 2000  # an id must fit in one entry of a Postgres index
_GROUP_ROWS = 2**20
# Their ids repeat so often that dictionaries take a fraction of the memory.
_ENCODED = ("ratings", "events")


def input_table(name: str, batches: Iterable[pa.RecordBatch]) -> tuple[pa.Table, Counter[str]]:
    """The table with all its `COLUMNS`, and how many rows were mended for each reason."""
    parts: dict[str, list[pa.Array | Seconds]] = {column: [] for column in COLUMNS[name]}
    mended: Counter[str] = Counter()
    length = 0
    for group in _groups(batches):
        length += len(group)
        for column in group.column_names:
            values = group[column].combine_chunks()
            if column in TIMES:
                values = _early_times(values, column)
            elif column not in NUMBERS:
                values, count = _text(values, is_id=column.endswith("_id"), encoded=name in _ENCODED)
                mended[f"{name.replace('_', ' ')} whose {column} is not UTF-8 text"] += count
            parts[column].append(values)
    columns = {}
    for column, chunks in parts.items():
        if not chunks:
            columns[column] = _left_out(column, length)
        elif column in TIMES:
            columns[column] = _times(chunks, column)
        elif column == "available":
            columns[column], count = _availability(pa.chunked_array(chunks))
            mended["items whose availability is unreadable (taken as available)"] += count
        else:
            columns[column] = pa.chunked_array(chunks)
    return pa.table(columns), +mended


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Large enough for ids to repeat within each."""
    waiting, rows, size = [], 0, 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= _GROUP_ROWS or size >= 128 * _GROUP_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _left_out(column: str, length: int) -> pa.ChunkedArray:
    """One block over and over, so that it takes next to no memory."""
    value = pa.scalar("true" if column == "available" else None, column_type(column))
    return pa.chunked_array([pa.repeat(value, min(length, _GROUP_ROWS))] * (length // _GROUP_ROWS + 1))[
        :length
    ]


def _text(values: pa.Array, is_id: bool, encoded: bool) -> tuple[pa.Array, int]:
    """An id that cannot be stored as it is becomes null. Other text is mended, and counted."""
    count = 0
    if not _is_text(values):
        raw = values.view(pa.binary())
        repaired = pa.array(map(as_text, raw.to_pylist()), pa.string())
        is_broken = pc.not_equal(repaired.view(pa.binary()), raw)
        values, count = (
            (pc.if_else(is_broken, None, repaired), 0) if is_id else (repaired, is_broken.true_count)
        )
    if is_id:
        sizes = pc.binary_length(values)
        if (is_unfit := pc.or_(pc.equal(sizes, 0), pc.greater(sizes, MAX_ID_BYTES))).true_count:
            values = pc.if_else(is_unfit, None, values)
    return values.dictionary_encode() if encoded else values, count


def as_text(raw: bytes | None) -> str | None:
    """Postgres stores neither stray bytes nor NUL."""
    return None if raw is None else raw.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


def _is_text(values: pa.Array) -> bool:
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return bool(np.frombuffer(values.buffers()[2] or b"", np.uint8).all())


def _early_times(values: pa.Array, column: str) -> pa.Array | Seconds:
    """Seconds, unless the rest of the column decides what these mean, as with 20240105 or 01/02/2024."""
    if pa.types.is_timestamp(values.type):
        return read_times(values).seconds
    if pa.types.is_floating(values.type):
        return values
    values, _ = _text(values, is_id=False, encoded=False)
    if pc.all(pc.equal(pc.find_substring(values, "-"), len("2024")), min_count=0).as_py():
        return _seconds(values, column)
    try:
        values[:100].cast(pa.float64())  # a failing cast is slow, so fail on a few rows
        return values.cast(pa.float64())
    except pa.ArrowInvalid:
        return values


def _times(chunks: list[pa.Array | Seconds], column: str) -> pa.ChunkedArray:
    places = [place for place, chunk in enumerate(chunks) if isinstance(chunk, pa.Array)]
    undecided: list[pa.Array] = [chunks[place] for place in places]
    if undecided:
        if len({chunk.type for chunk in undecided}) > 1:
            undecided = [chunk.cast(pa.string()) for chunk in undecided]
        seconds = _seconds(pa.chunked_array(undecided), column)
        ends = np.cumsum([len(chunk) for chunk in undecided])
        read = dict(zip(places, np.split(seconds, ends[:-1]), strict=True))
        chunks = [read.get(place, chunk) for place, chunk in enumerate(chunks)]
    return pa.chunked_array([pa.array(chunk, from_pandas=True) for chunk in chunks])


def _seconds(values: pa.Array | pa.ChunkedArray, column: str) -> Seconds:
    seconds, unreadable = read_times(values, column)
    seconds[unreadable] = np.inf
    return seconds


def _availability(values: pa.ChunkedArray) -> tuple[pa.Array, int]:
    available, unreadable = read_availability(values)
    if 2 * unreadable.sum() > len(values) - values.null_count:
        example = values[int(unreadable.argmax())].as_py()[:40]
        raise NightrecError(
            f"Most items have text such as {example!r} for `available`. "
            "Make that column true or false in sources.items."
        )
    is_given = np.asarray(pc.not_equal(values, "").fill_null(False))  # NULL is no, as in a WHERE clause
    return pa.array(available & is_given).cast(pa.string()), int(unreadable.sum())
