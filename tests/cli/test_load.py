import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import create_engine, text

from nightrec.flows.cli.app import main


@pytest.fixture
def load(tmp_path, monkeypatch, capsys):
    """Run `nightrec load` on some text, and return its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def load(kind, content, *options):
        if content is not None:
            (tmp_path / "export.csv").write_text(content, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["nightrec", "load", kind, "export.csv", *options])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, "".join(capsys.readouterr())

    return load


def test_every_kind_loads_into_a_new_database_and_again_changes_nothing(load, database_url, monkeypatch):
    monkeypatch.setenv("NIGHTREC_DATABASE_URL", database_url)
    files = {
        "ratings": "userId,movieId,rating,timestamp\n1,007,4.5,1700000000\n1,7,,\n",
        "items": "movieId,title,genres\n007,Amélie,Comedy|Romance\n7,Up,\n",
        "features": "item_id,feature,value\n7,colour,red\n",
        "exclusions": "user_id,item_id\n1,7\n",
    }
    for _ in range(2):
        assert [load(kind, content)[0] for kind, content in files.items()] == [0] * 4
        engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.connect() as connection:
            found = [
                sorted(connection.execute(text(f"SELECT {columns} FROM nightrec_{name}")))
                for name, columns in {
                    "ratings": "item_id, rating",
                    "items": "item_id, title",
                    "item_features": "item_id, value",
                    "exclusions": "user_id, item_id",
                }.items()
            ]
        engine.dispose()
        assert found == [
            [("007", 4.5), ("7", None)],
            [("007", "Amélie"), ("7", "Up")],
            [("007", "Comedy"), ("007", "Romance"), ("7", "red")],
            [("1", "7")],
        ]


def test_the_summary_says_how_the_file_was_read(load):
    content = "Who;SKU;Qty;[red]\x1b\nann;hat;1;x\nann;hat;2;x\nbob;hat;-1;x\n;hat;1;x\nbob;;1;x\n"
    assert load("ratings", content, "--user", "who", "--skip-bad-rows") == (
        0,
        "Read export.csv (semicolon-separated, utf-8, header on line 1)\n"
        "  user        Who\n"
        "  item        SKU\n"
        "  quantity    Qty\n"
        "  not used    [red]\\x1b\n"
        "Kinds of event\n"
        "  purchase    goal              3\n"
        "  return      undo              1\n"
        "Guests' events, which count for orders and trends: 1\n"
        "Bad rows skipped: 1\n"
        "  line 6: column 'SKU' is empty: ''\n"
        "This is a log of orders or events, so it is stored as events, with every repeat.\n"
        "Loaded events: 4. The table now holds 4.\n",
    )


def test_a_bad_file_replaces_nothing(load):
    load("ratings", "a,x,1\nb,x,2\n")
    code, output = load("ratings", "c,x,1\nd,x,inf\n", "--replace")
    assert code == 1
    assert "line 2: column 'column 3' is not a number: 'inf'" in output
    assert "now holds 3." in load("ratings", "e,x,1\n")[1]
    assert "now holds 1." in load("ratings", "e,x,1\n", "--replace")[1]


def test_a_missing_file_is_named(load):
    assert load("items", None) == (1, "Error: Cannot read export.csv: No such file or directory\n")


def test_unknown_kinds_are_named_with_the_setting_that_they_need(load, tmp_path):
    content = "user,item,kind\na,x,peek\na,x,borrow\n"
    assert '[events]\n  roles = { "peek" = "interest", "borrow" = "interest" }' in load("events", content)[1]
    (tmp_path / "nightrec.toml").write_text('[events]\nroles = { borrow = "goal", peek = "ignore" }')
    output = load("events", content)[1]
    assert ("borrow      goal" in output, "Warning" in output, "now holds 2." in output) == (
        True,
        False,
        True,
    )


def test_a_catalogue_with_next_to_nothing_available_is_warned_of(load):
    content = "id,stock\n" + "".join(f"{n},{int(n == 0)}\n" for n in range(20))
    assert "Warning: Only 1 of 20 items are available" in load("items", content)[1].splitlines()[-1]


def test_a_boost_is_stored_and_is_no_feature(load, tmp_path):
    assert "is not a factor" in load("items", "item_id;Boost\nx;-1\n")[1]
    assert load("items", "item_id;Boost\nx;0,5\ny;\n")[0] == 0
    with closing(sqlite3.connect(tmp_path / "nightrec.db")) as stored:
        assert stored.execute("SELECT item_id, boost FROM nightrec_items").fetchall() == [
            ("x", 0.5),
            ("y", None),
        ]
        assert stored.execute("SELECT * FROM nightrec_item_features").fetchall() == []
