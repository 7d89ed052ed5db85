"""The stages that fit the models on all the data, score every user and fill the list tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.db import schema
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.models.registry import BLEND, MODELS, fit
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.rows import list_rows, model_list_rows
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.reasons.wording import Reasons, Wording

# The popular list is stored this many lists deep, so that a serving query can filter it and still fill one.
POPULAR_DEPTH = 10
_BYTES_PER_ROW = 200


class UserLists(NamedTuple):
    """The lists of a block of users."""

    final: Lists
    is_filler: Mask
    reasons: Reasons
    own: dict[str, Lists]  # by stored model


@dataclass(frozen=True)
class Lister:
    """Tonight's fitted models. It holds no ids and no connection, so it can go to Dask."""

    name: str
    main: Model | Blend
    models: Mapping[str, Model]
    stored: tuple[str, ...]
    rules: Rules
    # What the main model must leave to the very end of a list.
    shunned: Mask
    length: int
    record: Record

    @property
    def popular(self) -> Popular:
        popular = self.models["popular"]
        assert isinstance(popular, Popular)
        return popular

    def __call__(self, users: Indices) -> UserLists:
        scores: Any = self.main.scores(users)
        chosen, reasons = self.main.explained(scores, self.length, self.rules.without(self.shunned))
        popular = self.popular.scores(users)
        final = popular.fill(chosen, self.rules)
        is_filler = final.filled & ~chosen.filled
        reasons = reasons.otherwise(self.popular.reasons(popular, final).only(is_filler))
        own = {name: self.models[name].own_lists(users, self.length, self.rules) for name in self.stored}
        # Fillers score 0, so that no score is above one of a better rank.
        return UserLists(final._replace(scores=chosen.scores), is_filler, reasons, own)

    @property
    def bytes_per_user(self) -> int:
        sizes = [self.main.bytes_per_user, *(self.models[name].bytes_per_user for name in self.stored)]
        return max(sizes) + (5 + len(sizes)) * self.length * _BYTES_PER_ROW


def fit_models(site: Site, recipe: Recipe, neighbors: Mapping[str, csr_array]) -> Lister:
    context, config = replace(site.context, neighbors=neighbors), site.settings.recommendations
    needed = recipe.members if recipe.model == BLEND else [recipe.model]
    models = fit([*needed, *config.also_store, "popular"], context, recipe.configs)
    main = (
        Blend(recipe.members, models, context.history, recipe.ranker)
        if recipe.model == BLEND
        else models[recipe.model]
    )
    stored = tuple(name for name in dict.fromkeys(config.also_store) if name in models)
    notes = tuple(
        f"Skipped {name}: {MODELS[name].obstacle(context, recipe.configs[name])}."
        for name in config.also_store
        if name not in stored and ("also_store" in config.model_fields_set or name != "buy_again")
    )
    # A model that was asked for by name keeps to its definition.
    shunned = context.history.shunned & (config.model == BLEND)
    return Lister(recipe.model, main, models, stored, site.rules, shunned, config.top_k, Record(notes=notes))


def write_lists(run: Run, site: Site, lister: Lister) -> Record:
    users, names = np.arange(site.data.user_count, dtype=np.int32), site.names
    wording, model_names = Wording(names, site.data), pa.array([lister.name, "popular"])
    with run.writing(schema.recommendations) as write, run.writing(schema.model_recommendations) as write_own:
        for final, is_filler, reasons, own in site.context.compute.map_rows(
            lister, users, lister.bytes_per_user
        ):
            rows = list_rows(final, names)
            rows = rows.append_column("model", model_names.take(is_filler[final.filled].astype(np.int8)))
            for name, column in wording.columns(reasons, final.filled).items():
                rows = rows.append_column(name, column)
            write(rows)
            if own:
                write_own(model_list_rows(own, names))
    with run.writing(schema.popular_items) as write_popular:
        write_popular(_popular_rows(lister, names.items))
    return lister.record + write.record + write_own.record + write_popular.record


def _popular_rows(lister: Lister, ids: pa.Array) -> pa.Table:
    """List after list, each under the caps by itself, until one falls short."""
    scores = lister.popular.scores(np.array([VISITOR]))
    rules, items = lister.rules._replace(listable=lister.rules.listable.copy()), []
    for _ in range(POPULAR_DEPTH):
        page = scores.best(lister.length, rules)
        items += page.items[page.filled].tolist()
        rules.listable[items] = False
        if page.lengths[0] < lister.length:
            break
    ranks = np.arange(1, len(items) + 1)
    return pa.table({"rank": ranks, "item_id": ids.take(items), "score": scores.values[items]})
