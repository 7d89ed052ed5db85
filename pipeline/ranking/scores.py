"""The shapes in which models give scores for a block of users. None is ever all users × all items."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, from_lists, pattern
from nightrec.pipeline.compute.intrinsics import BATCH
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.product import Product, add_product, pick_from_product, product_at
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.screening import Room, pick_from_dense
from nightrec.pipeline.ranking.top_k import Picker, pick_from_groups, pick_in_order

_DEEPEST = 2000


class Scores(Protocol):
    def best(self, length: int, rules: Rules) -> Lists:
        """Each user's best items that the rules allow. An item with no score is never listed."""

    def at(self, items: Indices) -> Floats:
        """The scores of these items, a row of them per user; 0 for an item with no score."""


@runtime_checkable
class Summable(Protocol):
    def add_to(self, sums: DenseScores, weights: Floats) -> None:
        """Add the scores of its items, times each user's weight."""


@dataclass
class ProductScores:
    """`left @ right`: two sparse matrices with positive entries, the first with a row per user."""

    users: Indices
    left: csr_array
    right: csr_array

    def best(self, length: int, rules: Rules) -> Lists:
        lists = Lists.empty(self.users, length)
        count, product = self.right.shape[1], Product.of(self.left, self.right)
        every_item, totals = np.arange(count, dtype=np.uint32), np.zeros(count + BATCH)
        pick_from_product(Picker.of(lists, rules), product, every_item, totals, Room.of(count))
        return lists

    @classmethod
    def of_rows(cls, links: csr_array, items: Indices) -> ProductScores:
        """Each item's own links."""
        ones = np.ones(len(items))
        return cls(items, from_lists(ones.astype(np.int32), items, ones, links.shape[0]), links)

    def at(self, items: Indices) -> Floats:
        return product_at(Product.of(self.left, self.right), items.astype(np.int32, order="C"))

    def add_to(self, sums: DenseScores, weights: Floats) -> None:
        add_product(Product.of(self.left, self.right), weights, sums.columns.items, sums.values)


class Columns(NamedTuple):
    """Which item each column of a dense block of scores stands for."""

    items: Indices
    of_item: Indices  # -1 for an item that has none

    @classmethod
    def of(cls, items: Indices, item_count: int) -> Columns:
        of_item = np.full(item_count, -1)
        of_item[items] = np.arange(len(items))
        return cls(items.astype(np.uint32), of_item)


@dataclass
class DenseScores:
    """A score for each user and column. Only those clearly above 0 are listed."""

    users: Indices
    values: Floats
    columns: Columns

    def best(self, length: int, rules: Rules) -> Lists:
        lists, (items, column_of) = Lists.empty(self.users, length), self.columns
        if 2 * len(listable := np.flatnonzero(rules.listable[items])) < len(items):
            fewer = Columns.of(items[listable], len(column_of))
            return DenseScores(self.users, self.values.take(listable, axis=1), fewer).best(length, rules)
        pick_from_dense(
            Picker.of(lists, rules), self.values, items, column_of, rules.listable[items], Room.of(len(items))
        )
        return lists

    def at(self, items: Indices) -> Floats:
        columns = self.columns.of_item[items]
        return np.where(columns >= 0, np.take_along_axis(self.values, columns, axis=1), 0)

    def add_to(self, sums: DenseScores, weights: Floats) -> None:
        targets = sums.columns.of_item[self.columns.items]
        sources = np.flatnonzero(targets >= 0).astype(np.uint32)
        _add_columns(self.values, weights, sources, targets[sources].astype(np.uint32), sums.values)


@kernel
def _add_columns(values: Floats, weights: Floats, sources: Indices, targets: Indices, sums: Floats) -> None:
    for row, weight in enumerate(weights):
        own, total = values[row], sums[row]
        for n in range(len(sources)):
            total[targets[n]] += weight * own[sources[n]]


def weighted_sum(parts: Iterable[tuple[Summable, Floats]], users: Indices, columns: Columns) -> DenseScores:
    """Each part has a weight for each user."""
    sums = DenseScores(users, np.zeros((len(users), len(columns.items)), np.float32), columns)
    for scores, weights in parts:
        scores.add_to(sums, weights.astype(np.float32))
    return sums


class Groups:
    """Items that share their scores."""

    def __init__(self, group_of_item: Indices, tie_order: Indices) -> None:
        self.of_item, self._tie_order = group_of_item, tie_order
        shape = group_of_item.max(initial=-1) + 1, len(tie_order)
        self._members = Ragged.of(pattern(group_of_item[tie_order], np.arange(len(tie_order)), shape))

    def best(self, users: Indices, scores: Floats, floor: float, length: int, rules: Rules) -> Lists:
        """From a score for each user and group. Scores below `floor`, and NaN, are not listed."""
        lists = Lists.empty(users, length)
        pick_from_groups(Picker.of(lists, rules), scores, floor, self._members, self._tie_order)
        return lists


@dataclass
class SharedScores:
    """One score per item, the same for everyone. `order` holds the items to list, best first."""

    users: Indices
    values: Floats
    order: Indices

    def best(self, length: int, rules: Rules) -> Lists:
        return self.fill(Lists.empty(self.users, length), rules)

    def fill(self, started: Lists, rules: Rules) -> Lists:
        lists, order = started.copy(), self.order[rules.listable[self.order]]
        if len(rules.wanted):  # few may have the wanted value, so the search for them must end somewhere
            order = order[:_DEEPEST]
        only = Ragged(np.array([0, len(order)], np.uint32), order.astype(np.uint32))
        pick_in_order(Picker.of(lists, rules), only, np.zeros(len(self.users), np.int32), self.values)
        return lists

    def at(self, items: Indices) -> Floats:
        return self.values[items]
