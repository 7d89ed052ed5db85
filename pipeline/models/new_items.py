"""Items that nobody has taken yet, by the audience that their text predicts.

A ridge regression writes a new item's words as a mix of rated items' words. The item then borrows the same
mix of their links: whoever would be offered those items is offered this one.
"""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from nightrec.pipeline.arrays import Floats, Indices, Mask, entry_rows, keep_entries
from nightrec.pipeline.models.links import LinkModel, follow
from nightrec.pipeline.models.model import Context, without_text
from nightrec.pipeline.models.slim import regress
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.causes import by_likeness
from nightrec.pipeline.reasons.wording import Reasons

# Beside a cosine of 1. More spreads an item over more of its neighbours.
_PENALTY = 4.0
# What plain likeness to the user's own items counts for, beside the borrowed links.
_LIKENESS_SHARE = 0.15
# More links reach further down the list, and cost time for every source of every user.
_LINKS = 120


class NewItems(LinkModel):
    nominations = 8
    signals: ClassVar = {"new_items": 0.05, "borrowed": 0.0}
    needs = ("slim",)
    fills_lists = False
    # With fewer raters than this an item's own links are thin, so the blend's ranker sees borrowed ones too.
    _FEW_RATERS = 8

    def __init__(self, context: Context, config: None) -> None:
        history, self._alike = context.history, context.alike
        is_rare = history.data.listable & (history.item_sizes < self._FEW_RATERS)
        is_new = is_rare & (history.item_sizes == 0)
        super().__init__(history, history.ever, _borrowed_links(context, is_new, _LINKS))
        self._of_rare = _borrowed_links(context, is_rare, _LINKS // 3)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return without_text(context)

    def describe(self, scores: ProductScores, candidates: Lists) -> Sequence[Floats]:
        return [scores.at(candidates.items), follow(self._history.taken, self._of_rare, candidates).recent]

    def for_visitors(self, likes: Floats) -> Floats:
        return np.asarray(likes @ self.links, np.float64)

    def reasons(self, scores: ProductScores, lists: Lists) -> Reasons:
        similar = by_likeness(self._alike, self._history.likes, lists).otherwise(
            super().reasons(scores, lists)
        )
        return similar.only(scores.at(lists.items) > 0)


def _borrowed_links(context: Context, targets: Mask, count: int) -> csr_array:
    """From every item to these."""
    history, alike, slim, size = context.history, context.alike, context.fitted["slim"], len(targets)
    assert isinstance(slim, LinkModel)
    to_rated = keep_entries(alike, history.item_sizes[alike.indices] > 0)
    wanted = keep_entries(to_rated, targets[entry_rows(to_rated)])
    if not wanted.nnz:
        return csr_array((size, size))
    mix = _evened(regress(wanted / (1 + _PENALTY), to_rated / (1 + _PENALTY), context.compute))
    likeness = _evened(wanted.power(3))
    # Both parts are brought to the same size, summed over all users.
    through_links, direct = (
        (history.item_sizes @ slim.links @ mix.T).sum(),
        (history.item_sizes @ likeness.T).sum(),
    )
    share = _LIKENESS_SHARE * through_links / direct if through_links else 1.0
    left = hstack([slim.links, share * eye_array(size)], format="csr")
    link = partial(_link, left, vstack([mix.T, likeness.T], format="csr"), Rules.for_items(targets), count)
    return vstack(
        list(context.compute.map_rows(link, np.arange(size, dtype=np.int32), 40 * count)), format="csr"
    )


def _evened(weights: csr_array) -> csr_array:
    """An item with many close neighbours would otherwise win everywhere."""
    return csr_array(diags_array(weights.sum(axis=1).clip(1e-9) ** -0.65) @ weights)


def _link(left: csr_array, right: csr_array, rules: Rules, count: int, sources: Indices) -> csr_array:
    return ProductScores(sources, left[sources], right).best(count, rules).to_matrix(right.shape[1])
