from collections import Counter

import pytest

from nightrec.pipeline.models.blend.model import signals_of
from nightrec.pipeline.models.registry import BLEND, MODELS
from nightrec.pipeline.ranking.ranker import Ranker
from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.reasons.wording import Wording, feature_phrase
from tests.tastes import club_features, club_of, club_ratings, models_of, named

RATINGS = club_ratings(90)
LIKES = {(user, item) for user, item, rating, _ in RATINGS if rating == 5}


@pytest.fixture(scope="module")
def clubs():
    return models_of(RATINGS, club_features())


def explained(model, models, names):
    """(user, item, reason, because_item_id) for everyone's list."""
    [(lists, reasons)] = model.lists(models.users, [Request(models.rules, 2)])
    columns = Wording(names, models.data).columns(reasons, lists.filled).values()
    pairs = [(user, item) for user, own in named(lists, names).items() for item in own]
    return [
        (*pair, *rest) for pair, *rest in zip(pairs, *(each.to_pylist() for each in columns), strict=True)
    ]


@pytest.mark.parametrize("name", [BLEND, *sorted(MODELS.keys() - {"buy_again", "viewed"})])
def test_reasons_are_true(clubs, name):
    rows = explained(clubs[0][name], *clubs)
    assert len(rows) == 180
    popular = "Popular" if name == "popular" else "Chosen by many"
    for user, item, reason, because in rows:
        if because:
            assert reason in (f"Because you liked {because}", f"Similar to {because}")
            assert name != "new_items" or club_of(because) == club_of(item)
            assert (user, because) in LIKES
        elif reason.startswith("You often like"):
            assert reason == f"You often like {club_of(user)}" == f"You often like {club_of(item)}"
        else:
            assert reason in (
                popular,
                "Popular lately",
                "Chosen by people with similar taste",
            )
            assert item in {item for _, item in LIKES}


@pytest.mark.parametrize("name", ["item_knn", "ease", "rp3beta"])
def test_the_named_item_is_the_one_that_added_most(name):
    fans = [f"p{n}: x5 z5" for n in range(9)] + [f"q{n}: w5 y5" for n in range(9)]
    models, names = models_of(", ".join(["a: w5 x5 v1", "b: w5 z5", "c: x5 y5 v5", *fans]))
    because = {item: cause for user, item, _, cause in explained(models[name], models, names) if user == "a"}
    assert because == {"y": "w", "z": "x"}


@pytest.mark.parametrize(
    ("signal", "start"),
    [
        ("ease", "Because you"),
        ("word_match", "You often"),
        ("recent_likes", "Popular lately"),
        ("raters", "Chosen by"),
    ],
)
def test_the_blend_names_the_signal_that_ranked_the_item(clubs, signal, start):
    ranker = Ranker.fixed(name == signal for name in signals_of(clubs[0].recipe.members))
    rows = explained(clubs[0].blend(ranker), *clubs)
    # The rest are items of which that story would be untrue, such as one that is much rated but not liked.
    assert Counter(" ".join(reason.split()[:2]) for _, _, reason, _ in rows)[start] > 0.9 * len(rows)


def test_a_value_that_means_nothing_alone_comes_with_its_feature():
    assert feature_phrase("genre", "Sci-Fi") == "Sci-Fi"
    assert feature_phrase("price", "10 to 20") == "items whose price is 10 to 20"
    assert feature_phrase("vegan", "Yes") == "items whose vegan is Yes"
