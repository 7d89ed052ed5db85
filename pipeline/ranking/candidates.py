"""The items that are worth ranking for a user: the best of each of several models."""

from collections.abc import Sequence

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.ranking.top_k import Picker, pick_from_candidates

# How many are ranked for a list: more find a few more hits, and cost time in proportion.
CANDIDATES = 100


def best_of(candidates: Lists, length: int, rules: Rules) -> Lists:
    lists = Lists.empty(candidates.users, length)
    pick_from_candidates(Picker.of(lists, rules), candidates)
    return lists


def nominate(nominators: Sequence[tuple[Scores, int]], rules: Rules, length: int) -> Lists:
    """At least twice as many candidates as lists of this length need, if the models can find them.

    The models take turns, as often as their counts say. They often agree, so turns outnumber places.
    """
    scale = -(-2 * length // CANDIDATES)
    by_count = sorted(nominators, key=lambda nominator: -nominator[1])
    lists = [scores.best(count * scale, rules) for scores, count in by_count if count]
    turns = np.argsort(np.hstack([np.linspace(0, 1, each.items.shape[1]) for each in lists]), kind="stable")
    nominees = np.hstack([np.where(each.filled, each.items, -1) for each in lists])[:, turns]
    candidates = Lists.empty(lists[0].users, CANDIDATES * scale)
    _take_distinct(np.ascontiguousarray(nominees), len(rules.listable), candidates)
    return candidates


@kernel
def _take_distinct(nominees: Indices, item_count: int, candidates: Lists) -> None:
    last_row = np.full(item_count, -1, np.int32)
    for row in range(len(nominees)):
        for item in nominees[row]:
            if item >= 0 and last_row[item] < row and candidates.lengths[row] < candidates.items.shape[1]:
                last_row[item] = row
                candidates.items[row, candidates.lengths[row]] = item
                candidates.lengths[row] += 1
