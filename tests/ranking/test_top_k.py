from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array

from nightrec.pipeline.arrays import Ragged
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import (
    Columns,
    DenseScores,
    Groups,
    ProductScores,
    SharedScores,
    weighted_sum,
)
from tests.site import dataset

ITEMS = range(9)
items = st.sets(st.sampled_from(ITEMS), max_size=3)


@given(
    scores=st.lists(st.integers(1, 4), min_size=9, max_size=9),
    tags=st.lists(st.sets(st.sampled_from("abc")), min_size=9, max_size=9),
    barred=st.lists(st.tuples(items, items), min_size=1, max_size=3),
    unavailable=items,
    cap=st.sampled_from([1, 2, 9]),
    length=st.integers(1, 6),
)
def test_every_shape_of_scores_gives_the_greedy_list(scores, tags, barred, unavailable, cap, length):
    tags[0] |= {"a"}
    data, _, _ = dataset(
        [(str(user), str(item), 1.0) for user, (rated, _) in enumerate(barred) for item in rated | {0}],
        [(str(item), "tag", tag) for item in ITEMS for tag in tags[item]],
        [(str(item), None, str(item not in unavailable).lower()) for item in ITEMS],
        [(str(user), str(item)) for user, (_, excluded) in enumerate(barred) for item in excluded],
    )
    order = sorted(ITEMS, key=lambda item: -scores[item])
    expected = []
    for rated, excluded in barred:
        chosen, used = [], Counter()
        for item in order:
            if item not in rated | excluded | unavailable | {0} and all(
                used[tag] < cap for tag in tags[item]
            ):
                chosen.append(item)
                used.update(tags[item])
        expected.append(chosen[:length])

    users, values = np.arange(len(barred)), np.array(scores, float)
    table = np.tile(values, (len(users), 1))
    for shape in (
        ProductScores(users, eye_array(len(users), format="csr"), csr_array(table)),
        DenseScores(users, table[:, ::-1].astype(np.float32), Columns.of(np.arange(9)[::-1], 9)),
        SharedScores(users, values, np.array(order, np.int32)),
    ):
        lists = shape.best(length, Rules.of(data, {"tag": cap}))
        assert [
            own[:count].tolist() for own, count in zip(lists.items, lists.lengths, strict=True)
        ] == expected
        assert (shape.at(lists.items) == lists.scores)[lists.filled].all()
    by_group = np.tile(np.arange(max(scores) + 1.0), (len(users), 1))
    groups = Groups(np.array(scores), np.arange(9, dtype=np.int32))
    assert (
        groups.best(users, by_group, 0.0, length, Rules.of(data, {"tag": cap})).items == lists.items
    ).all()


@pytest.mark.parametrize("item_count", [70, 3000])
@pytest.mark.parametrize("length", [1, 10, 40, 150])
@pytest.mark.parametrize("share_available", [1, 0.2])
def test_a_product_gives_the_lists_of_its_dense_scores(item_count, length, share_available):
    """Sized to reach each way of adding up a row. Tenths tie, but their sums differ in the last bit."""
    random, users = np.random.default_rng(0), np.arange(60)
    left = csr_array(random.random((len(users), 80)) < users[:, None] / len(users), dtype=float)
    right = csr_array(random.integers(1, 4, (80, item_count)) / 10 * (random.random((80, item_count)) < 0.03))
    table = (left @ right).toarray()
    rated, excluded = (Ragged.of(csr_array(random.random(table.shape) < 0.1)) for _ in range(2))
    uncapped = Ragged.of(csr_array((item_count, 0))), np.zeros(0, np.int64)
    rules = Rules(random.random(item_count) < share_available, rated, excluded, *uncapped)

    product = ProductScores(users, left, right)
    lists = product.best(length, rules)

    expected = Groups(*[np.arange(item_count, dtype=np.int32)] * 2).best(users, table, 0.05, length, rules)
    np.testing.assert_array_equal(lists.items, expected.items)
    np.testing.assert_allclose(lists.scores, expected.scores)
    np.testing.assert_allclose(product.at(lists.items), np.take_along_axis(table, lists.items, axis=1))


def test_filling_a_started_list_keeps_its_caps():
    data, _, _ = dataset("a: w", [(item, "tag", tag) for item, tag in zip("wxyz", "0112", strict=True)])
    users, rules = np.array([0]), Rules.of(data, {"tag": 1})
    started = SharedScores(users, np.ones(4), np.array([1])).best(3, rules)
    filled = SharedScores(users, np.ones(4), np.array([2, 3])).fill(started, rules)
    assert filled.items[filled.filled].tolist() == [1, 3]


def test_a_weighted_sum_adds_products_and_dense_scores_over_the_wanted_items():
    random, users, wanted = np.random.default_rng(0), np.arange(20), np.arange(0, 3000, 2)
    left, right = ((random.random(shape) < 0.3) * random.random(shape) for shape in ((20, 40), (40, 3000)))
    scored, dense = random.permutation(3000)[:900], np.zeros((20, 3000), np.float32)
    dense[:, scored] = random.normal(size=(20, 900))
    weights = random.random((3, 20))
    parts = (
        ProductScores(users, csr_array(left), csr_array(right)),
        ProductScores(users, csr_array(left[:, :5]), csr_array(right[:5])),
        DenseScores(users, dense.take(scored, axis=1), Columns.of(scored, 3000)),
    )
    found = weighted_sum(zip(parts, weights, strict=True), users, Columns.of(wanted, 3000))
    expected = np.einsum("pu,pui->ui", weights, [left @ right, left[:, :5] @ right[:5], dense])
    np.testing.assert_allclose(found.at(np.tile(wanted, (20, 1))), expected[:, wanted], atol=1e-5)
