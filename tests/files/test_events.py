from datetime import datetime
from decimal import Decimal

import pytest

from nightrec.pipeline.errors import NightrecError
from tests.files.support import events, parquet, rows


@pytest.mark.parametrize("kind", ["ratings", "events"])
def test_order_lines_keep_repeats_guests_and_returns(read, kind):
    contents = read(
        kind,
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Weight\n"
        "1,hat,A hat,2,2024-01-05,9.99,17.0,3\n"
        "1,hat,A hat,2,2024-01-05,9.99,17.0,3\n"
        "2,hat,A hat,1,2024-01-06,9.99,,3\n"
        "3,cap,A cap,1,2024-01-06,9.99,NaN,3\n"
        "4,cap,A cap,0,2024-01-06,9.99,17.0,3\n"
        "C5,hat,A hat,-1,2024-01-07,9.99,17.0,3\n",
    )
    assert "ratings" not in contents.tables
    assert events(contents, "order_id user_id item_id kind") == [
        *[("1", "17", "hat", "purchase")] * 2,
        ("2", None, "hat", "purchase"),
        ("3", None, "cap", "purchase"),
        ("C5", "17", "hat", "return"),
    ]


@pytest.mark.parametrize("second", ["1,,,,cap", ",,,,cap"])
def test_lines_inherit_what_only_the_first_says(read, second):
    content = (
        f"order_id,customer,date,status,sku\n1,ann,2024-01-05,paid,hat\n{second}\n2,,2024-01-06,paid,hat\n"
    )
    assert events(read("events", content), "order_id user_id occurred_at") == [
        *[("1", "ann", datetime(2024, 1, 5))] * 2,
        ("2", None, datetime(2024, 1, 6)),
    ]


def test_an_order_number_that_serves_as_the_time_still_groups_its_lines(read):
    content = "order_number,customer,sku\n1,ann,hat\n1,,cap\n2,bob,hat\n"
    assert events(read("events", content), "user_id") == [("ann",), ("ann",), ("bob",)]


def test_customers_who_share_an_order_number_share_nothing_else(read):
    content = "user,item,order_number,status\nann,hat,1,cancelled\nbob,hat,1,\n,hat,1,\n"
    assert events(read("events", content), "user_id") == [("bob",), (None,)]


def test_a_refunded_line_and_its_refund_take_back_no_other_purchase(read):
    content = "order,user,item,qty,status\n1,a,x,1,completed\n2,a,x,1,wc-refunded\n2,a,x,-1,wc-refunded\n"
    assert events(read("events", content), "order_id kind") == [("1", "purchase")]


def test_a_returned_loan_is_not_cancelled(read):
    assert events(read("events", "patron,isbn,status\nann,1,returned\n")) == [("ann", "1", "purchase")]


def test_repeats_of_unrated_rows_are_events_and_ratings_stay_ratings(read):
    contents = read("ratings", "user,item,rating\na,x,\na,x,\na,y,4\na,y,5\n")
    assert (events(contents), rows(contents)) == ([("a", "x", "purchase")] * 2, [("a", "y", 5, None)])


@pytest.mark.parametrize(
    "content",
    [
        "a,x,pv,1700000000\nb,x,buy,1700000001\n",
        "user,item,type,position\na,x,pv,1\nb,x,buy,2\n",
        "user,item,event_name,value\na,x,pv,0\nb,,page_view,0\nb,x,buy,0\n",
    ],
)
def test_kinds_are_found_by_name_or_by_value(read, content):
    assert events(read("events", content)) == [("a", "x", "pv"), ("b", "x", "buy")]


@pytest.mark.parametrize("name", ["position", "order_number"])
def test_a_log_with_no_clock_keeps_its_order(read, name):
    contents = read("events", f"user,item,{name}\na,y,70000\na,x,0\na,z,30000\n")
    assert [item for _, item in sorted(events(contents, "occurred_at item_id"))] == ["x", "z", "y"]


def test_a_row_that_says_no_is_no_purchase(read):
    assert rows(read("events", "user,item,is_click\na,x,0\n")) == [("a", "x", 0, None)]
    assert events(read("ratings", "user,item,vote\na,x,down\n")) == [("a", "x", "down")]


def test_orders_need_no_customers(read):
    assert events(read("events", "order_id,product_id\n1,x\n")) == [(None, "x", "purchase")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item,event_type,event_value\na,x,watch,0.1\na,y,watch,0.9\n", "--rating 'event_value'"),
        ("order_id,order_email,sku,price\n1,a@example.com,x,3\n", "--user COLUMN"),
        ("user,item,mystery\na,x,731\n", "--rating 'mystery'"),
        ("user,Up,Heat,Jaws,Alien\nann,5,,3,1\nbob,,4,2,2\n", "a column per item"),
        ("0 7 8 9 10 11 12 13\n1 7 9\n2 8 9 12\n3 10 11 12 13\n", "a user per line"),
    ],
)
def test_what_is_doubtful_is_asked_about(read, content, message):
    with pytest.raises(NightrecError, match=message):
        read("ratings", content)


def test_only_a_column_of_whole_numbers_loses_its_zeros(read):
    decimals = parquet(user=[Decimal("0.0000000000"), Decimal("42.0000000000")], item=["1.0", "1.5"])
    assert events(read("events", decimals), "user_id item_id") == [("0", "1.0"), ("42", "1.5")]


def test_skipping_is_not_advised_when_most_rows_are_bad(read):
    with pytest.raises(NightrecError, match="layout may be misread") as raised:
        read("ratings", "user,item,rating\na,x,1\nb,x,good\nc,x,bad\n")
    assert "--skip-bad-rows" not in str(raised.value)
