"""The liked item, or the feature, that added most to a listed item's score."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged, keep_entries, values_at
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.features import Features
from nightrec.pipeline.dataset.history import RATED, VIEWED
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.wording import UNKNOWN, Reason, Reasons, Subject

# Below this cosine, two texts may share no more than a colour or a size.
_MUCH_ALIKE = 0.25


def because_of(causes: Indices, likes: csr_array) -> Reasons:
    """Name these items, where they are not -1. `likes` is `History.likes`, with a row for each list."""
    ways = values_at(likes, causes.clip(0)) * (causes >= 0)
    options = (
        UNKNOWN,
        *(Reason(f"Because you {verb} ", Subject.ITEM) for verb in ("liked", "chose", "viewed")),
    )
    return Reasons(options, ways.astype(np.int16), causes * (ways > 0))


def by_links(scores: ProductScores, likes: csr_array, lists: Lists) -> Reasons:
    """For scores that are a sum over the links from a user's items."""
    likes = likes[lists.users]
    liked = scores.left.multiply(likes > 0).tocsr()
    links = Ragged.of(scores.right), scores.right.data
    return because_of(_strongest_links(Ragged.of(liked), liked.data.astype(np.float64), *links, lists), likes)


def by_likeness(alike: csr_array, likes: csr_array, lists: Lists) -> Reasons:
    """The user's item that is most like the listed one, if it is much like it."""
    own = likes[lists.users]
    causes = _most_alike(Ragged.of(own), Ragged.of(alike), alike.data, lists)
    return Reasons.where(causes >= 0, Reason("Similar to ", Subject.ITEM), causes)


@kernel
def _most_alike(liked: Ragged, alike: Ragged, cosines: Floats, lists: Lists) -> Indices:
    """Each item's neighbours come best first."""
    causes, last_row = np.full(lists.items.shape, -1, np.int32), np.full(len(alike.starts), -1, np.int32)
    for row, length in enumerate(lists.lengths):
        for item in liked.members[liked.starts[row] : liked.starts[row + 1]]:
            last_row[item] = row
        for place in range(length):
            for link in range(
                alike.starts[lists.items[row, place]], alike.starts[lists.items[row, place] + 1]
            ):
                if last_row[alike.members[link]] == row and cosines[link] >= _MUCH_ALIKE:
                    causes[row, place] = alike.members[link]
                    break
    return causes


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


def by_features(
    described: Features, likes: csr_array, lists: Lists, log_odds: Floats | None = None
) -> Reasons:
    """Of the item's features that the user has liked, the one with the highest naive Bayes `log_odds`.

    Without those, it is the one that most exceeds, among the user's likes, its share of the catalogue.
    """
    outcomes, shares, likes = described.outcomes, described.shares, likes[lists.users]
    likes = keep_entries(likes, likes.data != VIEWED)
    has_rated = (likes == RATED).sum(axis=1) == np.diff(likes.indptr)
    weights = np.empty((0, 0)) if log_odds is None else log_odds
    causes, counts = np.zeros((2, *lists.items.shape), np.int32)
    _best_features(
        Ragged.of(likes), Ragged.of(outcomes), shares, described.reads_well, weights, lists, causes, counts
    )
    chosen = (counts > 0) * (1 + (counts > 1) + 2 * has_rated[:, None])
    texts = "You have chosen ", "You often choose ", "You have liked ", "You often like "
    options = UNKNOWN, *(Reason(text, Subject.FEATURE) for text in texts)
    return Reasons(options, chosen.astype(np.int16), causes)


@kernel
def _best_features(
    liked: Ragged,
    outcomes: Ragged,
    shares: Floats,
    reads_well: Mask,
    log_odds: Floats,
    lists: Lists,
    causes: Indices,
    counts: Indices,
) -> None:
    """For each place, the feature and how many of the user's likes have it."""
    tally, (starts, features) = np.zeros(len(shares), np.int32), outcomes
    for row, length in enumerate(lists.lengths):
        own = liked.members[liked.starts[row] : liked.starts[row + 1]]
        for item in own:
            for entry in range(starts[item], starts[item + 1]):
                tally[features[entry]] += 1
        for place in range(length):
            item, most = lists.items[row, place], 0.0
            for entry in range(starts[item], starts[item + 1]):
                feature, count = features[entry], tally[features[entry]]
                if count and reads_well[feature]:
                    excess = count * np.log(count / (shares[feature] * len(own)))
                    strength = log_odds[row, feature] if len(log_odds) else excess
                    if strength > 0 and strength >= most:
                        causes[row, place], counts[row, place], most = feature, count, strength
        for item in own:
            for entry in range(starts[item], starts[item + 1]):
                tally[features[entry]] = 0
