"""Exact similarities between all pairs of a matrix's rows, for several measures in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.arrays import Floats, Indices, Mask, Ragged, ranks_within
from pipeline.compute.blocks import Compute
from pipeline.compute.heap import ENTRY
from pipeline.similarity.kernel import CRITERIA, Found, describe_rows, find_neighbors, find_tile_starts
from pipeline.similarity.measures import MEASURES, Needs
from pipeline.similarity.neighbors import Neighbors
from pipeline.similarity.pairs import Matrix
from pipeline.similarity.sums import zeroed_sums

# A tile's sums should fit the first-level cache, unless that cuts the columns into runs too short to pay.
_TILE_BYTES = 24 * 1024
_SHORTEST_RUN = 48
# Looking at every other row beats listing those met once a row's work is this share of their number.
_DENSE_SHARE = 0.15
# Single precision holds whole numbers up to this exactly.
_EXACT_IN_FLOAT32 = 2**24
# An entry, and the arrays and table rows that are made from it.
_BYTES_PER_NEIGHBOR = 6 * ENTRY.itemsize


@dataclass(frozen=True)
class Search:
    """Ranks by `similarity × overlap / (overlap + shrinkage)`, then by index.

    It keeps the best `neighbors` that score above 0 or, given None, every pair that has the overlap.
    """

    measure: str
    neighbors: int | None
    min_overlap: int = 1
    shrinkage: float = 0.0


class AllPairs:
    def __init__(
        self,
        matrix: Any,
        searches: Sequence[Search],
        eligible: Mask | None = None,
        norms: tuple[Floats, Floats] | None = None,
    ) -> None:
        """`matrix` is CSR or CSC with sorted indices; a stored 0 is a rating, and NaN one with no value.

        Only `eligible` rows become neighbours. `norms` replaces cosine's, for the row and for the neighbour.
        """
        self.searches = searches
        self._width = max(MEASURES[search.measure].needs for search in searches)
        by_row, by_column = matrix.tocsr(), matrix.tocsc()
        rows, columns, count = Ragged.of(by_row), Ragged.of(by_column), matrix.shape[0]
        # work[row]: how often the row meets a row in one of its columns.
        self.work, squares, has_missing, in_quarters = describe_rows(
            rows, by_row.data, np.diff(columns.starts)
        )
        # No sum exceeds the largest row's sum of squares, in sixteenths.
        is_exact = in_quarters and 16 * squares.max(initial=0) < _EXACT_IN_FLOAT32
        self._precision = np.float32 if is_exact or self._width is Needs.OVERLAP else np.float64
        tiles = self._count_tiles(count, by_row.nnz)
        tile_size = max(1, -(-count // tiles))
        norms_as_x, norms_as_y = norms or (np.sqrt(squares),) * 2
        self._matrix = Matrix(
            rows=rows,
            row_values=by_row.data.astype(self._precision, copy=False),
            column_rows=columns.members,
            column_values=by_column.data.astype(self._precision, copy=False),
            tile_starts=find_tile_starts(columns, tile_size, tiles),
            tile_size=tile_size,
            has_missing=has_missing and self._width is not Needs.OVERLAP,
            sizes=np.diff(rows.starts).astype(np.float64),
            norms_as_x=norms_as_x.astype(np.float64),
            norms_as_y=norms_as_y.astype(np.float64),
            eligible=np.ones(count, bool) if eligible is None else eligible,
        )

    def run(self, compute: Compute) -> Iterator[list[Neighbors]]:
        """Every row's neighbours, block by block, one `Neighbors` per search."""
        rows = np.arange(len(self.work), dtype=np.int32)
        room = self.most_neighbors(rows).sum(axis=0)
        return compute.map(self.block, compute.split(rows, room * _BYTES_PER_NEIGHBOR, self.work + 20 * room))

    def block(self, rows: Indices) -> list[Neighbors]:
        rows = rows.astype(np.int32)
        room = self.most_neighbors(rows).ravel()
        found = Found(
            np.empty(room.sum(), ENTRY), np.append(0, np.cumsum(room)), np.zeros(len(room), np.int64)
        )
        criteria = np.array(
            [
                (list(MEASURES).index(each.measure), each.neighbors is None, each.min_overlap, each.shrinkage)
                for each in self.searches
            ],
            CRITERIA,
        )
        meets_most = self.work[rows] > _DENSE_SHARE * len(self.work)
        sums = zeroed_sums(self._matrix.tile_size, self._width, self._precision)
        find_neighbors(self._matrix, rows, meets_most, criteria, sums, found)
        slots = zip(
            found.starts[:-1].reshape(len(criteria), -1), found.sizes.reshape(len(criteria), -1), strict=True
        )
        return [
            _unpack(
                search, rows, counts, found.entries.take(np.repeat(starts - 1, counts) + ranks_within(counts))
            )
            for search, (starts, counts) in zip(self.searches, slots, strict=True)
        ]

    def most_neighbors(self, rows: Indices) -> Indices:
        """The most that each search can find for each row."""
        others = len(self.work) - 1
        wanted = [[min(search.neighbors or others, others)] for search in self.searches]
        return np.minimum(wanted, (self.work[rows] - self._matrix.sizes[rows]).astype(np.int64)).clip(1)

    def _count_tiles(self, rows: int, entries: int) -> int:
        for_cache = -(-rows * self._width * np.dtype(self._precision).itemsize // _TILE_BYTES)
        return max(1, int(min(for_cache, self.work.sum() / max(entries, 1) / _SHORTEST_RUN)))


def _unpack(search: Search, rows: Indices, counts: Indices, entries: Any) -> Neighbors:
    similarities, overlaps = entries["value"].copy(), entries["overlap"].copy()
    scores = similarities * (overlaps / (overlaps + search.shrinkage))
    return Neighbors(rows, counts, entries["index"].copy(), scores, similarities, overlaps)
