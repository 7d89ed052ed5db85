import random
from datetime import UTC, datetime

import pytest

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night import plan
from tests.site import random_ratings


def test_exclusions_leave_the_list_full(site):
    site.fill(random_ratings(random.Random(0), 40, 30, 8)).run()
    top = site.listed("u0")[:3]
    site.fill(exclusions=[("u0", item) for item in top]).run()
    assert len(site.listed("u0")) == 10
    assert not set(top) & {*site.listed("u0"), *site.listed("u0", "item_knn")}


@pytest.mark.parametrize("model", ["blend", "item_knn"])
def test_a_cap_reaches_down_for_other_kinds_in_the_fallback_too(site, model):
    shoes, hats = [f"shoe{n}" for n in range(10)], ["hat0", "hat1"]
    features = [(item, "category", item[:-1]) for item in shoes + hats]
    site.fill(
        {"a": {"sock": 5}, "b": dict.fromkeys(["sock", *shoes], 5), "c": {"hat0": 1}}, item_features=features
    )
    site.run(recommendations={"model": model, "top_k": 4, "max_per_feature": {"category": 2}})
    assert sorted(item[:-1] for item in site.listed("a")) == ["hat", "hat", "shoe", "shoe"]
    shoes_at = site.sql("SELECT rank FROM nightrec_popular_items WHERE item_id LIKE 'shoe%' ORDER BY rank")
    assert shoes_at == [(2,), (3,), (5,), (6,)]


def test_the_fallback_is_labelled(site):
    site.fill("a: x5, b: x5 y5, c: z5 w1, d: z5").run(recommendations={"model": "item_knn"})
    rows = site.sql("SELECT item_id, model FROM nightrec_recommendations WHERE user_id = 'a' ORDER BY rank")
    assert rows == [("y", "item_knn"), ("z", "popular"), ("w", "popular")]


def test_repeats_bring_back_purchases_but_not_dislikes(site):
    site.fill("a: x y1 z5, b: x y5 z5").run(recommendations={"allow_repeats": True})
    assert sorted(site.listed("a")) == ["x", "z"]


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"max_per_feature": {"genre": 1}}, "'genre', which no item has"),
        ({"model": "magic"}, "no model 'magic'"),
        ({"model": "naive_bayes"}, "no item features"),
    ],
)
def test_impossible_wishes_are_named(site, wishes, message):
    with pytest.raises(NightrecError, match=message):
        site.fill("a: x5").run(recommendations=wishes)


def test_past_the_budget_users_are_left_out_unless_asked_for(site, monkeypatch):
    monkeypatch.setattr(plan, "USER_PAIR_BUDGET", 1)
    run = site.fill("a: x5, b: x5 y4").run()
    assert any("without similar users" in note for note in run.record.notes)
    assert (site.listed("a"), site.similar("user", "a", "jaccard")) == (["y"], {})
    site.run(similarity={"between": ["items", "users"]})
    assert site.similar("user", "a", "jaccard") == {"b": 0.5}


def test_work_that_cannot_finish_is_refused(site, monkeypatch):
    monkeypatch.setattr(plan, "STEPS_PER_CORE_SECOND", 1e-9)
    with pytest.raises(NightrecError, match=r"hours.*similarity\.between"):
        site.fill("a: x5, b: x5 y4").run()


def test_a_memory_limit_that_cannot_be_kept_is_refused(site):
    with pytest.raises(NightrecError, match=r"need about .* GB.*compute\.memory_limit"):
        site.fill("a: x5").run(compute={"memory_limit": "100MB"})


def test_a_model_that_needs_times_gets_them_with_evaluation_off(site):
    day = [datetime(2024, 1, number, tzinfo=UTC) for number in range(1, 6)]
    site.fill(
        [("a", "x", 5, day[0]), ("b", "old", 5, day[1]), ("c", "old", 5, day[2]), ("d", "new", 5, day[4])]
    )
    site.run(recommendations={"model": "trending"}, evaluation={"enabled": False})
    assert site.listed("a") == ["new", "old"]
