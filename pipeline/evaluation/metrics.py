"""How good lists are, given the items that their users went on to like."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Mask, values_at
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.ranking.lists import Lists

METRICS = ("ndcg", "recall", "precision", "coverage", "novelty")


def gains(lists: Lists, truth: csr_array) -> Floats:
    """What `truth` holds for each place."""
    return np.asarray(values_at(truth[lists.users], lists.items) * lists.filled)


def hits(lists: Lists, truth: csr_array) -> Mask:
    return gains(lists, truth) > 0


def ndcg(lists: Lists, truth: csr_array) -> Floats:
    """Per user: Σ 1 / log₂(1 + rank) over the hits, as a share of what a perfect list would get."""
    discounts = 1 / np.log2(np.arange(lists.items.shape[1]) + 2)
    perfect = np.cumsum(discounts)[np.diff(truth.indptr)[lists.users].clip(max=len(discounts)) - 1]
    scores: Floats = hits(lists, truth) @ discounts / perfect
    return scores


def measure(lists: Lists, truth: csr_array, train: Dataset) -> dict[str, float]:
    """Every user must have an item in `truth`.

    Coverage is the share of the listable items that are in some list. Novelty is the mean over listed items
    of −log₂ of the share of users who rated them.
    """
    found, listed = hits(lists, truth).sum(axis=1), lists.items[lists.filled]
    raters = np.bincount(train.ratings.indices, minlength=train.item_count)[listed]
    values = (
        ndcg(lists, truth).mean(),
        (found / np.diff(truth.indptr)[lists.users]).mean(),
        found.mean() / lists.items.shape[1],
        len(np.unique(listed)) / train.listable.sum(),
        np.log2(train.user_count / raters.clip(1)).sum() / max(len(listed), 1),
    )
    return dict(zip(METRICS, map(float, values), strict=True))
