"""Times, without the ones that cannot be true."""

import time

import numpy as np

from nightrec.pipeline.arrays import Floats

DAY = 86_400.0
# Up to this share of the ratings can be strays, if a gap this long sets them apart.
_STRAY_SHARE, _STRAY_GAP = 0.01, 2 * 365 * DAY


def without_strays(seconds: Floats) -> Floats | None:
    """Make placeholders (1970, 2099) unknown, so that they cannot move what counts as recent."""
    known = seconds[seconds > 0]
    if len(known) == 0:
        return None
    past = known[known <= time.time() + DAY]
    known = past if 2 * len(past) > len(known) else known
    first = max(0, len(known) - 1 - max(1, int(_STRAY_SHARE * len(known))))
    latest = np.sort(np.partition(known, first)[first:])
    gaps = np.flatnonzero(np.diff(latest) > _STRAY_GAP)
    last_true = latest[gaps[0] if len(gaps) else -1]
    return np.where((seconds > 0) & (seconds <= last_true), seconds, np.nan)
