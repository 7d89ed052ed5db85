"""Exact similarities between all pairs of a matrix's rows, for several measures in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged, ranks_within
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.heap import ENTRY
from nightrec.pipeline.similarity.kernel import Job, find_by_columns, find_in_lanes
from nightrec.pipeline.similarity.lanes import COUNTERS, LANES, Lanes
from nightrec.pipeline.similarity.layout import (
    LARGEST_TILE,
    Matrix,
    Values,
    compact,
    cut_into_tiles,
    measure_rows,
)
from nightrec.pipeline.similarity.measures import MEASURES, Needs
from nightrec.pipeline.similarity.neighbors import Neighbors, neighbor_matrix
from nightrec.pipeline.similarity.selection import BATCH, CRITERIA
from nightrec.pipeline.similarity.sums import zeroed_sums

# These change the speed and never the result. They come from timing the benchmark's shapes.
# A tile's sums should fit the cache, unless that cuts the columns into runs too short to pay.
_TILE_BYTES = 128 * 1024
_SHORTEST_RUN = 100
# Looking at every other row beats listing those met, once a row's work is this share of their number
# for each sum.
_DENSE_SHARE = 0.12
# What lanes cost, counted in visits to a shared column: per entry and group of lanes, and per pair.
_LANE_COSTS = 5.0, 1.5
_LANE_TILE = 256
# Less work than this is not worth compiling another kernel for.
_LEAST_WORK_FOR_LANES = 1e7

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
        self.searches, count = searches, matrix.shape[0]
        self._width = max(MEASURES[search.measure].needs for search in searches)
        has_values = self._width is not Needs.OVERLAP
        values = (
            compact(matrix.data) if has_values else Values(np.ones(matrix.nnz, np.int8), 1.0, True, False)
        )
        matrix = type(matrix)((values.numbers, matrix.indices, matrix.indptr), shape=matrix.shape)
        by_row, by_column = matrix.tocsr(), matrix.tocsc()
        rows, columns = Ragged.of(by_row), Ragged.of(by_column)
        self._work, squares = measure_rows(rows, by_row.data, 1 / values.unit, np.diff(columns.starts))
        # No sum exceeds the largest row's sum of squares.
        self._precision = np.float32 if values.are_whole and squares.max() < _EXACT_IN_FLOAT32 else np.float64
        self._entries_at_once = self._plan_lanes(matrix)
        tile_size = _LANE_TILE if self._entries_at_once else self._plan_tile(matrix)
        tiles = -(-count // tile_size)
        starts, members, member_values = cut_into_tiles(
            columns, by_column.data, tile_size, 0 if self._entries_at_once else tiles
        )
        norms_as_x, norms_as_y = norms or (np.sqrt(squares) * values.unit,) * 2
        padding = 0, tiles * tile_size - count
        self._matrix = Matrix(
            rows=rows,
            row_values=by_row.data,
            unit=values.unit,
            has_missing=values.has_missing,
            tile_size=tile_size,
            starts=starts,
            members=members,
            member_values=member_values,
            sizes=np.pad(np.diff(rows.starts).astype(np.float32), padding),
            norms_as_y=np.pad(norms_as_y.astype(np.float64), padding),
            norms_as_x=norms_as_x.astype(np.float64),
            eligible=np.ones(count, bool) if eligible is None else eligible,
            reads_sizes=any(MEASURES[search.measure].reads_sizes for search in searches),
            reads_norms=any(MEASURES[search.measure].reads_norms for search in searches),
        )

    def run(self, compute: Compute) -> Iterator[list[Neighbors]]:
        """Every row's neighbours, block by block, one `Neighbors` per search."""
        rows = np.arange(len(self._work), dtype=np.int32)
        room = self.most_neighbors(rows).sum(axis=0)
        if self._entries_at_once:  # a group of lanes costs the same, however few are in use
            blocks = compute.split(rows, room * _BYTES_PER_NEIGHBOR, multiple_of=LANES[self._width])
        else:
            blocks = compute.split(rows, room * _BYTES_PER_NEIGHBOR, self._work + 20 * room)
        return compute.map(self.block, blocks)

    def matrix(self, compute: Compute) -> csr_array:
        """The scores of the first search, a row of neighbours for each row."""
        return neighbor_matrix((found[0] for found in self.run(compute)), len(self._work))

    def block(self, rows: Indices) -> list[Neighbors]:
        room = self.most_neighbors(rows)
        criteria = [
            (list(MEASURES).index(each.measure), each.neighbors is None, each.min_overlap, each.shrinkage)
            for each in self.searches
        ]
        starts, kept = np.append(0, np.cumsum(room)), np.zeros(room.shape, np.int64)
        job = Job(
            rows.astype(np.int32),
            np.array(criteria, CRITERIA),
            np.empty(starts[-1], ENTRY),
            starts,
            kept.ravel(),
            np.zeros(len(criteria)),
        )
        self._find(job)
        return [
            _unpack(
                search,
                job.rows,
                counts,
                job.entries.take(np.repeat(first - 1, counts) + ranks_within(counts)),
            )
            for search, first, counts in zip(
                self.searches, starts[:-1].reshape(room.shape), kept, strict=True
            )
        ]

    def most_neighbors(self, rows: Indices) -> Indices:
        """The most that each search can find for each row."""
        others = len(self._work) - 1
        wanted = [[min(search.neighbors or others, others)] for search in self.searches]
        return np.minimum(wanted, (self._work[rows] - self._matrix.sizes[rows]).astype(np.int64)).clip(1)

    def _find(self, job: Job) -> None:
        matrix, width = self._matrix, self._width
        if self._entries_at_once:
            # One more cache line per lane, or all lanes would compete for the same place in the cache.
            shape = LANES[width], matrix.tile_size + 16 // width
            sums = zeroed_sums(shape[0] * shape[1], width, self._precision).reshape(shape)
            find_in_lanes(matrix, job, Lanes.of(matrix, width, self._precision, self._entries_at_once), sums)
        else:
            sums, met_sums = (zeroed_sums(matrix.tile_size + BATCH, width, self._precision) for _ in range(2))
            meets_most = self._work[job.rows] > _DENSE_SHARE * width * len(self._work)
            find_by_columns(matrix, job, np.argsort(matrix.sizes[job.rows]), meets_most, sums, met_sums)

    def _plan_lanes(self, matrix: Any) -> int:
        """How many entries the lanes can sum at once; 0 if they cannot be used, or would be slower."""
        if self._width not in LANES or matrix.dtype != np.int8 or not matrix.nnz:
            return 0
        rows, per_entry, per_pair = len(self._work), *_LANE_COSTS
        cost = -(-rows // LANES[self._width]) * matrix.nnz * per_entry + rows**2 * per_pair
        if self._work.sum() < max(cost, _LEAST_WORK_FOR_LANES):
            return 0
        return int(np.iinfo(COUNTERS[self._width]).max) // max(1, int(np.abs(matrix.data).max()) ** 2)

    def _plan_tile(self, matrix: Any) -> int:
        rows, typical_column = len(self._work), self._work.sum() / max(matrix.nnz, 1)
        for_cache = -(-rows * self._width * np.dtype(self._precision).itemsize // _TILE_BYTES)
        tiles = max(int(min(for_cache, typical_column / _SHORTEST_RUN)), -(-rows // LARGEST_TILE))
        return -(-rows // (tiles * BATCH)) * BATCH


def _unpack(search: Search, rows: Indices, counts: Indices, entries: Any) -> Neighbors:
    similarities, overlaps = entries["value"].copy(), entries["overlap"].copy()
    scores = similarities * (overlaps / (overlaps + search.shrinkage))
    return Neighbors(rows, counts, entries["index"].copy(), scores, similarities, overlaps)
