"""The models by name. To add one, write its file and give it a line here."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.settings import Settings

_CLASSES = (
    "ease:Ease",
    "ials:Ials",
    "rp3beta:Rp3Beta",
    "sequels:Sequels",
    "slim:Slim",
    "graph_filter:GraphFilter",
    "buy_again:BuyAgain",
    "viewed:Viewed",
    "content:Content",
    "naive_bayes:NaiveBayes",
    "new_items:NewItems",
    "popular:Popular",
    "trending:Trending",
    "item_knn:ItemKnn",
    "user_knn:UserKnn",
)
MODELS: Mapping[str, type[Model]] = {
    each.partition(":")[0]: resolve_name(f"{__package__}.{each}") for each in _CLASSES
}
# It is made of the models that have signals, so it is not one of them.
BLEND = "blend"

type Configs = Mapping[str, Any]


def usual_configs(settings: Settings) -> Configs:
    return {name: model.configs(settings)[0] for name, model in MODELS.items()}


def fit(names: Iterable[str], context: Context, configs: Configs) -> dict[str, Model]:
    """Those of these models that the data allows, with those that they need and those fitted before."""
    models = dict(context.fitted)
    for name in names:
        model = MODELS[name]
        if name not in models and not model.obstacle(context, configs[name]):
            models = fit(model.needs, replace(context, fitted=models), configs)
            models[name] = model(replace(context, fitted=dict(models)), configs[name])
    return models
