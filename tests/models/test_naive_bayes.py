import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracle
from tests.tastes import models_of
from tests.textbook import EXERCISE_RATINGS, exercise_features

ITEMS = "pqrstuvw"


def first_users_list(ratings, features, length=20, **settings):
    catalogue = sorted({item for _, item, _ in ratings} | {item for item, _, _ in features})
    items = [(item, None, "true") for item in catalogue]
    models, names = models_of(
        ratings, features, items=items, liked_from=1, settings={"naive_bayes": settings}
    )
    lists = models["naive_bayes"].scores(np.array([0])).best(length, models.rules)
    return dict(zip(names.items.take(lists.items[lists.filled]).to_pylist(), lists.scores[0], strict=False))


@given(
    st.dictionaries(st.sampled_from(ITEMS), st.booleans(), min_size=1),
    st.sets(st.tuples(st.sampled_from(ITEMS), st.sampled_from("fgh"), st.sampled_from("123"))),
    st.sampled_from([0, 0.25, 1, 3]),
    st.sampled_from([0, 0.5, 0.75]),
)
def test_agrees_with_the_oracle(verdicts, features, alpha, threshold):
    features = sorted(features | {(min(verdicts), "f", "1")})
    liked = {item for item, verdict in verdicts.items() if verdict}
    catalogue = verdicts.keys() | {item for item, _, _ in features}
    scores = oracle.naive_bayes(features, catalogue, liked, verdicts.keys() - liked, alpha)
    expected = sorted((item for item in scores if scores[item] >= threshold), key=lambda i: (-scores[i], i))

    ratings = [("a", item, float(verdict)) for item, verdict in verdicts.items()]
    ours = first_users_list(ratings, features, alpha=alpha, threshold=threshold)
    assert list(ours) == expected
    assert ours == pytest.approx({item: float(scores[item]) for item in expected}, abs=1e-9)


@pytest.mark.parametrize(
    ("alpha", "priors", "x0_is_1", "joints"),
    [
        (0, (6 / 10, 4 / 10), (4 / 6, 0 / 4), (0.0296296, 0)),
        (1, (7 / 12, 5 / 12), (5 / 8, 1 / 6), (0.0233650, 0.000857338)),
    ],
)
def test_the_worked_examples_steps(alpha, priors, x0_is_1, joints):
    models, names = models_of(
        EXERCISE_RATINGS, exercise_features(zeros=True), settings={"naive_bayes": {"alpha": alpha}}
    )
    working = models["naive_bayes"].working(0, names.items.to_pylist().index("10"))
    assert working.priors == pytest.approx(priors)
    assert working.factors[0] == pytest.approx(x0_is_1)
    assert working.priors * working.factors.prod(axis=0) == pytest.approx(joints, rel=1e-5)


def test_a_thousand_variables_neither_underflow_nor_tie():
    tags = [str(number) for number in range(1000)]
    has = {"liked": tags, "disliked": tags[:1], "a-close": tags[:900], "b-closer": tags[:990]}
    features = [(item, "tag", tag) for item, own in has.items() for tag in own]
    ours = first_users_list([("a", "liked", 1.0), ("a", "disliked", 0.0)], features)
    assert list(ours.items()) == [("b-closer", 1.0), ("a-close", 1.0)]


def test_equal_scores_go_to_the_item_with_more_likes_then_by_id():
    ratings = [("a", "p", 1.0), ("b", "s", 1.0)]
    assert list(first_users_list(ratings, [(item, "f", "1") for item in "pqrs"], length=2)) == ["s", "q"]
