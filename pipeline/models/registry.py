"""The models by name. To add one, write its file and give it a line in `MODELS`."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from scipy.sparse import csr_array

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.models.ease import USUAL_DROPOUT, CoCounts, Ease
from nightrec.pipeline.models.history import History
from nightrec.pipeline.models.ials import Ials
from nightrec.pipeline.models.knn import ItemKnn, UserKnn
from nightrec.pipeline.models.naive_bayes import NaiveBayes
from nightrec.pipeline.models.new_items import new_items
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.models.rp3beta import rp3beta
from nightrec.pipeline.models.sequels import sequels
from nightrec.pipeline.models.trending import Trending
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.measures import MEASURES, Needs
from nightrec.pipeline.similarity.neighbors import neighbor_matrix

# It is made of the models here, so it is not one of them.
BLEND = "blend"


class Models:
    """The models of one dataset, each fitted when it is first asked for."""

    def __init__(self, data: Dataset, settings: Settings, compute: Compute, pairs_users: bool) -> None:
        self.data, self.settings, self.compute, self.pairs_users = data, settings, compute, pairs_users
        # Neighbours by kNN model. The similarity stages leave theirs here, which saves a second pass.
        self.neighbors: dict[str, csr_array] = {}
        self.ease_dropout = USUAL_DROPOUT
        self._fitted: dict[str, Model] = {}

    @cached_property
    def history(self) -> History:
        return History(self.data)

    @cached_property
    def ease(self) -> Ease:
        return Ease(self.history, CoCounts(self.history, self.compute), self.ease_dropout)

    def __getitem__(self, name: str) -> Model:
        if name not in self._fitted:
            self._fitted[name] = MODELS[name].fit(self)
        return self._fitted[name]

    def obstacle(self, name: str) -> str | None:
        """Why the model cannot be used on this data, if it cannot."""
        return MODELS[name].obstacle(self)

    def require(self, main: str, others: Iterable[str]) -> None:
        if main != BLEND and main not in MODELS:
            choices = ", ".join([BLEND, *MODELS])
            raise NightrecError(f"There is no model {main!r}. For recommendations.model, use: {choices}.")
        for name in others:
            if name not in MODELS:
                raise NightrecError(
                    f"recommendations.also_store cannot hold {name!r}. Use: {', '.join(MODELS)}."
                )
        if main != BLEND and (obstacle := self.obstacle(main)):
            raise NightrecError(f"{main} cannot be used: {obstacle}. Choose another recommendations.model.")

    def knn_search(self, name: str) -> Search:
        knn, similarity = getattr(self.settings, name), self.settings.similarity
        return Search(knn.measure, knn.neighbors, similarity.min_overlap, similarity.shrinkage)


def _item_knn(models: Models) -> Model:
    data, neighbors = models.data, models.neighbors.get("item_knn")
    if neighbors is None:
        blocks = AllPairs(data.ratings.T, [models.knn_search("item_knn")], data.listable).run(models.compute)
        neighbors = neighbor_matrix((found for (found,) in blocks), data.item_count)
    return ItemKnn(data.likes, neighbors)


def _user_knn(models: Models) -> Model:
    neighbors = models.neighbors.get("user_knn")
    if neighbors is None:
        neighbors = AllPairs(models.data.ratings, [models.knn_search("user_knn")])
    return UserKnn(models.data.likes, neighbors)


def _knn_obstacle(models: Models, name: str) -> str | None:
    measure = models.knn_search(name).measure
    if name == "user_knn" and not models.pairs_users:
        return "pairs of users are not computed"
    if MEASURES[measure].needs is Needs.VALUES and not models.data.has_values:
        return f"{measure} needs ratings, and the data has only purchases"
    return None


def _without_features(models: Models) -> str | None:
    return None if models.data.features.exist else "there are no item features"


def _without_times(models: Models) -> str | None:
    return None if models.history.timeline else "too few ratings have a time of their own"


class Entry(NamedTuple):
    fit: Callable[[Models], Model]
    obstacle: Callable[[Models], str | None] = lambda models: None
    may_use_times: bool = True


MODELS = {
    "popular": Entry(lambda models: Popular(models.data), may_use_times=False),
    "item_knn": Entry(_item_knn, lambda models: _knn_obstacle(models, "item_knn"), may_use_times=False),
    "user_knn": Entry(_user_knn, lambda models: _knn_obstacle(models, "user_knn"), may_use_times=False),
    "naive_bayes": Entry(
        lambda models: NaiveBayes(models.data, models.settings.naive_bayes),
        _without_features,
        may_use_times=False,
    ),
    "new_items": Entry(lambda models: new_items(models.history, models.compute), _without_features),
    "ease": Entry(lambda models: models.ease),
    "ials": Entry(lambda models: Ials(models.history, models.compute)),
    "rp3beta": Entry(lambda models: rp3beta(models.history, models.compute)),
    "sequels": Entry(lambda models: sequels(models.history, models.compute), _without_times),
    "trending": Entry(lambda models: Trending(models.history), _without_times),
}


def needs_times(settings: Settings) -> bool:
    """They are nearly half of the work of reading the ratings."""
    names = settings.recommendations.model, *settings.recommendations.also_store
    return settings.evaluation.enabled or any(
        name not in MODELS or MODELS[name].may_use_times for name in names
    )
