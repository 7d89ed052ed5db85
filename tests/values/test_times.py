import time
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.values.times import read_times


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def seconds(cells, **options):
    return read_times(pa.array(cells), **options).seconds.tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("1710513000", "1710513000000", "1710513000000000000", "1710513000.0", "20240315143000"),
        *("45366.6041666667", "2460385.104166667", "2024-03-15 14:30", "2024-03-15T14:30:00Z"),
        *("2024-03-15T20:00:00+05:30", "2024-03-15 14:30:00+00", "2024-03-15 16:30:00+0200"),
        *("2024-03-15 15:30:00 +0100", "2024-03-15 14:30:00 UTC", "2024/03/15 14:30", "15/03/2024 14:30"),
        *("3/15/24 2:30 PM", "15.03.2024 14:30:00", "15 Mar 2024 14:30", "March 15, 2024 2:30pm"),
        *("Fri Mar 15 14:30:00 +0000 2024", "Fri, 15 Mar 2024 15:30:00 GMT+1", "2024-03-15 10:30 EDT"),
        *("2024-03-15 14:30:00 +0000 UTC", "Fri Mar 15 2024 06:30:00 GMT-0800 (Pacific Standard Time)"),
        *("20240315T143000Z", "3/15/2024, 2:30:00\u202fPM", "2024-03-15 14:30:00,000"),
    ],
)
@pytest.mark.parametrize("neighbour", ["", "soon"])
def test_spellings(cell, neighbour):
    times = read_times(pa.array([cell, None, "NULL", neighbour]))
    np.testing.assert_array_equal(times.seconds, [at(2024, 3, 15, 14, 30), np.nan, np.nan, np.nan])
    assert times.unreadable.tolist() == [False, False, False, bool(neighbour)]


@pytest.mark.parametrize(
    "value", [20240105, 20240105.0, 1704412800_000000000, 2460314.5, date(2024, 1, 5), datetime(2024, 1, 5)]
)
def test_typed_columns(value):
    times = read_times(pa.chunked_array([pa.array([value, None])]))
    np.testing.assert_array_equal(times.seconds, [at(2024, 1, 5), np.nan])
    assert not times.unreadable.any()


@pytest.mark.parametrize("kind", [pa.string(), pa.float64(), pa.null()])
def test_a_column_may_be_empty(kind):
    assert len(read_times(pa.chunked_array([], kind)).seconds) == 0
    assert np.isnan(read_times(pa.nulls(2, kind)).seconds).all()


@pytest.mark.parametrize("first", [0, 1, 19_500, 30_000, 536_365, 20_100_001, 100_000_001])
def test_a_log_with_only_an_order_keeps_it(first):
    assert (np.diff(seconds(range(first, first + 2000))) > 0).all()


def test_one_odd_row_does_not_change_how_the_others_are_read():
    times = read_times(pa.array([20240105, 20240106, 20240230, 0]))
    assert times.seconds[:2].tolist() == [at(2024, 1, 5), at(2024, 1, 6)]
    assert times.unreadable.tolist() == [False, False, True, False]


def test_spellings_may_be_mixed():
    cells = ["2024-03-05", "1709596800", "20240305", "5.3.2024", "Mar 5 2024 12:00 AM"]
    assert seconds(cells) == [at(2024, 3, 5)] * 5


def test_day_against_month_is_settled_by_other_rows_or_asked_about():
    assert seconds(["01/02/2024", "13/02/2024"])[0] == at(2024, 2, 1)
    assert seconds(["01/02/2024", "02/13/2024"])[0] == at(2024, 1, 2)
    assert seconds(["01/02/2024"], date_order="dmy") == [at(2024, 2, 1)]
    for cells in (["01/02/2024"], ["24-01-05"], ["13/02/2024", "02/13/2024"]):
        with pytest.raises(NightrecError, match="--date-order"):
            seconds(cells)
    assert read_times(pa.array(["02/13/2024"]), date_order="dmy").unreadable.all()


@pytest.mark.parametrize("zone", ["CST-8", "IST-5:30", "GMT0BST"])
def test_the_machines_zone_does_not_matter(zone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = seconds([f"5 Jul 2024 10:00 {name}" for name in ("CST", "GMT", "", "IST")])
    time.tzset()
    np.testing.assert_array_equal(found, [at(2024, 7, 5, 16), at(2024, 7, 5, 10), at(2024, 7, 5, 10), np.nan])
