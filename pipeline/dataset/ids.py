"""Text to indices, numbered in bytewise order so that nothing depends on the order of the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices


def number(*columns: pa.ChunkedArray, also: pa.ChunkedArray | None = None) -> tuple[pa.Array, Indices]:
    """The distinct values, `also`'s too, sorted; and the index of each row of the columns, -1 if null."""
    encoded = [pc.dictionary_encode(column).combine_chunks() for column in columns]
    values = [each.dictionary for each in encoded] + (
        [] if also is None else [pc.unique(also).cast(pa.string())]
    )
    names = pc.unique(pa.chunked_array(values, pa.string())).drop_null().sort()
    indices = [
        np.append(look_up(each.dictionary, names), np.int32(-1))[each.indices.fill_null(-1).to_numpy()]
        for each in encoded
    ]
    return names, np.concatenate(indices)


def number_naturally(column: pa.ChunkedArray) -> Indices:
    """Each row's place among the distinct values, with 9 before 10; -1 if null."""
    names, indices = number(column)
    by_length = np.argsort(pc.binary_length(names).to_numpy(), kind="stable")
    return np.append(np.argsort(by_length), -1).astype(np.int32)[indices]


def look_up(column: pa.ChunkedArray | pa.Array, names: pa.Array) -> Indices:
    """The index of each row in `names`, or -1."""
    return np.asarray(pc.index_in(column, names).fill_null(-1))
