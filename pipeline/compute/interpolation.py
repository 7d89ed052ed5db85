"""`np.interp` for millions of points in no order, where its search would guess wrong at every turn."""

import numpy as np

from nightrec.pipeline.arrays import Floats
from nightrec.pipeline.compute.kernels import kernel


def interpolate(points: Floats, xs: Floats, ys: Floats) -> Floats:
    """In single precision. No point lies below the first of the `xs`, which rise."""
    padded = np.pad(xs.astype(np.float64), (0, 2 ** len(xs).bit_length() - len(xs)), constant_values=np.inf)
    values = np.empty(len(points), np.float32)
    _interpolate(points, padded, ys, np.append(np.diff(ys) / np.diff(xs), 0), values)
    return values


@kernel
def _interpolate(points: Floats, xs: Floats, ys: Floats, slopes: Floats, values: Floats) -> None:
    for n in range(len(points)):
        place, step = np.uint64(0), np.uint64(len(xs) // 2)
        while step:
            place += step * np.uint64(xs[place + step] <= points[n])
            step >>= np.uint64(1)
        values[n] = ys[place] + slopes[place] * (points[n] - xs[place])
