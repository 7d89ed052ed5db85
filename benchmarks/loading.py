"""Time `nightrec load ratings` beside each database's own import of the same CSV into the same table.

    python -m benchmarks.loading [SHAPE]

Needs the sqlite3 and psql programs, and Postgres's server binaries.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.csv

from benchmarks.data import SHAPES, generate, ratings_table
from tests.postgres import PostgresServer

NIGHTREC = str(Path(sys.executable).with_name("nightrec"))


def write_ratings(path: Path, shape: str) -> int:
    table = ratings_table(generate(SHAPES[shape]))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return len(table)


def measure(command: list[str], folder: Path, url: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    environment = os.environ | {"NIGHTREC_DATABASE_URL": url}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def compare(name: str, url: str, folder: Path, own_import: list[str], empty: list[str]) -> None:
    load = [NIGHTREC, "load", "ratings", "ratings.csv"]
    measure([NIGHTREC, "init"], folder, url)
    own, _ = measure(own_import, folder, url)
    measure(empty, folder, url)
    ours, peak = measure(load, folder, url)
    again, _ = measure(load, folder, url)
    print(f"| {name} | {own:.1f} s | {ours:.1f} s | {ours / own:.2f} | {peak:.2f} GB | {again:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", nargs="?", default="10m", choices=SHAPES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # In a process of its own: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            rows = pool.submit(write_ratings, folder / "ratings.csv", arguments.shape)
        print(f"{rows.result():,} ratings\n")
        print("| Database | Its own import | nightrec load | Ratio | Peak memory | Loading it again |")
        print("|---|---|---|---|---|---|")
        sqlite = ["sqlite3", "nightrec.db"]
        compare(
            "SQLite",
            "sqlite:///nightrec.db",
            folder,
            own_import=[*sqlite, ".import --csv --skip 1 ratings.csv nightrec_ratings"],
            empty=[*sqlite, "DELETE FROM nightrec_ratings; VACUUM"],
        )
        with PostgresServer(options="") as server:
            psql = ["psql", server.url, "-c"]
            compare(
                "Postgres",
                server.url,
                folder,
                own_import=[*psql, r"\copy nightrec_ratings FROM 'ratings.csv' (FORMAT csv, HEADER)"],
                empty=[*psql, "TRUNCATE nightrec_ratings", "-c", "CHECKPOINT"],
            )


if __name__ == "__main__":
    main()
