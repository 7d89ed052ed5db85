"""The items that are worth ranking for a user: the best of each of several models."""

from collections.abc import Iterable, Sequence

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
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


def nominate(nominators: Iterable[tuple[Scores, int]], rules: Rules, width: int) -> Lists:
    """Up to `width` candidates. The models take turns, as often as their counts say for every 100."""
    by_count = sorted(nominators, key=lambda nominator: -nominator[1])
    return in_turns(nominees(by_count, rules, width), len(rules.listable), width)


def nominees(nominators: Iterable[tuple[Scores, int]], rules: Rules, width: int) -> list[Lists]:
    """Each model's best. They often agree, so nominees outnumber places."""
    return [scores.best(-(-count * width // CANDIDATES), rules) for scores, count in nominators]


def in_turns(lists: Sequence[Lists], item_count: int, width: int) -> Lists:
    """A longer list has its turn more often."""
    turns = np.argsort(np.hstack([np.linspace(0, 1, each.items.shape[1]) for each in lists]), kind="stable")
    return union(lists, item_count, width, turns)


def width_for(length: int) -> int:
    """At least twice as many candidates as a list has places."""
    return -(-2 * length // CANDIDATES) * CANDIDATES


def union(
    lists: Sequence[Lists], item_count: int, width: int | None = None, turns: Indices | None = None
) -> Lists:
    """Each row's distinct items, with their first scores, in the order of the lists or else of `turns`."""
    items = np.hstack([np.where(each.filled, each.items, -1) for each in lists])
    scores, order = (
        np.hstack([each.scores for each in lists]),
        np.arange(items.shape[1]) if turns is None else turns,
    )
    joined = Lists.empty(lists[0].users, width or items.shape[1])
    _take_distinct(items, scores, order, item_count, joined)
    used = width or max(int(joined.lengths.max(initial=0)), 1)
    return joined._replace(items=joined.items[:, :used].copy(), scores=joined.scores[:, :used].copy())


@kernel
def _take_distinct(
    nominees: Indices, scores: Floats, order: Indices, item_count: int, candidates: Lists
) -> None:
    last_row = np.full(item_count, -1, np.int32)
    for row in range(len(nominees)):
        for turn in order:
            item = nominees[row, turn]
            if item >= 0 and last_row[item] < row and candidates.lengths[row] < candidates.items.shape[1]:
                last_row[item] = row
                candidates.items[row, candidates.lengths[row]] = item
                candidates.scores[row, candidates.lengths[row]] = scores[row, turn]
                candidates.lengths[row] += 1
