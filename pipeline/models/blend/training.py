"""Tune the models, and fit the blend's ranker, on held-out data.

The held-out users are halved. Tuning and a trial ranker use the validation half, so that the test half can
give honest figures. The ranker that makes the lists is fitted on both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.evaluation.metrics import hits, ndcg
from nightrec.pipeline.evaluation.splits import HoldOut, Split, most_lifelike_split, split
from nightrec.pipeline.models.blend.model import Blend, FixedWeights
from nightrec.pipeline.models.blend.ranker import Examples, Ranker
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.models.registry import MEMBERS, MODELS, Configs, fit, usual_configs
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.settings import Settings

MOST_USERS = 8000
# With fewer users than this, what seems best is mostly luck.
LEAST_USERS = 100
# More splits give the ranker more to learn from. Those of another kind keep it from leaning on the quirks
# of one; they get a share of the users, because the first kind is the most like tomorrow.
_FURTHER_SPLITS = {
    HoldOut.FUTURE: ((HoldOut.LATEST, 0.7), (HoldOut.FUTURE, 1), (HoldOut.FUTURE, 1), (HoldOut.RANDOM, 0.3)),
    HoldOut.LATEST: ((HoldOut.RANDOM, 1), (HoldOut.LATEST, 1)) * 2,
    HoldOut.RANDOM: ((HoldOut.RANDOM, 1),) * 3,
}
# Each split costs a fit of every model, so together the further ones may hold only this many ratings. A user
# costs as much as many ratings.
_FURTHER_RATINGS, _RATINGS_PER_USER = 6_000_000, 30
_ENOUGH_EXAMPLES = 12_000


class Fold:
    """One split, and the lists that models fitted on its training part make for its held-out users."""

    def __init__(self, held: Split, tonight: Context, settings: Settings) -> None:
        self.split, self._length = held, settings.recommendations.top_k
        self.context = Context(History(held.train), tonight.compute, tonight.pairs_users)
        # Today's exclusions may name the very items that were held out, such as all that a user owns.
        unexcluded = replace(held.train, exclusions=csr_array(held.truth.shape, dtype=np.float32))
        self.rules = Rules.of(unexcluded, settings.recommendations.max_per_feature)

    def lists(self, model: Model | Blend, users: Indices) -> Lists:
        best = partial(_best, model, self._length, self.rules)
        blocks = self.context.compute.map_rows(best, users, model.bytes_per_user)
        return Lists(*(np.concatenate(each) for each in zip(*blocks, strict=True)))

    def examples(self, models: dict[str, Model], users: Indices) -> tuple[Indices, Examples]:
        """The users with a held-out like among their candidates, and what the ranker can learn from them."""
        blend = Blend(models, self.context.history, FixedWeights())
        learn = partial(_examples, blend, self.rules, self.split.truth)
        taught, parts = zip(*self.context.compute.map_rows(learn, users, blend.bytes_per_user), strict=True)
        return np.concatenate(taught), Examples.join(parts)


def _best(model: Model | Blend, length: int, rules: Rules, users: Indices) -> Lists:
    return model.scores(users).best(length, rules)


def _examples(blend: Blend, rules: Rules, truth: csr_array, users: Indices) -> tuple[Indices, Examples]:
    lists, values = blend.scores(users).candidates(1, rules)
    liked = hits(lists, truth)
    teaches = liked.sum(axis=1) > 0
    return users[teaches], Examples(values, lists.filled, liked).take(teaches)


@dataclass(frozen=True)
class Training:
    """The recipe, and what is needed to test it on users who played no part in `trial`."""

    recipe: Recipe
    fold: Fold
    trial: Blend
    test_users: Indices


def train(tonight: Context, settings: Settings) -> Training | None:
    """None if there is too little to hold out."""
    first = Fold(most_lifelike_split(tonight.history.data), tonight, settings)
    users = _sample(first.split.users, MOST_USERS)
    if len(users) < 2:
        return None
    validation, test = np.sort(users[::2]), np.sort(users[1::2])
    configs, models = _tune(first, validation, settings)
    gathered = [first.examples(models, np.sort(users))]
    for further, share in _further_splits(first.split):
        if sum(len(owners) for owners, _ in gathered) >= _ENOUGH_EXAMPLES:
            break
        if len(chosen := np.sort(_sample(further.users, int(share * len(users))))):
            fold = Fold(further, tonight, settings)
            gathered.append(fold.examples(fit(MEMBERS, fold.context, configs), chosen))
    owners, parts = zip(*gathered, strict=True)
    examples = Examples.join(parts)
    trial = Blend(models, first.context.history, _fit(examples.take(~np.isin(np.concatenate(owners), test))))
    return Training(Recipe(settings.recommendations.model, configs, _fit(examples)), first, trial, test)


def _tune(fold: Fold, users: Indices, settings: Settings) -> tuple[Configs, dict[str, Model]]:
    configs, tuned = dict(usual_configs(settings)), {}
    for name in MEMBERS if len(users) >= LEAST_USERS else ():
        options = MODELS[name].configs(settings)
        if len(options) > 1 and not MODELS[name].obstacle(fold.context, options[0]):
            configs[name], tuned[name] = max(
                zip(options, MODELS[name].variants(fold.context, options), strict=True),
                key=lambda pair: float(ndcg(fold.lists(pair[1], users), fold.split.truth).mean()),
            )
    return configs, tuned | fit((name for name in MEMBERS if name not in tuned), fold.context, configs)


def _further_splits(first: Split) -> Iterator[tuple[Split, float]]:
    """All are cut from the first one's training part, so none sees what the test users are scored on."""
    earliest = first.train
    size = first.train.ratings.nnz + _RATINGS_PER_USER * first.train.user_count
    affordable = _FURTHER_SPLITS[first.kind][: _FURTHER_RATINGS // size]
    for seed, (kind, share) in enumerate(affordable, start=1):
        steps_back_in_time = kind is first.kind and kind is not HoldOut.RANDOM
        further = split(earliest if steps_back_in_time else first.train, kind, seed)
        earliest = further.train if steps_back_in_time else earliest
        yield further, share


def _fit(examples: Examples) -> Ranker | FixedWeights:
    return Ranker(examples) if len(examples.liked) >= LEAST_USERS else FixedWeights()


def _sample(users: Indices, count: int) -> Indices:
    """In a random order."""
    return np.random.default_rng(0).permutation(users)[:count]
