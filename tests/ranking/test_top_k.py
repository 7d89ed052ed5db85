from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array

from pipeline.ranking.rules import Rules
from pipeline.ranking.scores import Columns, DenseScores, ProductScores, SharedScores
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
        [(str(item), None, str(item not in unavailable)) for item in ITEMS],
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
        DenseScores(users, table, Columns(np.arange(9))),
        DenseScores(users, np.tile(np.arange(max(scores) + 1.0), (len(users), 1)), Columns(np.array(scores))),
        SharedScores(users, values, np.array(order, np.int32)),
    ):
        lists = shape.best(length, Rules.of(data, {"tag": cap}))
        assert [
            own[:count].tolist() for own, count in zip(lists.items, lists.lengths, strict=True)
        ] == expected
        assert (shape.at(lists.items) == lists.scores)[lists.filled].all()
