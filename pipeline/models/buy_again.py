"""What a user has bought before and is likely to buy again.

    score = (purchases, faded by orders and by time) × (how often anyone buys it again) × (how due it is)

"Due" compares the time since the last purchase with the user's usual gap for the item.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, entry_rows, keep_entries, values_at
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.log import GOAL, Clock
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.wording import UNKNOWN, Reason, Reasons
from nightrec.pipeline.settings import Settings

# In the user's orders, and in their usual gaps between orders. Shorter follows a change of habit sooner.
_SHORT_ORDERS, _LONG_ORDERS, _GAPS = 2.0, 10.0, 6.0
# An item's repeat rate starts from this many imagined ordinary chances.
_PRIOR_CHANCES = 20
# A rhythm is named only after this many purchases, with gaps that vary by less than this share of their mean.
_LEAST_PURCHASES, _STEADY = 4, 0.4
_PERIODS = {
    1: "day",
    2: "2 days",
    3: "3 days",
    4: "4 days",
    5: "5 days",
    7: "week",
    10: "10 days",
    14: "2 weeks",
    21: "3 weeks",
    30: "month",
    42: "6 weeks",
    61: "2 months",
    91: "3 months",
    122: "4 months",
    183: "6 months",
    274: "9 months",
    365: "year",
}
_REASONS = (
    UNKNOWN,
    Reason("You have chosen this before"),
    Reason("You often choose this"),
    *(Reason(f"You buy this about every {period}") for period in _PERIODS.values()),
)


class Habits(NamedTuple):
    """For each pair of a user and an item that they rated or bought."""

    purchases: Floats  # on separate occasions
    short_sum: Floats
    long_sum: Floats
    timed_sum: Floats
    orders_since_last: Floats
    orders_since_first: Floats
    days_since_last: Floats
    days_since_first: Floats
    squared_gaps: Floats
    orders: Floats  # the user's, in all
    order_gap: Floats  # the user's usual one, in days

    @property
    def gap(self) -> Floats:
        gap: Floats = (self.days_since_first - self.days_since_last) / np.maximum(self.purchases - 1, 1)
        return gap


@dataclass
class HabitScores(ProductScores):
    habits: Habits
    # Users × items: 1 + the pair's place in `habits`.
    places: csr_array

    def habits_at(self, items: Indices) -> Habits:
        """All 0 for an item that the user never bought."""
        return Habits(*np.pad(self.habits, ((0, 0), (1, 0)))[:, values_at(self.places, items)])


class BuyAgain(Model):
    nominations = 150
    signals: ClassVar = (
        {"buy_again": 4.0}
        | dict.fromkeys(
            (
                "purchases",
                "short_sum",
                "long_sum",
                "timed_sum",
                "orders_since",
                "days_since",
                "share_of_orders",
            ),
            0.0,
        )
        | dict.fromkeys(
            ("overdue", "overdue_for_item", "is_repeat", "repeat_rate", "orders", "user_overdue"), 0.0
        )
    )
    absolute_signals = True
    fills_lists = False
    bytes_per_user = 32_768

    def __init__(self, context: Context, allow_repeats: bool) -> None:
        history, log = context.history, context.history.log
        self._log, self._data = (log.starts, log.items, log.kinds, log.occasions, log.days_ago), history.data
        self._is_dated, self._same = (
            log.clock is Clock.CALENDAR,
            eye_array(history.data.item_count, format="csr"),
        )
        self._dislikes = Ragged.of(history.data.dislikes)
        self._rates, self._item_gaps = self._of_items(history, context)

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[bool]:
        return [settings.recommendations.allow_repeats]

    @classmethod
    def joins_blend(cls, context: Context, allow_repeats: bool) -> bool:
        return allow_repeats and context.history.has_repeats

    @classmethod
    def obstacle(cls, context: Context, allow_repeats: bool) -> str | None:
        return None if context.history.has_repeats else "nobody has bought anything twice"

    def rules_for_own_list(self, rules: Rules) -> Rules:
        return rules._replace(rated=self._dislikes)

    def _habits(self, users: Indices) -> tuple[csr_array, Habits]:
        own = self._data.likes[users]
        return own, Habits(*_find_habits(self._log, users, Ragged.of(own), own.shape[1]))

    def _of_items(self, history: History, context: Context) -> tuple[Floats, Floats]:
        """The share of its buyers' later orders that hold it again, and its usual gap in days."""
        count, users = history.data.item_count, np.arange(history.data.user_count, dtype=np.int32)
        repeats, chances, days = sum(
            context.compute.map_rows(self._tally, users, self.bytes_per_user), np.zeros((3, count))
        )
        usual_rate, usual_gap = repeats.sum() / max(chances.sum(), 1), days.sum() / max(repeats.sum(), 1)
        return (repeats + _PRIOR_CHANCES * usual_rate) / (chances + _PRIOR_CHANCES), (days + usual_gap) / (
            repeats + 1
        )

    def _tally(self, users: Indices) -> Floats:
        own, habits = self._habits(users)
        # One devoted customer must not set an item's rate.
        weights = (habits.purchases > 0) / np.sqrt(1 + habits.orders_since_first)
        sums = (
            habits.purchases - 1,
            habits.orders_since_first,
            habits.days_since_first - habits.days_since_last,
        )
        return np.array([np.bincount(own.indices, weights * each, own.shape[1]) for each in sums])

    def scores(self, users: Indices) -> HabitScores:
        own, habits = self._habits(users)
        ripeness = (habits.days_since_last + habits.order_gap) / (habits.gap + 1e-6)
        values = (
            (habits.long_sum + habits.timed_sum) * self._rates[own.indices] ** 0.3 * ripeness.clip(0.5, 1)
        )
        left, places = (
            csr_array((each, own.indices, own.indptr), shape=own.shape)
            for each in (values, np.arange(own.nnz) + 1)
        )
        return HabitScores(users, keep_entries(left, values > 0), self._same, habits, places)

    def describe(self, scores: HabitScores, candidates: Lists) -> Sequence[Floats]:
        own, items = scores.habits_at(candidates.items), candidates.items
        is_repeat, rows = own.purchases > 0, entry_rows(scores.places)
        orders, absence = np.zeros(len(items)), np.full(len(items), np.inf)
        orders[rows] = scores.habits.orders
        np.minimum.at(absence, rows, _ratio(scores.habits.days_since_last, scores.habits.order_gap))
        sums = scores.at(items), own.purchases, own.short_sum, own.long_sum, own.timed_sum
        return [
            *np.log1p([*sums, own.orders_since_last, own.days_since_last]),
            own.purchases / (own.orders_since_first + 2),
            _ratio(own.days_since_last, own.gap) * (own.purchases > 1),
            _ratio(own.days_since_last, self._item_gaps[items]) * is_repeat,
            is_repeat * 1.0,
            np.log(self._rates[items] + 1e-4),
            np.log1p(orders)[:, None],
            np.nan_to_num(absence, posinf=0)[:, None],
        ]

    def reasons(self, scores: HabitScores, lists: Lists) -> Reasons:
        own = scores.habits_at(lists.items)
        spread = np.sqrt(np.maximum(own.squared_gaps / np.maximum(own.purchases - 1, 1) - own.gap**2, 0))
        misfits = np.abs(np.log(own.gap.clip(1e-6)[..., None] / list(_PERIODS)))
        has_rhythm = self._is_dated & (own.purchases >= _LEAST_PURCHASES) & (spread < _STEADY * own.gap)
        has_rhythm &= (misfits.min(axis=-1) < 0.25) & (own.days_since_last < 2 * own.gap)
        chosen = np.where(
            has_rhythm, 3 + misfits.argmin(axis=-1), 1 * (own.purchases > 0) + (own.purchases > 2)
        )
        return Reasons(_REASONS, chosen.astype(np.int16), 0 * lists.items).only(lists.filled)


