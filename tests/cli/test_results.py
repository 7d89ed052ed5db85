import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from nightrec.flows.cli import demo
from nightrec.flows.cli.app import app
from nightrec.flows.cli.terminal import Format, print_rows
from nightrec.pipeline.errors import NightrecError
from tests.db.support import as_the_first_release_left_it, database_at, execute, publish
from tests.postgres import free_port

TITLE = "<img src=x> [red] | *x* :smile:"


def nightrec(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


@pytest.fixture
def shop(site):
    items = [("x", "Ex", True), ("y", TITLE, True), ("z", "bell\x1b[2J", True)]
    site.fill("a: x5, b: x5 y5, c: z5 y4, sated: x1 y1 z1", items=items).run(
        recommendations={"model": "item_knn"}
    )
    return lambda *arguments: nightrec(*arguments, "--config", site.config)


def test_show_and_similar_print_for_people_and_for_scripts(shop):
    table = shop("show", "a").stdout
    assert TITLE in table
    assert "bell\\x1b[2J" in table
    as_json = json.loads(shop("show", "a", "--format", "json").stdout)
    assert [(row["rank"], row["item_id"], row["model"]) for row in as_json] == [
        (1, "y", "item_knn"),
        (2, "z", "item_knn"),
    ]
    as_csv = list(
        csv.DictReader(io.StringIO(shop("similar", "item", "x", "--measure", "jaccard", "-f", "csv").stdout))
    )
    assert [(row["title"], float(row["similarity"])) for row in as_csv] == [
        (TITLE, 2 / 4),
        ("bell\\x1b[2J", 1 / 4),
    ]
    assert {
        row["other_user_id"] for row in json.loads(shop("similar", "user", "a", "-f", "json").stdout)
    } == {"b", "sated"}

    stranger = shop("show", "'; --", "-f", "json")
    assert [row["item_id"] for row in json.loads(stranger.stdout)] == ["x", "y", "z"]
    assert "popular list" in stranger.stderr
    assert json.loads(shop("show", "sated", "-f", "json").stdout) == []


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("@SUM(A1)", "'@SUM(A1)"),
        ("=1+1", "'=1+1"),
        (" +cmd|x", "' +cmd|x"),
        ("-1+1", "'-1+1"),
        ("\t=1", "'\\t=1"),
        ("a\r=1", "a\\r=1"),
        ("\x1b[2J", "\\x1b[2J"),
        ("two\nlines, a-b", "two\nlines, a-b"),
        ("-12", "-12"),
        (-0.5, "-0.5"),
        (-1e-9, "-1e-09"),
    ],
)
def test_csv_cells_stay_text_and_numbers_stay_numbers(text, cell, capsys):
    print_rows(["title"], [{"title": text}], Format.CSV)
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [["title"], [cell]]


def test_a_visitor_is_shown_what_they_viewed_or_returned_but_not_what_they_kept_or_hid(site):
    site.fill("a: v5 w5 x5 y5 z5, b: v5").run(recommendations={"model": "item_knn"})
    events = [("v", "view"), ("w", None), ("w", "return"), ("x", "borrow"), ("y", "hide"), ("z", "buy")]
    site.fill(events=[("new", *event) for event in events]).configure(events={"roles": {"borrow": "goal"}})
    shown = json.loads(nightrec("show", "new", "-f", "json", "-c", site.config).stdout)
    assert [(row["rank"], row["item_id"]) for row in shown] == [(1, "v"), (2, "w")]


def test_similar_reads_one_relation_of_the_related_items(shop, site):
    site.sql(
        "DELETE FROM nightrec_run_related_items",
        "INSERT INTO nightrec_run_related_items (run_id, item_id, relation, rank, other_item_id, score) "
        "VALUES "
        "(1, 'x', 'next', 2, 'z', 0.1), (1, 'x', 'next', 1, 'y', 0.2), (1, 'x', 'alternative', 1, 'z', 0.3)",
    )
    rows = json.loads(shop("similar", "item", "x", "--relation", "next", "-f", "json").stdout)
    assert [(row["other_item_id"], row["score"]) for row in rows] == [("y", 0.2), ("z", 0.1)]
    assert rows[0]["title"] == TITLE
    assert "no bought_together items" in shop("similar", "item", "x", "--relation", "bought_together").stderr
    with pytest.raises(NightrecError, match="is for an item"):
        shop("similar", "user", "a", "--relation", "next")


