"""Whole nights, from database to database, through the `nightrec` command."""

import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
import pyarrow.parquet
from scipy.sparse import csr_array

from benchmarks.data import events_table, features_table, items_table, ratings_table
from benchmarks.timing import NIGHTREC, Timing, heading, row, time_command
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.runs import published_run
from nightrec.pipeline.settings import load_settings
from tests.postgres import PostgresServer

DATABASES = ("SQLite", "Postgres")
TEXTBOOK_NIGHT = {
    "NIGHTREC_SIMILARITY__MEASURES": '["jaccard"]',
    "NIGHTREC_SIMILARITY__BETWEEN": '["items"]',
    "NIGHTREC_SIMILARITY__SHRINKAGE": "0",
    "NIGHTREC_ITEM_KNN__NEIGHBORS": "50",
    "NIGHTREC_RECOMMENDATIONS__MODEL": "item_knn",
    "NIGHTREC_RECOMMENDATIONS__ALSO_STORE": '["item_knn", "naive_bayes"]',
    "NIGHTREC_EVALUATION__ENABLED": "false",
    "NIGHTREC_RELATED__RELATIONS": "[]",
}


SHELVES = {
    "NIGHTREC_SHELVES": json.dumps(
        {
            f"genre{n}": {"items": f"SELECT item_id FROM nightrec_item_features WHERE value = 'genre {n}'"}
            for n in range(5)
        }
    )
}
ONE_LIST = "SELECT * FROM nightrec_recommendations WHERE user_id = :user ORDER BY rank"
type Tables = Callable[[csr_array], dict[str, Any]]


def as_ratings(matrix: csr_array) -> dict[str, Any]:
    rows = ratings_table(matrix).sort_by([("user_id", "ascending"), ("item_id", "ascending")])
    return {"ratings": rows, "features": features_table(matrix.shape[1])}


def with_text(matrix: csr_array) -> dict[str, Any]:
    return as_ratings(matrix) | {"items": items_table(matrix.shape[1])}


def as_events(matrix: csr_array) -> dict[str, Any]:
    return {"events": events_table(matrix), "features": features_table(matrix.shape[1])}


class Shop:
    """A database that this `nightrec` has filled, and a folder with its settings."""

    def __init__(self, folder: Path, url: str, tables: dict[str, Any], nightrec: str) -> None:
        self.folder, self.url, self.nightrec = folder, url, nightrec
        (folder / "nightrec.toml").write_text(f'database_url = "{url}"')
        self.database = Database.of(load_settings(folder / "nightrec.toml"))
        for name, rows in tables.items():
            pyarrow.parquet.write_table(rows, folder / "rows.parquet")
            time_command([nightrec, "load", name, "rows.parquet"], folder)
        self.settle()

    def settle(self) -> None:
        """What Postgres does in the hours between two nights, and would otherwise do during the second."""
        if not self.database.is_sqlite:
            self.ask("VACUUM ANALYZE", "CHECKPOINT", "SELECT 1")

    def connect(self) -> Any:
        if self.database.is_sqlite:
            return closing(sqlite3.connect(self.database.path))
        return psycopg.connect(self.url, autocommit=True)

    def ask(self, *statements: str) -> Any:
        with self.connect() as connection:
            return [connection.execute(statement) for statement in statements][-1].fetchone()[0]

    def night(self, timing: Timing | None = None, **variables: str) -> Timing:
        return time_command([self.nightrec, "run"], self.folder, timing, **variables)

    def stages(self) -> dict[str, float]:
        return published_run(self.database)["timings"]

    def stored_and_logged(self) -> np.ndarray:
        """Gigabytes in the database, and written to Postgres's WAL so far."""
        if self.database.is_sqlite:
            return np.array([self.database.path.stat().st_size, 0]) / 1e9
        sizes = "pg_database_size(current_database())", "pg_current_wal_lsn() - '0/0'"
        return np.array([float(self.ask(f"SELECT {size}")) for size in sizes]) / 1e9


