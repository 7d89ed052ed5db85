"""What the spread of the ratings' values says by itself: a scale, counts, or either."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask

# This share of the values may lie beyond a usual scale, such as 99 on one that ends at 5.
STRAY_SHARE = 0.05
ENOUGH_VALUES, _ENOUGH_USERS = 20, 10
_USUAL_TOPS, _STARS = (1, 5, 10, 100), (5, 10)
# Typing errors at each end: this share of the values, or a few rows if those are a small share.
_TYPOS, _FEW_ROWS, _SMALL_SHARE = 0.002, 10, 0.02
# On a scale people favour the upper half. With counts, fewer than this share get there.
_UPPER_SHARE_OF_COUNTS = 0.25
# The share of ones from which values are counts, and below which they are a harsh scale.
_ONES_OF_COUNTS, _ONES_OF_STARS = 2 / 3, 0.5
# More negative values than this, mirroring the positive ones, are opinions and not returns.
_MOST_RETURNS = 0.1
_TINY = math.ulp(0)


class Shape(Enum):
    EQUAL = auto()
    SCALE = auto()
    COUNTS = auto()
    EITHER = auto()


class Spread(NamedTuple):
    """The distinct values, rising, and the number of rows with each."""

    levels: Floats
    rows: Indices

    def within(self, low: float, high: float) -> Spread:
        keep = (self.levels >= low) & (self.levels <= high)
        return Spread(self.levels[keep], self.rows[keep])

    def count(self, low: float = -math.inf, high: float = math.inf) -> int:
        return int(self.within(low, high).rows.sum())

    @property
    def positive(self) -> Spread:
        """Zeros often mean "no score", and negative values returns, so they say nothing of the shape."""
        return self.within(_TINY, math.inf)

    @property
    def is_whole(self) -> bool:
        return bool((self.levels == np.rint(self.levels)).all())

    @property
    def is_mostly_ones(self) -> bool:
        return self.is_whole and self.count(1, 1) == self.rows.max(initial=1)


class Guess(NamedTuple):
    shape: Shape
    lowest: float  # of the values in use
    top: float  # of the scale, which nobody may have given
    liked_from: float  # if it is a scale


def spread_of(values: Floats, users: Indices) -> Spread:
    """Without what any one user does unlike all others: go higher, go lower, or rate far more."""
    if (is_missing := np.isnan(values)).any():
        values, users = values[~is_missing], users[~is_missing]
    everyone, sizes = Spread(*np.unique(values, return_counts=True)), np.bincount(users)
    if np.count_nonzero(sizes) < _ENOUGH_USERS:
        return everyone
    highest, lowest = np.full(len(sizes), -np.inf), np.full(len(sizes), np.inf)
    np.maximum.at(highest, users, values)
    np.minimum.at(lowest, users, values)
    low, high, rows = np.partition(lowest, 1)[1], np.partition(highest, -2)[-2], everyone.rows.copy()
    if sizes.max() > 2 * np.partition(sizes, -2)[-2]:
        np.subtract.at(rows, np.searchsorted(everyone.levels, values[users == sizes.argmax()]), 1)
    others = Spread(everyone.levels[rows > 0], rows[rows > 0]).within(low, high)
    if len(others.levels) > 1:
        return others
    # The only other value is the other answer (a thumb down), however rare. But 5 among ones is a quantity.
    return everyone.within(-math.inf, 1) if high == 1 else everyone


def guess(spread: Spread, has_purchases: bool) -> Guess:
    """`has_purchases`: some rows have no value."""
    if spread.levels[-1] < 0 and (has_purchases or len(spread.levels) == 1):
        return Guess(Shape.COUNTS, spread.levels[0], 0, 0)
    usual = _without_strays(spread)
    core = _without_typos(usual)
    low, high = float(core.levels[0]), float(core.levels[-1])
    # Few give the best mark on a harsh scale, and theirs are no typing errors.
    top = next((top for top in _STARS if 0.7 * top < high <= top and usual.count(top, top)), _top(low, high))
    shape = Shape.EQUAL if len(core.levels) == 1 else _shape(core, usual.positive)
    if shape is Shape.EITHER and usual.levels[0] < 0:
        shape = Shape.COUNTS
    if shape is Shape.SCALE and top > 1 and low < 0 and not _has_a_negative_side(core):
        low = float(core.within(0, top).levels[0])
    bottom = low if low < 0 else 1 if low >= 1 and top <= _STARS[-1] else 0
    threshold = bottom + 0.75 * (top - bottom)
    return Guess(shape, low, top, math.ceil(threshold) if top > 1 or core.is_whole else threshold)


def _without_strays(spread: Spread) -> Spread:
    """Up to the first usual top that nearly all values keep to, unless a tail of counts runs past it."""
    positive = spread.positive
    for top in _USUAL_TOPS:
        beyond = positive.within(math.nextafter(top, math.inf), math.inf)
        allowed = max(STRAY_SHARE * positive.count(), top == _STARS[-1])
        is_tail = positive.is_mostly_ones and len(beyond.levels) + (top + 1 in beyond.levels) > 2
        if beyond.count() <= allowed and not is_tail and spread.count(high=top):
            return spread.within(-math.inf, top)
    return spread


def _without_typos(spread: Spread) -> Spread:
    def is_past_typos(rows: Indices, total: int) -> Mask:
        return np.cumsum(rows) > max(_TYPOS * total, min(_FEW_ROWS, _SMALL_SHARE * total))

    keep = is_past_typos(spread.rows, spread.count())
    keep &= is_past_typos(spread.rows[::-1], spread.positive.count())[::-1]
    return Spread(spread.levels[keep], spread.rows[keep]) if keep.sum() > 1 else spread


def _top(low: float, high: float) -> float:
    if low < 0:
        return max(high, 0)
    return 10 if 7 < high <= 10 else 100 if 50 < high <= 100 else math.ceil(high)


def _has_a_negative_side(spread: Spread) -> bool:
    return spread.count(high=-_TINY) > STRAY_SHARE * spread.count() or spread.levels[0] == -spread.levels[-1]


def _shape(core: Spread, with_tail: Spread) -> Shape:
    positive, negative_share = core.positive, core.count(high=-_TINY) / core.count()
    if len(positive.levels) < 2 or positive.levels[-1] <= 1:
        return Shape.SCALE
    low, high, total = positive.levels[0], positive.levels[-1], positive.count()
    is_mirrored = negative_share > _MOST_RETURNS and core.levels[0] == -high and high in (2, 3, *_STARS, 100)
    is_verdict = high <= 2 and core.count(0, 0) > 0
    if is_mirrored or is_verdict or (total < ENOUGH_VALUES and high <= _STARS[-1]):
        return Shape.SCALE
    if positive.count(high=(low + high) / 2) <= (1 - _UPPER_SHARE_OF_COUNTS) * total:
        is_odd = (
            high not in _STARS and positive.count(1, 1) > _ONES_OF_STARS * total and total >= ENOUGH_VALUES
        )
        return Shape.EITHER if is_odd else Shape.SCALE
    if high <= _STARS[-1] and positive.is_whole:
        return _shape_of_few_levels(with_tail)
    if high <= _STARS[-1] and Spread(2 * positive.levels, positive.rows).is_whole:  # half stars
        return Shape.SCALE
    if high > _USUAL_TOPS[-1] or 2 * positive.count(high=high / 4) > total:
        return Shape.COUNTS
    return Shape.SCALE if high <= _STARS[-1] or with_tail.levels[-1] == _USUAL_TOPS[-1] else Shape.EITHER


def _shape_of_few_levels(positive: Spread) -> Shape:
    """Small whole numbers, most of them low. Counts fall away from 1 and die out; a scale ends abruptly."""
    end, total = positive.levels[-1], positive.count()
    if not positive.is_mostly_ones:
        return Shape.SCALE if end <= _STARS[0] or end == _STARS[-1] else Shape.EITHER
    if end not in _STARS:
        return Shape.COUNTS
    ones, at_the_end = positive.count(1, 1) / total, positive.count(end, end)
    if positive.count(end - 1) >= positive.count(2, 2):
        return Shape.SCALE
    dies_out = end == _STARS[-1] and (len(positive.levels) < end or at_the_end < _SMALL_SHARE / 2 * total)
    if ones >= _ONES_OF_COUNTS or dies_out:
        return Shape.COUNTS
    is_abrupt = at_the_end >= max(_FEW_ROWS / 2, _SMALL_SHARE * total)
    return Shape.SCALE if ones <= _ONES_OF_STARS and is_abrupt else Shape.EITHER
