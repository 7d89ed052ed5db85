"""Results that recommenders often get wrong, under default settings unless a test says otherwise."""

import random
import tracemalloc
import uuid
from datetime import UTC, datetime

import pytest

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.models import graph_filter
from nightrec.pipeline.models.blend import training
from tests.night.shops import crowd
from tests.site import TEXTBOOK, Site, random_ratings


def test_a_constant_rater_has_pearson_zero(site):
    site.fill("a: p4.3 q4.3 r4.3 s4.3 t4.3, b: p1 q2 r3 s4 t5").run(similarity=TEXTBOOK)
    assert site.similar("user", "a", "pearson") == {"b": 0}


def test_a_zero_counts_as_rated(site):
    site.fill("a: x0, b: x1 y0").run()
    assert site.listed("a") == ["y"]
    assert site.similar("user", "a", "euclidean") == {"b": 0.5}


def test_thin_pairs_do_not_outrank_supported_ones(site):
    site.fill("a: p1 q2 r3 s4 t5 u4, solid: p1 q2 r3 s4 t5 u3, one: p1, two: p4 q5").run()
    for measure in ("euclidean", "pearson"):
        assert next(iter(site.similar("user", "a", measure))) == "solid"


def test_many_close_likes_beat_one_remote_five(site):
    site.fill(f"a: x5 y5 z1, remote: x4 p5 u1 v1, {crowd('close', 10, 'x5 y5 z1 q4')}").run()
    assert [site.listed("a", model)[0] for model in (None, "item_knn", "user_knn")] == ["q"] * 3


def test_separate_tastes_get_separate_lists(site):
    site.fill(f"a: p5 q5, b: x5 y5, {crowd('c', 4, 'p5 q5 r5')}, {crowd('d', 6, 'x5 y5 z5')}").run()
    assert (site.listed("a")[0], site.listed("b")[0]) == ("r", "z")


def test_among_duplicates_the_later_rating_stands_and_a_purchase_does_not_undo_a_dislike(site):
    site.sql("CREATE TABLE events (user_id text, item_id text, rating real, rated_at integer)")
    site.sql(
        "INSERT INTO events VALUES ('a', 'x', 5, 100), ('a', 'x', 1, 200), ('a', 'x', NULL, 300), "
        "('b', 'x', 1, 100), ('b', 'y', 5, 100)"
    )
    run = site.run(sources={"ratings": "SELECT * FROM events"})
    assert run.record.counts["skipped"] == {"duplicate ratings": 1}
    assert site.similar("user", "a", "euclidean") == {"b": 1}
    assert site.listed("a", "item_knn") == []


@pytest.mark.parametrize("row", [[], [("h", "Hit", False)]], ids=["left out", "unavailable"])
def test_a_withdrawn_best_seller_is_in_no_list(site, row):
    features = [(item, "kind", "toy") for item in "hxy"]
    catalogue = [("x", None, True), ("y", None, True), *row]
    site.fill(f"a: x5, {crowd('b', 5, 'h5 x5 y4')}, c: y1", items=catalogue, item_features=features).run()
    for table, column in [
        ("recommendations", "item_id"),
        ("model_recommendations", "item_id"),
        ("similar_items", "other_item_id"),
        ("popular_items", "item_id"),
    ]:
        assert {item for (item,) in site.sql(f"SELECT {column} FROM nightrec_{table}")} == {"x", "y"}


def test_ids_come_back_as_they_went_in(site):
    ids = ["007", "7", str(2**53 + 1), str(uuid.UUID(int=5)), 'a "b",\n\\N', " ", "NULL", "ß→💡"]
    site.fill([(own, own, 5.0) for own in ids]).run()
    for own in ids:
        assert sorted(site.listed(own)) == sorted(set(ids) - {own})


def test_no_seen_item_and_no_padding(site):
    site.fill("a: x y, b: x y z").run(recommendations={"top_k": 3})
    assert (site.listed("a"), site.listed("b")) == (["z"], [])


def test_twins_list_each_other(site):
    site.fill("a: x5 y5, b: x2 y2").run()
    for measure in ("euclidean", "pearson", "jaccard"):
        assert (site.similar("item", "x", measure), site.similar("item", "y", measure)) == (
            {"y": 1},
            {"x": 1},
        )


