import json
import math
from datetime import UTC, datetime

import pytest

from nightrec.pipeline.errors import NightrecError
from tests.cli.test_results import nightrec
from tests.db.support import QUICK
from tests.site import Site
from tests.tastes import club_features, club_ratings


def test_evaluate_prints_what_the_night_stores(sqlite_url, tmp_path):
    site = Site(sqlite_url, tmp_path)
    ratings = [(*row[:3], datetime.fromtimestamp(row[3], UTC)) for row in club_ratings(30)]
    site.fill(ratings, item_features=club_features()).run()
    stored = site.sql("SELECT model, metric, value FROM nightrec_metrics")
    rows = json.loads(nightrec("evaluate", "-f", "json", "-c", site.config).stdout)
    printed = {row["model"]: row for row in rows}
    assert {"blend", "popular", "ease", "sequels", "item_knn:pearson", "user_knn:euclidean"} <= set(printed)
    assert {model for model, _, _ in stored} == {model for model in printed if ":" not in model} - {"rp3beta"}
    assert all(printed[model][metric] == pytest.approx(value) for model, metric, value in stored)
    assert printed["item_knn:jaccard"]["ndcg"] == printed["item_knn"]["ndcg"] > printed["popular"]["ndcg"]

    run = site.run(**QUICK)
    assert site.sql("SELECT count(*) FROM nightrec_metrics WHERE run_id = :run", run=run.run_id) == [(0,)]


def test_one_user_gets_a_list_but_no_figures(site):
    run = site.fill("a: x5", item_features=[("x", "colour", "red"), ("y", "colour", "red")]).run()
    assert site.listed("a") == ["y"]
    assert any("fixed weights" in note for note in run.record.notes)
    with pytest.raises(NightrecError, match="too few likes"):
        nightrec("evaluate", "-c", site.config)


def test_explain_names_a_boost_and_an_item_that_its_raters_dislike(sqlite_url, tmp_path):
    ratings = {f"u{n}": {"gone": 5, "low": 5, "bad": 1, "fine": 5} for n in range(5)} | {"a": {"x": 5}}
    boosts = {"gone": 0, "low": 0.5, "bad": None, "fine": 2}
    site = Site(sqlite_url, tmp_path)
    site.fill(ratings, items=[(item, item, True, None, boost) for item, boost in boosts.items()]).run()
    said = {
        item: json.loads(nightrec("explain", "a", item, "-f", "json", "-c", site.config).stdout)["obstacles"]
        for item in boosts
    }
    assert site.listed("a") == ["fine", "low", "bad"]
    assert said == {
        "gone": ["Its boost is 0, which keeps it off every list."],
        "low": ["Its boost of 0.5 lowers its score."],
        "bad": ["Most of its raters disliked it, so it is listed only when nothing else is left."],
        "fine": [],
    }


def test_explain(site):
    site.fill(
        "a: x5 w1, b: x5 y5, c: x4 y5 z5 v4",
        items=[(item, f"[{item.upper()}]", item != "v") for item in "vwxyz"],
        item_features=[("x", "colour", "red"), ("y", "colour", "red"), ("w", "colour", "blue")],
        exclusions=[("a", "z")],
    ).run(recommendations={"model": "item_knn"})

    def explain(*arguments):
        return nightrec("explain", *arguments, "-c", site.config).stdout

    assert "[Y] is number 1 on a's published list.\nBecause you liked [X]" in explain("a", "y")
    parts = json.loads(explain("a", "y", "-f", "json"))
    jaccard = [row for row in parts["related"] if row["measure"] == "jaccard"]
    assert [(row["item_id"], row["rating"], row["similarity"]) for row in jaccard] == [("x", 5, 2 / 3)]
    bayes = parts["naive_bayes"]
    assert bayes["prior"] == {"liked": 0.5, "not_liked": 0.5}
    assert bayes["factors"] == [{"feature": "colour", "value": "red", "liked": 0.5, "not_liked": 0.25}]
    assert math.isclose(bayes["score"], 2 / 3)
    for item, obstacle in (("w", "already rated it (1)"), ("z", "excluded"), ("v", "unavailable")):
        assert obstacle in explain("a", item)
    for user, item, message in (("nobody", "x", "no ratings"), ("a", "nothing", "no item")):
        with pytest.raises(NightrecError, match=message):
            explain(user, item)
