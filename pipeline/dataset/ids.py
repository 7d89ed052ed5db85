"""Text to indices, numbered in bytewise order so that nothing depends on the order of the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices

# Such as 536365, INV-17 or 2024/0031.
_SERIAL, _SERIAL_SHARE, _SAMPLE = r"^\D*\d[\d\W_]*\D*$", 0.9, 10_000


def number(*columns: pa.ChunkedArray, also: pa.ChunkedArray | None = None) -> tuple[pa.Array, Indices]:
    """The distinct values, `also`'s too, sorted; and the index of each row of the columns, -1 if null."""
    encoded = [pc.dictionary_encode(column).combine_chunks() for column in columns]
    values = [_in_use(each) for each in encoded] + (
        [] if also is None else [pc.unique(also).cast(pa.string())]
    )
    names = pc.unique(pa.chunked_array(values, pa.string())).drop_null().sort()
    indices = [
        np.append(look_up(each.dictionary, names), np.int32(-1))[each.indices.fill_null(-1).to_numpy()]
        for each in encoded
    ]
    return names, np.concatenate(indices)


def _in_use(encoded: pa.DictionaryArray) -> pa.Array:
    """A column that came encoded keeps the values of the rows that were filtered out."""
    is_used = np.zeros(len(encoded.dictionary), bool)
    is_used[encoded.indices.drop_null().to_numpy()] = True
    return encoded.dictionary.filter(is_used)


def number_naturally(column: pa.ChunkedArray) -> Indices:
    """Each row's place among the distinct values, with 9 before 10; -1 if null.

    Values that hold no serial number, such as UUIDs, have no places, and count down from -2.
    """
    names, indices = number(column)
    sample = names[:: 1 + len(names) // _SAMPLE]
    if np.asarray(pc.match_substring_regex(sample, _SERIAL)).sum() < _SERIAL_SHARE * len(sample):
        return -2 - indices
    by_length = np.argsort(pc.binary_length(names).to_numpy(), kind="stable")
    return np.append(np.argsort(by_length), -1).astype(np.int32)[indices]


def look_up(column: pa.ChunkedArray | pa.Array, names: pa.Array) -> Indices:
    """The index of each row in `names`, or -1."""
    return np.asarray(pc.index_in(column, names).fill_null(-1))
