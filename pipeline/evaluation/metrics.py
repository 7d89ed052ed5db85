"""How good lists are, given the items that their users went on to like."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Mask, entry_rows
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.ranking.lists import Lists

METRICS = ("ndcg", "recall", "precision", "coverage", "novelty")


def hits(lists: Lists, truth: csr_array) -> Mask:
    """Which places hold an item that the user liked."""
    own, width = truth[lists.users], np.int64(truth.shape[1])
    listed = np.arange(len(lists.users))[:, None] * width + lists.items
    return np.isin(listed, entry_rows(own) * width + own.indices) & lists.filled


def ndcg(lists: Lists, truth: csr_array) -> Floats:
    """Per user: Σ 1 / log₂(1 + rank) over the hits, as a share of what a perfect list would get."""
    gains = 1 / np.log2(np.arange(lists.items.shape[1]) + 2)
    perfect = np.cumsum(gains)[np.diff(truth.indptr)[lists.users].clip(max=len(gains)) - 1]
    scores: Floats = hits(lists, truth) @ gains / perfect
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
