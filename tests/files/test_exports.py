"""Small files in the layouts that real shops and data sets use, each with its right meaning."""

from datetime import datetime
from pathlib import Path

import pytest

from nightrec.pipeline.errors import NightrecError
from tests.files.support import events, rows


@pytest.fixture
def export(read):
    def export(kind, name, **options):
        return read(kind, (Path(__file__).parent / "exports" / name).read_bytes(), **options)

    return export


def ratings(contents):
    return [row[:3] for row in rows(contents)]


def available(contents):
    return {row["item_id"]: row["available"] for row in contents.tables["items"].to_pylist()}


def titles(contents):
    return {row["item_id"]: row["title"] for row in contents.tables["items"].to_pylist()}


def feature(contents, name):
    return [(item, value) for item, found, value in rows(contents, "features") if found == name]


def test_an_age_is_no_rating(export):
    assert ratings(export("ratings", "age-taken-as-rating/ratings.csv")) == [
        ("u1", "k1", None),
        ("u2", "k2", None),
    ]


def test_a_backorder_can_be_bought(export):
    feed = export("items", "backorder-refused/feed.tsv")
    assert available(feed) == {"g1": True, "g2": False, "g3": True, "g4": True}
    assert feed.tables["items"]["description"][0].as_py() == "A cup"
    assert feature(feed, "price")[1] == ("g2", "1200")
    woo = export("items", "backorder-refused/woo.csv")
    assert available(woo) == {"w1": True, "w2": False, "w3": False, "w4": True}


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("blocks-by-item/ratings.txt", "blocks by item"),
        ("matrix-and-baskets/matrix.csv", "a column per item"),
    ],
)
def test_a_layout_that_is_not_read_is_named(export, name, layout, skip):
    with pytest.raises(NightrecError, match=f"{layout}.*one row for each user and item") as raised:
        export("ratings", name, skip_bad_rows=skip)
    assert "skip" not in str(raised.value)


def test_a_basket_per_line_is_orders(export):
    baskets = {}
    for order, item in events(export("ratings", "matrix-and-baskets/baskets.csv"), "order_id item_id"):
        baskets.setdefault(order, []).append(item)
    expected = [["oat milk", "rye bread", "plum jam"], ["rye bread"], ["plum jam", "oat milk"]]
    assert list(baskets.values()) == expected


def test_a_cancelled_order_is_no_purchase(export):
    contents = export("ratings", "cancelled-orders-as-purchases/ratings.csv")
    assert events(contents, "order_id item_id") == [("#501", "FT-S"), ("#501", "RM-1")]
    assert contents.tables["cancelled"]["item_id"].to_pylist() == ["TC-1", "RM-1"]


def test_nested_objects_give_their_names_or_are_left_out(export):
    films = export("items", "dict-cells-junk-features/items.csv")
    assert {value for _, value in feature(films, "genres")} == {"Animation", "Comedy", "Drama"}
    goods = export("items", "dict-cells-junk-features/nested.jsonl")
    assert goods.unused == {"salesRank": "nested objects", "related": "nested objects"}
    assert feature(goods, "categories")[:3] == [("B01", "Cups"), ("B01", "Home"), ("B01", "Kitchen")]


def test_ids_lose_the_wrapping_of_their_export(export):
    files = (export("ratings", f"float-and-quoted-ids/{name}.csv") for name in ("day1", "day2", "quoted"))
    assert [ratings(contents) for contents in files] == [
        [("101", "A1", None), ("102", "A1", None)],
        [("101", "A2", None)],
        [("1", "000000001X", 0), ("2", "0000000027", 8)],
    ]


def test_times_as_go_and_javascript_print_them(export):
    assert events(export("ratings", "go-and-js-times/go.csv"), "occurred_at")[0] == (
        datetime(2024, 1, 2, 3, 4, 5),
    )
    assert rows(export("ratings", "go-and-js-times/js.csv"))[0][3] == datetime(2024, 3, 6)


def test_hidden_and_closed_items_are_unavailable(export):
    items, places = (
        export("items", f"hidden-flag-as-feature/{name}") for name in ("items.csv", "places.jsonl")
    )
    assert available(items) | available(places) == {"k1": True, "k2": False, "b1": True, "b2": False}
    assert (items.features, places.features) == (["categories", "labels"], ["city", "categories"])


def test_a_long_list_is_split(export):
    contents = export("items", "long-list-refuses-file/items.csv", keep=["additional_authors"])
    assert len(titles(contents)) == len(titles(export("items", "long-list-refuses-file/items.csv"))) == 121
    assert ("1", "Writer Number7") in feature(contents, "additional_authors")


def test_magento_availability(export):
    contents = export("items", "magento-availability/items.csv")
    assert available(contents) == {"PK1": True, "PK1-S": False, "MG2": False, "LM3": False}
    assert contents.features == ["product_type", "price"]


def test_kinds_and_labels_are_not_ignored(export):
    kinds = events(export("ratings", "negative-events-as-likes/ratings.csv"), "kind")
    assert kinds == [("like",), ("dislike",), ("purchase",), ("remove_from_cart",)]
    labels = export("ratings", "negative-events-as-likes/labels.csv")
    assert ratings(labels) == [("u1", "k1", 1), ("u1", "k2", 0)]


def test_sums_of_ratings_are_no_features(export):
    assert export("items", "rating-counts-as-features/items.csv").features == ["authors"]


def test_shopify_products_with_no_sku_go_by_their_handles(export):
    contents = export("items", "shopify-no-sku/items.csv")
    assert rows(contents, "items") == [("clay-pot", "Clay Pot", True), ("reed-mat", "Reed Mat", True)]


def test_shopify_variants_inherit_from_their_product(export):
    variants = export("items", "shopify-variant-rows/items.csv")
    assert available(variants) == {"FT-S": True, "FT-M": False, "DC-S": False, "DC-M": False}
    assert titles(variants)["DC-M"] == "Dune Cap"
    assert {("DC-M", "vendor", "Sandline"), ("DC-M", "tags", "beige")} <= set(rows(variants, "features"))
    products = export("items", "shopify-variant-rows/items.csv", columns={"item": "Handle"})
    assert rows(products, "items") == [("dune-cap", "Dune Cap", False), ("fern-tee", "Fern Tee", True)]


def test_a_space_may_follow_a_closing_quote(export):
    contents = export("items", "space-after-closing-quote/items.csv")
    assert feature(contents, "tags") == [("1", "small"), ("1", "steel"), ("2", "large"), ("2", "straw")]


def test_words_are_never_ratings(export):
    log = export("ratings", "text-offered-as-rating/events.csv")
    assert "ratings" not in log.tables
    assert events(log, "kind order_id")[1:3] == [("addtocart", None), ("transaction", "77")]
    values = export("ratings", "text-offered-as-rating/values.csv")
    assert (list(values.tables), [row[2] for row in rows(values)]) == (["ratings"], [9, 1, 7])


def test_typed_headers(export):
    assert ratings(export("ratings", "typed-headers/shop.inter")) == [("1", "7", 4), ("2", "7", 2)]
    items = export("items", "typed-headers/shop.item")
    assert titles(items) == {"7": "Moth Planet", "8": "Quiet Hours"}
    assert feature(items, "class") == [("7", "Animation"), ("7", "Comedy"), ("8", "Comedy")]
