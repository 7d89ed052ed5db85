"""Generated ratings with a known answer: each user likes the items of one club, and dislikes the others'."""

import random

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.models.registry import Models
from nightrec.pipeline.settings import Settings
from tests.site import dataset

CLUBS = ("Jazz", "Opera", "Punk")
ITEMS_PER_CLUB = 20
FIRST_TIME, YEAR = 1.6e9, 3e7


def club_of(name):
    return name.split("-")[0]


def club_ratings(users, timed=True, likes=8):
    luck, rows = random.Random(0), []
    for user in range(users):
        club, rival = CLUBS[user % 3], CLUBS[(user + 1) % 3]
        own = [(f"{club}-{n}", 5.0) for n in luck.sample(range(ITEMS_PER_CLUB), likes)]
        for item, rating in [*own, (f"{rival}-{luck.randrange(ITEMS_PER_CLUB)}", 1.0)]:
            rows.append(
                (f"{club}-fan{user}", item, rating, FIRST_TIME + luck.random() * YEAR if timed else None)
            )
    return rows


def club_features():
    """Each club also has two items that nobody has rated."""
    return [(f"{club}-{n}", "genre", club) for club in CLUBS for n in range(ITEMS_PER_CLUB + 2)]


def models_of(ratings, features=(), memory_limit=2**30, settings=None, **inputs):
    data, names, _ = dataset(ratings, features, **inputs)
    return Models(data, Settings(**settings or {}), Compute(2, memory_limit), pairs_users=True), names


def named(lists, names):
    """{user: items, best first}"""
    rows = zip(lists.users, lists.items, lists.lengths, strict=True)
    return {
        names.users[user].as_py(): names.items.take(items[:length]).to_pylist()
        for user, items, length in rows
    }