def test_row_order_threads_blocks_and_the_database_change_nothing(sqlite_url, postgres_url, tmp_path):
    chance = random.Random(0)
    ratings = [(*row, datetime.fromtimestamp(1e9 + chance.randrange(10**7), UTC))
               for row in random_ratings(chance, 80, 40, 12)]  # fmt: skip
    features = [(f"i{item}", "tag", tag) for item in range(45) for tag in chance.sample("abcde", 2)]
    outputs = []
    for url, compute in [(sqlite_url, {"threads": 1}), (postgres_url, {"threads": 5})]:
        site = Site(url, tmp_path)
        site.fill(chance.sample(ratings, len(ratings)), item_features=chance.sample(features, len(features)))
        site.run(compute=compute)
        outputs.append(site.outputs())
    assert outputs[0] == outputs[1]
    assert all(rows for name, rows in outputs[0].items() if name != "shelves")


def test_an_unrated_item_has_neighbours_and_can_be_recommended(site):
    features = [("x", "genre", "noir"), ("new", "genre", "noir"), ("y", "genre", "farce")]
    site.fill("a: x5 y1", item_features=features).run()
    assert site.similar("item", "new", "feature_jaccard") == {"x": 1}
    assert site.listed("a") == site.listed("a", "naive_bayes") == ["new"]


def test_liking_everything_or_nothing_still_fills_a_list(site):
    ratings = random_ratings(random.Random(1), 30, 25, 8)
    ratings += [
        (user, f"i{item}", stars) for user, stars in (("fan", 5.0), ("grump", 1.0)) for item in range(5)
    ]
    site.fill(ratings, item_features=[(f"i{item}", "shelf", "abc"[item % 3]) for item in range(25)]).run()
    assert len(site.listed("fan")) == len(site.listed("grump")) == 10
    assert site.all_scores_are_finite()


def test_a_dislike_promotes_nothing(site):
    site.fill(f"a: x1 p5, {crowd('b', 5, 'x5 y5')}, {crowd('c', 5, 'p5 z5')}").run()
    assert site.listed("a", "item_knn") == ["z"]
    assert site.listed("a")[0] == "z"


def test_purchases_skip_the_measures_that_need_ratings(site):
    run = site.fill(f"a: x, {crowd('b', 3, 'x y')}, {crowd('c', 5, 'p q')}").run()
    assert site.listed("a")[0] == "y"
    assert site.sql("SELECT reason FROM nightrec_recommendations WHERE user_id = 'a' AND rank = 1") == [
        ("Because you chose x",)
    ]
    assert site.sql("SELECT DISTINCT measure FROM nightrec_similar_items") == [("jaccard",)]
    assert any("Skipped euclidean and pearson" in note for note in run.record.notes)


@pytest.mark.parametrize(
    "ratings", ["a: x5", "a: x5 y1", "a: x5, b: x1", "a: x5, b: y5", "a: x3 y3, b: y3 z3", "a: x, b: y"]
)
def test_degenerate_data_publishes(site, ratings):
    site.fill(ratings).run()
    assert site.sql("SELECT state FROM nightrec_runs") == [("published",)]
    assert site.all_scores_are_finite()
    assert "x" not in site.listed("a")


@pytest.mark.parametrize(("users", "items", "each"), [(20_000, 20_000, 2)])
def test_nothing_is_n_by_n(sqlite_url, tmp_path, monkeypatch, users, items, each):
    # Neither more splits nor a higher rank would change an array's shape by users or items.
    monkeypatch.setattr(training, "_FURTHER_EVENTS", 0)
    monkeypatch.setattr(graph_filter, "_RANKS", (64, 64))
    site = Site(sqlite_url, tmp_path)
    site.sql(
        f"WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {users * each}) "
        f"INSERT INTO nightrec_ratings SELECT i / {each}, i * 7919 % {items}, 1 + i % 5, NULL FROM n"
    )
    tracemalloc.start()
    try:
        run = site.run(
            similarity={"neighbors": "all", "measures": ["jaccard"]},
            recommendations={"top_k": 1},
            related={"top_k": 1},
        )
        assert tracemalloc.get_traced_memory()[1] < 1e9
    finally:
        tracemalloc.stop()
    assert run.record.counts["written"]["similar_users"] < 10 * users


def test_billions_of_rows_are_refused_before_any_work(sqlite_url, tmp_path):
    site = Site(sqlite_url, tmp_path).fill([(str(user), "hit", 1.0 + user % 5) for user in range(30_000)])
    with pytest.raises(NightrecError, match=r"past the limit.*similarity\.neighbors"):
        site.run(similarity={"neighbors": "all"})
