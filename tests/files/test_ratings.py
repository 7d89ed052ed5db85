from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrec.pipeline.errors import NightrecError
from tests.files.support import rows


def column_of(read, role, cells, **options):
    content = f"user\titem\t{role}\n" + "".join(f"u{n}\tx\t{cell}\n" for n, cell in enumerate(cells))
    return [row[2 if role == "rating" else 3] for row in rows(read("ratings", content, **options))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4,5", "3.5", "−1", "+2", "1e+2", ".5", ""], [4.5, 3.5, -1, 2, 100, 0.5, None]),
        (["1,234", "2,345,678"], [1234, 2345678]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["4.125", "3"], [4.125, 3]),
        (["1 234", "1'234"], [1234, 1234]),
        (["(2)", "3-"], [-2, -3]),
        (["TRUE", "no"], [1, 0]),
    ],
)
def test_spellings_of_numbers(read, cells, expected):
    assert column_of(read, "rating", cells) == expected


@pytest.mark.parametrize(("cell", "thousands"), [("1,234", "point"), ("1.234", "comma")])
def test_a_fraction_or_thousands_is_asked_about(read, cell, thousands):
    with pytest.raises(NightrecError, match=f"'{cell}'.*--decimal"):
        column_of(read, "rating", [cell, "987"])
    assert column_of(read, "rating", [cell, "987"], decimal=thousands) == [1234, 987]


def test_times_are_read_with_the_given_date_order(read):
    assert column_of(read, "time", ["01/02/2024", ""], date_order="dmy") == [datetime(2024, 2, 1), None]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        *(
            (f"b,x,{cell},", f"column 'rating' is not a number: '{cell}'")
            for cell in ("five", "inf", "NaN", "?", "NULL", "N/A", "4/5")
        ),
        *((f"b,x,{cell},", "column 'rating' is beyond ±1e12") for cell in ("-2e12", "1e999")),
        *(
            (f"b,x,1,{cell}", "column 'time' is not a date")
            for cell in ("soon", "March", "2024-02-30", "2024-01-01 10:61", "2024-01-01 10:00 IST", "inf")
        ),
        (",x,1,", "column 'user' is empty"),
        ("b,9.78014E+12,1,", "column 'item' lost its id"),
        ("\\N,x,1,", "column 'user' lost its id"),
        ('"b,x,1,', "column 'user' opens a quote"),
        ("b\0,x,1,", "column 'user' holds a line break or a NUL"),
        ("é" * 401 + ",x,1,", "column 'user' is over 800 bytes"),
        ("b,x", "expected 4 fields"),
        ("b,x,4,5,1700000000", "expected 4 fields"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_a_bad_row_stops_the_load_or_is_skipped(read, line, problem):
    content = f"user,item,rating,time\na,x,1,\n\n{line}\nc,x,2,\n"
    with pytest.raises(NightrecError, match="--skip-bad-rows") as raised:
        read("ratings", content)
    assert f"line 4: {problem}" in str(raised.value)
    contents = read("ratings", content, skip_bad_rows=True)
    assert (rows(contents), contents.bad.count) == ([("a", "x", 1, None), ("c", "x", 2, None)], 1)


def test_a_broken_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(NightrecError, match="line 1: column 'column 2' is empty"):
        read("ratings", "1,,\n1,2,3\n4,5,6\n")


def test_skipping_every_row_is_an_error(read):
    with pytest.raises(NightrecError, match=r"(?s)Bad rows: 50.*No row can be used"):
        read("ratings", "user,item,rating\n" + "a,x,good\n" * 50, skip_bad_rows=True)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["7", "007", "é"]),
            st.sampled_from("xy"),
            st.sampled_from([None, -1, 0, 2]),
            st.sampled_from([None, *(datetime(1969, 12, 31) + timedelta(days) for days in range(3))]),
        ),
        min_size=1,
    ).filter(lambda rows: len(unrated := [row[:2] for row in rows if row[2] is None]) == len(set(unrated)))
)
def test_the_duplicate_rule(read, given_rows):
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in given_rows]
    ranked = sorted(given_rows, key=lambda row: (row[2] is not None, row[3] or datetime.min, row[2] or 0))
    standing = sorted({row[:2]: row for row in ranked}.values())
    contents = read("ratings", "\n".join(["user,item,rating,time", *lines]))
    assert rows(contents) == standing


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ann,hat\n", ("ann", "hat", None, None)),
        ("ann,hat,1700000000\n", ("ann", "hat", None, datetime(2023, 11, 14, 22, 13, 20))),
        ("userID,artistID,weight\nann,hat,1388\n", ("ann", "hat", 1388, None)),
        ("id,user,item\n1,ann,hat\n", ("ann", "hat", None, None)),
        ("Unnamed: 0,user,item\n0,ann,hat\n", ("ann", "hat", None, None)),
        ("user,item,position,time\nann,hat,31,\n", ("ann", "hat", None, None)),
        ("user,item,price\nann,hat,5\n", ("ann", "hat", None, None)),
        ("user,item,store_id\nann,hat,5\n", ("ann", "hat", None, None)),
        ("user,wine_id,rating,remark\nann,hat,5,nice\n", ("ann", "hat", 5, None)),
    ],
)
def test_only_a_rating_becomes_the_rating(read, content, expected):
    assert rows(read("ratings", content)) == [expected]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("user,product_id,sku\na,1,x\n", {}, "'product_id' or 'sku'. Choose with --item"),
        ("user,item,food,service\na,x,1,2\n", {}, "'food' or 'service'. Choose with --rating"),
        ("user,item,rating,rating\na,x,1,2\n", {}, "Choose with --rating"),
        ("a,x,1,2,3\n", {}, "Choose with --rating"),
        ("Kunde;Artikel;Note\n1;2;3\n", {}, "--user COLUMN --item COLUMN"),
        ("user,price\na,9.99\n", {}, "which column is the item"),
        ("movieId,title,genres\n1,Up,Comedy\n", {}, "which column is the user"),
        ("user,item\na,x\n", {"rating": "stars"}, "'stars' is not a column. The columns are 'user', 'item'"),
        ("user,item\na,x\n", {"title": "item"}, "--title does not apply"),
    ],
)
def test_doubtful_columns_are_asked_about(read, content, columns, message):
    with pytest.raises(NightrecError, match=message):
        read("ratings", content, columns=columns)


def test_options_give_any_column_any_role(read):
    columns = {"user": "wer", "item": "1", "rating": "quantity", "time": "none"}
    contents = read("ratings", "user,Wer,quantity,date\nx,ann,3,soon\n", columns=columns)
    assert rows(contents) == [("ann", "x", 3, None)]


def test_the_header_can_be_denied(read):
    assert len(rows(read("ratings", "user,item\nann,hat\n", header=False))) == 2


def test_exclusions_are_pairs(read):
    contents = read("exclusions", "customer,sku,why\nann,hat,returned\nann,hat,again\n")
    assert rows(contents, "exclusions") == [("ann", "hat")]
