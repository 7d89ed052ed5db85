"""The liked item, or the feature, that added most to a listed item's score."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, entry_rows
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.ease import Ease
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.kinds import Reasons, Why


def by_links(scores: ProductScores, likes: csr_array, lists: Lists) -> Reasons:
    """For scores that are a sum over the links from a user's items. `likes` has a row for each list."""
    liked = scores.left.multiply(likes).tocsr()
    links = Ragged.of(scores.right), scores.right.data
    causes = _strongest_links(Ragged.of(liked), liked.data.astype(np.float64), *links, lists)
    return Reasons.where(causes >= 0, Why.LIKED_ITEM, causes)


@kernel
def _strongest_links(
    liked: Ragged, strengths: Floats, links: Ragged, weights: Floats, lists: Lists
) -> Indices:
    causes, most = np.full(lists.items.shape, -1, np.int32), np.zeros(lists.items.shape)
    place_of = np.full(len(links.starts) - 1, -1, np.int16)
    for row, length in enumerate(lists.lengths):
        for place in range(length):
            place_of[lists.items[row, place]] = place
        for entry in range(liked.starts[row], liked.starts[row + 1]):
            source = liked.members[entry]
            for link in range(links.starts[source], links.starts[source + 1]):
                place = place_of[links.members[link]]
                if place >= 0 and strengths[entry] * weights[link] > most[row, place]:
                    causes[row, place], most[row, place] = source, strengths[entry] * weights[link]
        for place in range(length):
            place_of[lists.items[row, place]] = -1
    return causes


def by_ease(ease: Ease, likes: csr_array, lists: Lists) -> Reasons:
    causes = _strongest_weights(Ragged.of(likes), ease.weights, ease.columns.of_item, lists)
    return Reasons.where(causes >= 0, Why.LIKED_ITEM, causes)


@kernel
def _strongest_weights(liked: Ragged, weights: Floats, column_of: Indices, lists: Lists) -> Indices:
    causes, most = np.full(lists.items.shape, -1, np.int32), np.zeros(lists.items.shape)
    for row, length in enumerate(lists.lengths):
        for source in liked.members[liked.starts[row] : liked.starts[row + 1]]:
            for place in range(length if column_of[source] >= 0 else 0):
                column = column_of[lists.items[row, place]]
                if column >= 0 and weights[column_of[source], column] > most[row, place]:
                    causes[row, place], most[row, place] = source, weights[column_of[source], column]
    return causes


def by_features(
    outcomes: csr_array, likes: csr_array, lists: Lists, log_odds: Floats | None = None
) -> Reasons:
    """Of the item's features that the user has liked, the one with the highest naive Bayes `log_odds`.

    Without those, it is the one that most exceeds, among the user's likes, its share of the catalogue.
    """
    own = outcomes[lists.items.ravel()]
    places, features = entry_rows(own), own.indices
    rows = places // lists.items.shape[1]
    counts = (likes @ outcomes).sorted_indices()[rows, features] if own.nnz else np.zeros(0)
    if log_odds is None:
        shares = np.bincount(outcomes.indices, minlength=outcomes.shape[1]) / outcomes.shape[0]
        expected = shares[features] * np.diff(likes.indptr)[rows]
        strengths = counts * np.log(counts.clip(1) / expected.clip(1e-9))
    else:
        strengths = log_odds[rows, features] * (counts > 0)
    most = np.zeros(lists.items.size)
    np.maximum.at(most, places, strengths)
    wins = (strengths > 0) & (strengths == most[places])
    kinds, causes = np.zeros(lists.items.shape, np.int8), np.zeros(lists.items.shape, np.int32)
    kinds.flat[places[wins]] = np.where(counts[wins] > 1, Why.LIKES_FEATURE, Why.LIKED_FEATURE_ONCE)
    causes.flat[places[wins]] = features[wins]
    return Reasons(kinds, causes)
