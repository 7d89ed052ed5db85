"""The stages that learn from held-out data, and that compare the models on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from nightrec.pipeline.arrays import Floats
from nightrec.pipeline.evaluation.metrics import measure, ndcg
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.blend.training import LEAST_USERS, Training, train
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.registry import BLEND, MODELS, fit
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.site import Site
from nightrec.pipeline.similarity.measures import MEASURES

# A model that fills less of its lists than this would leave the rest to the popular list.
_LEAST_FILLED = 0.9


@dataclass(frozen=True)
class Evaluation:
    recipe: Recipe
    figures: Mapping[str, Mapping[str, float]]  # by model, then by metric
    record: Record


def learn(site: Site) -> Training | None:
    """The blend is learned even when evaluation is off."""
    is_wanted = site.settings.evaluation.enabled or any(shelf.model == BLEND for shelf in site.shelves)
    return train(site.context, site.settings) if is_wanted else None


def evaluate(site: Site, training: Training | None, every_measure: bool = False) -> Evaluation:
    """`every_measure` adds the kNN models under the other similarity measures."""
    wanted = site.settings.recommendations.model
    if training is None:
        notes = ("Too few likes to hold any out: the blend has fixed weights.",) * (wanted == BLEND)
        return Evaluation(Recipe.usual(site.context, site.settings), {}, Record(notes=notes))
    recipe, held, users = training.recipe, training.fold.split, training.test_users
    figures, qualities, cannot_win = {}, {}, set()
    for name, model in _contestants(training, site.settings.recommendations.also_store, every_measure):
        lists = training.fold.lists(model, users)
        if name in (BLEND, wanted):  # as they are published
            lists = training.fold.filled(lists, training.models["popular"])
        elif lists.filled.mean() < _LEAST_FILLED:
            cannot_win.add(name)
        figures[name], qualities[name] = measure(lists, held.truth, held.train), ndcg(lists, held.truth)
    caution = "" if len(users) >= LEAST_USERS else " With so few, the figures are mostly luck."
    notes = (
        f"Held out {held.kind.value}, and scored the lists of {len(users):,} users whom the blend "
        f"was not fitted on.{caution}",
    )
    if not training.example_count:
        notes += ("Too few users to learn from: the blend has fixed weights.",)
    if wanted == BLEND and (
        winner := clear_winner({name: qualities[name] for name in qualities.keys() - cannot_win})
    ):
        recipe = replace(recipe, model=winner)
        notes += (f"{winner} clearly beat the blend, so it makes the lists.",)
    return Evaluation(recipe, figures, Record(notes=notes))


def clear_winner(qualities: dict[str, Floats]) -> str | None:
    """The best single model, if its lead over the blend is more than two standard errors."""
    rivals = sorted(name for name in qualities if name in MODELS and MODELS[name].fills_lists)
    if not (best := max(rivals, key=lambda name: qualities[name].mean(), default=None)):
        return None
    leads = qualities[best] - qualities[BLEND]
    return best if len(leads) >= LEAST_USERS and leads.mean() > 2 * leads.std() / len(leads) ** 0.5 else None


def _contestants(
    training: Training, stored: tuple[str, ...], every_measure: bool
) -> Iterator[tuple[str, Model | Blend]]:
    context, configs = training.fold.context, training.recipe.configs
    yield BLEND, training.trial
    # The others cost a fit each, so a night compares only those that it uses.
    names = tuple(MODELS) if every_measure else (*training.recipe.members, training.recipe.model, *stored)
    wanted = [name for name in names if name != "buy_again" or configs[name]]  # else no repeat is a hit
    yield from fit(
        (name for name in wanted if name != BLEND), replace(context, fitted=training.models), configs
    ).items()
    for name in ("item_knn", "user_knn") if every_measure else ():
        for other in MEASURES:
            for model in fit([name], context, {name: replace(configs[name], measure=other)}).values():
                yield f"{name}:{other}", model
