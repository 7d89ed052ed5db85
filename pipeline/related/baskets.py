"""What was taken together: an order or, with no order ids, what one user took close together in time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Mask, pattern, ranks_within
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.history import USUAL_USERS, History
from nightrec.pipeline.dataset.log import GOAL, RATING, Clock

# A pause this long, in days, ends a sitting.
_PAUSE = 1 / 24
# Longer baskets are cut into pieces: their pairs say little, and cost the square of their length.
_LONGEST = 300
# Where times only give an order, this many in a row are close together.
_IN_A_ROW = 6
# Only the latest lines are used. Older ones would change few lists, and cost time and memory.
_MOST_LINES = 8_000_000


class Baskets(NamedTuple):
    items: csr_array  # baskets × items, with at least two items each
    ages: Floats
    weights: Floats  # less for a long basket, and for one of a user who has far more than others


def find_baskets(history: History) -> Baskets:
    data, log = history.data, history.log
    rows = np.flatnonzero(_is_wanted(data))
    if len(rows) > _MOST_LINES:
        rows = np.sort(rows[np.argpartition(log.days_ago[rows], _MOST_LINES)[:_MOST_LINES]])
    users = np.searchsorted(log.starts, rows, side="right")
    opens, new_occasion = np.diff(users, prepend=-1) > 0, np.diff(log.occasions[rows], prepend=-1) > 0
    has_groups = log.has_orders or (log.clock < Clock.CALENDAR and new_occasion.sum() < 0.5 * len(rows))
    opens |= new_occasion & (has_groups | (users > data.user_count))
    if log.clock is Clock.CALENDAR and not has_groups:
        opens |= np.diff(log.days_ago[rows], prepend=0) < -_PAUSE
    longest = _LONGEST if has_groups or log.clock in (Clock.NONE, Clock.CALENDAR) else _IN_A_ROW
    opens = ranks_within(np.diff(np.flatnonzero(opens), append=len(rows))) % longest == 1
    items = pattern(np.cumsum(opens) - 1, log.items[rows], (int(opens.sum()), data.item_count))
    has_pairs = np.diff(items.indptr) > 1
    owners = users[opens][has_pairs]
    of_owner = np.where(owners > data.user_count, 1, np.bincount(owners)[owners])
    usual = (
        np.quantile(np.unique(owners, return_counts=True)[1], USUAL_USERS, method="lower")
        if len(owners)
        else 1
    )
    weights = usual / of_owner.clip(usual) / np.diff(items.indptr)[has_pairs]
    return Baskets(
        items[has_pairs], history.ages(rows[opens][has_pairs]) * (log.clock >= Clock.SHARED), weights
    )


def _is_wanted(data: Dataset) -> Mask:
    """Purchases and likes."""
    log = data.log
    is_liked = False if log.values is None else (log.kinds == RATING) & data.scale.likes(log.values)
    return np.asarray((log.kinds == GOAL) | is_liked)
