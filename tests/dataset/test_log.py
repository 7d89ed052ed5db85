"""The log against a slow and obvious version: its order, its undos and its sums."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nightrec.pipeline.dataset.log import CART, DISLIKE, GOAL, VIEW, Clock
from nightrec.pipeline.dataset.times import DAY
from tests.site import dataset

START = 1.6e9
KINDS = {
    "purchase": GOAL,
    "return": -GOAL,
    "view": VIEW,
    "cart": CART,
    "remove_from_cart": -CART,
    "hide": DISLIKE,
}
days = st.integers(0, 6).map(lambda day: START + day * DAY)
events = st.lists(
    st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from("xyz"), st.sampled_from(list(KINDS)), days),
    max_size=25,
).map(lambda rows: [*rows, ("c", "w", "purchase", START), ("c", "w", "cart", START + DAY)])
ratings = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.sampled_from([1.0, 5.0]), days), max_size=4
)


def rows_of(log, names):
    users, items = [*names.users.to_pylist(), None], names.items.to_pylist()
    columns = log.users, log.items, log.kinds.tolist(), np.rint(log.days_ago).tolist()
    return [(users[user], items[item], kind, age) for user, item, kind, age in zip(*columns, strict=True)]


def what_stands(rows):
    """An undo takes back the latest event of its kind that is not after it."""
    standing = []
    for user, item, name, time in sorted(rows, key=lambda row: (row[3], KINDS[row[2]] < 0)):
        if KINDS[name] > 0:
            standing.append((user, item, KINDS[name], time))
        elif earlier := [row for row in standing if row[:3] == (user, item, -KINDS[name])]:
            standing.remove(earlier[-1])
    return standing


@given(events, ratings)
def test_the_log_matches_the_oracle(events, ratings):
    data, names, _ = dataset(ratings, events=events, liked_from=4)
    assume(data.log.clock)
    latest, rows = max(row[3] for row in events + ratings), rows_of(data.log, names)
    assert all(first[3] >= second[3] for first, second in pairwise(rows) if first[0] == second[0])
    standing = what_stands(events)
    assert Counter(row for row in rows if row[2] > 0) == Counter(
        (user, item, kind, (latest - time) / DAY) for user, item, kind, time in standing
    )

    liked = {(user, item): True for user, item, kind, _ in standing if user and kind == GOAL}
    liked |= {(user, item): False for user, item, kind, _ in standing if user and kind == DISLIKE}
    liked |= {
        (user, item): value >= 4 for user, item, value, _ in sorted(ratings, key=lambda r: (r[3], r[2]))
    }
    users, items = (ids.to_numpy(zero_copy_only=False) for ids in (names.users, names.items))
    pairs = data.seen.tocoo()
    assert dict(zip(zip(users[pairs.row], items[pairs.col], strict=True), data.liked, strict=True)) == liked


@given(events, st.data(), st.booleans(), st.booleans())
def test_the_order_of_the_rows_changes_nothing(events, draws, has_times, has_orders):
    orders = st.sampled_from([None, "9", "10", "11"] if has_orders else [None])
    events = [(*row[:3], row[3] if has_times else None, draws.draw(orders)) for row in events]
    first, second = (dataset(events=rows)[0].log for rows in (events, draws.draw(st.permutations(events))))
    for field in ("starts", "items", "kinds", "days_ago", "occasions", "clock"):
        np.testing.assert_array_equal(getattr(first, field), getattr(second, field), field)


@pytest.mark.parametrize(
    ("time", "order", "clock"),
    [
        (lambda user, step: START + DAY * (user + step), lambda user, step: None, Clock.CALENDAR),
        (lambda user, step: 1.0 + step, lambda user, step: None, Clock.SEQUENCE),
        (lambda user, step: float(step), lambda user, step: None, Clock.SEQUENCE),
        (lambda user, step: 1.0 + user + 20 * step, lambda user, step: None, Clock.SHARED),
        (lambda user, step: 1.0 + user + 2000 * step, lambda user, step: None, Clock.SHARED),
        (lambda user, step: None, lambda user, step: str(user + 60 * step), Clock.SHARED),
        (lambda user, step: None, lambda user, step: f"INV-{user + 60 * step}", Clock.SHARED),
        (lambda user, step: START, lambda user, step: str(user + 60 * step), Clock.SHARED),
        (lambda user, step: None, lambda user, step: str(9 + step), Clock.SEQUENCE),
    ],
)
def test_whatever_tells_the_order_is_used(time, order, clock):
    rows = [
        (f"u{u}", item, None, time(u, step), order(u, step))
        for u in range(20)
        for step, item in enumerate("zxy")
    ]
    data, names, _ = dataset(events=rows[::-1])
    assert data.log.clock is clock
    assert names.items.take(data.log.items).to_pylist() == list("zxy") * 20


@pytest.mark.parametrize("time", [None, START])
def test_with_no_order_at_all_a_return_still_follows_its_purchase(time):
    rows = [("a", "x", "return"), ("a", "x", "purchase"), ("a", "y", "purchase")]
    data, _, _ = dataset(events=[(*row, time) for row in rows])
    assert (data.log.clock, data.seen.indices.tolist()) == (Clock.NONE, [1])


def test_random_order_ids_are_no_clock():
    chance = np.random.default_rng(0)
    orders = [(f"u{order % 20}", chance.bytes(16).hex()) for order in range(60)]
    data, _, _ = dataset(events=[(user, item, None, None, order) for user, order in orders for item in "xy"])
    assert data.log.clock is Clock.NONE
    assert np.bincount(data.log.occasions)[1:].tolist() == [2] * 60


def test_a_split_can_part_a_purchase_from_its_return():
    data, _, _ = dataset(events=[("a", "x", "purchase", START), ("a", "x", "return", START + DAY)])
    assert (data.seen.nnz, data.keep(data.events.days_ago > 0).seen.nnz) == (0, 1)
