"""Compare the models on held-out ratings, and learn the blend from them.

The held-out users are halved. Settings are tuned and a ranker is fitted on the learners, and everything is
scored on the judges. Only then is the ranker that will be used fitted on both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.blend.model import Blend, FixedWeights
from nightrec.pipeline.blend.ranker import Examples, Ranker
from nightrec.pipeline.blend.recipe import Recipe
from nightrec.pipeline.evaluation.fold import Fold
from nightrec.pipeline.evaluation.metrics import measure, ndcg
from nightrec.pipeline.evaluation.splits import Kind, Split, most_lifelike_split, split
from nightrec.pipeline.models.ease import USUAL_DROPOUT
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.models.registry import BLEND, MODELS, Models
from nightrec.pipeline.similarity.measures import MEASURES

MOST_USERS = 8000
# With fewer users than this, what seems best is mostly luck.
LEAST_USERS = 100
# More splits give the ranker more to learn from. Those of another kind keep it from leaning on the quirks
# of one; they get a share of the users, because the first kind is the most like tomorrow.
_FURTHER_SPLITS = {
    Kind.FUTURE: ((Kind.LATEST, 0.7), (Kind.FUTURE, 1), (Kind.FUTURE, 1), (Kind.RANDOM, 0.3)),
    Kind.LATEST: ((Kind.RANDOM, 1), (Kind.LATEST, 1)) * 2,
    Kind.RANDOM: ((Kind.RANDOM, 1),) * 3,
}
# Each split costs a fit of every model, so together the further ones may hold only this many ratings. A user
# costs as much as many ratings.
_FURTHER_RATINGS, _RATINGS_PER_USER = 6_000_000, 30
_ENOUGH_EXAMPLES = 12_000


@dataclass
class Study:
    recipe: Recipe
    figures: dict[str, dict[str, float]] = field(default_factory=dict)  # by model, then by metric
    notes: list[str] = field(default_factory=list)


def study(models: Models, every_measure: bool = False) -> Study:
    """`every_measure` adds the kNN models under each similarity measure."""
    wishes = models.settings.recommendations
    first = Fold(most_lifelike_split(models.data), models, USUAL_DROPOUT)
    users = _sample(first.split.users, MOST_USERS)
    if len(users) < 2:
        return Study(
            Recipe(wishes.model), notes=["Too few likes to hold any out: the blend has fixed weights."]
        )
    learners, judges = np.sort(users[::2]), np.sort(users[1::2])
    if len(learners) >= LEAST_USERS:
        first.tune_ease(learners)
    owners, examples = _gather_examples(first, np.sort(users))

    trial = Blend(first.signals, _fit(examples.take(~np.isin(owners, judges))), first.rules, wishes.top_k)
    result = Study(Recipe(wishes.model, first.models.ease_dropout, _fit(examples)))
    qualities = {}
    for name, model in [(BLEND, trial), *_rivals(first.models, every_measure)]:
        lists = first.lists(model, judges)
        result.figures[name] = measure(lists, first.split.truth, first.split.train)
        qualities[name] = ndcg(lists, first.split.truth)

    caution = "" if len(judges) >= LEAST_USERS else " With so few, the figures are mostly luck."
    result.notes.append(
        f"Held out {first.split.kind.value}, and scored the lists of {len(judges):,} users whom the blend "
        f"was not fitted on.{caution}"
    )
    if isinstance(result.recipe.ranker, FixedWeights):
        result.notes.append("Too few users to learn from: the blend has fixed weights.")
    if wishes.model == BLEND and (winner := clear_winner(qualities)):
        result.recipe.model = winner
        result.notes.append(f"{winner} clearly beat the blend, so it makes the lists.")
    return result


def clear_winner(qualities: dict[str, Floats]) -> str | None:
    """The best single model, if its lead over the blend is more than two standard errors."""
    best = max((name for name in qualities if name in MODELS), key=lambda name: qualities[name].mean())
    leads = qualities[best] - qualities[BLEND]
    return best if len(leads) >= LEAST_USERS and leads.mean() > 2 * leads.std() / len(leads) ** 0.5 else None


def _gather_examples(first: Fold, users: Indices) -> tuple[Indices, Examples]:
    """Each example's user, and the examples."""
    gathered = [first.examples(users)]
    for further, share in _further_splits(first.split):
        if sum(len(owners) for owners, _ in gathered) >= _ENOUGH_EXAMPLES:
            break
        if len(chosen := np.sort(_sample(further.users, int(share * len(users))))):
            gathered.append(Fold(further, first.models, first.models.ease_dropout).examples(chosen))
    owners, parts = zip(*gathered, strict=True)
    return np.concatenate(owners), Examples.join(parts)


def _further_splits(first: Split) -> Iterator[tuple[Split, float]]:
    """All are cut from the first one's training part, so none sees what the judges are scored on."""
    earliest = first.train
    size = first.train.ratings.nnz + _RATINGS_PER_USER * first.train.user_count
    affordable = _FURTHER_SPLITS[first.kind][: _FURTHER_RATINGS // size]
    for seed, (kind, share) in enumerate(affordable, start=1):
        steps_back_in_time = kind is first.kind and kind is not Kind.RANDOM
        further = split(earliest if steps_back_in_time else first.train, kind, seed)
        earliest = further.train if steps_back_in_time else earliest
        yield further, share


def _fit(examples: Examples) -> Ranker | FixedWeights:
    return Ranker(examples) if len(examples.liked) >= LEAST_USERS else FixedWeights()


def _rivals(models: Models, every_measure: bool) -> Iterator[tuple[str, Model]]:
    yield from ((name, models[name]) for name in MODELS if not models.obstacle(name))
    for name in ("item_knn", "user_knn") if every_measure else ():
        for measure_name in MEASURES:
            knn = getattr(models.settings, name).model_copy(update={"measure": measure_name})
            variant = Models(
                models.data,
                models.settings.model_copy(update={name: knn}),
                models.compute,
                models.pairs_users,
            )
            if not variant.obstacle(name):
                yield f"{name}:{measure_name}", variant[name]


def _sample(users: Indices, count: int) -> Indices:
    """In a random order."""
    return np.random.default_rng(0).permutation(users)[:count]
