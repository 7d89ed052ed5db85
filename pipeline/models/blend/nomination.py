"""Which of the blend's members nominate candidates, for the main list and for the shelves."""

from collections.abc import Mapping, Sequence

import numpy as np

from nightrec.pipeline.models.model import Model
from nightrec.pipeline.ranking.candidates import CANDIDATES, in_turns, nominate, nominees
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.request import SPARES, Request
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Columns, Scores, Summable, weighted_sum

# A sum takes time and memory for every item of the shelves. With more, each member searches each shelf.
MOST_SUMMED = 25_000


class Nomination:
    """`usual` holds the main list's candidates."""

    def __init__(
        self, members: Mapping[str, Model], scores: Mapping[str, Scores], rules: Rules, width: int
    ) -> None:
        self._members, self._item_count = members, len(rules.listable)
        names = sorted(
            (name for name in members if members[name].nominations),
            key=lambda name: -members[name].nominations,
        )
        self._nominators = {name: (scores[name], members[name].nominations) for name in names}
        self._nominees = dict(zip(names, nominees(self._nominators.values(), rules, width), strict=True))
        self.usual = in_turns(list(self._nominees.values()), self._item_count, width)

    def for_requests(self, requests: Sequence[Request]) -> list[Lists]:
        """The members that score all items speak with one voice here, so each shelf is searched once."""
        bands = [(rules, SPARES * each.length) for each in requests for rules in each.bands]
        if not bands:
            return []
        items = np.flatnonzero(np.any([rules.listable for rules, _ in bands], axis=0))
        # Each counts the same: its scores are divided by the best that it gave the user.
        parts = {
            name: (scores, 1 / (self._nominees[name].scores[:, 0] + 1e-9))
            for name, (scores, _) in self._nominators.items()
            if isinstance(scores, Summable) and self._members[name].fills_lists and len(items) <= MOST_SUMMED
        }
        nominators = [each for name, each in self._nominators.items() if name not in parts]
        if parts:
            columns = Columns.of(items, self._item_count)
            nominators.insert(0, (weighted_sum(parts.values(), self.usual.users, columns), CANDIDATES))
        return [nominate(nominators, *band) for band in bands]
