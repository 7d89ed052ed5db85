"""nDCG@10 of the default lists on public data, through `nightrec load` and `nightrec run`.

    python -m benchmarks.quality FOLDER [NAME ...]

FOLDER holds a folder per data set, with the files that docs/ranking.md names. NIGHTREC_ variables apply,
so NIGHTREC_RECOMMENDATIONS__MODEL=ease measures one model.
"""

import argparse
import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np

NIGHTREC = str(Path(sys.executable).with_name("nightrec"))
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
type Row = list[str]  # user, item, rating and, if known, the time


def luck(row: Row, salt: object = "") -> float:
    """From 0 to 1, and the same on every machine."""
    return int(blake2b(f"{salt}|{row[0]}|{row[1]}".encode(), digest_size=8).hexdigest(), 16) / 2**64


def newest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (int(row[3]), luck(row)), reverse=True)


def last_tenth(rows: list[Row]) -> Iterable[Row]:
    return newest_first(rows)[: len(rows) // 10]


def latest_fifths(rows: list[Row]) -> Iterable[Row]:
    left = {user: count // 5 for user, count in Counter(row[0] for row in rows).items()}
    for row in newest_first(rows):
        left[row[0]] -= 1
        if left[row[0]] >= 0:
            yield row


def random_fifth(rows: list[Row]) -> Iterable[Row]:
    return (row for row in rows if luck(row, len(rows)) < 0.2)


class Source(NamedTuple):
    ratings: str
    items: str | None  # the id comes first, the genres third, and the type, if any, fourth
    delimiter: str
    liked_from: float | None  # None for play counts, where every row is a like
    hold_out: Callable[[list[Row]], Iterable[Row]]


SOURCES = {
    "movietweetings": Source("ratings.dat", "movies.dat", "::", 8, last_tenth),
    "ml-latest-small": Source("ratings.csv", "movies.csv", ",", 4, latest_fifths),
    "anime": Source("anime_ratings.dat", "anime_info.dat", "\t", 8, random_fifth),
    "lastfm": Source("user_artists.dat", None, "\t", None, random_fifth),
}


def read(path: Path, delimiter: str) -> list[Row]:
    """Without the header: every true row starts with a number."""
    with path.open(encoding="utf-8") as file:
        rows = csv.reader(file) if delimiter == "," else (line.rstrip("\n").split(delimiter) for line in file)
        return [row for row in rows if row and row[0].isdigit()]


def features(items: list[Row]) -> Iterable[Row]:
    for item, _, genres, *rest in items:
        names = {name.strip() for name in genres.replace("|", ",").split(",")} - {"", "(no genres listed)"}
        yield from ([item, "genre", name] for name in names)
        yield from ([item, "type", kind] for kind in rest[:1] if kind)


def recommend(ratings: list[Row], item_features: list[Row]) -> dict[str, list[str]]:
    inputs = {
        "ratings": [["user_id", "item_id", "rating", "rated_at"][: len(ratings[0])], *ratings],
        "features": [["item_id", "feature", "value"], *item_features],
    }
    lists = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NIGHTREC_DATABASE_URL": f"sqlite:///{folder}/quality.db"}
        commands = []
        for name, rows in inputs.items():
            with Path(folder, f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
            commands += [["load", name, file.name]] * (len(rows) > 1)
        for command in [*commands, ["run"]]:
            subprocess.run([NIGHTREC, *command], cwd=folder, env=environment, stdout=sys.stderr, check=True)
        with closing(sqlite3.connect(f"{folder}/quality.db")) as database:
            for user, item in database.execute(
                "SELECT user_id, item_id FROM nightrec_recommendations ORDER BY rank"
            ):
                lists[user].append(item)
    return lists


def quality(folder: Path, source: Source) -> float:
    """Over the users who have a training rating and a held-out like."""
    rows = list({(row[0], row[1]): row for row in read(folder / source.ratings, source.delimiter)}.values())
    held = {(row[0], row[1]): float(row[2]) for row in source.hold_out(rows)}
    train = [row if source.liked_from else [*row[:2], "1"] for row in rows if (row[0], row[1]) not in held]
    items = read(folder / source.items, source.delimiter) if source.items else []
    lists, liked = recommend(train, list(features(items))), defaultdict(set)
    for (user, item), rating in held.items():
        if user in lists and rating >= (source.liked_from or 0):
            liked[user].add(item)
    gains = [
        DISCOUNTS[np.flatnonzero(np.isin(lists[user][:10], list(own)))].sum() for user, own in liked.items()
    ]
    return float(np.mean(np.divide(gains, [DISCOUNTS[: len(own)].sum() for own in liked.values()])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(SOURCES))
    arguments = parser.parse_args()
    for name in arguments.names or SOURCES:
        if name not in SOURCES or not (arguments.folder / name).is_dir():
            parser.error(f"{name} must be a folder in {arguments.folder}, and one of: {', '.join(SOURCES)}")
        print(f"{name:<18}{quality(arguments.folder / name, SOURCES[name]):.4f}", flush=True)
