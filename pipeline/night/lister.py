"""Tonight's fitted models, and the lists that they make for a block of users."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask, Ragged
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.popular import POPULAR, Popular
from nightrec.pipeline.models.registry import BLEND
from nightrec.pipeline.night.shelves import Shelf
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.top_k import Picker, pick_in_order
from nightrec.pipeline.reasons.wording import Reasons

# A listed row, with its candidates and their signals.
_BYTES_PER_ROW = 700


class Control(NamedTuple):
    """The users of an experiment's control arm, and the model that makes all their lists."""

    model: str
    users: Mask


class Filler:
    """The popular items of a shelf, in order: its visitors' lists, and what fills its short ones."""

    def __init__(self, shelf: Shelf, popular: Popular, model: Model | None) -> None:
        rules, _, boosts = self._request = shelf.request
        own = model.for_visitors(popular.likes) if model and shelf.name else None
        scores, is_open = (
            (popular.likes, rules.listable) if own is None else (own, rules.listable & (own > 0))
        )
        order = popular.order[is_open[popular.order]]
        self.scores: Floats = scores if boosts is None else scores * boosts
        order = order[np.argsort(-self.scores[order], kind="stable")]
        # An item that is there for its boost alone is not popular.
        self._is_popular = (popular.likes > 0) & (
            True if boosts is None else (boosts <= 1) | popular.is_ahead
        )
        self._orders = Ragged(np.array([0, len(order)], np.uint32), order.astype(np.uint32))
        if shelf.per:
            places = shelf.per.of_items[order].tocsc()
            self._orders = Ragged(places.indptr.astype(np.uint32), order[places.indices].astype(np.uint32))

    def fill(self, lists: Lists, rules: Rules, values: Indices) -> tuple[Lists, Reasons]:
        filled = lists.copy()
        pick_in_order(Picker.of(filled, rules), self._orders, values.astype(np.int32), self.scores)
        return filled, Reasons.where(filled.filled & ~lists.filled & self._is_popular[filled.items], POPULAR)

    def for_visitors(self) -> Made:
        values = np.arange(len(self._orders.starts) - 1)
        lists, reasons = self.fill(
            Lists.empty(np.full(len(values), VISITOR), self._request.length), self._request.rules, values
        )
        return Made("popular", lists, lists.filled, reasons, values)


class Made(NamedTuple):
    model: str
    lists: Lists
    is_filler: Mask
    reasons: Reasons
    values: Indices  # per list, of the shelf's `per`; else 0


class Slot(NamedTuple):
    """One list of each user."""

    shelf: Shelf
    request: Request
    filler: Filler


class UserLists(NamedTuple):
    made: list[tuple[int, Made]]  # by slot; an experiment gives a slot one for each arm
    own: dict[str, Lists]  # by stored model


@dataclass(frozen=True)
class Lister:
    """It holds no ids and no connection, so it can go to Dask."""

    slots: Sequence[Slot]  # the main list first
    models: Mapping[str, Model]
    blend: Blend | None
    stored: Sequence[str]
    # What the blend, or a model that beat it, leaves to the very end of a list.
    shunned: Mask
    # What makes the lists that ask for the blend.
    winner: str
    control: Control | None

    def __call__(self, users: Indices) -> UserLists:
        in_control = self.control.users[users] if self.control else np.zeros(len(users), bool)
        made = [*self._make(users[~in_control], None), *self._make(users[in_control], self.control)]
        rules, length, _ = self.slots[0].request
        return UserLists(
            made, {name: self.models[name].own_lists(users, length, rules) for name in self.stored}
        )

    def _make(self, users: Indices, control: Control | None) -> Iterator[tuple[int, Made]]:
        by_model: dict[str, dict[int, Request]] = {}
        for number, (shelf, request, _) in enumerate(self.slots if len(users) else ()):
            asked = control.model if control else shelf.model
            if asked == BLEND:
                asked, request = self.winner, request._replace(rules=request.rules.without(self.shunned))
            by_model.setdefault(asked, {})[number] = request
        for name, requests in by_model.items():
            model = self.blend if name == BLEND else self.models.get(name)
            found = model.lists(users, list(requests.values())) if model else []
            for number, (lists, reasons) in zip(requests, found, strict=False):
                yield number, self._finish(name, lists, reasons, self.slots[number])

    def _finish(self, name: str, chosen: Lists, reasons: Reasons, slot: Slot) -> Made:
        shelf, (rules, _, _), filler = slot
        values = rules.wanted[chosen.users] if shelf.per else np.zeros(len(chosen.users), np.int32)
        final = chosen
        # A shelf of items to buy again, say, must hold nothing else.
        if not shelf.name or name == BLEND or self.models[name].fills_lists:
            final, of_fillers = filler.fill(chosen, rules, values)
            reasons = reasons.only(chosen.filled).otherwise(of_fillers)
        lengths = final.lengths if shelf.users is None else final.lengths * shelf.users[chosen.users]
        # Fillers score 0, so that no score is above one of a better rank.
        return Made(
            name, final._replace(scores=chosen.scores, lengths=lengths), ~chosen.filled, reasons, values
        )

    @property
    def bytes_per_user(self) -> int:
        places = (
            sum(slot.request.length for slot in self.slots) + len(self.stored) * self.slots[0].request.length
        )
        sizes = [model.bytes_per_user for model in (*self.models.values(), self.blend) if model]
        return max(sizes) + places * _BYTES_PER_ROW
