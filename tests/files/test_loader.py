from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sqlalchemy import select

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.loading import TABLES
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.loader import load
from nightrec.pipeline.settings import Settings

LINES = {
    "CustomerID": [17850.0, None],
    "sku": ["007", "8"],
    "event": ["purchase", "view"],
    "date": [datetime(2024, 1, 5, 12), None],
}


@pytest.fixture
def settings(tmp_path):
    return Settings(database_url=f"sqlite:///{tmp_path}/shop.db")


def stored(settings, kind, width):
    with Database.of(settings).reading() as connection:
        return [row[:width] for row in connection.execute(select(TABLES[kind]))]


@pytest.mark.parametrize(
    "frame",
    [
        pa.table(LINES),
        pd.DataFrame(LINES, index=[5, 3]).astype({"event": "category"}),
        pl.DataFrame(LINES).cast({"event": pl.Categorical}),
    ],
    ids=["Arrow", "pandas", "Polars"],
)
def test_a_frame_means_what_a_file_would(settings, frame):
    result = load("events", frame, settings)
    assert (result.sizes, result.kinds) == ({"events": 2}, {"purchase": ("goal", 1), "view": ("interest", 1)})
    assert stored(settings, "events", 4) == [
        ("17850", "007", "purchase", datetime(2024, 1, 5, 12)),
        (None, "8", "view", None),
    ]


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        ("orders", LINES, "Choose from ratings, events"),
        ("events", 7, "Give a path"),
        ("events", pd.DataFrame({"user": [1, "a"], "item": [1, 2]}), "one type a column"),
        ("events", pd.DataFrame({"user": [], "item": []}), "empty"),
    ],
)
def test_what_cannot_be_loaded_says_why(settings, kind, source, message):
    with pytest.raises(NightrecError, match=message):
        load(kind, source, settings)


def test_replacing_order_lines_keeps_stars_and_views(settings):
    load("ratings", {"user": ["a", "old"], "item": ["x", "x"], "rating": [5, None]}, settings)
    load("events", {"user": ["a", "old"], "item": ["y", "y"], "kind": ["view", "purchase"]}, settings)
    load("ratings", {"user": ["b"], "item": ["z"]}, settings, replace=True)
    assert stored(settings, "ratings", 3) == [("a", "x", 5)]
    assert stored(settings, "events", 3) == [("a", "y", "view"), ("b", "z", "purchase")]

    load("ratings", {"user": ["c"], "item": ["x"], "rating": [1]}, settings, replace=True)
    load("events", {"user": ["c"], "item": ["y"]}, settings, replace=True)
    assert stored(settings, "ratings", 3) + stored(settings, "events", 3) == [
        ("c", "x", 1),
        ("c", "y", "purchase"),
    ]


def test_events_are_not_stored_where_runs_would_ignore_them(tmp_path):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/shop.db", sources={"events": "SELECT 1"})
    with pytest.raises(NightrecError, match=r"sources\.events"):
        load("ratings", LINES, settings)
