"""Inputs that go bad overnight are refused, and ordinary change is not."""

import json
import random
import re

import pytest

from nightrec.pipeline.db.runs import rollback
from nightrec.pipeline.errors import NightrecError
from tests.night import shops
from tests.night.shops import revalued, stars

QUICK = shops.QUICK | {"related": {"relations": []}}
RATINGS = stars()
ITEMS = [(f"i{item}", None, True) for item in range(150)]
FEATURES = [(item, "shelf", item[-1]) for item, _, _ in ITEMS]
EXCLUSIONS = [(f"u{user}", "i0") for user in range(40)]
FORCE = r"`nightrec run --force`, or the run's `force` parameter in the UI\.$"


def as_events(ratings, kind="purchase"):
    return [(user, item, kind) for user, item, _ in ratings]


def refusal(site, **sections):
    before = site.outputs()
    with pytest.raises(NightrecError, match=FORCE) as failure:
        site.run(**QUICK, **sections)
    assert site.outputs() == before
    return str(failure.value)


def mostly(change, otherwise, key="user_id"):
    return f"CASE WHEN {key} IN ('u0', 'u1', 'i0', 'i1') THEN {otherwise} ELSE {change} END"


@pytest.mark.parametrize("name", ["ratings", "events"])
def test_a_log_that_goes_bad_is_refused(site, name):
    site.fill(**{name: RATINGS if name == "ratings" else as_events(RATINGS)})
    third, place = "rating" if name == "ratings" else "kind", rf"sources\.{name}\b"

    def reading(user="user_id", item="item_id", value=third):
        return {name: f"SELECT {user} AS user_id, {item} AS item_id, {value} AS {third} FROM nightrec_{name}"}

    site.run(sources=reading(), **QUICK)
    prefixed = mostly("'sku-' || item_id", "item_id", "item_id")
    no_users = {
        "ratings": "The ratings shrank by 98%.*from 1,000 rows to 20.*with no user or item: 980",
        "events": "The users shrank by 98%.*from 100 to 2",
    }
    no_values = {
        "ratings": "The low ratings and dislikes shrank by 98%",
        "events": "The events shrank by 98%.*unknown kinds",
    }
    for sources, expected in [
        (reading(user=mostly("NULL", "user_id")), no_users[name]),
        (
            reading(item=prefixed),
            r"The item ids changed: \d+% of the published popular items, such as 'i\d+'",
        ),
        (reading(user="user_id || '.0'"), "The user ids changed: 100%"),
        (reading(value=mostly("NULL" if name == "ratings" else "'kauf'", third)), no_values[name]),
    ]:
        assert re.match(f"{expected}.*{place}", message := refusal(site, sources=sources)), message


def test_all_values_turning_null_or_five_is_refused(shop):
    shop.fill(RATINGS).run(**QUICK)
    for value in (None, 5.0):
        shop.fill(revalued(RATINGS, lambda _, value=value: value))
        assert re.match("The low ratings and dislikes shrank by 100%.*nightrec_ratings", refusal(shop))


def test_a_catalogue_that_goes_bad_is_refused(shop):
    good = {"ratings": RATINGS, "items": ITEMS, "item_features": FEATURES, "exclusions": EXCLUSIONS}
    shop.fill(**good).run(**QUICK)
    no_stock = f"SELECT item_id, {mostly('NULL', '1', 'item_id')} AS available FROM nightrec_items"
    message = refusal(shop, sources={"items": no_stock})
    assert re.match(r"The available items shrank by 99%.*from 150 to 2\..*sources\.items", message)
    prefixed = [
        (user, item if n % 50 == 0 else f"sku-{item}", value) for n, (user, item, value) in enumerate(RATINGS)
    ]
    for change, expected in [
        (
            {"ratings": prefixed},
            "item id is among the items shrank by 98%.*nightrec_ratings and nightrec_items",
        ),
        ({"items": ITEMS[:75]}, "The items shrank by 50%.*nightrec_items"),
        ({"item_features": []}, "The item features shrank by 100%.*nightrec_item_features"),
        ({"exclusions": []}, "The exclusions shrank by 100%.*nightrec_exclusions"),
    ]:
        assert re.search(expected, message := refusal(shop.fill(**good | change))), message
    everything = (
        "SELECT r.user_id, i.item_id FROM nightrec_ratings r, nightrec_items i WHERE r.user_id <> 'u0'"
    )
    message = refusal(shop.fill(**good), sources={"exclusions": everything})
    assert re.match(r"The users who would get a list shrank by 99%.*sources\.exclusions", message)


@pytest.mark.parametrize("name", ["ratings", "events"])
def test_another_shop_with_the_same_ids_is_refused(site, name):
    rows = {"ratings": list, "events": as_events}[name]
    site.fill(**{name: rows(RATINGS)}).run(**QUICK)
    message = refusal(site.fill(**{name: rows(stars(seed=1))}))
    assert re.match("The users' histories changed.*other site's settings", message)


