"""The inverse of a symmetric, positive definite matrix, by the sweep operator.

LAPACK's own would round differently for each number of cores. Here the products have fixed shapes, and any
number of threads share them out.
"""

from functools import partial

import numpy as np

from nightrec.pipeline.arrays import Floats, slices
from nightrec.pipeline.compute.blocks import Compute

# Wider panels multiply faster, and waste more work along the diagonal.
_PANEL = 256


def invert(lower_triangle: Floats, diagonal: Floats, compute: Compute) -> Floats:
    """Of the matrix that has these entries below its diagonal, and those on it."""
    matrix = lower_triangle.copy()
    np.fill_diagonal(matrix, diagonal)
    panels = slices(len(matrix), _PANEL)
    with compute.team() as each:
        for pivot in panels:
            inverse = np.linalg.inv(_symmetric(matrix[pivot, pivot])).astype(matrix.dtype)
            column = np.vstack([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
            each(partial(_sweep, matrix, pivot, inverse, column), [p for p in panels[::-1] if p != pivot])
            matrix[pivot, pivot] = -inverse
        each(partial(_mirror, matrix), panels[::-1])
    return matrix


def _sweep(matrix: Floats, pivot: slice, inverse: Floats, column: Floats, rows: slice) -> None:
    swept = column[rows] @ inverse
    matrix[rows, : rows.stop] -= swept @ column[: rows.stop].T
    if rows.start > pivot.start:
        matrix[rows, pivot] = swept
    else:
        matrix[pivot, rows] = swept.T


def _mirror(matrix: Floats, rows: slice) -> None:
    """The sweeps leave the lower triangle of the inverse's negative."""
    matrix[rows, : rows.stop] *= -1
    matrix[: rows.start, rows] = matrix[rows, : rows.start].T
    matrix[rows, rows] = _symmetric(matrix[rows, rows])


def _symmetric(lower_triangle: Floats) -> Floats:
    return np.tril(lower_triangle) + np.tril(lower_triangle, -1).T
