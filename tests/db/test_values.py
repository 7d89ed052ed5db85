"""What a query's cells become."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from sqlalchemy import Engine, event

from nightrec.pipeline.db import cleaning
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.db.sources import own_events, own_items, titles
from nightrec.pipeline.errors import NightrecError
from tests.db.support import QUICK
from tests.site import Site

DAY = 1_704_412_800  # 2024-01-05
UNREADABLE = float("inf")


def rows(names, *cells):
    selects = (", ".join(map(" AS ".join, zip(row, names.split(), strict=True))) for row in cells)
    return " UNION ALL ".join(f"SELECT {columns}" for columns in selects)


def read(site, **sources):
    return read_inputs(site.configure(sources=sources))


def test_events_keep_every_occurrence_and_need_only_ids(site):
    site.sql(
        "INSERT INTO nightrec_events (user_id, item_id) VALUES ('a', 'x'), ('a', 'x')",
        "INSERT INTO nightrec_events (item_id, kind, occurred_at, order_id) "
        "VALUES ('y', 'view', '2024-01-05', '7')",
    )
    assert [tuple(row.values()) for row in read(site).events.to_pylist()] == [
        ("a", "x", None, None, None, None),
        ("a", "x", None, None, None, None),
        (None, "y", "view", DAY, "7", None),
    ]
    assert own_events(site.configure(), "a") == [("x", None)] * 2


def test_optional_columns_of_a_query(site):
    inputs = read(
        site,
        ratings=rows("user_id item_id quantity", "123"),
        events=rows("user_id item_id order_id quantity", ("NULL", "2", "3", "-1")),
        items=rows("item_id title available price", ("2", "'Hat'", "1", "9")),
    )
    assert [
        tuple(table.to_pylist()[0].values()) for table in (inputs.ratings, inputs.events, inputs.items)
    ] == [
        ("1", "2", None, None, 3),
        (None, "2", None, None, "3", -1),
        ("2", "Hat", "true", None, None),
    ]
    with pytest.raises(NightrecError, match=r"no column kind.*action, which would go unread"):
        read(site, events=rows("user_id item_id action", ("1", "2", "'view'")))


def test_times_are_read_as_from_a_file(site):
    for cells, expected in (
        (["20240105", "20240106"], [DAY, DAY + 86_400]),
        (["'2024-01-05 00:00:00+00'", "'2024-01-05T02:00+0200'", "NULL", "''"], [DAY, DAY, None, None]),
        ([f"'{DAY}000'", "'05/01/2024'", "'13/01/2024'", "'soon'"], [DAY, DAY, DAY + 8 * 86_400, UNREADABLE]),
    ):
        query = rows("user_id item_id occurred_at", *(("1", "1", cell) for cell in cells))
        assert read(site, events=query).events["occurred_at"].to_pylist() == expected


def test_the_whole_column_decides_what_a_time_means(monkeypatch):
    monkeypatch.setattr(cleaning, "_GROUP_ROWS", 1)
    cells = ["05/01/2024", "2024-01-05", str(DAY), None, "13/01/2024"]
    batches = [pa.record_batch({"rated_at": pa.array([cell], pa.string())}) for cell in cells]
    table, _ = cleaning.input_table("ratings", batches)
    assert table["rated_at"].to_pylist() == [DAY, DAY, DAY, None, DAY + 8 * 86_400]


def test_availability(site):
    cells = ["'In stock'", "'sold out'", "'3'", "'0'", "NULL", "'ask us'"]
    inputs = read(site, items=rows("item_id available", *(("1", cell) for cell in cells)))
    assert inputs.items["available"].to_pylist() == ["true", "false", "true", "false", "false", "true"]
    assert list(inputs.mended.values()) == [1]
    with pytest.raises(NightrecError, match=r"'ask us'.*true or false in sources\.items"):
        read(site, items=rows("item_id available", ("1", "'ask us'")))


def test_an_empty_or_huge_id_is_a_missing_one(site):
    huge = "".join(f"{hash(str(n)) % 16**8:08x}" for n in range(400))
    pairs = [("'a'", "'x'"), ("'b'", "'x'"), ("'b'", "'y'"), ("''", "'x'"), (f"'{huge}'", "'x'")]
    sources = {"ratings": rows("user_id item_id", *pairs)}
    assert read(site, **sources).ratings["user_id"].to_pylist() == ["a", "b", "b", None, None]
    site.run(sources=sources, **QUICK)
    assert site.sql("SELECT user_id, item_id FROM nightrec_recommendations") == [("a", "y")]


def test_text_that_is_not_utf8_is_mended_and_counted(sqlite_url, tmp_path):
    site, latin1 = Site(sqlite_url, tmp_path), "CAST(x'436166e9' AS TEXT)"
    query = rows("item_id title", ("'x'", latin1), (latin1, "'Café'"), ("'z'", "CAST(x'610062' AS TEXT)"))
    inputs = read(site, items=query)
    assert inputs.items.select(["item_id", "title"]).to_pydict() == {
        "item_id": ["x", None, "z"],
        "title": ["Caf\ufffd", "Café", "a\ufffdb"],
    }
    assert inputs.mended == {"items whose title is not UTF-8 text": 2}
    assert titles(site.configure(sources={"items": query}), ["x"]) == {"x": "Caf\ufffd"}


def test_a_sqlite_file_in_utf16(sqlite_url, tmp_path):
    with closing(sqlite3.connect(tmp_path / "nightrec.db")) as theirs:
        theirs.executescript("PRAGMA encoding = 'UTF-16'; CREATE TABLE t (x)")
    site = Site(sqlite_url, tmp_path).fill(items=[("é", "Café", True)])
    assert read(site).items["title"].to_pylist() == ["Café"]
    assert titles(site.configure(), ["é"]) == {"é": "Café"}


def test_a_feature_keeps_the_case_that_shows_it_is_an_id(site):
    features = rows("item_id categoryId Brand", ("'y'", "1", "'Acme'"), ("'z'", "1", "'Bolt'"))
    assert set(read(site, item_features=features).item_features["feature"].to_pylist()) == {
        "categoryId",
        "brand",
    }
    for name in ("categoryid", "categoryId"):
        capped = {"recommendations": {"model": "item_knn", "max_per_feature": {name: 1, "brand": 1}}}
        site.fill("a: x5, b: x5 y5 z5").run(sources={"item_features": features}, **QUICK | capped)
        assert len(site.listed("a")) == 1


def test_our_sql_calls_no_function_that_sqlite_3_26_lacks(sqlite_url, tmp_path):
    called = set()

    def watch(driver, _record):
        driver.set_authorizer(lambda action, _, name, *__: called.add((action, name)) or sqlite3.SQLITE_OK)

    event.listen(Engine, "connect", watch)
    try:
        site = Site(sqlite_url, tmp_path)
        sources = {"ratings": rows("user_id item_id", "12", "22", "23"), "items": rows("item_id title", "34")}
        site.run(sources=sources, **QUICK)
        settings = site.configure(sources=sources)
        assert (titles(settings, ["3"]), own_items(settings, "1")) == ({"3": "4"}, {"2"})
    finally:
        event.remove(Engine, "connect", watch)
    functions = {name for action, name in called if action == sqlite3.SQLITE_FUNCTION}
    assert "typeof" in functions
    assert not functions & {"iif", "unixepoch", "format", "concat", "floor", "ceil", "sign", "octet_length"}


def test_a_query_that_fails_midway_gives_no_half_table(sqlite_url, tmp_path):
    query = (
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000) "
        "SELECT i AS user_id, json(CASE WHEN i < 70000 THEN 1 ELSE '{' END) AS item_id FROM n"
    )
    with pytest.raises(NightrecError, match=r"sources\.events.*malformed JSON"):
        read(Site(sqlite_url, tmp_path), events=query)