def _ratio(days: Floats, usual: Floats) -> Floats:
    ratio: Floats = np.log1p(days / (usual + 1e-6)).clip(max=3)
    return ratio


@kernel
def _find_habits(
    log: tuple[Indices, Indices, Indices, Indices, Floats], users: Indices, pairs: Ragged, item_count: int
) -> Floats:
    starts, items, kinds, occasions, days_ago = log
    found, place_of = np.zeros((11, len(pairs.members)), np.float32), np.full(item_count, -1, np.int64)
    purchases, short_sum, long_sum, timed_sum, since_last, since_first, last, first, squares, orders, gaps = (
        found
    )
    for row, user in enumerate(users):
        own, latest = range(pairs.starts[row], pairs.starts[row + 1]), starts[user + 1] - 1
        for place in own:
            place_of[pairs.members[place]] = place
        count, occasion, newest, oldest = 0, -1, 0.0, 0.0
        for event in range(latest, starts[user] - 1, -1):
            if kinds[event] == GOAL and occasions[event] != occasion:
                newest, oldest = newest if count else days_ago[event], days_ago[event]
                count, occasion = count + 1, occasions[event]
        gap, back, occasion = (oldest - newest) / max(count - 1, 1) + 1e-6, -1, -1
        for event in range(latest, starts[user] - 1, -1):
            if kinds[event] != GOAL:
                continue
            back, occasion = back + (occasions[event] != occasion), occasions[event]
            place, days = place_of[items[event]], days_ago[event]
            if place < pairs.starts[row] or (purchases[place] and since_first[place] == back):
                continue
            if purchases[place]:
                squares[place] += (days - first[place]) ** 2
            else:
                since_last[place], last[place], orders[place], gaps[place] = back, days, count, gap
            purchases[place] += 1
            short_sum[place] += 0.5 ** (back / _SHORT_ORDERS)
            long_sum[place] += 0.5 ** (back / _LONG_ORDERS)
            timed_sum[place] += 0.5 ** ((days - newest) / (_GAPS * gap))
            since_first[place], first[place] = back, days
    return found
