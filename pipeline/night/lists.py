"""The stage that scores every user and fills the list tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.db import schema
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.night.night import Night
from nightrec.pipeline.night.rows import list_rows, model_list_rows
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.reasons.kinds import Reasons, Wording
from nightrec.pipeline.reasons.reasoner import Reasoner

# The popular list is stored this many lists deep, so that a serving query can filter it and still fill one.
POPULAR_DEPTH = 10
_BYTES_PER_ROW = 200


class Block(NamedTuple):
    """The lists of a block of users."""

    final: Lists
    is_filler: Mask
    reasons: Reasons
    own: dict[str, Lists]  # by stored model


@dataclass
class Lister:
    """It holds no ids and no connection, so it can go to Dask."""

    main: Model
    stored: dict[str, Model]
    popular: Popular
    reasoner: Reasoner
    rules: Rules
    length: int

    def __call__(self, users: Indices) -> Block:
        scores = self.main.scores(users)
        chosen = scores.best(self.length, self.rules)
        popular = self.popular.scores(users)
        final = popular.fill(chosen, self.rules)
        is_filler = final.filled & ~chosen.filled
        reasons = self.reasoner.reasons(self.main, scores, chosen)
        reasons = reasons.otherwise(self.reasoner.reasons(self.popular, popular, final).only(is_filler))
        own = {
            name: chosen if model is self.main else model.scores(users).best(self.length, self.rules)
            for name, model in self.stored.items()
        }
        # Fillers score 0, so that no score is above one of a better rank.
        return Block(final._replace(scores=chosen.scores), is_filler, reasons, own)

    @property
    def bytes_per_user(self) -> int:
        models = self.main, *self.stored.values()
        return max(model.bytes_per_user for model in models) + len(models) * self.length * _BYTES_PER_ROW


def write_lists(night: Night) -> None:
    run, wishes = night.run, night.run.settings.recommendations
    main = night.recipe.fit(night.models, night.rules)
    stored = {name: night.models[name] for name in _usable(night, wishes.also_store)}
    lister = Lister(main, stored, Popular(night.data), Reasoner(night.data), night.rules, wishes.top_k)
    blocks = run.compute.split(np.arange(night.data.user_count, dtype=np.int32), lister.bytes_per_user)
    wording, model_names = Wording(night.names, night.data), pa.array([night.recipe.model, "popular"])
    with run.writing(schema.recommendations) as write, run.writing(schema.model_recommendations) as write_own:
        for final, is_filler, reasons, own in run.compute.map(lister, blocks, uses_blas=True):
            rows = list_rows(final, night.names)
            rows = rows.append_column("model", model_names.take(is_filler[final.filled].astype(np.int8)))
            for name, column in wording.columns(reasons, final.filled).items():
                rows = rows.append_column(name, column)
            write(rows)
            if stored:
                write_own(model_list_rows(own, night.names))
    with run.writing(schema.popular_items) as write:
        write(_popular_rows(night, lister.popular))


def _popular_rows(night: Night, popular: Popular) -> pa.Table:
    """List after list, each under the caps by itself, until one falls short."""
    length, scores = night.run.settings.recommendations.top_k, popular.scores(np.array([VISITOR]))
    rules, items = night.rules._replace(listable=night.rules.listable.copy()), []
    for _ in range(POPULAR_DEPTH):
        page = scores.best(length, rules)
        items += page.items[page.filled].tolist()
        rules.listable[items] = False
        if page.lengths[0] < length:
            break
    ranks = np.arange(1, len(items) + 1)
    return pa.table({"rank": ranks, "item_id": night.names.items.take(items), "score": scores.values[items]})


def _usable(night: Night, names: tuple[str, ...]) -> list[str]:
    obstacles = {name: night.models.obstacle(name) for name in names}
    for name, obstacle in obstacles.items():
        if obstacle:
            night.run.note(f"Skipped {name}: {obstacle}.")
    return [name for name, obstacle in obstacles.items() if not obstacle]
