"""Generated ratings with a known answer: each user likes the items of one club, and dislikes the others'."""

import random
from dataclasses import replace
from functools import cache

import numpy as np

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.models.blend.model import Blend
from nightrec.pipeline.models.blend.recipe import Recipe
from nightrec.pipeline.models.registry import BLEND, MODELS, fit, usual_configs
from nightrec.pipeline.night.site import make_site
from nightrec.pipeline.settings import Settings
from tests.site import inputs_of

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


class Models:
    """The models of some data, each fitted when a test asks for it."""

    def __init__(self, site):
        self.site, self.data, self.history, self.rules = site, site.data, site.context.history, site.rules
        self.configs = usual_configs(site.settings)
        self.recipe = Recipe.usual(site.context, site.settings)
        self.users = np.arange(site.data.user_count, dtype=np.int32)

    @cache  # noqa: B019
    def __getitem__(self, name):
        if name == BLEND:
            return self.blend(self.recipe.ranker)
        return fit([name], self.site.context, self.configs)[name]

    def blend(self, ranker):
        members = self.recipe.members
        return Blend(members, {name: self[name] for name in members}, self.history, ranker)

    def obstacle(self, name):
        return name != BLEND and MODELS[name].obstacle(self.site.context, self.configs[name])


def models_of(ratings=(), features=(), memory_limit=2**30, settings=None, liked_from="auto", **inputs):
    settings = Settings(**settings or {}, ratings={"liked_from": liked_from})
    site = make_site(inputs_of(ratings, features, **inputs), settings, Compute(2, 2**34))
    return Models(replace(site, context=replace(site.context, compute=Compute(2, memory_limit)))), site.names


def named(lists, names):
    """{user: items, best first}"""
    rows = zip(lists.users, lists.items, lists.lengths, strict=True)
    return {
        names.users[user].as_py(): names.items.take(items[:length]).to_pylist()
        for user, items, length in rows
    }
