"""What counts as a like, from night to night, and what the lists then say."""

import json
import random
import re
from collections import defaultdict

import pytest

import nightrec
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.site import read_site
from tests.night.shops import QUICK, crowd, revalued, stars

FOUR_OF_FIVE = "A rating of 4 or more counts as a like: the top quarter of a scale that ends at 5."


def popular(site):
    return [item for (item,) in site.sql("SELECT item_id FROM nightrec_popular_items ORDER BY rank")]


def reasons(site):
    return [reason for (reason,) in site.sql("SELECT DISTINCT reason FROM nightrec_recommendations")]


def shaped(*weights):
    """The same users and items, with so many per cent of ones, of twos, and so on."""
    values = [float(value) for value, weight in enumerate(weights, 1) for _ in range(10 * weight)]
    random.Random(0).shuffle(values)
    return [(user, item, value) for (user, item, _), value in zip(stars(), values, strict=True)]


def test_a_scale_with_mostly_zeros_is_a_scale(site):
    chance = random.Random(0)
    ratings = [(f"u{user}", f"i{item}", 0.0) for user in range(60) for item in chance.sample(range(20), 8)]
    ratings += [(f"u{user}", "hated", 1.0) for user in range(40)]
    ratings += [(f"u{user}", f"j{user % 7}", float(chance.randint(5, 10))) for user in range(60)]
    run = site.fill([*ratings, ("me", "i1", 0.0)]).run()
    assert "A rating of 8 or more counts as a like" in run.record.notes[0]
    assert site.listed("me")[0].startswith("j")
    assert "hated" not in popular(site)[:7]
    assert not any("hated" in reason for reason in reasons(site))


def test_strays_are_counted_and_move_nothing(site):
    likes = site.fill(stars()).run(**QUICK).record.counts["dataset"]["likes"]
    for stray in (10.0, 6.0):
        record = site.fill(stars() + [("odd", f"i{item}", stray) for item in range(8)]).run(**QUICK).record
        assert record.notes[:2] == (FOUR_OF_FIVE, "Ratings outside that scale, which do not move it: 8.")
        assert (record.counts["scale"]["strays"], record.counts["dataset"]["likes"]) == (8, likes + 8)


def test_quantities_with_returns_are_counts_with_returns(site):
    chance = random.Random(0)
    lines = revalued(stars(), lambda _: float(int(chance.paretovariate(1.2))))
    site.sql("CREATE TABLE lines (user_id text, item_id text, rating real)")
    rows = ", ".join(map(str, lines + revalued(lines[::100], lambda _: -1.0)))
    site.sql(f"INSERT INTO lines VALUES {rows}")
    record = site.run(sources={"ratings": "SELECT * FROM lines"}, **QUICK).record
    assert "A negative one is a return" in record.notes[0]
    assert (record.counts["dataset"]["ratings"], record.counts["dataset"]["likes"]) == (990, 990)


def test_a_return_among_unrated_purchases_is_no_like(site):
    returns = [(f"r{user}", "faulty", -1.0) for user in range(5)]
    purchases = [("a", "x", None), ("b", "x", None), ("b", "y", None)]
    assert site.fill(purchases + returns).run().record.counts["dataset"]["likes"] == 3
    assert popular(site) == ["x", "y", "faulty"]
    assert site.listed("a")[0] == "y"
    assert not any("faulty" in reason for reason in reasons(site))


@pytest.mark.parametrize("raters", [12, 2, 1])
def test_what_its_raters_disliked_comes_last(site, raters):
    others = ", ".join(f"v{user}: z5 y5" for user in range(raters))
    site.fill(
        f"me: p5 q5, {crowd('u', raters, 'p5 q5 b1')}, {crowd('w', 1 + raters // 3, 'p5 g5')}, {others}"
    ).run()
    assert site.listed("me")[-1] == popular(site)[-1] == "b"
    [(reason,)] = site.sql(
        "SELECT reason FROM nightrec_recommendations WHERE user_id = 'me' AND item_id = 'b'"
    )
    assert reason == "Something new to try"


def test_a_harsh_scale_is_a_scale(shop):
    record = shop.fill(shaped(40, 25, 15, 12, 8)).run(**QUICK).record
    assert (record.notes[0], record.counts["dataset"]["likes"]) == (FOUR_OF_FIVE, 200)


def test_stars_or_counts_is_asked_and_the_setting_answers(shop):
    shop.fill(shaped(55, 25, 12, 6, 2))
    for force in (False, True):
        with pytest.raises(NightrecError, match=r"harsh marks or counts.*ratings\.liked_from"):
            shop.run(force, **QUICK)
    for liked_from, likes in [("counts", 1000), (4, 80)]:
        assert (
            shop.run(ratings={"liked_from": liked_from}, **QUICK).record.counts["dataset"]["likes"] == likes
        )


