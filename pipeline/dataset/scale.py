"""Which ratings are likes."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.dataset.findings import Findings

# This share at each end may be typing errors; and this share may be strays such as 99 on a scale up to 10.
_TYPOS, _STRAYS = 0.002, 0.05
_USUAL_TOP = 10
# On a scale people favour the upper half. With counts, fewer than this share get there.
_UPPER_SHARE_OF_COUNTS = 0.25
_ENOUGH_TO_TELL = 20


@dataclass(frozen=True)
class Scale:
    liked_from: float
    # The lowest rating in the upper half of the scale. Those below it promote nothing.
    lukewarm_from: float
    # Plays or quantities: each row is a purchase, or a return if it is negative.
    are_counts: bool


def read_scale(
    ratings: Floats | None, liked_from: float | Literal["auto", "counts"], findings: Findings
) -> Scale:
    """`ratings` has NaN for a row with no value, and is None if no row has one."""
    if ratings is None:
        return Scale(-math.inf, -math.inf, are_counts=True)
    if liked_from == "auto":
        threshold, why = choose_liked_from(ratings)
    else:
        threshold, why = -math.inf if liked_from == "counts" else liked_from, "as ratings.liked_from says"
    liked = "Everything" if threshold == -math.inf else f"A rating of {threshold:g} or more"
    findings.notes.append(f"{liked} counts as a like: {why}.")
    low, high = np.nanquantile(ratings, [0.001, 0.999], method="nearest")
    return Scale(threshold, max((low + high) / 2, np.nextafter(max(low, 0), np.inf)), threshold == -math.inf)


def choose_liked_from(ratings: Floats) -> tuple[float, str]:
    """The lowest rating in the top quarter of the scale, or -inf if everything is a like; and why."""
    values = ratings[~np.isnan(ratings)]
    if len(values) == 0:
        return -math.inf, "there are no rating values"
    levels, counts = _without_strays(*np.unique(values, return_counts=True))
    if len(levels) == 1:
        return -math.inf, "all ratings are equal"
    if _are_counts(levels, counts):
        return -math.inf, "the values are counts with a long tail"
    bottom, top = _scale(levels[0], levels[-1])
    threshold = bottom + 0.75 * (top - bottom)
    if top > 1 or (levels == np.rint(levels)).all():
        threshold = math.ceil(threshold)
    return threshold, f"the top quarter of a scale that ends at {top:g}"


def _without_strays(levels: Floats, counts: Indices) -> tuple[Floats, Indices]:
    total = counts.sum()
    keep = np.abs(levels) <= _USUAL_TOP
    if counts[~keep].sum() > max(1, _STRAYS * total) or not keep.any():
        keep[:] = True
    # With two levels left, the rare one is the other answer (a thumb down), however rare.
    if keep.sum() > 2:
        kept = counts * keep
        keep &= np.minimum(np.cumsum(kept), np.cumsum(kept[::-1])[::-1]) > _TYPOS * total
    return levels[keep], counts[keep]


def _are_counts(levels: Floats, counts: Indices) -> bool:
    low, high = levels[0], levels[-1]
    upper_share = counts[levels > (low + high) / 2].sum() / counts.sum()
    if low < 0 or upper_share >= _UPPER_SHARE_OF_COUNTS:
        return False
    is_verdict = high <= 2 and low < 1  # 0/1 or 0–2, however harsh
    counts_up = levels[1] - low <= 1
    return bool(high > _USUAL_TOP or (counts_up and not is_verdict and counts.sum() >= _ENOUGH_TO_TELL))


def _scale(low: float, high: float) -> tuple[float, float]:
    """The scale that these ratings come from, whose ends nobody may have used."""
    if low < 0:
        return low, max(high, 0)
    top = 10 if 7 < high <= 10 else 100 if 50 < high <= 100 else math.ceil(high)
    return (1 if low >= 1 and top <= _USUAL_TOP else 0), top
