"""The compiled loop: a block of rows in, each row's best neighbours out.

The other rows are taken a tile at a time, so that their sums stay in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Floats, Indices, Mask, Ragged
from pipeline.compute.heap import PRECISION, Heap, bar, offer, sort_best_first
from pipeline.compute.kernels import inlined, kernel
from pipeline.similarity.pairs import Matrix, add_row, apply_measure, careful_pair, quick_pair
from pipeline.similarity.sums import clear

# Pairs are screened this many at a time against the bar, which rises in between.
_SCREEN = 256

CRITERIA = np.dtype(
    [("measure", "i8"), ("keeps_all", "?"), ("min_overlap", "f8"), ("shrinkage", "f8")], align=True
)


class Found(NamedTuple):
    """One heap per search and row of the block, laid end to end."""

    entries: Heap
    starts: Indices
    sizes: Indices


@kernel
def find_neighbors(
    matrix: Matrix, rows: Indices, meets_most: Mask, searches: Any, sums: Any, found: Found
) -> None:
    """`meets_most` marks the rows that overlap so many others that it is quicker to look at them all."""
    met = np.empty(matrix.tile_size + 1, np.uint32)
    is_met = np.zeros(matrix.tile_size, np.bool_)
    hopeful = np.empty(_SCREEN, np.uint32)
    flags = np.zeros(_SCREEN, np.uint8)
    for tile in range(len(matrix.tile_starts) - 1):
        first = tile * matrix.tile_size
        length = min(matrix.tile_size, len(matrix.sizes) - first)
        for position, row in enumerate(rows):
            add_row(matrix, row, tile, sums)
            dense = meets_most[position]
            count = length if dense else _list_met(matrix, row, tile, met, is_met)
            for start in range(0, count, _SCREEN):
                stop = min(start + _SCREEN, count)
                for number, search in enumerate(searches):
                    slot = number * len(rows) + position
                    heap = found.entries[found.starts[slot] : found.starts[slot + 1]]
                    size = found.sizes[slot]
                    least = bar(heap, size, PRECISION / 2)
                    if dense:
                        passed = _screen_run(
                            matrix, row, first, start, stop, sums, search, least, flags, hopeful
                        )
                    else:
                        passed = _screen_listed(
                            matrix, row, first, met[start:stop], sums, search, least, hopeful
                        )
                    for place in hopeful[:passed]:
                        size = _consider(matrix, row, first, place, sums, search, heap, size)
                    found.sizes[slot] = size
            if dense:
                for place in range(length):
                    clear(sums, place)
            else:
                for place in met[:count]:
                    clear(sums, place)
                    is_met[place] = False
    for slot, size in enumerate(found.sizes):
        sort_best_first(found.entries[found.starts[slot] :], size)


@inlined
def _list_met(matrix: Matrix, row: int, tile: int, met: Indices, is_met: Mask) -> int:
    """List the tile's rows that share a column with `row`."""
    first, count = np.uint64(tile * matrix.tile_size), np.uint64(0)
    for column in matrix.rows.members[matrix.rows.starts[row] : matrix.rows.starts[row + 1]]:
        others = matrix.column_rows[matrix.tile_starts[tile, column] : matrix.tile_starts[tile + 1, column]]
        for n in range(len(others)):
            place = others[n] - first
            met[count] = place
            count += np.uint64(not is_met[place])
            is_met[place] = True
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _may_reach(
    sums: Any, place: int, size_x: float, size_y: float, norms: float, search: Any, least: float
) -> bool:
    """Whether a pair may score above `least`. It neither divides nor branches, so it vectorises."""
    measure, keeps_all, min_overlap, shrinkage = search
    pair, doubtful = quick_pair(sums, place, size_x, size_y, norms)
    numerator, denominator, overlap = apply_measure(measure, pair)
    needed = least * (overlap + shrinkage)
    reaches = (numerator * overlap > needed * denominator) | (doubtful & (overlap > needed)) | keeps_all
    return reaches & (overlap >= min_overlap)  # type: ignore[no-any-return]


