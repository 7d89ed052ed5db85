"""Which ratings are likes. The published run's reading stands for as long as the values fit it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.dataset.findings import HOW_TO_FORCE, Findings
from nightrec.pipeline.dataset.spread import (
    ENOUGH_VALUES,
    STRAY_SHARE,
    Guess,
    Shape,
    Spread,
    guess,
    spread_of,
)
from nightrec.pipeline.errors import NightrecError

_SET_IT = 'set ratings.liked_from to the lowest rating that is a like, or to "counts" for plays or quantities'
_LONG_TAIL = "the values are counts with a long tail"


@dataclass(frozen=True)
class Scale:
    liked_from: float
    # The lowest rating in the upper half of the scale. Those below it promote nothing.
    lukewarm_from: float
    # Plays or quantities: each row is a purchase, or a return if it is negative.
    are_counts: bool

    # Beside a plain float, NumPy would compare values of single precision in that precision.
    def likes(self, values: Floats) -> Mask:
        return values >= np.float64(self.liked_from)

    def tolerates(self, values: Floats) -> Mask:
        return values >= np.float64(self.lukewarm_from)


_COUNTS = Scale(-math.inf, -math.inf, are_counts=True)


class Precedent(NamedTuple):
    """How the published run read the values."""

    reading: Guess
    may_be_overruled: bool


def precedent_in(
    counts: Mapping[str, Mapping[str, float]], notes: Sequence[str], force: bool
) -> Precedent | None:
    """From a run's record. None if a setting chose, or if the run had too little to go by."""
    if "scale" in counts:
        stored = counts["scale"]
        if not stored.get("stands"):
            return None
        shape = Shape.COUNTS if stored["are_counts"] else Shape.SCALE
        return Precedent(Guess(shape, stored["lowest"], stored["top"], stored["liked_from"]), force)
    # Release 0.1.0 recorded its reading only in a note, which leaves out the lowest value.
    said = " ".join(notes) if counts["dataset"]["ratings"] >= ENOUGH_VALUES else ""
    if found := re.search(
        r"A rating of (\S+) or more counts as a like: the top quarter .*? at (\S+)\.", said
    ):
        return Precedent(Guess(Shape.SCALE, -math.inf, float(found[2]), float(found[1])), force)
    return Precedent(Guess(Shape.COUNTS, 0, 0, 0), force) if _LONG_TAIL in said else None


def read_scale(
    values: Floats | None,
    users: Indices,
    liked_from: float | Literal["auto", "counts"],
    precedent: Precedent | None,
    findings: Findings,
) -> Scale:
    """`values` has NaN for a row with no value, and is None if no row has one."""
    findings.counts["scale"] = {"stands": 0}
    if values is None or (is_missing := np.isnan(values)).all():
        return _COUNTS
    if liked_from == "counts":
        findings.notes.append("Everything counts as a like: as ratings.liked_from says.")
        return _COUNTS
    spread = spread_of(values, users)
    reading = guess(spread, bool(is_missing.any()))
    if liked_from != "auto":
        findings.notes.append(_from(liked_from, "as ratings.liked_from says"))
        return Scale(liked_from, _middle(reading), are_counts=False)
    reading = _settle(reading, spread, precedent)
    is_scale = reading.shape is Shape.SCALE
    strays = np.count_nonzero((values > reading.top) | (values < min(reading.lowest, 0))) if is_scale else 0
    findings.counts["scale"] = {
        "stands": int(reading.shape is not Shape.EQUAL and spread.count() >= ENOUGH_VALUES),
        "are_counts": int(not is_scale),
        "lowest": float(reading.lowest),
        "top": float(reading.top),
        "liked_from": float(reading.liked_from),
        "strays": int(strays),
    }
    findings.notes.append(_note(reading, has_returns=bool((values < 0).any())))
    if strays:
        findings.notes.append(f"Ratings outside that scale, which do not move it: {strays:,}.")
    return Scale(reading.liked_from, _middle(reading), are_counts=False) if is_scale else _COUNTS


def _middle(reading: Guess) -> float:
    return max((reading.lowest + reading.top) / 2, math.nextafter(max(reading.lowest, 0), math.inf))


def _settle(tonight: Guess, spread: Spread, precedent: Precedent | None) -> Guess:
    span = f"from {spread.levels[0]:g} to {spread.levels[-1]:g}"
    if precedent and not _agree(before := precedent.reading, tonight):
        if _fits(before, tonight, spread):
            return before._replace(lowest=before.lowest if math.isfinite(before.lowest) else tonight.lowest)
        if not precedent.may_be_overruled:
            raise NightrecError(
                f"The ratings' values no longer fit the published run, which read them as {_name(before)}: "
                f"they now run {span}, and look like {_name(tonight)}. "
                f"Restore the `rating` column, or {_SET_IT}. {HOW_TO_FORCE}"
            )
    if tonight.shape is Shape.EITHER:
        raise NightrecError(
            f"The ratings' values run {span} and most are low, so "
            f"they could be harsh marks or counts. To say which, {_SET_IT}."
        )
    return tonight


def _agree(before: Guess, tonight: Guess) -> bool:
    is_the_same_line = before.liked_from == tonight.liked_from and before.top <= tonight.top
    return before.shape is tonight.shape and (before.shape is Shape.COUNTS or is_the_same_line)


def _fits(before: Guess, tonight: Guess, spread: Spread) -> bool:
    if before.shape is Shape.COUNTS:
        return tonight.shape is not Shape.SCALE
    outside = spread.count() - spread.count(min(before.lowest, 0), before.top)
    has_likes = tonight.top >= before.liked_from
    return has_likes and tonight.shape is not Shape.COUNTS and outside <= STRAY_SHARE * spread.count()


def _name(reading: Guess) -> str:
    return {
        Shape.SCALE: f"a scale that ends at {reading.top:g}",
        Shape.COUNTS: "counts",
        Shape.EQUAL: "one value throughout",
        Shape.EITHER: "either marks or counts",
    }[reading.shape]


def _note(reading: Guess, has_returns: bool) -> str:
    if reading.shape is Shape.SCALE:
        return _from(reading.liked_from, f"the top quarter of {_name(reading)}")
    why = "all ratings are equal" if reading.shape is Shape.EQUAL else _LONG_TAIL
    if has_returns:
        why = "the values are counts. A negative one is a return, which takes back a purchase"
    return f"Everything counts as a like: {why}."


def _from(liked_from: float, why: str) -> str:
    return f"A rating of {liked_from:g} or more counts as a like: {why}."