def test_a_first_release_database_is_read_as_it_is_by_a_role_that_may_only_read(database_url, monkeypatch):
    database = as_the_first_release_left_it(database_at(database_url))
    execute(
        database,
        "INSERT INTO nightrec_runs (run_id, state, started_at) VALUES (3, 'running', '2024-01-02 02:00:00')",
    )
    monkeypatch.setenv("NIGHTREC_DATABASE_URL", database_url)
    with monkeypatch.context() as reader:
        if not database.is_sqlite:
            reader.setenv("PGOPTIONS", "-c role=pg_read_all_data")
        assert "old 2" in nightrec("show", "k00001").stdout
        assert "Popular" in nightrec("show", "stranger").stdout
        with pytest.raises(NightrecError, match=r"no relation next\. It has: none"):
            nightrec("similar", "item", "x", "--relation", "next")
        assert "Run 2 is published" in nightrec("status").stdout
        runs = json.loads(nightrec("runs", "-f", "json").stdout)
    assert [(run["state"], run["warning"]) for run in runs] == [
        ("failed", None),
        ("published", None),
        ("kept", None),
    ]
    assert execute(database, "SELECT version_num FROM nightrec_alembic_version") == [("0001",)]


def test_reading_before_any_run_says_what_to_do_and_creates_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NightrecError, match="no database at"):
        nightrec("show", "a")
    assert list(tmp_path.iterdir()) == []
    nightrec("init")
    with pytest.raises(NightrecError, match="Nothing is published"):
        nightrec("show", "a")


def test_init_keeps_settings_that_exist(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('database_url = "sqlite:///mine.db"')
    nightrec("init", "-c", config)
    assert config.read_text() == 'database_url = "sqlite:///mine.db"'
    assert (tmp_path / "mine.db").exists()


def test_an_error_is_one_line_with_no_traceback_and_light_commands_stay_light(tmp_path):
    (tmp_path / "nightrec.toml").write_text(
        f'database_url = "postgres://me:hunter2@127.0.0.1:{free_port()}/shop"'
    )
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from nightrec.flows.cli.app import main; main()",
        "show",
        "a",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (message,) = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert done.returncode == 1
    assert "Check that the server is up" in message
    assert "hunter2" not in message
    assert not any(heavy in done.stderr for heavy in ("prefect", "numba"))


def test_status_of_fresh_nightly_lists_needs_no_prefect(sqlite_url, tmp_path):
    publish(database_at(sqlite_url), "x")
    command = [sys.executable, "-X", "importtime", "-c", "from nightrec.flows.cli.app import main; main()"]
    done = subprocess.run([*command, "status"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "prefect" in done.stderr) == (0, False)


def test_the_demo_shows_tastes_and_never_touches_a_real_database(prefect_server, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTREC_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    assert demo.QUERY in nightrec("demo", "--folder", tmp_path / "demo").stdout
    assert not (tmp_path / "real.db").exists()
    with closing(sqlite3.connect(tmp_path / "demo/shop.db")) as shop:
        assert len(shop.execute(demo.QUERY).fetchall()) == 10
        (share,) = shop.execute(
            "SELECT avg(user_id LIKE value || '%') FROM nightrec_recommendations "
            "JOIN nightrec_item_features USING (item_id) WHERE feature = 'department' AND rank <= 3"
        ).fetchone()
    assert share > 0.7
    with pytest.raises(NightrecError, match="holds other files"):
        nightrec("demo", "--folder", tmp_path)


def test_a_file_that_no_run_would_read_is_refused(tmp_path):
    (tmp_path / "nightrec.toml").write_text('sources.ratings = "SELECT * FROM reviews"')
    with pytest.raises(NightrecError, match="would ignore this file"):
        nightrec("load", "ratings", "ratings.csv", "-c", tmp_path / "nightrec.toml")


def test_show_prints_a_shelf_or_else_a_visitors(site):
    site.fill("a: x5, b: x5 y5 z5", item_features=[(item, "genre", "noir") for item in "xy"])
    site.run(recommendations={"model": "item_knn"}, shelves={"genres": {"per": "genre"}})

    def shown(user, shelf):
        rows = json.loads(nightrec("show", user, "--shelf", shelf, "-f", "json", "-c", site.config).stdout)
        return [(row["shelf"], row["item_id"]) for row in rows]

    assert shown("a", "genres") == shown("a", "genres:noir") == [("genres:noir", "y")]
    assert shown("stranger", "genres") == [("genres:noir", "x"), ("genres:noir", "y")]
    with pytest.raises(NightrecError, match=r"no shelf sale\. It has: genres"):
        shown("a", "sale")