@inlined
def _screen_run(
    matrix: Matrix, row: int, first: int, start: int, stop: int, sums: Any, search: Any, least: float,
    flags: Indices, hopeful: Indices,
) -> int:  # fmt: skip
    size, norm = matrix.sizes[row], matrix.norms_as_x[row]
    sizes, norms = matrix.sizes[first + start :], matrix.norms_as_y[first + start :]
    wanted = search.measure, search.keeps_all, search.min_overlap, search.shrinkage
    for n in range(stop - start):
        flags[n] = _may_reach(sums, start + n, size, sizes[n], norm * norms[n], wanted, least)
    # Few pass, so the flags are read eight at a time.
    words, passed = flags.view(np.uint64), 0
    for word in range((stop - start + 7) // 8):
        if words[word]:
            for n in range(8 * word, min(8 * word + 8, stop - start)):
                hopeful[passed] = start + n
                passed += flags[n]
    return passed


@inlined
def _screen_listed(
    matrix: Matrix,
    row: int,
    first: int,
    places: Indices,
    sums: Any,
    search: Any,
    least: float,
    hopeful: Indices,
) -> int:
    size, norm = matrix.sizes[row], matrix.norms_as_x[row]
    sizes, norms = matrix.sizes[first:], matrix.norms_as_y[first:]
    wanted = search.measure, search.keeps_all, search.min_overlap, search.shrinkage
    passed = 0
    for n in range(len(places)):
        place = places[n]
        hopeful[passed] = place
        passed += _may_reach(sums, place, size, sizes[place], norm * norms[place], wanted, least)
    return passed


@inlined
def _consider(
    matrix: Matrix, row: int, first: int, place: int, sums: Any, search: Any, heap: Heap, size: int
) -> int:
    other = first + place
    if other == row or not matrix.eligible[other]:
        return size
    norms = matrix.norms_as_x[row] * matrix.norms_as_y[other]
    pair, doubtful = quick_pair(sums, place, matrix.sizes[row], matrix.sizes[other], norms)
    if doubtful:
        pair = careful_pair(matrix, row, other, pair)
    numerator, denominator, overlap = apply_measure(search.measure, pair)
    similarity = numerator / denominator if denominator > 0 else 0.0
    score = similarity * (overlap / (overlap + search.shrinkage))
    if score > PRECISION / 2 or search.keeps_all:
        return offer(heap, size, score, other, similarity, int(overlap))
    return size


@kernel
def find_tile_starts(columns: Ragged, tile_size: int, tiles: int) -> Indices:
    starts = np.empty((tiles + 1, len(columns.starts) - 1), np.uint32)
    for column in range(starts.shape[1]):
        entry = columns.starts[column]
        for tile in range(tiles):
            while entry < columns.starts[column + 1] and columns.members[entry] < tile * tile_size:
                entry += np.uint32(1)
            starts[tile, column] = entry
        starts[tiles, column] = columns.starts[column + 1]
    return starts


@kernel
def describe_rows(rows: Ragged, values: Floats, column_sizes: Indices) -> tuple[Floats, Floats, bool, bool]:
    """Each row's work and sum of squares; whether any value is missing; whether all are whole quarters."""
    work, squares = np.zeros(len(rows.starts) - 1), np.zeros(len(rows.starts) - 1)
    has_missing, in_quarters = False, True
    for row in range(len(work)):
        meetings, square = 0, 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            missing = np.isnan(values[entry])
            value = 1.0 if missing else values[entry]
            has_missing |= missing
            in_quarters &= value * 4 == np.rint(value * 4)
            meetings += column_sizes[rows.members[entry]]
            square += value * value
        work[row], squares[row] = meetings, square
    return work, squares, has_missing, in_quarters
