"""The stage that scores every user and fills the list tables."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.arrays import Indices
from pipeline.db import schema
from pipeline.models.popular import Popular
from pipeline.models.protocol import Model
from pipeline.night.night import Night
from pipeline.night.rows import list_rows, model_list_rows, ranked_items
from pipeline.ranking.lists import VISITOR, Lists
from pipeline.ranking.rules import Rules

# The popular list is stored this many lists deep, so that a serving query can filter it and still fill one.
POPULAR_DEPTH = 10
_BYTES_PER_ROW = 200


@dataclass
class Lister:
    """Makes a block of users' lists. It holds no ids and no connection, so it can go to Dask."""

    models: dict[str, Model]
    main: str
    popular: Popular
    rules: Rules
    length: int

    def __call__(self, users: Indices) -> tuple[dict[str, Lists], Lists]:
        """Each model's own lists, and the final ones."""
        own = {name: model.scores(users).best(self.length, self.rules) for name, model in self.models.items()}
        return own, self.popular.scores(users).fill(own[self.main], self.rules)


def write_lists(night: Night) -> None:
    run, wishes = night.run, night.run.settings.recommendations
    stored = _usable(night, wishes.also_store)
    models = {name: night.models[name] for name in (wishes.model, *stored)}
    lister = Lister(models, wishes.model, Popular(night.data), night.rules, wishes.top_k)
    per_user = (
        max(model.bytes_per_user for model in models.values()) + len(models) * wishes.top_k * _BYTES_PER_ROW
    )
    blocks = run.compute.split(np.arange(night.data.user_count, dtype=np.int32), per_user)
    with run.writing(schema.recommendations) as write, run.writing(schema.model_recommendations) as write_own:
        for own, final in run.compute.map(lister, blocks, uses_blas=True):
            is_own = (np.arange(wishes.top_k) < own[wishes.model].lengths[:, None])[final.filled]
            rows = list_rows(final, night.names)
            rows = rows.append_column("model", pa.array(["popular", wishes.model]).take(is_own.astype(int)))
            write(
                rows.append_column(
                    "reason", pa.array(["Popular", "Fits your taste"]).take(is_own.astype(int))
                )
            )
            if stored:
                write_own(model_list_rows({name: own[name] for name in stored}, night.names))
    with run.writing(schema.popular_items) as write:
        for_visitors = lister.popular.scores(np.array([VISITOR])).best(
            POPULAR_DEPTH * wishes.top_k, night.rules
        )
        write(pa.table(ranked_items(for_visitors, night.names)))


def _usable(night: Night, names: tuple[str, ...]) -> list[str]:
    obstacles = {name: night.models.obstacle(name) for name in names}
    for name, obstacle in obstacles.items():
        if obstacle:
            night.run.note(f"Skipped {name}: {obstacle}.")
    return [name for name, obstacle in obstacles.items() if not obstacle]
