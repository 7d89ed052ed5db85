"""One split, and the lists that models fitted on its training part make for its held-out users."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.evaluation.metrics import gains
from nightrec.pipeline.evaluation.splits import Split
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.models.popular import Popular
from nightrec.pipeline.ranking.candidates import CANDIDATES
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.ranker import Examples
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.settings import Recommendations


class Fold:
    def __init__(self, split: Split, tonight: Context, config: Recommendations) -> None:
        """Of `tonight`, which has seen the held-out events, it takes only what no event has a part in."""
        self.split, self.length = split, config.top_k
        self.context = Context(History(split.train), tonight.compute, tonight.alike, tonight.pairs_users)
        # Today's exclusions may name the very items that were held out, such as all that a user owns.
        rules = Rules.of(split.train, config.max_per_feature, config.allow_repeats)
        self.rules = rules._replace(excluded=Rules.nobodys(split.train.user_count)).without(
            self.context.history.shunned
        )

    def lists(self, model: Model | Blend, users: Indices) -> Lists:
        blocks = self.context.compute.map_rows(
            partial(_best, model, self.length, self.rules), users, model.bytes_per_user
        )
        return Lists(*(np.concatenate(each) for each in zip(*blocks, strict=True)))

    def filled(self, lists: Lists, popular: Model) -> Lists:
        assert isinstance(popular, Popular)
        return popular.scores(lists.users).fill(lists, self.rules)

    def examples(
        self, recipe: Recipe, models: Mapping[str, Model], users: Indices
    ) -> tuple[Indices, Examples]:
        """The users with a held-out like among their candidates, and what the ranker can learn from them."""
        blend = Blend(recipe.members, models, self.context.history, recipe.ranker)
        learn = partial(_examples, blend, self.rules, self.split.truth)
        taught, parts = zip(*self.context.compute.map_rows(learn, users, blend.bytes_per_user), strict=True)
        return np.concatenate(taught), Examples.join(parts)


def _best(model: Model | Blend, length: int, rules: Rules, users: Indices) -> Lists:
    return model.scores(users).best(length, rules)


def _examples(blend: Blend, rules: Rules, truth: csr_array, users: Indices) -> tuple[Indices, Examples]:
    scores = blend.scores(users)
    lists = scores.nominate(rules, CANDIDATES)
    found = gains(lists, truth)
    teaches = found.sum(axis=1) > 0
    signals = blend.describe(scores, lists._replace(lengths=lists.lengths * teaches), lists.lengths)
    return users[teaches], Examples.of(lists.filled[teaches], signals[teaches], found[teaches])
