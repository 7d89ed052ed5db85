"""Why a model listed each item."""

from functools import reduce

import numpy as np

from nightrec.pipeline.arrays import Floats
from nightrec.pipeline.blend.links import LINK_SIGNALS
from nightrec.pipeline.blend.model import Blend, BlendScores
from nightrec.pipeline.blend.signals import NAMES
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.models.ease import Ease
from nightrec.pipeline.models.knn import ItemKnn
from nightrec.pipeline.models.naive_bayes import NaiveBayesScores
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.models.trending import Trending
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.reasons.causes import by_ease, by_features, by_links
from nightrec.pipeline.reasons.kinds import Reasons, Why

# The blend's signals in groups that tell one story, each with the models that are asked in turn to tell it.
_STORIES = {
    ("ease", *LINK_SIGNALS, "rp3beta", "ials"): ("ease", "rp3beta", "ials"),
    ("sequels",): ("sequels",),
    ("feature_match", "naive_bayes"): ("feature_match",),
    ("new_items",): ("new_items",),
    ("recent_raters",): ("trending",),
    ("raters", "like_share"): ("popular",),
}


class Reasoner:
    def __init__(self, data: Dataset) -> None:
        self._likes, self._outcomes = data.likes, data.features.outcomes

    def reasons(self, model: Model, scores: Scores, lists: Lists) -> Reasons:
        """`lists` are the best of `scores`, which `model` gave."""
        if isinstance(model, Blend) and isinstance(scores, BlendScores):
            return self._of_blend(model, scores, lists)
        if isinstance(scores, NaiveBayesScores):
            named = by_features(self._outcomes, self._likes[lists.users], lists, scores.weights)
            return named.otherwise(Reasons.where(lists.filled, Why.FEATURES)).only(lists.filled)
        if isinstance(model, Ease | ItemKnn | Popular | Trending):
            return self._named(model, lists).otherwise(self._unnamed(model, lists))
        return self._unnamed(model, lists)

    def _named(self, model: Ease | ItemKnn | Popular | Trending, lists: Lists) -> Reasons:
        if isinstance(model, Ease):
            return by_ease(model, self._likes[lists.users], lists)
        if isinstance(model, ItemKnn):
            return by_links(model.scores(lists.users), self._likes[lists.users], lists)
        is_liked = lists.filled & (model.scores(lists.users).at(lists.items) > 0)
        return Reasons.where(is_liked, Why.POPULAR if isinstance(model, Popular) else Why.TRENDING)

    def _unnamed(self, model: Model, lists: Lists) -> Reasons:
        return Reasons.where(lists.filled & (not isinstance(model, Popular | Trending)), Why.SIMILAR_TASTE)

    def _of_blend(self, blend: Blend, scores: BlendScores, lists: Lists) -> Reasons:
        """Of the stories that are true, the one whose signals most lifted the item above its rivals."""
        candidates, signals = scores.candidates
        listed = np.take_along_axis(signals, scores.places(lists.items)[:, :, None], axis=1)
        weights = candidates.filled / candidates.lengths.clip(1)[:, None]
        ordinary = np.minimum(listed, weights[:, None, :].astype(np.float32) @ signals)
        told, remainders = [], []
        for names, tellers in _STORIES.items():
            told.append(
                reduce(Reasons.otherwise, (self._tell(blend, name, listed, lists) for name in tellers))
            )
            remainder = blend.ranker.scores(np.where(np.isin(NAMES, names), ordinary, listed))
            remainders.append(np.where(told[-1].kinds == Why.UNKNOWN, np.inf, remainder))
        strongest = np.argmin(remainders, axis=0)
        return Reasons(*(np.choose(strongest, each) for each in zip(*told, strict=True)))

    def _tell(self, blend: Blend, name: str, listed: Floats, lists: Lists) -> Reasons:
        """Only where the signal spoke for the item."""
        speaks = lists.filled & (listed[:, :, NAMES.index(name)] > 0 if name in NAMES else True)
        model = blend.signals.models.get(name)
        if name == "feature_match" and speaks.any():
            return by_features(self._outcomes, self._likes[lists.users], lists).only(speaks)
        if isinstance(model, Ease | ItemKnn | Popular | Trending):
            return self._named(model, lists).only(speaks)
        return Reasons.where(speaks & (model is not None), Why.SIMILAR_TASTE)
