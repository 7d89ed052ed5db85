import numpy as np
import pytest

from nightrec.pipeline.dataset.findings import Findings
from nightrec.pipeline.dataset.scale import read_scale
from nightrec.pipeline.dataset.times import DAY, without_strays

EVERYTHING = -np.inf
random = np.random.default_rng(0)


def liked_from(ratings, users=None):
    users = np.arange(len(ratings)) if users is None else users
    return read_scale(np.array(ratings, float), np.array(users), "auto", None, Findings()).liked_from


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([1, 2, 3, 4, 5], 4),
        (np.arange(1, 11) / 2, 4),
        ([3, 4, 5], 4),
        ([1, 5], 4),
        ([1.2, 3.3, 4.3], 4),
        (range(11), 8),
        (range(1, 11), 8),
        ([2, 6, 9], 8),
        ([-1, 1], 1),
        ([0, 1], 1),
        ([0] * 9999 + [1], 1),
        ([0] + [1] * 9999, 1),
        ([0, 1, 2], 2),
        ([0] * 70 + [1] * 20 + [2] * 10, 2),
        (range(101), 75),
        ([0.1, 0.5, 0.9], 0.75),
        ([1, 3, 5, 99], 4),
        ([1, 2, 3, 4, 5] * 1000 + [99, 99, 7, -1], 4),
        ([4, 4, 4], EVERYTHING),
        ([np.nan], EVERYTHING),
        ([1, 2, 3, 50, 400, 1200], EVERYTHING),
        ([1] * 90 + [2] * 10, EVERYTHING),
        (random.geometric(0.3, 1000), EVERYTHING),
        (random.lognormal(5, 1.5, 1000).round(), EVERYTHING),
    ],
)
def test_liked_from(ratings, expected):
    assert liked_from(ratings) == expected


@pytest.mark.parametrize("strays", [[4.1e9], [4.1e9] * 20, [1.6e9], [0]])
def test_stray_times_become_unknown(strays):
    true = 1e9 + DAY * np.arange(100)
    np.testing.assert_array_equal(without_strays(np.append(true, strays)), [*true, *[np.nan] * len(strays)])


def test_data_that_is_all_in_the_future_keeps_its_times():
    times = 4e9 + DAY * np.arange(10)
    np.testing.assert_array_equal(without_strays(times), times)


def test_no_times_at_all():
    assert without_strays(np.array([np.nan, 0])) is None
