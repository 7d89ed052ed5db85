"""The shapes in which models give scores for a block of users. None is ever all users × all items."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, pattern
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.product import Product, pick_from_product, product_at
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.top_k import Picker, pick_from_columns, pick_in_order

_DEEPEST = 2000


class Scores(Protocol):
    def best(self, length: int, rules: Rules) -> Lists:
        """Each user's best items that the rules allow. An item with no score is never listed."""

    def at(self, items: Indices) -> Floats:
        """The scores of these items, a row of them per user; 0 for an item with no score."""


@dataclass
class ProductScores:
    """`left @ right`: two sparse matrices with positive entries, the first with a row per user."""

    users: Indices
    left: csr_array
    right: csr_array

    def best(self, length: int, rules: Rules) -> Lists:
        lists = Lists.empty(self.users, length)
        pick_from_product(Picker.of(lists, rules), Product.of(self.left, self.right))
        return lists

    def at(self, items: Indices) -> Floats:
        return product_at(Product.of(self.left, self.right), items.astype(np.int32, order="C"))


class Columns:
    """Which items each column of a dense block of scores stands for."""

    def __init__(self, column_of_item: Indices, tie_order: Indices | None = None) -> None:
        """Items may share a column, or have none (-1). Equal scores follow `tie_order`, else the ids."""
        self.of_item = column_of_item
        self.tie_order = np.arange(len(column_of_item), dtype=np.int32) if tie_order is None else tie_order
        in_order = column_of_item[self.tie_order]
        shape = column_of_item.max(initial=-1) + 1, len(in_order)
        self.members = Ragged.of(pattern(in_order[in_order >= 0], np.flatnonzero(in_order >= 0), shape))

    @classmethod
    def one_each(cls, items: Indices, item_count: int) -> "Columns":
        column_of_item = np.full(item_count, -1)
        column_of_item[items] = np.arange(len(items))
        return cls(column_of_item)


@dataclass
class DenseScores:
    """A score for each user and column. Scores below `floor`, and NaN, are not listed."""

    users: Indices
    values: Floats
    columns: Columns
    floor: float = -np.inf

    def best(self, length: int, rules: Rules) -> Lists:
        lists, values = Lists.empty(self.users, length), np.ascontiguousarray(self.values)
        pick_from_columns(
            Picker.of(lists, rules), values, self.floor, self.columns.members, self.columns.tie_order
        )
        return lists

    def at(self, items: Indices) -> Floats:
        columns = self.columns.of_item[items]
        return np.where(columns >= 0, np.take_along_axis(self.values, columns, axis=1), 0)


@dataclass
class SharedScores:
    """One score per item, the same for everyone. `order` holds the items to list, best first."""

    users: Indices
    values: Floats
    order: Indices

    def best(self, length: int, rules: Rules) -> Lists:
        lists, order = Lists.empty(self.users, length), self.order[rules.listable[self.order]]
        if len(rules.wanted):  # few may have the wanted value, so the search for them must end somewhere
            order = order[:_DEEPEST]
        only = Ragged(np.array([0, len(order)], np.uint32), order.astype(np.uint32))
        pick_in_order(Picker.of(lists, rules), only, np.zeros(len(self.users), np.int32), self.values)
        return lists

    def at(self, items: Indices) -> Floats:
        return self.values[items]
