"""Text to indices, numbered in bytewise order so that nothing depends on the order of the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices


def number(*columns: pa.ChunkedArray) -> tuple[pa.Array, Indices]:
    """The distinct values of all the columns, sorted, and the index of each row of the first."""
    encoded = pc.dictionary_encode(columns[0]).combine_chunks()
    names = pc.unique(
        pa.chunked_array([encoded.dictionary, *(pc.unique(c) for c in columns[1:])], pa.string())
    )
    names = names.sort()
    return names, look_up(encoded.dictionary, names)[encoded.indices.to_numpy()]


def look_up(column: pa.ChunkedArray | pa.Array, names: pa.Array) -> Indices:
    """The index of each row in `names`, or -1."""
    return np.asarray(pc.index_in(column, names).fill_null(-1))
