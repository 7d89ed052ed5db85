"""What every model must do. One that is added to the registry is tested here with no more work."""

import pickle

import numpy as np
import pytest

from nightrec.pipeline.models.registry import BLEND, MODELS
from tests.tastes import club_features, club_of, club_ratings, models_of, named

# These two list a user's own items, and have tests of their own.
OTHERS = sorted(MODELS.keys() - {"buy_again", "viewed"})
ALL = [BLEND, *OTHERS]
SAME_FOR_EVERYONE = {"popular", "trending"}


def fitted(name, models):
    return models[name], models.rules, models.users


@pytest.fixture(scope="module")
def clubs():
    items = [(item, item, str(item != "Jazz-0").lower()) for item, _, _ in club_features()]
    return models_of(club_ratings(150), club_features(), items=items, exclusions=[("Opera-fan1", "Opera-20")])


@pytest.mark.parametrize("name", sorted(set(ALL) - SAME_FOR_EVERYONE))
def test_users_get_their_own_club(clubs, name):
    model, rules, users = fitted(name, clubs[0])
    lists = named(model.scores(users).best(2, rules), clubs[1])
    assert all(lists.values())
    assert np.mean([club_of(item) == club_of(user) for user, own in lists.items() for item in own]) > 0.97


@pytest.mark.parametrize("name", ALL)
def test_lists_are_ordered_distinct_and_allowed(clubs, name):
    models, names = clubs
    model, rules, users = fitted(name, models)
    lists = model.scores(users).best(50, rules)
    assert np.isfinite(lists.scores).all()
    assert (np.diff(lists.scores)[lists.filled[:, 1:]] <= 1e-9).all()
    barred = {row[:2] for row in club_ratings(150)} | {("Opera-fan1", "Opera-20")}
    for user, own in named(lists, names).items():
        assert 0 < len(own) == len(set(own))
        assert not [item for item in own if (user, item) in barred or item == "Jazz-0"]


@pytest.mark.parametrize("name", sorted(set(OTHERS) - {"naive_bayes"}))  # whose `at` gives log-odds
def test_scores_can_be_read_at_given_items(clubs, name):
    model, rules, users = fitted(name, clubs[0])
    scores = model.scores(users)
    lists = scores.best(5, rules)
    np.testing.assert_allclose(scores.at(lists.items) * lists.filled, lists.scores, atol=1e-6)


@pytest.mark.parametrize("name", ALL)
def test_a_pickled_copy_gives_the_same_lists_in_other_blocks(clubs, name):
    model, rules, users = fitted(name, clubs[0])
    whole = model.scores(users).best(5, rules)
    part = pickle.loads(pickle.dumps(model)).scores(users[7::9]).best(5, rules)
    np.testing.assert_array_equal(part.items, whole.items[7::9])
    np.testing.assert_allclose(part.scores, whole.scores[7::9], atol=1e-9)


@pytest.mark.parametrize("name", sorted(set(OTHERS) - SAME_FOR_EVERYONE - {"naive_bayes", "user_knn"}))
def test_dislikes_alone_promote_nothing(name):
    grumbles = [("grump", f"Jazz-{n}", 1.0, 1.6e9 + n) for n in range(5)]
    models, names = models_of(club_ratings(30) + grumbles, club_features())
    model, rules, users = fitted(name, models)
    assert named(model.scores(users).best(5, rules), names)["grump"] == []


@pytest.mark.parametrize(
    "ratings",
    [
        [("a", "x", 5.0, 1.6e9)],
        [("a", "x", None, 1.6e9), ("a", "y", None, 1.61e9)],
        [("a", "x", 1.0, 1.6e9), ("b", "x", 2.0, 1.61e9), ("b", "y", 0.0, None)],
        [("a", "x", 1e12, 1.6e9), ("b", "x", -1e12, 1.61e9), ("b", "y", None, 1.62e9)],
    ],
)
@pytest.mark.filterwarnings("error")
def test_next_to_no_data_gives_finite_scores(ratings):
    models, _ = models_of(ratings, [("x", "colour", "red"), ("z", "colour", "red")], liked_from=4)
    for name in (name for name in ALL if not models.obstacle(name)):
        model, rules, users = fitted(name, models)
        assert np.isfinite(model.scores(users).best(3, rules).scores).all()
