"""Names for the kinds of array that the numeric code passes around, and a few moves on sparse ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


class Ragged(NamedTuple):
    """A sparse matrix's pattern, for kernels. Unsigned, so Numba need not allow for negative indices."""

    starts: NDArray[np.uint32]
    members: NDArray[np.uint32]

    @classmethod
    def of(cls, matrix: Any) -> Ragged:
        starts, members = (each.astype(np.int32, copy=False) for each in (matrix.indptr, matrix.indices))
        return cls(starts.view(np.uint32), members.view(np.uint32))


def pattern(rows: Indices, columns: Indices, shape: tuple[int, int]) -> csr_array:
    """A matrix with a 1 wherever a (row, column) is given, however often."""
    places = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    return csr_array((np.ones(len(rows), bool), places), shape=shape).astype(np.float32)


def from_lists(counts: Indices, columns: Indices, values: NDArray[Any], width: int) -> csr_array:
    """A row for each of several lists laid end to end."""
    return csr_array(
        (values, columns, np.append(0, np.cumsum(counts)).astype(np.int32)), shape=(len(counts), width)
    )


def values_at(matrix: csr_array, columns: Indices) -> NDArray[Any]:
    """`columns` has a row for each row of the matrix."""
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return np.asarray(matrix[rows, columns.ravel()].reshape(columns.shape))


def with_values(matrix: csr_array, values: NDArray[Any]) -> csr_array:
    """The same stored entries, with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def keep_entries(matrix: csr_array, keep: Mask) -> csr_array:
    """The stored entries where `keep` holds. Unlike SciPy's own arithmetic, this keeps zeros."""
    kept = np.flatnonzero(keep)
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def entry_rows(matrix: csr_array) -> Indices:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def ranks_within(counts: Indices) -> Indices:
    """1, 2, … within each of several lists laid end to end."""
    ranks: Indices = np.arange(1, counts.sum() + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks
