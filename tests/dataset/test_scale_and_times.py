import numpy as np
import pytest

from nightrec.pipeline.dataset.findings import Findings
from nightrec.pipeline.dataset.scale import read_scale
from nightrec.pipeline.dataset.times import DAY, without_strays
from nightrec.pipeline.errors import NightrecError

EVERYTHING = -np.inf
random = np.random.default_rng(0)


def rows(*counts):
    """So many ones, so many twos, and so on."""
    return [value for value, count in enumerate(counts, 1) for _ in range(count)]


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
        (rows(40, 25, 15, 12, 8), 4),
        (rows(700, 30, 30, 60, 180), 4),
        (rows(20, 55, 20, 5), 4),
        (rows(300, 400, 200, 95, 5), 4),
        (rows(25, 20, 15, 12, 9, 6, 4, 3, 3, 3) * 3, 8),
        ([0] * 5000 + rows(40, 0, 0, 0, 17, 11, 15, 24, 8, 10), 8),
        ([0.5, 1, 1, 1, 1.5, 1.5, 2, 2.5, 3, 5] * 5, 4),
        ([10, 20, 30, 30, 40, 40, 40, 50, 50, 100] * 5, 75),
        ([-2, -1, 0, 1, 1, 1, 1, 1, 2] * 10, 1),
        ([1, 2, 3, 4, 5] * 100 + [10] * 8, 4),
        ([1, 2, 3, 4, 5] * 100 + [6] * 8, 4),
        ([1, 2, 3, 4, 5] * 100 + [-1] * 15, 4),
        (rows(40, 25, 15, 12, 8) * 5 + [10] * 8, 4),
        ([0, 1] * 100 + [5] * 3, 1),
        ([1] * 1000 + [5], EVERYTHING),
        (rows(80, 12, 5, 2, 1), EVERYTHING),
        (rows(600, 200, 60, 50, 30, 40, 0, 0, 0, 20), EVERYTHING),
        (rows(70, 30) + [-1] * 3, EVERYTHING),
        ([*random.geometric(0.3, 1000), *[-1] * 10, -12], EVERYTHING),
        ([np.nan] * 100 + [-1, -1, -2], EVERYTHING),
        (random.lognormal(0, 0.8, 1000), EVERYTHING),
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


@pytest.mark.parametrize("own", [[10] * 300, [6] * 300, [1] * 5000, [-5] * 300, range(1000)])
def test_one_user_does_not_move_the_scale(own):
    others = rows(10, 20, 30, 50, 40)
    assert liked_from([*others, *own], [*range(1, 151), *[0] * len(own)]) == 4


def test_the_only_thumb_down_is_one():
    assert liked_from([1] * 100 + [0]) == 1


@pytest.mark.parametrize("ratings", [rows(55, 25, 12, 6, 2), rows(70, 30)])
def test_what_could_be_stars_or_counts_is_not_guessed(ratings):
    with pytest.raises(NightrecError, match=r'harsh marks or counts.*ratings\.liked_from.*"counts"'):
        liked_from(ratings)


@pytest.mark.parametrize("chance", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9])
@pytest.mark.parametrize("size", [1000, 50_000])
def test_counts_that_die_out_are_counts(chance, size):
    assert liked_from(np.random.default_rng(0).geometric(chance, size)) == EVERYTHING


@pytest.mark.parametrize("strays", [[4.1e9], [4.1e9] * 20, [1.6e9], [0]])
def test_stray_times_become_unknown(strays):
    true = 1e9 + DAY * np.arange(100)
    np.testing.assert_array_equal(without_strays(np.append(true, strays)), [*true, *[np.nan] * len(strays)])


def test_data_that_is_all_in_the_future_keeps_its_times():
    times = 4e9 + DAY * np.arange(10)
    np.testing.assert_array_equal(without_strays(times), times)


def test_no_times_at_all():
    assert without_strays(np.array([np.nan, 0])) is None
