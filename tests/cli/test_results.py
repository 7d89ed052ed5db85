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
from nightrec.pipeline.errors import NightrecError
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
