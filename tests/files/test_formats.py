"""Every way of saving a file gives the rows of the clean one, or an error that names the cause."""

import csv
import gzip
import io
import json
import re
import unicodedata
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nightrec.pipeline import loader
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files import delimited
from tests.files.support import parquet, rows, workbook

HEADER = "user_id,item_id,rating,rated_at\n"
BODY = "007,42,4.5,1700000000\nNA,0104257,3,1700000060\nZoë,42,1,1700000120\n"
CLEAN = HEADER + BODY
NAMES = HEADER.strip().split(",")
EXPECTED = [
    ("007", "42", 4.5, datetime(2023, 11, 14, 22, 13, 20)),
    ("NA", "0104257", 3.0, datetime(2023, 11, 14, 22, 14, 20)),
    ("Zoë", "42", 1.0, datetime(2023, 11, 14, 22, 15, 20)),
]
TYPED = [(user, 42.0 if item == "42" else item, rating, time) for user, item, rating, time in EXPECTED]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in TYPED]
USERS, ITEMS, RATINGS, TIMES = zip(*EXPECTED, strict=True)


def quoted(separator):
    return "\n".join(separator.join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines())


FORMS = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", "::", " ", "   ")},
    **{f"no header, {mark!r}": BODY.replace(",", mark) for mark in (",", ";", "\t", "|", "::", " ")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Ratings of our customers\n\n" + CLEAN,
    "padded title and notes": "Ratings,,,\nExported,2024-01-05,,\nUser,admin,,\n" + CLEAN,
    "title and no header": "Ratings\n" + BODY,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "two files joined": CLEAN.replace("NA,", HEADER + "NA,"),
    "closing separator": CLEAN.replace("\n", ",\n"),
    "closing separator, no header": BODY.replace("\n", ",\n"),
    "spaces around values": CLEAN.replace(",", " , "),
    "all quoted": quoted(","),
    "quoted with spaces": quoted(" , "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "MovieLens names": "userId,movieId,rating,timestamp\n" + BODY,
    "shop names": "Customer ID,PRODUCT_ID,Stars,Date\n" + BODY,
    "unknown item": "user,wine,rating,time\n" + BODY,
    "unknown rating": "user,item,verdict,time\n" + BODY,
    "unknown time": "user,item,rating,when\n" + BODY,
    "pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "columns reversed": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "JSON Lines": "\n\n".join(json.dumps(record, default=str) for record in RECORDS),
    "JSON array": json.dumps(RECORDS, default=str, indent=2),
    "xlsx": workbook(Data=[NAMES, *TYPED]),
    "xlsx with a cover and a title": workbook(Cover=[["Hello"]], Data=[["Report"], [], NAMES, *TYPED]),
    "Parquet": parquet(user_id=USERS, item_id=ITEMS, rating=RATINGS, rated_at=TIMES),
    "Parquet with categories and a zone": parquet(
        user_id=pa.array(USERS).dictionary_encode(),
        item_id=[item.encode() for item in ITEMS],
        picture=[b"\xff"] * 3,
        rating=pa.array(RATINGS, pa.float32()),
        rated_at=pa.array(TIMES, pa.timestamp("ns")).cast(pa.timestamp("ns", "Asia/Tokyo")),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_rows_of_the_clean_file(read, form):
    assert rows(read("ratings", FORMS[form])) == EXPECTED


def test_long_numeric_ids_keep_every_digit(read):
    big = 2**53 + 1
    for content in (parquet(user=[big], item=[1234567890123.0]), f'{{"user": {big}, "item": 1234567890123}}'):
        assert rows(read("ratings", content)) == [(str(big), "1234567890123", None, None)]


def test_a_json_key_may_first_appear_late(read):
    content = '{"user": "a", "item": "x"}\n' * 200 + '{"user": "b", "item": "x", "rating": 2}'
    assert rows(read("ratings", content)) == [("b", "x", 2, None)]


def test_the_first_accent_may_come_late(read):
    content = ("user,item\n" + "a,x\n" * 300_000 + "Müller,x\n").encode("cp1252")
    assert rows(read("exclusions", content), "exclusions")[0][0] == "Müller"


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("千と千尋の神隠し、", "shift_jis"), ("Война и мир", "cp1251"), ("霸王别姬", "gbk")],
)
def test_other_encodings_are_asked_for(read, title, encoding):
    content = f"id,title\n1,{title}\n".encode(encoding)
    with pytest.raises(NightrecError, match="--encoding"):
        read("items", content)
    assert rows(read("items", content, encoding=encoding), "items") == [("1", title)]


def test_sheets_that_fit_alike_are_asked_about(read):
    content = workbook(Old=[["user", "item"], ["a", "x"]], New=[["user", "item"], ["b", "y"]])
    with pytest.raises(NightrecError, match="--sheet: 'Old', 'New'"):
        read("ratings", content)
    assert rows(read("ratings", content, sheet="New")) == [("b", "y", None, None)]


@pytest.mark.parametrize("separator", ["\t", "::"])
def test_quotes_that_wrap_no_cell_are_text(read, separator):
    titles = ['"Big Al" Jones', '"Unclosed', "Plain", 'Single 12"', 'The "K"']
    content = f"id{separator}title\n" + "".join(f"{n}{separator}{t}\n" for n, t in enumerate(titles))
    assert [title for _, title in rows(read("items", content), "items")] == titles


def test_stray_quotes_between_commas_lose_no_row(read):
    content = 'id,title\n1,"Big Al" Jones\n2,"a, b"\n3,"say \\"hi\\", Al"\n4,"Unclosed\n5,Plain\n'
    titles = ['"Big Al" Jones', "a, b", 'say "hi", Al', '"Unclosed', "Plain"]
    assert [title for _, title in rows(read("items", content), "items")] == titles
    with pytest.raises(NightrecError, match="line 5: column 'title' has swallowed rows"):
        read("items", content + '6,Single 12"\n')


@given(
    titles=st.lists(st.text('aé,;"\n', min_size=1, max_size=6).map("({})".format), min_size=1, max_size=8),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_quoted_cells_keep_their_text_and_later_rows_their_line_numbers(read, titles, quoting):
    expected = [(str(number), title, "yes") for number, title in enumerate(titles)]
    csv.writer(text := io.StringIO(), quoting=quoting).writerows([("id", "description", "stock"), *expected])
    contents = read("items", f"{text.getvalue()}short\n", skip_bad_rows=True)
    expected = [(number, " ".join(title.split()), True) for number, title, _ in expected]
    assert rows(contents, "items") == expected
    last_line = text.getvalue().count("\n") + 1
    assert contents.bad.examples == [f"line {last_line}: expected 3 fields: ['short']"]


@pytest.mark.parametrize("separator", [",", "\t", "::"])
@pytest.mark.parametrize("piece", [1, 20, 45])
def test_rows_and_line_numbers_do_not_depend_on_where_pieces_end(read, monkeypatch, separator, piece):
    monkeypatch.setattr(delimited, "_PIECE_BYTES", piece)
    spellings = {"Plain": "Plain", '"a,b"': "a,b", '"c,"': "c,", '"two\nlines"': "two\nlines"}
    spellings |= {'"Big Al" Jones': '"Big Al" Jones', '"12"" pipe"': '12" pipe', '""Al""': '""Al""'}
    lines = [f"{number},{cell}\n" for number, cell in enumerate(spellings)]
    content = "".join(["id,title\n", *lines, "\n", "short\n", ",No id\n"]).replace(",", separator)
    contents = read("items", content, skip_bad_rows=True)
    titles = [title.replace(",", separator).strip() for title in spellings.values()]
    assert [title for _, title in rows(contents, "items")] == titles
    assert [example.partition(":")[0] for example in contents.bad.examples] == ["line 11", "line 12"]


def test_a_line_that_is_no_json_object_is_no_id(read):
    contents = read("items", '{"id": 1}\noops\n{"id": 2}\n', skip_bad_rows=True)
    assert rows(contents, "items") == [("1",), ("2",)]
    assert contents.bad.examples == ["line 2: not a JSON object: 'oops'"]


REFUSED = {
    "is empty": "\n \n",
    "no rows of data": HEADER,
    "Cannot read.*ended": gzip.compress(CLEAN.encode())[:-12],
    "Cannot read.*Parquet": FORMS["Parquet"][:-20],
    "Cannot read.*zip": FORMS["xlsx"][:-200],
    "old or encrypted Excel": b"\xd0\xcf\x11\xe0 and so on",
    "JSON is one object": json.dumps({"rows": RECORDS}, default=str),
    "Save its rows as an array": json.dumps({"count": 3, "rows": RECORDS}, default=str, indent=2),
    "column 'user' is nested": '{"user": {"id": 1}, "item": 2}',
    "not valid JSON": FORMS["JSON array"][:-5],
    "line 6: .*not a JSON object": FORMS["JSON Lines"] + '\n{"user_id": ',
    "line 2: column 'rating' is not a number: '#N/A'": workbook(Data=[NAMES, ["a", "x", "#N/A"]]),
    "more columns than the limit of 5,000": "a," * 5001,
    "line is longer than the limit": "x" * 15_000_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_says_why(read, message):
    with pytest.raises(NightrecError, match=message):
        read("ratings", REFUSED[message])


@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1, max_size=8))
@example("\U0002f800")
def test_utf_8_is_never_taken_for_another_encoding(read, text):
    composed = unicodedata.normalize("NFC", text)  # as titles are stored
    assert rows(read("items", f"id,title\n1,{text}\n"), "items") == [("1", composed)]


def test_a_formula_gives_its_stored_value_or_a_bad_row(read):
    sheets = workbook(Data=[NAMES[:3], ["a", "x", "=1+1"], ["b", "x", "=2+2"], ["c", "x", "=T(1)"]])
    with zipfile.ZipFile(io.BytesIO(sheets)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = re.sub(rb"(<f>1\+1</f>)(<v ?/>|<v></v>)", rb"\1<v>2</v>", old.read(name))
            new.writestr(name, part.replace(b'<c r="C4"', b'<c r="C4" t="str"'))
    contents = read("ratings", saved.getvalue(), skip_bad_rows=True)
    assert rows(contents) == [("a", "x", 2, None), ("c", "x", None, None)]
    assert contents.bad.examples[0].startswith("line 3: column 'rating' was never calculated")


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        (b"a,x\n" * 2_000_000, "555,555 rows"),
        ((b"a" * 999 + b"\n") * 30_000, "16,666,666 bytes"),
        (b"a," * 4_000 + b"\n" * 500_000, "5,000,000 cells"),
    ],
    ids=["rows", "bytes", "cells"],
)
def test_the_limits_follow_from_the_memory(read, monkeypatch, content, unit):
    monkeypatch.setattr(loader, "usable_memory", lambda: 100_000_000)
    with pytest.raises(NightrecError, match=f"more than {unit}.*0.1 GB"):
        read("ratings", gzip.compress(content, 1))


def test_a_workbook_may_end_in_a_million_empty_rows(read):
    book = openpyxl.load_workbook(io.BytesIO(FORMS["xlsx"]))
    book.active.cell(1_000_000, 1).number_format = "0.00"
    book.save(saved := io.BytesIO())
    assert rows(read("ratings", saved.getvalue())) == EXPECTED
