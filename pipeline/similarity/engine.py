"""Exact similarities between all pairs of a matrix's rows, for several measures in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.heap import ENTRY
from nightrec.pipeline.compute.intrinsics import BATCH
from nightrec.pipeline.similarity.bands import meet_in_turns
from nightrec.pipeline.similarity.heaps import Heaps
from nightrec.pipeline.similarity.kernel import find_by_columns, find_in_lanes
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
from nightrec.pipeline.similarity.pairs import SMALL, table_of_terms
from nightrec.pipeline.similarity.selection import CRITERIA, Job, Others
from nightrec.pipeline.similarity.sums import STRIP, zeroed_strips, zeroed_sums

# These change the speed and never the result. They come from timing the benchmark's shapes.
# A tile's sums should fit the cache, unless that cuts the columns into runs too short to pay.
_TILE_BYTES = 24 * 1024
_SHORTEST_RUN = 40
# Looking at every other row beats listing those met, once a row's work is this share of their number.
_DENSE_SHARE = {Needs.OVERLAP: 0.12, Needs.DOT: 0.25, Needs.VALUES: 0.8}
# Meeting each pair once halves the sums, but heaps that fill side by side cannot guess their bars.
_STEPS_PER_HEAP_PLACE = 300
_NARROWEST_BAND = 1024
_LEAST_BANDS, _MOST_BANDS = 3, 16  # per thread
# What lanes cost, counted in visits to a shared column: per entry and group of lanes, and per pair.
_LANE_COSTS = 5.0, 1.5
_LANE_TILE = 256
# Less work than this is not worth compiling another kernel for. The most general one does it.
_LEAST_WORK_TO_SPECIALISE = 2e6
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

    @property
    def criteria(self) -> tuple[Any, ...]:
        position = list(MEASURES).index(self.measure)
        over_values = MEASURES[self.measure].needs is Needs.VALUES
        return position, over_values, self.neighbors is None, self.min_overlap, self.shrinkage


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
        self._criteria = np.array([search.criteria for search in searches], CRITERIA)
        self._is_symmetric = (norms is None or norms[0] is norms[1]) and all(
            each.neighbors for each in searches
        )
        self._width = max(MEASURES[search.measure].needs for search in searches)
        if _is_small(matrix):
            self._width, values = Needs.VALUES, Values(matrix.data.astype(np.float64), 1.0, False, True)
        elif self._width is Needs.OVERLAP:
            values = Values(np.ones(matrix.nnz, np.int8), 1.0, True, False)
        else:
            values = compact(matrix.data)
        matrix = type(matrix)((values.numbers, matrix.indices, matrix.indptr), shape=matrix.shape)
        by_row, by_column = matrix.tocsr(), matrix.tocsc()
        rows, columns = Ragged.of(by_row), Ragged.of(by_column)
        self._work, squares = measure_rows(rows, by_row.data, 1 / values.unit, np.diff(columns.starts))
        # No sum exceeds the largest row's sum of squares.
        self._precision = np.float32 if values.are_whole and squares.max() < _EXACT_IN_FLOAT32 else np.float64
        # The largest value, if all of them fit a byte.
        largest = int(np.abs(matrix.data).max(initial=1)) if matrix.dtype == np.int8 else None
        self._lane_entries = self._plan_lanes(matrix.nnz, largest)
        self._counter: Any
        self._counter, entries_at_once = self._precision, matrix.shape[1] + 1
        if largest and largest <= SMALL:
            self._counter, entries_at_once = np.int16, _room(np.int16, largest)
        tile_size = _LANE_TILE if self._lane_entries else self._plan_tile(matrix)
        tiles = -(-count // tile_size)
        starts, members, member_values = cut_into_tiles(
            columns, by_column.data, tile_size, 0 if self._lane_entries else tiles
        )
        norms_as_x, norms_as_y = norms or (np.sqrt(squares) * values.unit,) * 2
        padding = 0, tiles * tile_size - count
        self._matrix = Matrix(
            rows=rows,
            row_values=by_row.data,
            unit=values.unit,
            has_missing=values.has_missing,
            entries_at_once=entries_at_once,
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
        if band := self._plan_bands(room, compute):
            return self._each_pair_once(np.split(rows, rows[band::band]), compute)
        if self._lane_entries:  # a group of lanes costs the same, however few are in use
            blocks = compute.split(rows, room * _BYTES_PER_NEIGHBOR, multiple_of=LANES[self._width])
        else:
            blocks = compute.split(rows, room * _BYTES_PER_NEIGHBOR, self._work + 20 * room)
        return compute.map(self.block, blocks)

    def matrix(self, compute: Compute) -> csr_array:
        """The scores of the first search, a row of neighbours for each row."""
        return neighbor_matrix((found[0] for found in self.run(compute)), len(self._work))

    def block(self, rows: Indices) -> list[Neighbors]:
        heaps = Heaps.empty(rows, self.most_neighbors(rows))
        self._meet(heaps, 0, len(self._work))
        return self._drain(heaps)

    def most_neighbors(self, rows: Indices) -> Indices:
        """The most that each search can find for each row."""
        others = len(self._work) - 1
        wanted = [[min(search.neighbors or others, others)] for search in self.searches]
        return np.minimum(wanted, (self._work[rows] - self._matrix.sizes[rows]).astype(np.int64)).clip(1)

    def _each_pair_once(self, bands: list[Indices], compute: Compute) -> Iterator[list[Neighbors]]:
        """A band meets itself and the later bands, whose heaps keep what is good for them too."""
        heaps = {n: Heaps.empty(rows, self.most_neighbors(rows)) for n, rows in enumerate(bands)}

        def meet(own: int, other: int) -> None:
            first, last = int(bands[other][0]), int(bands[other][-1]) + 1
            self._meet(heaps[own], first, last, heaps[other] if other > own else None)

        return (self._drain(heaps.pop(own)) for own in meet_in_turns(len(bands), meet, compute))

    def _drain(self, heaps: Heaps) -> list[Neighbors]:
        return [heaps.drain(number, search.shrinkage) for number, search in enumerate(self.searches)]

    def _meet(self, own: Heaps, first: int, last: int, theirs: Heaps | None = None) -> None:
        matrix, width, size = self._matrix, self._width, self._matrix.tile_size + BATCH
        offsets, strips = np.arange(size).astype(np.uint16), zeroed_strips(size, self._precision)
        guesses, floors = np.zeros((2, len(self.searches)))
        meeting = own, first, last, theirs is not None, theirs or own
        job = Job(self._criteria, *meeting, offsets, strips, guesses, floors)
        if self._lane_entries:
            # One more cache line per lane, or all lanes would compete for the same place in the cache.
            shape = LANES[width], matrix.tile_size + 16 // width
            sums = zeroed_sums(shape[0] * shape[1], width, self._precision).reshape(shape)
            find_in_lanes(matrix, job, Lanes.of(matrix, width, self._precision, self._lane_entries), sums)
        else:
            sums, met_sums = (zeroed_sums(size, width, self._counter) for _ in range(2))
            bars = np.zeros((len(self.searches), size + STRIP), np.float32)
            met = Others(offsets.copy(), met_sums, np.zeros(size, np.float32), np.zeros(size), bars, 0)
            meets_most = self._work[own.rows] > _DENSE_SHARE[width] * len(self._work)
            table = table_of_terms(width) if self._counter is np.int16 else None
            find_by_columns(matrix, job, np.argsort(-matrix.sizes[own.rows]), meets_most, sums, met, table)

    def _plan_bands(self, room: Indices, compute: Compute) -> int:
        """The rows in a band; 0 if meeting each pair only once is impossible, or would be slower."""
        count, tile = len(self._work), self._matrix.tile_size
        band = tile * max(1, count // (_MOST_BANDS * compute.threads * tile))
        fits = not compute.dask_address and room.sum() * ENTRY.itemsize < compute.memory_limit / 4
        pays = (
            count > _LEAST_BANDS * compute.threads * band
            and band >= _NARROWEST_BAND
            and self._work.sum() > _STEPS_PER_HEAP_PLACE * room.sum()
        )
        return band if self._is_symmetric and fits and pays else 0

    def _plan_lanes(self, entries: int, largest: int | None) -> int:
        """How many entries the lanes can sum at once; 0 if they cannot be used, or would be slower."""
        if self._width not in LANES or not largest or not entries:
            return 0
        rows, per_entry, per_pair = len(self._work), *_LANE_COSTS
        cost = -(-rows // LANES[self._width]) * entries * per_entry + rows**2 * per_pair
        if self._work.sum() < max(cost, _LEAST_WORK_FOR_LANES):
            return 0
        return _room(COUNTERS[self._width], largest)

    def _plan_tile(self, matrix: Any) -> int:
        rows, typical_column = len(self._work), self._work.sum() / max(matrix.nnz, 1)
        for_cache = -(-rows * self._width * np.dtype(self._counter).itemsize // _TILE_BYTES)
        tiles = max(int(min(for_cache, typical_column / _SHORTEST_RUN)), -(-rows // LARGEST_TILE))
        return -(-rows // (tiles * BATCH)) * BATCH


def _is_small(matrix: Any) -> bool:
    if matrix.nnz > _LEAST_WORK_TO_SPECIALISE / 20:
        return False
    return bool((np.diff(matrix.tocsc().indptr) ** 2.0).sum() < _LEAST_WORK_TO_SPECIALISE)


def _room(counter: Any, largest: int) -> int:
    """How many products of two values a counter of this type can add up."""
    return int(np.iinfo(counter).max) // largest**2
