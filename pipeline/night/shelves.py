"""The main list and the shelves, from their settings and queries to what ranking needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged
from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.ids import look_up
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import Inputs, ShelfRows
from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.settings import Settings

BEST_VALUES = 3
_MOST_BOOST = 1e6


class Per(NamedTuple):
    """The feature by whose values a shelf is split."""

    values: list[str]
    of_items: csr_array  # items × values


@dataclass(frozen=True)
class Shelf:
    name: str  # empty for the main list
    model: str
    request: Request
    users: Mask | None = None
    per: Per | None = None

    def requests(self, history: History) -> list[Request]:
        """One or, with `per`, one for each place among a user's best values."""
        if self.per is None:
            return [self.request]
        rules, of_items = self.request.rules, self.per.of_items
        is_stocked = of_items.T @ rules.listable.astype(np.float32) > 0
        everyone = np.arange(history.data.user_count, dtype=np.int32)
        counts = ProductScores(everyone, history.ever, of_items.astype(np.float64))
        nothing = Rules.nobodys(len(everyone))
        best = counts.best(BEST_VALUES, Rules.for_items(is_stocked)._replace(rated=nothing, excluded=nothing))
        return [
            self.request._replace(
                rules=rules._replace(values=Ragged.of(of_items), wanted=np.ascontiguousarray(wanted))
            )
            for wanted in np.where(best.filled, best.items, np.int32(-1)).T
        ]

    def names(self) -> pa.Array:
        """By value."""
        return pa.array([f"{self.name}:{value}" for value in self.per.values] if self.per else [self.name])


def make_shelves(data: Dataset, names: Names, inputs: Inputs, settings: Settings) -> Iterator[Shelf]:
    """The main list first."""
    main = settings.recommendations
    rules = Rules.of(data, main.max_per_feature, main.allow_repeats)
    of_catalogue = _boosts(inputs.items, names.items, "the items")
    yield Shelf("", main.model, _request(rules, main.top_k, of_catalogue))
    for name, own in sorted(settings.shelves.items()):
        config = main.model_copy(
            update=own.model_dump(exclude_none=True, include=set(type(main).model_fields))
        )
        rules, boosts = (
            Rules.of(data, config.max_per_feature, config.allow_repeats, f"shelves.{name}"),
            of_catalogue,
        )
        items, users = inputs.shelves.get(name, ShelfRows())
        if items is not None:
            rules = rules.without(~_among(items["item_id"], names.items))
            boosts = boosts * _boosts(items, names.items, f"shelves.{name}.items")
        per = None if own.per is None else _per(data, own.per, name)
        served = None if users is None else _among(users["user_id"], names.users)
        yield Shelf(name, config.model, _request(rules, config.top_k, boosts), served, per)


def _request(rules: Rules, length: int, boosts: Floats) -> Request:
    return Request(rules.without(boosts == 0), length, None if np.isin(boosts, (0, 1)).all() else boosts)


def _boosts(rows: pa.Table | None, item_ids: pa.Array, subject: str) -> Floats:
    """By item. One that is given twice has the lower."""
    boosts = np.full(len(item_ids), np.inf)
    if rows is not None and rows["boost"].null_count < len(rows):
        items, given = look_up(rows["item_id"], item_ids), rows["boost"].fill_null(1.0).to_numpy()
        is_readable = (given >= 0) & (given <= _MOST_BOOST)
        if 2 * is_readable.sum() < len(given):
            raise NightrecError(
                f"Most boosts in {subject} are no factor from 0 to {_MOST_BOOST:,.0f}. "
                "Use 2 to lift an item, 0.5 to bury it."
            )
        np.minimum.at(
            boosts, items[items >= 0], np.nan_to_num(given, nan=1, posinf=1).clip(0, _MOST_BOOST)[items >= 0]
        )
    return np.where(np.isinf(boosts), 1.0, boosts)


def _among(ids: pa.ChunkedArray, known: pa.Array) -> Mask:
    found: Indices = look_up(ids, known)
    return np.asarray(np.bincount(found[found >= 0], minlength=len(known)) > 0)


def _per(data: Dataset, feature: str, shelf: str) -> Per:
    labels = data.features.labels
    columns = [column for column, (name, _) in enumerate(labels) if name.lower() == feature.lower()]
    if not columns:
        known = ", ".join(sorted({name for name, _ in labels})[:20]) or "none"
        raise NightrecError(
            f"shelves.{shelf}.per names {feature!r}, which no item has. The features are: {known}."
        )
    return Per([labels[column][1] for column in columns], data.features.outcomes[:, columns])
