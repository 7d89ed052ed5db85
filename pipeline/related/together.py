"""`bought_together`: of the items that have shared a basket with this one, those likeliest to do so again.

A basket counts for less the longer and the older it is. How much age, season and likeness of text matter is
learned from the latest baskets, which are held out.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, entry_rows, with_values
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.log import Clock
from nightrec.pipeline.evaluation.metrics import gains
from nightrec.pipeline.evaluation.splits import the_future
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.ranking.candidates import CANDIDATES, best_of, nominate, width_for
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.ranker import Examples, Ranker, fit_ranker
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.related.baskets import find_baskets
from nightrec.pipeline.similarity.engine import AllPairs, Search

# In shares of all events. Baskets are counted with a long memory and a short one, and so are trends.
_HALF_LIVES, _TREND_HALF_LIVES = (0.3, 0.04), (0.02, 0.004)
_START = Ranker.fixed(
    {
        "shared": 1.0,
        "shared_lately": 0.1,
        "baskets": -0.2,
        "baskets_lately": 0.2,
        "trend": 0.1,
        "fresh_trend": 0.1,
        "basket_size": 0,
        "own_baskets": 0,
        "own_basket_size": 0,
        "likeness": 0.5,
        "is_alike": 0,
    }.values()
)
_MOST_CASES, _LEAST_CASES, _CASES_PER_BASKET = 10_000, 200, 5


class BoughtTogether:
    bytes_per_user = 400 * CANDIDATES

    def __init__(self, context: Context, rules: Rules, ranker: Ranker = _START) -> None:
        history, count = context.history, context.history.data.item_count
        (items, ages, weights), self._ranker, self._rules = find_baskets(history), ranker, rules
        self._alike, sizes = context.alike, np.diff(items.indptr)
        self._shared: list[csr_array] = []
        self._totals: list[Floats] = []
        for half_life in _HALF_LIVES[: 1 + bool(ages.any())]:
            faded = np.exp2(ages.astype(np.float64) / -half_life) * weights
            # With these values and norms, the engine's cosine is the weighted share of this item's baskets.
            rooted, totals = with_values(items, np.repeat(np.sqrt(faded), sizes)), items.T @ faded
            pairs = AllPairs(
                rooted.T, [Search("cosine", CANDIDATES)], rules.listable, (totals, np.ones(count))
            )
            self._shared.append(pairs.matrix(context.compute))
            self._totals.append(np.log(totals + 0.1))
        self._trends = [np.log(history.recent_likes(half_life) + 0.3) for half_life in _TREND_HALF_LIVES]
        self._sizes = np.log((items.T @ np.ones(len(sizes)) + 2) / (items.T @ (1 / sizes) + 1))

    def candidates(self, items: Indices, length: int) -> tuple[Lists, Floats]:
        shared = [ProductScores.of_rows(links, items) for links in self._shared]
        lists = nominate([(scores, CANDIDATES) for scores in shared], self._rules, width_for(length))
        ever, lately = (scores.at(lists.items) for scores in (shared[0], shared[-1]))
        # A few recent baskets, or one customer's, move the recent share only a little from the long one.
        evidence = np.exp(self._totals[-1][items, None])
        counts = np.log(ever + 1e-4), np.log((evidence * lately + ever) / (evidence + 1) + 1e-4)
        likeness = ProductScores.of_rows(self._alike, items).at(lists.items)
        of_others = [
            each[lists.items] for each in (self._totals[0], self._totals[-1], *self._trends, self._sizes)
        ]
        signals = (
            counts[0],
            counts[-1],
            *of_others,
            *(each[items, None] for each in (self._totals[0], self._sizes)),
            likeness,
            likeness > 0,
        )
        return lists, np.stack(np.broadcast_arrays(*signals), axis=-1, dtype=np.float32)

    def lists(self, items: Indices, length: int) -> Lists:
        return best_of(self._ranker.rank(*self.candidates(items, length)), length, self._rules)


def learn_together(tonight: Context, rules: Rules) -> Ranker:
    data = tonight.history.data
    if data.events.clock < Clock.SHARED:
        return _START
    held = the_future(data.events)
    later = find_baskets(History(data.keep(held))).items
    # A line of a basket is the question, and the rest the answer. Each basket is asked about as often.
    baskets = entry_rows(later)
    luck = np.random.default_rng(0).random(later.nnz) * np.diff(later.indptr)[baskets]
    lines = np.sort(np.argsort(luck)[: min(_MOST_CASES, _CASES_PER_BASKET * later.shape[0])])
    if len(lines) < _LEAST_CASES:
        return _START
    earlier = BoughtTogether(replace(tonight, history=History(data.keep(~held)), fitted={}), rules)
    lists, signals = earlier.candidates(later.indices[lines], 1)
    found = gains(lists._replace(users=baskets[lines]), later) / np.diff(later.indptr)[baskets[lines], None]
    learned = fit_ranker(Examples.of(lists.filled, signals, found), _START, found.sum(axis=1) > 0)
    # What few cases teach is partly luck, and must not outvote a pair that is always bought together.
    doubt = 2 * _LEAST_CASES / (2 * _LEAST_CASES + len(lines))
    return Ranker.mix((doubt, 1 - doubt), (_START, learned))
