"""Each user's events as weights on items: how much the user liked them, and how long ago."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged, keep_entries, with_values
from nightrec.pipeline.compute.interpolation import interpolate
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.log import GOAL, INTERESTS, Clock, sum_up

# How a user showed that they like an item, for reasons to say.
RATED, CHOSEN, VIEWED = 1, 2, 3
_MOST_STEPS = 255
_AGE_STEPS, _SAMPLE = 1000, 1_000_000
# What a rating in the upper half of the scale counts for, beside a like's 1.
_LUKEWARM = 0.5
# Weights that have faded below this are dropped, which keeps long histories quick.
_NEGLIGIBLE = 0.02
# Averages start from this many imagined ordinary ratings, so that a few real ones move them little.
_PRIOR_RATINGS = 5
# An item is shunned if most of its raters scorned it, and it has under this share of the usual likes.
_SHUNNED_SHARE = 0.25
# A user with more items, or baskets, than this share of the users counts for less for each.
USUAL_USERS = 0.99


def fading(half_life: float) -> Floats:
    """The weight after each number of steps."""
    faded: Floats = np.exp2(np.arange(_MOST_STEPS + 1) / -half_life).astype(np.float32)
    return faded * (faded > _NEGLIGIBLE)


def pair_weights(user_sizes: Indices) -> Floats:
    """In counts of pairs of items, a busy user counts for less per pair. The mean over all ratings is 1."""
    sizes = np.maximum(user_sizes, 1)
    weights: Floats = sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum()
    return weights


class Sources(NamedTuple):
    """Each user's items, with how much each counts and how many of the user's occasions came after it."""

    items: Ragged
    strengths: Floats
    steps: Indices

    def faded(self, half_life: float, item_count: int) -> csr_array:
        weights, (starts, members) = self.strengths * fading(half_life)[self.steps], self.items
        shape = len(starts) - 1, item_count
        return keep_entries(
            csr_array((weights, members.view(np.int32), starts.view(np.int32)), shape=shape), weights > 0
        )


class History:
    def __init__(self, data: Dataset) -> None:
        self.data, self.log, self.clock = data, data.log, data.log.clock
        self.user_sizes = np.diff(data.ratings.indptr)
        self.item_sizes = np.bincount(data.ratings.indices, minlength=data.item_count)

    @cached_property
    def preference(self) -> Floats:
        """Per rating: 1 for a like, less for another in the upper half of the scale, and 0 for the rest."""
        is_lukewarm = self.data.scale.tolerates(self.data.ratings.data)
        return np.where(self.data.liked, np.float32(1), is_lukewarm * np.float32(_LUKEWARM))

    @cached_property
    def interests(self) -> csr_array:
        """What models start from. A dislike is not in it, so it promotes nothing."""
        return self.as_matrix(self.preference)

    @cached_property
    def likes(self) -> csr_array:
        """RATED, CHOSEN or VIEWED: nobody said that they liked what they only bought or played."""
        data = self.data
        is_rated = data.has_values & (not data.scale.are_counts) & ~np.isnan(data.ratings.data[data.liked])
        ways = with_values(data.likes, np.where(is_rated, np.int8(RATED), np.int8(CHOSEN)))
        return ways + (self.touched - data.seen).astype(np.int8) * np.int8(VIEWED) if self.viewed else ways

    @cached_property
    def taken(self) -> Sources:
        pairs = self.data.pairs
        return Sources(
            Ragged.of(self.data.ratings), self.preference, self._occasions_since(pairs.starts, pairs.latest)
        )

    @cached_property
    def viewed(self) -> Sources | None:
        """What each user showed interest in, and has not disliked."""
        if not self.data.has_views:
            return None
        pairs = sum_up(self.log, INTERESTS[0], INTERESTS[-1], self.data.item_count)
        steps = self._occasions_since(pairs.starts, pairs.latest)
        own = csr_array((steps + 1.0, pairs.items, pairs.starts), shape=self.data.ratings.shape)
        own = own - own.multiply(self.data.dislikes)
        return Sources(Ragged.of(own), np.ones(own.nnz, np.float32), (own.data - 1).astype(np.uint8))

    def lately(self, half_life: float) -> csr_array:
        """What each user took or viewed, halved for every `half_life` of their occasions since."""
        taken = self.taken.faded(half_life, self.data.item_count)
        return taken.maximum(self.viewed.faded(half_life, self.data.item_count)) if self.viewed else taken

    @cached_property
    def ever(self) -> csr_array:
        """`lately`, with no fading."""
        return self.lately(np.inf) if self.viewed else self.interests

    @property
    def touched(self) -> csr_array:
        """1 for everything that a user rated, bought or viewed."""
        return self.data.seen.maximum(self.ever) if self.viewed else self.data.seen

    @cached_property
    def has_repeats(self) -> bool:
        """Whether anyone took an item on two occasions."""
        log, last_occasions = (
            self.log,
            with_values(self.data.ratings, self.log.occasions[self.data.pairs.latest]),
        )
        rows = np.flatnonzero(log.kinds[: log.starts[-2]] == GOAL)[:: 1 + len(log.items) // _SAMPLE]
        users = np.searchsorted(log.starts, rows, side="right") - 1
        bought = (
            np.isnan(self.data.ratings[users, log.items[rows]]) | self.data.scale.are_counts
            if len(rows)
            else False
        )
        return len(rows) > 0 and bool(
            (bought & (last_occasions[users, log.items[rows]] > log.occasions[rows])).any()
        )

    def _occasions_since(self, starts: Indices, rows: Indices) -> Indices:
        if not self.clock or not len(rows):
            return np.zeros(len(rows), np.uint8)
        last = self.log.occasions[self.log.starts[1:-1] - 1]
        steps: Indices = np.repeat(last, np.diff(starts)) - self.log.occasions[rows]
        return steps.clip(max=_MOST_STEPS).astype(np.uint8)

    def ages(self, rows: Indices | slice) -> Floats:
        """For these rows of the log, the share of all rows that came later. It means the same on any site."""
        return interpolate(self.log.days_ago[rows], *self._age_steps)

    @cached_property
    def _age_steps(self) -> tuple[Floats, Floats]:
        ordered = np.sort(np.append(self.log.days_ago[:: 1 + len(self.log.items) // _SAMPLE], 0))
        steps = np.unique(ordered[np.linspace(0, len(ordered) - 1, _AGE_STEPS).astype(int)])
        return steps, np.searchsorted(ordered, steps) / len(ordered)

    @cached_property
    def rating_ages(self) -> Floats:
        return self.ages(self.data.pairs.latest)

    @cached_property
    def user_ages(self) -> Floats:
        """The age of each user's last event."""
        return self.ages(self.log.starts[1:-1] - 1) if len(self.log.items) else np.zeros(self.data.user_count)

    def recent_likes(self, half_life: float) -> Floats:
        """Per item, the users and guests' orders that liked it, each halved for every `half_life` of age."""
        total = np.zeros(self.data.item_count)
        for items, weights, ages in self._votes:
            total += np.bincount(items, weights * np.exp2(ages / -half_life), len(total))
        return total

    @cached_property
    def _votes(self) -> list[tuple[Indices, Floats, Floats]]:
        """Of users, then of guests. One who takes everything says little about any one item."""
        log, has_ages = self.log, self.clock >= Clock.SHARED
        rows = log.starts[-2] + np.flatnonzero(log.kinds[log.of_guests] == GOAL)
        rows = rows[
            np.unique(
                log.occasions[rows] * np.int64(self.data.item_count) + log.items[rows], return_index=True
            )[1]
        ]
        _, orders, order_sizes = np.unique(log.occasions[rows], return_inverse=True, return_counts=True)
        usual = max(np.quantile(self.user_sizes, USUAL_USERS, method="higher"), 1)
        of_users = np.repeat(
            (usual / self.user_sizes.clip(usual)).astype(np.float32), np.diff(self.data.likes.indptr)
        )
        usual_order = np.median(order_sizes) if len(rows) else 1
        return [
            (
                self.data.likes.indices,
                of_users,
                self.rating_ages[self.data.liked] if has_ages else np.zeros(1),
            ),
            (
                log.items[rows],
                usual_order / order_sizes.clip(usual_order)[orders],
                self.ages(rows) * has_ages,
            ),
        ]

    @cached_property
    def opinions(self) -> Floats:
        """How far each rating is above or below its user's usual one. A purchase is neither."""
        values = self.data.ratings.data
        is_valued = ~np.isnan(values)
        if not is_valued.any():
            return np.zeros(len(values), np.float32)
        values = np.log1p(values.clip(0)) if self.data.scale.are_counts else values
        sample = values[np.flatnonzero(is_valued)[:: 1 + is_valued.sum() // _SAMPLE]]
        bounds = np.quantile(sample, [0.001, 0.999])
        values = np.nan_to_num(
            (values.clip(*bounds) - sample.clip(*bounds).mean()).astype(np.float32), copy=False
        )
        totals, counts = (with_values(self.data.ratings, each).sum(axis=1) for each in (values, is_valued))
        values -= np.repeat((totals / (counts + _PRIOR_RATINGS)).astype(np.float32), self.user_sizes)
        return np.asarray(values * is_valued)

    @cached_property
    def like_shares(self) -> Floats:
        """Per item, the share of its raters who liked it."""
        shares: Floats = (self.data.like_counts + _PRIOR_RATINGS * self._like_share) / (
            self.item_sizes + _PRIOR_RATINGS
        )
        return shares

    @cached_property
    def shunned(self) -> Mask:
        """Per item, whether its raters clearly disliked it."""
        scorned = np.bincount(self.data.ratings.indices[self.preference == 0], minlength=self.data.item_count)
        has_few_likes = self.data.like_counts < _SHUNNED_SHARE * self._like_share * self.item_sizes
        shunned: Mask = has_few_likes & (2 * scorned > self.item_sizes)
        return shunned

    @property
    def _like_share(self) -> float:
        return float((self.data.liked.sum() + 1) / (len(self.data.liked) + 1))

    def most_rated(self, count: int) -> Indices:
        """Up to `count` items, and at least one. An item with a single rater teaches next to nothing."""
        return np.argsort(-self.item_sizes, kind="stable")[
            : max(1, min(count, int((self.item_sizes > 1).sum())))
        ]

    def as_matrix(self, weights: Floats) -> csr_array:
        return keep_entries(with_values(self.data.ratings, weights), weights > 0)
