"""Small shops for the tests of likes, events and the guard."""

import random

from tests.site import random_ratings

QUICK = {
    "recommendations": {"model": "item_knn", "also_store": []},
    "evaluation": {"enabled": False},
    "similarity": {"between": []},
}


def crowd(name, size, history):
    return ", ".join(f"{name}{number}: {history}" for number in range(size))


def stars(seed=0):
    """100 users give 1 to 5 stars to ten of 150 items each."""
    return random_ratings(random.Random(seed), 100, 150, 10)


def revalued(ratings, change):
    return [(user, item, change(value)) for user, item, value in ratings]
