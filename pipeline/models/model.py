"""What every model is given, and what it offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores, Scores
from nightrec.pipeline.reasons.causes import by_links
from nightrec.pipeline.reasons.wording import SIMILAR_TASTE, Reasons
from nightrec.pipeline.settings import Settings

# How many candidates the blend ranks for a user: more find a few more hits, and cost time in proportion.
CANDIDATES = 100


@dataclass(frozen=True)
class Context:
    history: History
    compute: Compute
    pairs_users: bool = True
    # By kNN model, neighbours that were found already. This saves a second pass over all pairs.
    neighbors: Mapping[str, csr_array] = field(default_factory=dict)


class Model(ABC):
    """Fitted when it is made. It is only read after that, from many threads, and it pickles for Dask."""

    # Its turns at nominating the blend's candidates.
    nominations: ClassVar[int] = 0
    # What `describe` tells the blend's ranker, with weights for when there is too little to learn from.
    signals: ClassVar[Mapping[str, float]] = {}
    uses_times: ClassVar[bool] = True
    # About how much memory `scores` takes, from which blocks are sized.
    bytes_per_user = 0

    @abstractmethod
    def __init__(self, context: Context, config: Any) -> None: ...

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[Any]:
        """The usual one first. Of several, held-out data picks the best each night."""
        return [None]

    @classmethod
    def variants(cls, context: Context, configs: Sequence[Any]) -> Iterator[Self]:
        """A model for each config. Override it where they can share work."""
        return (cls(context, config) for config in configs)

    @classmethod
    def obstacle(cls, context: Context, config: Any) -> str | None:
        """Why the model cannot be used on this data, if it cannot."""
        return None

    @abstractmethod
    def scores(self, users: Indices) -> Scores: ...

    def describe(self, scores: Any, candidates: Lists) -> Sequence[Floats]:
        """A value for each of `signals` and each candidate."""
        return [relative(scores.at(candidates.items), candidates)]

    def reasons(self, scores: Any, lists: Lists) -> Reasons:
        """Only what is true of a row: the blend also asks about items that other models put there."""
        return Reasons.where(lists.filled & (scores.at(lists.items) > 0), SIMILAR_TASTE)

    def explained(self, scores: Any, length: int, rules: Rules) -> tuple[Lists, Reasons]:
        lists = scores.best(length, rules)
        return lists, self.reasons(scores, lists)


class LinkModel(Model):
    """An item scores the sum of its links from the user's items."""

    bytes_per_user = 4096

    def __init__(self, history: History, sources: csr_array, links: csr_array) -> None:
        self.sources, self.links, self._likes = sources, links, history.likes

    def scores(self, users: Indices) -> ProductScores:
        return ProductScores(users, self.sources[users], self.links)

    def reasons(self, scores: ProductScores, lists: Lists) -> Reasons:
        return by_links(scores, self._likes, lists).otherwise(super().reasons(scores, lists))


def relative(scores: Floats, candidates: Lists) -> Floats:
    """Comparable between users with long and short histories, and with no outliers."""
    scores = scores * candidates.filled
    usual = scores[:, :CANDIDATES].astype(np.float32)  # so that longer lists do not shift the scale
    size = np.sqrt((usual**2).sum(axis=1) / candidates.lengths.clip(1, CANDIDATES))
    scaled: Floats = np.arcsinh(scores * (3 / (size[:, None] + 1e-6)), dtype=np.float32)
    return scaled


def without_features(context: Context) -> str | None:
    return None if context.history.data.features.exist else "there are no item features"


def without_times(context: Context) -> str | None:
    return None if context.history.timeline else "too few ratings have a time of their own"
