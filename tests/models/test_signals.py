import random

import numpy as np
import pytest

from nightrec.pipeline.arrays import with_values
from nightrec.pipeline.dataset.history import fading
from nightrec.pipeline.models.blend import nomination
from nightrec.pipeline.ranking.candidates import nominate, width_for
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.ranking.rules import Rules
from tests.site import random_ratings
from tests.tastes import FIRST_TIME, club_features, club_ratings, models_of

USERS = np.arange(30, dtype=np.int32)


def test_link_signals_match_dense_arithmetic_and_are_zero_for_items_that_ease_leaves_out():
    models, _ = models_of(club_ratings(30), memory_limit=24 * 45**2)
    history, count = models.history, models.data.item_count
    weights, head = np.zeros((count, count)), history.most_rated(45)
    weights[np.ix_(head, head)] = models["ease"].weights
    opinions, latest, preference = (
        with_values(models.data.ratings, each).toarray()
        for each in (
            history.opinions,
            history.preference * fading(12)[history.taken.steps],
            history.preference,
        )
    )
    expected = {
        "ease_of_opinions": opinions @ weights,
        "ease_of_latest": latest @ weights,
        "strongest_link": (preference[:, :, None] * weights).max(axis=1),
        "strongest_link_back": (preference[:, :, None] * weights.T).max(axis=1),
    }
    every = Lists(USERS, np.tile(np.arange(count, dtype=np.int32), (30, 1)), None, np.full(30, count))
    ease = models["ease"]
    found = dict(zip(ease.signals, ease.describe(ease.scores(USERS), every), strict=True))
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-6, err_msg=name)


def test_the_signals_of_links_and_words_match_dense_arithmetic():
    models, _ = models_of(club_ratings(30), club_features())
    content, taken, count = models["content"], models.history.taken, models.data.item_count
    every = Lists(
        USERS, np.tile(np.arange(count, dtype=np.int32), (30, 1)), np.zeros((30, count)), np.full(30, count)
    )
    found = dict(zip(content.signals, content.describe(content.scores(USERS), every), strict=True))
    links, words = content.links.toarray(), models.data.words.toarray()
    whole, recent, last = (taken.faded(half_life, count).toarray() for half_life in (np.inf, 6, 0.7))
    expected = {
        "content": whole @ links,
        "content_recent": recent @ links,
        "content_last": last @ links,
        "content_strongest": (whole[:, :, None] * links).max(axis=1),
        "word_match": recent @ words @ words.T,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)


def test_candidates_are_distinct_hold_each_models_best_and_grow_with_the_list():
    rows = random_ratings(random.Random(0), users=200, items=600, each=40)
    models, _ = models_of([(*row, FIRST_TIME + n) for n, row in enumerate(rows)])
    rules = Rules.of(models.data)
    scores = {name: models[name].scores(USERS) for name in ("ease", "ials", "sequels", "popular")}
    for length, width in ((10, 100), (120, 300)):
        candidates = nominate(
            [(each, models[name].nominations) for name, each in scores.items()], rules, width_for(length)
        )
        assert {len(set(own)) for own in candidates.items} == {width}
        for each in scores.values():
            assert (candidates.items == each.best(1, rules).items).any(axis=1).all()


@pytest.mark.parametrize("is_summed", [True, False])
def test_a_shelfs_candidates_hold_the_best_of_the_members_sum_or_else_of_each(is_summed, monkeypatch):
    monkeypatch.setattr(nomination, "MOST_SUMMED", 1000 * is_summed)
    rows = random_ratings(random.Random(0), users=200, items=600, each=40)
    models, _ = models_of([(*row, FIRST_TIME + n) for n, row in enumerate(rows)])
    rules, items = Rules.of(models.data), np.arange(models.data.item_count)
    members = {name: models[name] for name in ("ease", "graph_filter", "sequels", "popular")}
    scores = {name: model.scores(USERS) for name, model in members.items()}
    shelves = [Request(rules.without(items % 3 != n), 10) for n in range(2)]
    found = nomination.Nomination(members, scores, rules, 100).for_requests(shelves)
    *personal, popular = scores.values()
    total = sum(each.at(np.tile(items, (30, 1))) / each.best(1, rules).scores for each in personal)
    for shelf, candidates in zip(shelves, found, strict=True):
        is_open = shelf.rules.listable & (models.data.seen[USERS].toarray() == 0)
        assert {len(set(own)) for own in candidates.items} == {30}
        assert np.take_along_axis(is_open, candidates.items, axis=1).all()
        by_sum = np.argsort(np.where(is_open, -total, np.inf), axis=1)[:, :20].T[..., None]
        by_each = [each.best(1, shelf.rules).items for each in personal]
        for best in (popular.best(1, shelf.rules).items, *(by_sum if is_summed else by_each)):
            assert (candidates.items == best).any(axis=1).all()
