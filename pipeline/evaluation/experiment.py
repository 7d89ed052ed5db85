"""Who is in the control arm, and the lift with an interval that may be looked at every day."""

import hashlib
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Mask

# The chance that the interval ever misses the true lift, however often it is looked at.
ALPHA = 0.05
# The interval is tightest for lifts of about this size, and forecasts are for one.
TARGET_LIFT = 0.1
# With fewer active users in an arm, its mean is too far from normal.
LEAST_ACTIVE = 30
# With a larger variance, the interval spans a factor of over 100 and says nothing.
_VAGUEST = 0.1


class Lift(NamedTuple):
    """The treatment's mean over the control's, less 1."""

    estimate: float
    low: float
    high: float


def in_control(experiment: str, users: Iterable[str], share: float) -> Mask:
    """It depends on nothing but the name and the user's id."""
    digests = b"".join(hashlib.sha256(f"{experiment}:{user}".encode()).digest()[:4] for user in users)
    return np.frombuffer(digests, ">u4") < share * 2**32


def lift(totals: Floats, habits: Floats, is_control: Mask) -> Lift | None:
    """From each user's goal events so far, zeros included. None while there are too few to go by.

    `habits` is any forecast of the totals that the arm cannot have affected.
    """
    adjusted = _less_habits(totals, habits)
    treated, control = adjusted[~is_control], adjusted[is_control]
    if _fewest_active(totals, is_control) < LEAST_ACTIVE or min(treated.mean(), control.mean()) <= 0:
        return None
    variance = _variance(treated, control)
    if variance > _VAGUEST:
        return None
    centre, margin = math.log(treated.mean() / control.mean()), _margin(variance)
    return Lift(math.expm1(centre), math.expm1(centre - margin), math.expm1(centre + margin))


def days_left(totals: Floats, early: Floats, habits: Floats, is_control: Mask, days: float) -> float | None:
    """Until the interval is narrow enough to show `TARGET_LIFT`, if these users go on as they have.

    `early` is the part of each total from the first half of the user's time. What the halves share is how
    users differ for good, and waiting does not average that out. None if no wait would do.
    """
    from scipy.optimize import brentq  # slow to import

    if not totals.any() or is_control.all() or not is_control.any():
        return None
    scale = (1 / is_control.sum() + 1 / (~is_control).sum()) / totals.mean() ** 2
    first, second = _less_habits(early, habits), _less_habits(totals - early, habits)
    now = scale * (first + second).var()
    lasting = scale * 4 * max(np.mean((first - first.mean()) * second), 0)
    needed = brentq(lambda variance: _margin(variance) - math.log1p(TARGET_LIFT), 1e-9, 1)
    if lasting >= needed:
        return None
    active = _fewest_active(totals, is_control)
    return float(days * max((now - lasting) / (needed - lasting) - 1, LEAST_ACTIVE / max(active, 1) - 1, 0))


def _fewest_active(totals: Floats, is_control: Mask) -> int:
    return min(int(np.count_nonzero(totals[arm])) for arm in (is_control, ~is_control))


def _less_habits(totals: Floats, habits: Floats) -> Floats:
    """CUPED: take out what the habits explain, so that it matters less which arm drew the heavy buyers."""
    unusual = habits - habits.mean() if len(habits) else habits
    return np.asarray(totals - unusual * np.sum(unusual * totals) / (np.sum(unusual**2) or 1))


def _variance(treated: Floats, control: Floats) -> float:
    """Of the log of the ratio of the means, by the delta method.

    A small arm that happens to lack heavy buyers looks both low and steady, so neither arm is taken to vary
    less than all users do.
    """
    relative = treated / treated.mean(), control / control.mean()
    pooled = np.concatenate(relative).var()
    return float(sum(max(arm.var(ddof=1), pooled, 1 / len(arm)) / len(arm) for arm in relative))


def _margin(variance: float) -> float:
    """Robbins's normal mixture boundary, as in the mixture sequential probability ratio test."""
    ratio = TARGET_LIFT**2 / variance
    return math.sqrt(variance * (1 + 1 / ratio) * math.log((1 + ratio) / ALPHA**2))