def test_purchases_that_vanish_among_views_are_refused(shop):
    views = as_events(RATINGS, "view")
    shop.fill(events=views + as_events(RATINGS[::10])).run(**QUICK)
    assert refusal(shop.fill(events=views)).startswith(
        "The purchases and other goals among the events shrank"
    )


def test_ratings_that_vanish_beside_growing_events_are_refused(shop):
    shop.fill(RATINGS[::20], events=as_events(RATINGS[:900])).run(**QUICK)
    assert refusal(shop.fill([], events=as_events(RATINGS))).startswith("The ratings shrank by 100%")


@pytest.mark.parametrize(("kept", "refused_night"), [(0.71, 2), (0.87, 4)])
def test_slow_decay_is_refused_and_a_forced_run_is_the_new_baseline(site, kept, refused_night):
    def fill(night):
        return site.fill(RATINGS[: round(1000 * kept**night)])

    for night in range(refused_night):
        assert fill(night).run(**QUICK).record.counts["run"]["forced"] == 0
    assert re.match(r"The ratings shrank by \d+% over the nights since run 1,", refusal(fill(refused_night)))
    record = site.run(force=True, **QUICK).record
    assert record.counts["run"] == {"forced": 1}
    assert any(re.match("This run was forced.*The ratings shrank", note) for note in record.notes)
    fill(refused_night + 1).run(**QUICK)


def test_a_run_that_was_rolled_back_is_no_baseline(shop):
    shop.fill(RATINGS[:400]).run(**QUICK)
    shop.fill(RATINGS).run(**QUICK)
    rollback(shop.database)
    for baseline in (1, 3):
        assert shop.fill(RATINGS[:400]).run(**QUICK).record.counts["run"]["baseline"] == baseline


def test_ordinary_change_passes(shop):
    shop.fill(RATINGS, items=ITEMS, exclusions=EXCLUSIONS).run(**QUICK)
    winter = [(item, None, number >= 80) for number, (item, _, _) in enumerate(ITEMS)]
    spring = ITEMS[70:] + [(f"new{item}", None, True) for item in range(70)]
    for change in [
        {"exclusions": EXCLUSIONS[:27]},
        {"exclusions": EXCLUSIONS[:12]},
        {"items": winter},
        {"items": spring},
        {"ratings": [], "events": as_events(RATINGS)},
        {"events": as_events(RATINGS) + as_events(stars(seed=1), "view")},
    ]:
        counts = shop.fill(**change).run(**QUICK).record.counts
        assert counts["listed"]["users"] == 100
    assert counts["dataset"]["events"] == 2000


def test_a_sliding_window_passes_though_it_replaces_every_user(shop):
    chance = random.Random(0)
    visits = [(f"v{visit:05}", f"i{item}") for visit in range(3200) for item in chance.sample(range(30), 2)]
    for start in range(0, 3201, 800):
        shop.fill(events=visits[start : start + 3200]).run(**QUICK)
    assert shop.sql("SELECT min(user_id) FROM nightrec_recommendations") == [("v01600",)]


def test_sudden_growth_passes_and_hides_no_loss(shop):
    newcomers = [(f"n{user}", f"i{user % 150}", 1.0 + user % 5) for user in range(2000)]
    shop.fill(RATINGS).run(**QUICK)
    renamed = [(f"x{user}", item, value) for user, item, value in RATINGS]
    assert refusal(shop.fill(renamed + newcomers)).startswith("The user ids changed")
    shop.fill(RATINGS + newcomers).run(**QUICK)


def test_a_run_of_release_0_1_0_is_a_baseline(site):
    site.fill(RATINGS, exclusions=EXCLUSIONS).run(**QUICK)
    likes = sum(value >= 4 for _, _, value in RATINGS)
    old = {
        "read": {"ratings": 1000, "items": 0, "item_features": 0, "exclusions": 40},
        "skipped": {},
        "dataset": {"users": 100, "items": 150, "listable_items": 150, "ratings": 1000, "likes": likes},
        "written": {"recommendations": 1000},
    }
    site.sql(f"UPDATE nightrec_runs SET counts = '{json.dumps(old)}'")
    assert refusal(site.fill(RATINGS[:500])).startswith("The ratings shrank by 50%")
    for _ in range(2):
        site.fill(RATINGS, exclusions=EXCLUSIONS[:27]).run(**QUICK)


def test_a_max_shrink_of_one_lets_everything_pass(shop):
    shop.fill(RATINGS).run(**QUICK)
    shop.fill("a: x5, b: x5 y4 z1").run(runs={"max_shrink": 1}, **QUICK)
    assert shop.listed("a")[0] == "y"


def test_the_history_holds_no_user_id(shop):
    def of(domain):
        return [(f"{user}@{domain}", item, value) for user, item, value in RATINGS]

    shop.fill(of("old.example")).run(**QUICK)
    refusal(shop.fill(of("new.example")))
    shop.run(force=True, **QUICK)
    history = str(shop.sql("SELECT * FROM nightrec_runs"))
    assert "The user ids changed" in history
    assert ".example" not in history
