"""The similarity measures, each a formula over what two rows have in common.

To add one, write its formula here and list it in `MEASURES`. The formulas are plain Python, which the
engine compiles. Each returns a numerator and a denominator, so that the engine can rule most pairs
out without dividing; a denominator of 0 means a similarity of 0.
"""

from collections.abc import Callable
from enum import IntEnum
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

# A plain 1.0 would turn a whole formula to double precision, which screens half as fast.
_ONE: Any = np.float32(1)


class Pair(NamedTuple):
    """Two rows, x and y. C is the set of columns that both have; V is where both also have a value."""

    overlap: float  # |C|
    size_x: float
    size_y: float
    dot: float  # Σ_C x·y, a missing value counting as 1
    norms: float  # the product of the two whole rows' norms
    valued: float  # |V|
    squared_distance: float  # Σ_V (x − y)²
    spread_x: float  # |V| · Σ_V (x − x̄)², the mean taken over V
    spread_y: float
    co_spread: float  # |V| · Σ_V (x − x̄)(y − ȳ)


class Needs(IntEnum):
    """How much of a `Pair` a formula reads. The value is the number of sums that this takes."""

    OVERLAP = 1
    DOT = 2
    VALUES = 8


class Measure(NamedTuple):
    formula: Callable[[Pair], tuple[float, float]]
    needs: Needs
    # These are fetched only for the formulas that need them.
    reads_sizes: bool = False
    reads_norms: bool = False


def euclidean(pair: Pair) -> tuple[float, float]:
    """1 / (1 + √Σ(x − y)²) over the ratings that both gave."""
    return _ONE, _ONE + sqrt(pair.squared_distance)


def pearson(pair: Pair) -> tuple[float, float]:
    """Pearson's r over the ratings that both gave; 0 when either side is constant on them."""
    return pair.co_spread, sqrt(pair.spread_x * pair.spread_y)


def jaccard(pair: Pair) -> tuple[float, float]:
    """The intersection over the union of the two whole sets, whatever the ratings."""
    return pair.overlap, pair.size_x + pair.size_y - pair.overlap


def cosine(pair: Pair) -> tuple[float, float]:
    """Σ x·y over the product of the whole rows' norms; 0 when a norm is 0."""
    return pair.dot, pair.norms


MEASURES = {
    "euclidean": Measure(euclidean, Needs.VALUES),
    "pearson": Measure(pearson, Needs.VALUES),
    "jaccard": Measure(jaccard, Needs.OVERLAP, reads_sizes=True),
    "cosine": Measure(cosine, Needs.DOT, reads_norms=True),
}