def test_the_published_reading_settles_what_could_be_either(site):
    site.fill(shaped(48, 25, 15, 8, 4)).run(**QUICK)
    site.fill(shaped(53, 23, 14, 7, 3))
    assert read_site(site.configure(**QUICK), Compute(1, 2**32)).data.scale.liked_from == 4
    assert [site.run(force, **QUICK).record.notes[0] for force in (False, True)] == [FOUR_OF_FIVE] * 2


@pytest.mark.parametrize(
    ("change", "looks", "liked_from"),
    [(lambda v: 2 * v, "a scale that ends at 10", 8), (lambda v: float(v > 3), "a scale that ends at 1", 1)],
    ids=["doubled", "thumbs"],
)
def test_values_that_no_longer_fit_are_refused_until_forced(shop, change, looks, liked_from):
    shop.fill(stars()).run(**QUICK)
    shop.fill(revalued(stars(), change))
    refusal = rf"read them as a scale that ends at 5.*look like {looks}\..*liked_from.*--force"
    for attempt in (lambda: shop.run(**QUICK), lambda: nightrec.evaluate(shop.config)):
        with pytest.raises(NightrecError, match=refusal):
            attempt()
    for force in (True, False):
        assert shop.run(force, **QUICK).record.counts["scale"]["liked_from"] == liked_from


def test_the_setting_overrides_the_published_reading(shop):
    shop.fill(stars()).run(**QUICK)
    run = shop.fill(revalued(stars(), lambda v: 2 * v)).run(ratings={"liked_from": 10}, **QUICK)
    assert run.record.counts["dataset"]["likes"] == sum(value == 5 for _, _, value in stars())


def test_a_reading_of_a_few_rows_binds_nobody(shop):
    shop.fill("a: x5 y1, b: x4").run(**QUICK)
    assert (
        shop.fill(revalued(stars(), lambda v: 2 * v)).run(**QUICK).record.counts["scale"]["liked_from"] == 8
    )


def test_the_note_of_release_0_1_0_is_a_reading(site):
    counts = site.fill(shaped(48, 25, 15, 8, 4)).run(**QUICK).record.counts
    old = {group: counts[group] for group in ("read", "skipped", "dataset", "written")}
    site.sql(f"UPDATE nightrec_runs SET counts = '{json.dumps(old)}', notes = '{json.dumps([FOUR_OF_FIVE])}'")
    with pytest.raises(NightrecError, match="no longer fit"):
        site.fill(revalued(stars(), lambda v: 20 * v)).run(**QUICK)
    scale = site.fill(shaped(53, 23, 14, 7, 3)).run(**QUICK).record.counts["scale"]
    assert (scale["liked_from"], scale["lowest"], scale["stands"]) == (4, 1, 1)


@pytest.mark.parametrize("model", ["blend", "item_knn"])
def test_popular_rows_follow_the_popular_list(shop, model):
    # Lists this long run out of the model's own choices.
    ratings = stars()[:300]
    shop.fill(ratings).run(recommendations={"model": model, "top_k": 120})
    order, lists = popular(shop), defaultdict(list)
    for user, *row in shop.sql("SELECT user_id, item_id, model FROM nightrec_recommendations ORDER BY rank"):
        lists[user].append(row)
    assert shop.sql("SELECT 1 FROM nightrec_recommendations WHERE model = 'popular'")
    for user, rows in lists.items():
        fillers = [item for item, by in rows if by == "popular"]
        placed = {item for own, item, _ in ratings if own == user} | {
            item for item, by in rows if by != "popular"
        }
        assert fillers == [item for item in order if item not in placed][: len(fillers)]


@pytest.mark.parametrize("model", ["blend", "naive_bayes"])
def test_no_reason_quotes_a_range_of_numbers(shop, model):
    features = [
        (f"i{n}", name, str(n * step)) for n in range(60) for name, step in [("price", 1.5), ("parent", 911)]
    ]
    ratings = [
        (f"u{user}", f"i{item}", 5.0 if item // 12 == user % 4 else 1.0)
        for user in range(40)
        for item in random.Random(user).sample(range(50), 15)
    ]
    shop.fill(ratings, item_features=features).run(recommendations={"model": model})
    assert reasons(shop)
    assert not [reason for reason in reasons(shop) if re.search(r"\d to \d|price|parent", reason)]
