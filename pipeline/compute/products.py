"""A sparse matrix times a dense one. SciPy's own loop does not use the processor's wide vectors."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Ragged
from nightrec.pipeline.compute.kernels import kernel


def times_dense(left: csr_array, right: Floats) -> Floats:
    """In single precision. A row's result does not depend on the other rows."""
    return _multiply(Ragged.of(left), left.data.astype(np.float32, copy=False), np.ascontiguousarray(right))


@kernel
def _multiply(left: Ragged, weights: Floats, right: Floats) -> Floats:
    product = np.zeros((len(left.starts) - 1, right.shape[1]), np.float32)
    for row, totals in enumerate(product):
        start, stop = np.int64(left.starts[row]), np.int64(left.starts[row + 1])
        # Four rows at a time keep several reads from memory under way.
        for entry in range(start, stop - 3, 4):
            a, b = right[left.members[entry]], right[left.members[entry + 1]]
            c, d = right[left.members[entry + 2]], right[left.members[entry + 3]]
            wa, wb, wc, wd = weights[entry], weights[entry + 1], weights[entry + 2], weights[entry + 3]
            for n in range(len(totals)):
                totals[n] += (wa * a[n] + wb * b[n]) + (wc * c[n] + wd * d[n])
        for entry in range(stop - (stop - start) % 4, stop):
            a, wa = right[left.members[entry]], weights[entry]
            for n in range(len(totals)):
                totals[n] += wa * a[n]
    return product
