"""The two models that list a user's own items."""

from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.reasons.wording import Wording
from tests.tastes import FIRST_TIME, models_of, named

DAY = 86_400


def bought(user, item, *days):
    return [(user, item, "purchase", FIRST_TIME + day * DAY, f"{user}{day}") for day in days]


def explained(name, events, user="a"):
    """{item: reason}, best first."""
    models, names = models_of(events=events)
    [(lists, reasons)] = models[name].lists(models.users[:1], [Request(models.rules, 10)])
    texts = Wording(names, models.data).columns(reasons, lists.filled)["reason"].to_pylist()
    return dict(zip(named(lists, names)[user], texts, strict=True))


def test_a_rhythm_is_named_only_where_it_is_true():
    events = [
        *bought("a", "coffee", 120, 141, 161, 183),
        *bought("a", "erratic", 100, 102, 160, 183),
        *bought("a", "given up", 0, 7, 14, 21),
        *bought("a", "twice", 141, 161),
        *bought("b", "coffee", 200),
    ]
    assert explained("buy_again", events) == {
        "coffee": "You buy this about every 3 weeks",
        "erratic": "You often choose this",
        "given up": "You often choose this",
        "twice": "You have chosen this before",
    }


def test_positions_are_no_calendar():
    events = [
        (f"a{n}" if n else "a", "x", None, float(place * 7 * DAY)) for n in range(3) for place in range(1, 6)
    ]
    assert explained("buy_again", events) == {"x": "You often choose this"}


def test_frequent_recent_and_often_rebought_items_come_first():
    others = [
        row for user in "bcdefg" for row in (*bought(user, "milk", 0, 7, 14, 21), *bought(user, "kettle", 0))
    ]
    own = [
        *bought("a", "bread", 0, 7, 14, 21),
        *bought("a", "kettle", 14),
        *bought("a", "milk", 14),
        *bought("a", "mop", 0),
    ]
    assert list(explained("buy_again", others + own))[:3] == ["bread", "milk", "kettle"]


def test_two_lines_of_one_order_are_no_repeat():
    models, _ = models_of(events=[*bought("a", "x", 0, 0), *bought("a", "y", 5)])
    assert "twice" in models.obstacle("buy_again")


def test_viewed_lists_what_was_not_bought_or_taken_back_and_says_how():
    kinds = [
        ("old", "view"),
        ("got", "view"),
        ("got", "purchase"),
        ("dropped", "add_to_cart"),
        ("dropped", "remove_from_cart"),
    ]
    kinds += [
        ("hated", "view"),
        ("hated", "dislike"),
        ("saved", "wishlist"),
        ("cart", "view"),
        ("cart", "add_to_cart"),
    ]
    found = explained("viewed", [("a", item, kind, FIRST_TIME + n) for n, (item, kind) in enumerate(kinds)])
    assert list(found.items()) == [
        ("cart", "You put this in your cart"),
        ("saved", "You saved this"),
        ("old", "You looked at this"),
    ]
