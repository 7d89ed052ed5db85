"""Tune the models, and fit the blend's ranker, on held-out data.

The held-out users are halved. Tuning and a trial ranker use the validation half, so that the test half can
give honest figures. The ranker that makes the lists is fitted on both.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.evaluation.metrics import ndcg
from nightrec.pipeline.evaluation.splits import HoldOut, Split, most_lifelike_split, split
from nightrec.pipeline.models.blend.fold import Fold
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.models.registry import MODELS, fit
from nightrec.pipeline.ranking.ranker import LEAST_LISTS, Examples, Ranker, fit_ranker
from nightrec.pipeline.settings import Settings

# Scoring more users teaches the ranker little more, and takes time in proportion.
MOST_USERS = 8000
# With fewer users than this, what seems best is mostly luck.
LEAST_USERS = 100
# More splits give the ranker more to learn from. Each of a kind steps further back in time than the last.
_FURTHER_SPLITS = {
    HoldOut.FUTURE: (HoldOut.LATEST, HoldOut.FUTURE, HoldOut.LATEST),
    HoldOut.LATEST: (HoldOut.LATEST,) * 4,
    HoldOut.RANDOM: (HoldOut.RANDOM,) * 3,
}
# Each split costs a fit of every model, so together the further ones may hold only this many events. A user
# costs as much as many events.
_FURTHER_EVENTS, _EVENTS_PER_USER = 4_000_000, 30
# With this many lists to learn from, only a split of a new kind is worth its time.
_ENOUGH_EXAMPLES = 6000
# A cut in time shows what is in season, and users' latest events what follows what. Each teaches a ranker of
# its own, and the second has this share of the score.
_LATEST_SHARE = 0.36
# A random tenth is not the future: it overrates what was taken at one sitting. So the start keeps this share,
# unless there are dislikes, of which it knows next to nothing.
_START_SHARE = 0.3


class Lesson(NamedTuple):
    """What one split teaches."""

    kind: HoldOut
    users: Indices
    examples: Examples


@dataclass(frozen=True)
class Training:
    """The recipe, and what is needed to test it on users who played no part in `trial`."""

    recipe: Recipe
    example_count: int
    fold: Fold
    models: Mapping[str, Model]  # fitted on the fold
    trial: Blend
    test_users: Indices


def train(tonight: Context, settings: Settings) -> Training | None:
    """None if there is too little to hold out."""
    config = settings.recommendations
    first = Fold(most_lifelike_split(tonight.history.data, config.allow_repeats), tonight, config)
    users = _sample(first.split.users, MOST_USERS)
    if len(users) < 2:
        return None
    validation, test = np.sort(users[::2]), np.sort(users[1::2])
    recipe, models = _tune(Recipe.usual(tonight, settings), first, validation, settings)
    lessons = [Lesson(first.split.kind, *first.examples(recipe, models, np.sort(users)))]
    # Where few users have a hit among their candidates, more are scored.
    enough_users = min(2 * MOST_USERS, _ENOUGH_EXAMPLES * len(users) // (len(lessons[0].users) + 1))
    for further in _further_splits(first.split, lessons, config.allow_repeats):
        if len(chosen := np.sort(_sample(further.users, enough_users))):
            fold = Fold(further, tonight, config)
            fitted = fit(recipe.members, fold.context, recipe.configs)
            lessons.append(Lesson(further.kind, *fold.examples(recipe, fitted, chosen)))
    trial, final = _fit_rankers(lessons, test, recipe.ranker, first.context)
    blend = Blend(recipe.members, models, first.context.history, trial)
    count = sum(len(lesson.users) for lesson in lessons)
    return Training(replace(recipe, ranker=final), count * (count >= LEAST_LISTS), first, models, blend, test)


def _tune(recipe: Recipe, fold: Fold, users: Indices, settings: Settings) -> tuple[Recipe, dict[str, Model]]:
    configs, tuned = dict(recipe.configs), {}
    wanted = *recipe.members, recipe.model, *settings.recommendations.also_store
    for name, model in MODELS.items():
        options = model.configs(settings)
        if (
            name in wanted
            and len(options) > 1
            and len(users) >= LEAST_USERS
            and not model.obstacle(fold.context, options[0])
        ):
            configs[name], tuned[name] = max(
                zip(options, model.variants(fold.context, options), strict=True),
                key=lambda pair: float(ndcg(fold.lists(pair[1], users), fold.split.truth).mean()),
            )
    return replace(recipe, configs=configs), fit(recipe.members, replace(fold.context, fitted=tuned), configs)


def _further_splits(first: Split, so_far: list[Lesson], allow_repeats: bool) -> Iterator[Split]:
    """All are cut from the first one's training part, so none sees what the test users are scored on."""
    size = len(first.train.events.items) + _EVENTS_PER_USER * first.train.user_count
    earliest = dict.fromkeys(HoldOut, first.train)
    for seed, kind in enumerate(_FURTHER_SPLITS[first.kind][: _FURTHER_EVENTS // size], start=1):
        is_new = all(lesson.kind is not kind for lesson in so_far)
        if is_new or sum(len(lesson.users) for lesson in so_far) < _ENOUGH_EXAMPLES:
            yield (further := split(earliest[kind], kind, allow_repeats, seed))
            earliest[kind] = first.train if kind is HoldOut.RANDOM else further.train


def _fit_rankers(lessons: list[Lesson], test_users: Indices, start: Ranker, context: Context) -> list[Ranker]:
    """One that has not seen the test users, and one that has."""
    users, examples = (
        np.concatenate([each.users for each in lessons]),
        Examples.join(each.examples for each in lessons),
    )
    kind = lessons[0].kind
    is_first_kind = np.concatenate([np.full(len(each.users), each.kind is kind) for each in lessons])
    share = {
        HoldOut.FUTURE: _LATEST_SHARE,
        HoldOut.RANDOM: _START_SHARE * context.history.data.liked.all(),
    }.get(kind, 0)
    if kind is HoldOut.FUTURE and np.count_nonzero(~is_first_kind) < LEAST_USERS:
        share = 0
    subsets = [
        rows & own for rows in (True, ~np.isin(users, test_users)) for own in (is_first_kind, ~is_first_kind)
    ]
    with context.compute.team() as each:
        fitted = each(partial(fit_ranker, examples, start), subsets)
    return [Ranker.mix((1 - share, share), pair) for pair in (fitted[2:], fitted[:2])]


def _sample(users: Indices, count: int) -> Indices:
    """In a random order."""
    return np.random.default_rng(0).permutation(users)[:count]