@contextmanager
def shop(
    kind: str, ratings: csr_array, tables: Tables = as_ratings, nightrec: str = NIGHTREC
) -> Iterator[Shop]:
    """With a Prefect server up. Postgres has its default settings, fsync included."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = (
            f"sqlite:///{folder}/shop.db" if kind == "SQLite" else stack.enter_context(PostgresServer("")).url
        )
        filled = Shop(folder, url, tables(ratings), nightrec)
        serve = [nightrec, "serve", "--no-schedule", "--port", "0"]
        server = stack.enter_context(subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE))
        stack.callback(server.terminate)
        server.stdout.readline()
        yield filled


def against_a_script(ratings: csr_array, databases: list[str], rounds: int = 2) -> None:
    heading("Database to database", "Database", "nightrec", "Script", "Ratio")
    for kind in databases:
        with shop(kind, ratings) as site:
            for _ in range(2):  # compiles the kernels, and gives each timed night an old run to prune
                site.night(**TEXTBOOK_NIGHT)
            ours, theirs = Timing(), Timing()
            script = [sys.executable, str(Path(__file__).with_name("script.py")), site.url]
            for _ in range(rounds):
                site.night(ours, **TEXTBOOK_NIGHT)
                time_command(script, site.folder, theirs)
            for table in ("similar_items", "model_recommendations", "recommendations"):
                where = "WHERE model <> 'popular'" * (table == "recommendations")
                totals = [
                    site.ask(f"SELECT sum(score) FROM {by}_{table} {where}") for by in ("nightrec", "script")
                ]
                np.testing.assert_allclose(*totals, rtol=1e-3)
            row(kind, ours, theirs, f"{theirs.median / ours.median:.1f}x")


def default_night(
    name: str, kind: str, ratings: csr_array, tables: Tables = as_ratings, **variables: str
) -> None:
    with shop(kind, ratings, tables) as site:
        before = site.stored_and_logged()
        timing = site.night(**variables)
        stored, logged = site.stored_and_logged() - before
        look_up = _milliseconds(site, ONE_LIST, ratings.shape)
        commands = [
            time_command([NIGHTREC, *words], site.folder).median for words in (["--help"], ["show", "1"])
        ]
        stages = {stage: round(s) for stage, s in site.stages().items() if s >= 0.5}
    row(name, kind, timing, f"{stored:.2f} GB", f"{logged:.2f} GB" if logged else "", f"{look_up:.2f} ms",
        *(f"{seconds:.2f} s" for seconds in commands), json.dumps(stages))  # fmt: skip


def default_nights_heading() -> None:
    columns = "Night", "Stored", "WAL", "One list", "--help", "show", "Seconds by stage"
    heading("Default nights", "Data", "Database", *columns)


def with_shelves(ratings: csr_array, kind: str) -> None:
    """The two nights are a database's first and second, so neither prunes.

    Shelves leave most stages as they are, so the stages' seconds show whether the machine's speed drifted.
    """
    pages = (Path(__file__).parents[1] / "docs" / "pages.md").read_text()
    home, product, cart = re.findall(r"```sql\n(.*?)```", pages, re.DOTALL)
    queries = {"Home": home, "Visitor's home": home.replace(":user", "''"), "Product": product, "Cart": cart}
    heading("Five shelves", "Database", "Night", "With shelves", "They add", *queries, "Seconds by stage")
    with shop(kind, ratings) as site:
        without, before = site.night(), site.stages()
        site.settle()
        shelved, after = site.night(**SHELVES), site.stages()
        times = [f"{_milliseconds(site, query, ratings.shape):.2f} ms" for query in queries.values()]
    stages = {stage: (round(before[stage]), round(s)) for stage, s in after.items() if s >= 0.5}
    row(kind, without, shelved, f"{shelved.median / without.median - 1:.0%}", *times, json.dumps(stages))


def _milliseconds(site: Shop, query: str, shape: tuple[int, int]) -> float:
    """The median for random users and items, each query planned anew."""
    seconds, random = [], np.random.default_rng(0)
    with site.connect() as connection:
        for _ in range(1000):
            ids = {name: random.integers(shape[name != ":user"]) for name in set(re.findall(r":\w+", query))}
            filled = re.sub(r":\w+", lambda name, ids=ids: f"'{ids[name[0]]}'", query)
            start = time.perf_counter()
            connection.execute(filled).fetchall()
            seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
