from datetime import UTC, datetime, timedelta

import pytest

from tests.site import Site

QUICK = {"recommendations": {"model": "item_knn"}, "evaluation": {"enabled": False}}
START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def shop(sqlite_url, tmp_path):
    return Site(sqlite_url, tmp_path)


def fill(site, rows, **others):
    """Rows of (user, item, kind, hours since the start, order)."""
    events = [
        (user, item, kind, START + timedelta(hours=hours), order) for user, item, kind, hours, order in rows
    ]
    return site.fill(events=events, **others)


def related(site, item, relation):
    query = (
        "SELECT other_item_id FROM nightrec_related_items WHERE item_id = :i AND relation = :r ORDER BY rank"
    )
    return [other for (other,) in site.sql(query, i=item, r=relation)]


@pytest.mark.parametrize("has_orders", [True, False])
def test_bought_together_means_in_one_order_or_at_one_sitting(shop, has_orders):
    rows = [
        (f"u{n}", item, None, 24 * day + n + minutes / 60, f"{n}-{day}" if has_orders else None)
        for n in range(5)
        for day, minutes, item in ((0, 0, "torch"), (0, 0 if has_orders else 5, "battery"), (9, 0, "tea"))
    ]
    fill(shop, rows).run(**QUICK)
    assert related(shop, "torch", "bought_together") == ["battery"]
    assert related(shop, "tea", "bought_together") == []
    assert "tea" in related(shop, "battery", "next")


def test_one_huge_order_does_not_outweigh_a_few_small_ones(shop):
    bulk = [
        ("bulk", item, None, n % 2, f"b{n}")
        for n in range(5)
        for item in ["x", *(f"junk{k}" for k in range(50))]
    ]
    fill(shop, bulk + [(f"u{n}", item, None, n, f"o{n}") for n in range(2) for item in "xy"]).run(**QUICK)
    assert related(shop, "x", "bought_together")[0] == "y"


def test_relations_obey_availability_and_caps(site):
    mugs = [f"mug{n}" for n in range(6)]
    rows = [(f"u{n}", item, None, n, f"o{n}") for n in range(4) for item in ["pot", "gone", "tray", *mugs]]
    items = [(item, f"Blue {item[:3]}", item != "gone") for item in ["pot", "gone", "tray", *mugs]]
    fill(site, rows, items=items, item_features=[(mug, "product", "mug") for mug in mugs])
    site.run(recommendations={"model": "item_knn", "max_per_feature": {"product": 2}})
    for relation in ("bought_together", "alternative", "next"):
        assert sorted(item[:3] for item in related(site, "pot", relation)) == ["mug", "mug", "tra"], relation
        assert related(site, "gone", relation)


def test_a_new_item_has_alternatives_and_is_one_from_its_first_night(shop):
    titles = {
        "old": "Oak Board",
        "new": "Oak Board Large",
        "oil": "Oak Oil",
        "pan": "Steel Pan",
        "pot": "Steel Pot",
    }
    fill(
        shop,
        [("a", "old", None, 0, None), ("b", "pan", None, 1, None)],
        items=[(*each, True) for each in titles.items()],
    ).run(**QUICK)
    assert related(shop, "new", "alternative") == ["old", "oil"]
    assert related(shop, "old", "alternative")[0] == "new"


def test_next_follows_views_forwards_and_can_be_left_out(shop):
    path = [("before", "view"), ("x", "view"), ("after", "purchase")]
    fill(
        shop,
        [(f"u{n}", item, kind, n + step, None) for n in range(5) for step, (item, kind) in enumerate(path)],
    )
    shop.run(**QUICK, related={"relations": ["next"], "top_k": 1})
    assert shop.sql("SELECT DISTINCT relation, rank FROM nightrec_related_items") == [("next", 1)]
    assert related(shop, "x", "next") == ["after"]
