"""A matrix as the kernels want it: by row, and by tile and column, in the smallest types that are exact."""

from typing import Any, NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged
from nightrec.pipeline.compute.kernels import kernel

# Rows are numbered within their tile in 16 bits.
LARGEST_TILE = 2**16
# Twice this, plus one, still fits a byte.
_MOST_STEPS = 63


class Matrix(NamedTuple):
    rows: Ragged
    row_values: Any  # in multiples of `unit`; NaN stands for a missing value
    unit: float
    has_missing: bool
    entries_at_once: int  # as many of a row's as the sums can take without overflowing
    # The rows of tile t that have column c are members[starts[t, c] : starts[t, c + 1]].
    tile_size: int
    starts: Indices
    members: Indices
    member_values: Any
    # Per row. The first two are padded to a whole number of tiles.
    sizes: Floats
    norms_as_y: Floats
    norms_as_x: Floats
    eligible: Mask
    # Whether any formula needs them fetched.
    reads_sizes: bool
    reads_norms: bool


class Values(NamedTuple):
    numbers: Any  # in multiples of `unit`
    unit: float
    are_whole: bool
    has_missing: bool


def compact(values: Floats) -> Values:
    """Most ratings are a few steps of 1, 1/2 or 1/4, and fit a byte. The less memory, the more speed."""
    has_missing, largest, in_quarters, quarter_bits = _survey(values)
    if not in_quarters or largest > 2**20:
        return Values(values.astype(np.float64, copy=False), 1.0, False, has_missing)
    unit = 0.25 if quarter_bits & 1 else 0.5 if quarter_bits & 2 else 1.0
    kind = np.float32 if has_missing or largest > _MOST_STEPS * unit else np.int8
    return Values(
        np.multiply(values, 1 / unit, np.empty(len(values), kind), casting="unsafe"), unit, True, has_missing
    )


@kernel
def _survey(values: Floats) -> tuple[bool, float, bool, int]:
    has_missing, largest, in_quarters, quarter_bits = False, 0, True, 0
    for n in range(len(values)):
        has_missing |= np.isnan(values[n])
        quarters = 4.0 if np.isnan(values[n]) else min(abs(4.0 * values[n]), 2.0**30)
        whole = int(np.int32(quarters))
        in_quarters &= quarters == whole
        largest, quarter_bits = max(largest, whole), quarter_bits | whole
    return has_missing, largest / 4, in_quarters, quarter_bits


@kernel
def measure_rows(rows: Ragged, values: Any, one: float, column_sizes: Indices) -> tuple[Floats, Floats]:
    """Per row: how often it meets a row in one of its columns; and Σx², a missing value counting as `one`."""
    work, squares = np.zeros(len(rows.starts) - 1), np.zeros(len(rows.starts) - 1)
    for row in range(len(work)):
        meetings, square = 0, 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            meetings += column_sizes[rows.members[entry]]
            square += (one if np.isnan(values[entry]) else np.float64(values[entry])) ** 2
        work[row], squares[row] = meetings, square
    return work, squares


@kernel
def cut_into_tiles(columns: Ragged, values: Any, tile_size: int, tiles: int) -> tuple[Indices, Indices, Any]:
    """`Matrix`'s starts, members and member_values."""
    starts = np.empty((tiles, len(columns.starts)), np.uint32)
    members, member_values = np.empty(len(values), np.uint16), np.empty_like(values)
    cursors, written, one = columns.starts.copy(), np.uint64(0), np.uint64(1)
    for tile in range(tiles):
        first = tile * tile_size
        for column in range(len(columns.starts) - 1):
            starts[tile, column], entry, end = written, np.uint64(cursors[column]), columns.starts[column + 1]
            while entry < end and columns.members[entry] < first + tile_size:
                members[written], member_values[written] = columns.members[entry] - first, values[entry]
                entry, written = entry + one, written + one
            cursors[column] = entry
        starts[tile, -1] = written
    return starts, members, member_values
