import numpy as np
import pytest

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.interpolation import interpolate
from nightrec.pipeline.compute.inverse import invert


@pytest.mark.parametrize("size", [1, 256, 700])
def test_the_inverse_is_right_and_the_same_on_any_number_of_threads(size):
    taken = (np.random.default_rng(0).random((900, size)) < 0.1).astype(np.float32)
    matrix = taken.T @ taken + 20 * np.eye(size, dtype=np.float32)
    alone, shared = (invert(np.tril(matrix, -1), matrix.diagonal(), Compute(n, 10**9)) for n in (1, 3))
    np.testing.assert_allclose(alone @ matrix, np.eye(size), atol=1e-4)
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("count", [1, 2, 8, 1000])
def test_interpolation_agrees_with_numpy(count):
    random = np.random.default_rng(0)
    xs, ys = np.append(0, np.sort(random.random(count - 1))), random.random(count)
    points = np.append(xs, 2 * random.random(500)).astype(np.float32)
    np.testing.assert_allclose(interpolate(points, xs, ys), np.interp(points, xs, ys), atol=1e-6)
