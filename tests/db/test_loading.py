from collections import Counter
from datetime import datetime

import pyarrow as pa
import pytest
from sqlalchemy import select

from nightrec.pipeline.db.loading import TABLES, store
from nightrec.pipeline.errors import NightrecError

EARLY, LATE = datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 500_000)


def table(names, *rows):
    return pa.table(dict(zip(names.split(), zip(*rows, strict=True), strict=True)))


def ratings(*rows):
    types = {"user_id": "string", "item_id": "string", "rating": "double", "rated_at": "timestamp[us]"}
    return {"ratings": table(" ".join(types), *rows).cast(pa.schema(types))}


def features(*rows):
    return {"features": table("item_id feature value", *rows)}


def stored(database, kind):
    with database.reading() as connection:
        rows = connection.execute(select(TABLES[kind])).all()
    return sorted(
        tuple(c.replace(tzinfo=None) if isinstance(c, datetime) else c for c in row) for row in rows
    )


def test_which_of_a_stored_and_a_new_row_stands(database):
    new_stands = {
        "later": ((5, EARLY), (1, LATE)),
        "correction at the same time": ((5, LATE), (1, LATE)),
        "correction with no time": ((5, LATE), (1, None)),
        "stored has no time": ((5, None), (1, EARLY)),
        "rating after a later purchase": ((None, LATE), (1, EARLY)),
        "bought again": ((None, EARLY), (None, LATE)),
        "purchase gains a time": ((None, None), (None, EARLY)),
    }
    old_stands = {
        "earlier": ((1, LATE), (5, EARLY)),
        "disliked, then bought": ((1, EARLY), (None, LATE)),
        "earlier purchase": ((None, LATE), (None, EARLY)),
        "purchase with no time": ((None, LATE), (None, None)),
    }
    cases = new_stands | old_stands
    store(database, ratings(*((case, "x", *old) for case, (old, _) in cases.items())))
    expected = sorted((case, "x", *pair[case in new_stands]) for case, pair in cases.items())
    for _ in range(2):
        store(database, ratings(*((case, "x", *new) for case, (_, new) in cases.items())))
        assert stored(database, "ratings") == expected


def test_replace_swaps_the_table_and_a_failure_changes_nothing(database):
    first, second = ("a", "x", 1, None), ("b'; --", '"y",\\N', 2, None)
    store(database, ratings(first))
    with pytest.raises(NightrecError):
        store(database, ratings(second) | features(("x", "f", "v"), ("x", "f", "v")), replace=True)
    assert (stored(database, "ratings"), stored(database, "features")) == ([first], [])
    assert store(database, ratings(second), replace=True) == {"ratings": 1}
    assert stored(database, "ratings") == [second]


def test_items_keep_the_columns_that_a_file_leaves_out(database):
    store(database, {"items": table("item_id title", ("x", "Hat"), ("y", "Cap"))})
    store(database, {"items": table("item_id available", ("x", False))})
    store(database, {"items": table("item_id title", ("x", "Top hat"))})
    store(database, {"items": table("item_id", ("x",), ("z",))})
    assert stored(database, "items") == [
        ("x", "Top hat", False, None, None),
        ("y", "Cap", True, None, None),
        ("z", None, True, None, None),
    ]


def test_a_file_replaces_only_the_features_that_it_gives(database):
    others = [("x", "size", "L"), ("y", "tag", "a")]
    store(database, features(*others, ("x", "tag", "a"), ("x", "tag", "b"), ("x", "colour", "red")))
    store(database, features(("x", "tag", "c"), ("x", "colour", None)))
    assert stored(database, "features") == sorted([*others, ("x", "tag", "c")])

    store(database, {"items": table("item_id", ("x",))} | features(("x", "tag", "d")), replace=True)
    assert stored(database, "features") == [("x", "size", "L"), ("x", "tag", "d")]

    store(database, features(("y", "tag", "e")), replace=True)
    assert stored(database, "features") == [("y", "tag", "e")]


def events(*rows, key="events"):
    types = {"user_id": "string", "item_id": "string", "kind": "string", "occurred_at": "timestamp[us]"}
    types["order_id"] = "string"
    return {key: table(" ".join(types), *rows).cast(pa.schema(types))}


def stored_events(database):
    with database.reading() as connection:
        rows = connection.execute(select(*TABLES["events"].c["user_id", "item_id", "kind", "order_id"]))
        return Counter(map(tuple, rows))


def test_overlapping_exports_add_only_what_is_new(database):
    twice, guest = ("a", "x", "purchase", EARLY, "1"), (None, "x", "view", None, None)
    first, second = [twice, twice, guest], [twice, twice, twice, guest, ("a", "x", "purchase", LATE, "2")]
    sizes = [store(database, events(*rows))["events"] for rows in (first, first, second, first, second)]
    assert sizes == [3, 3, 5, 5, 5]
    assert stored_events(database) == Counter((*row[:3], row[4]) for row in second)


def test_a_later_export_takes_out_what_was_cancelled(database):
    kept = ("a", "x", "purchase", EARLY, "1")
    cancelled = [("a", "x", "purchase", LATE, "2"), (None, "y", "purchase", LATE, None)]
    store(database, ratings(("a", "x", None, LATE)))
    store(database, events(*cancelled, key="cancelled") | events(kept))
    assert stored(database, "ratings") == []
    store(database, events(*cancelled))
    store(database, events(kept) | events(*cancelled, key="cancelled"))
    assert stored_events(database) == {("a", "x", "purchase", "1"): 1}


def test_a_purchase_that_was_stored_as_a_row_with_no_rating_counts_once(database):
    others = [("earlier", "x", None, EARLY), ("rated", "x", 4, LATE), ("viewed", "x", None, LATE)]
    store(database, ratings(("same", "x", None, LATE), ("timeless", "x", None, None), *others))
    bought = [(user, "x", "purchase", LATE, None) for user in ("same", "timeless", "earlier", "rated")]
    store(database, events(*bought, ("viewed", "x", "view", LATE, None)))
    assert stored(database, "ratings") == others


def test_ids_that_were_stored_wrapped_are_renamed_and_not_split(database):
    old = [("101.0", '"0X"', 5, EARLY), ("101", '"0X"', 2, LATE), ("102.0", "y", 3, None)]
    store(database, ratings(*old) | {"exclusions": table("user_id item_id", ("102.0", "z"))})
    store(database, ratings(("101", "0X", 1, EARLY)))
    assert stored(database, "ratings") == [("101", "0X", 2, LATE), ("102", "y", 3, None)]
    assert stored(database, "exclusions") == [("102", "z")]


def test_ids_with_true_fractions_are_not_renamed(database):
    store(database, {"items": table("item_id", ("1.0",), ("1.5",))})
    assert store(database, {"items": table("item_id", ("1",))}) == {"items": 3}
