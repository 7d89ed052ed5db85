"""The learned and counted models against their definitions, worked out densely."""

import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import nnls

from nightrec.pipeline.models.rp3beta import BETA, SHRINKAGE
from nightrec.pipeline.ranking.rules import Rules
from tests.site import random_ratings
from tests.tastes import FIRST_TIME, club_ratings, models_of, named

FIRST_USER = np.zeros(1, np.int32)


@pytest.fixture(scope="module")
def models():
    rows = random_ratings(random.Random(0), users=40, items=25, each=14)
    return models_of([(*row, FIRST_TIME + n) for n, row in enumerate(rows)][:-5])[0]


def links(model):
    return model.scores(FIRST_USER).right.toarray()


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(models):
    items = models.history.most_rated(25)
    seen = models.data.seen.toarray()[:, items].astype(float)
    sizes, raters = seen.sum(axis=1), seen.sum(axis=0)
    gram = seen.T * (sizes**-0.5 / np.average(sizes**-0.5, weights=sizes)) @ seen
    penalised = gram + np.diag(50 + models.configs["ease"] * gram.diagonal())
    expected = np.zeros_like(gram)
    for item in range(len(items)):
        others = np.arange(len(items)) != item
        expected[others, item] = np.linalg.solve(penalised[others][:, others], gram[others, item])
    expected *= np.outer(raters**0.2, raters**-0.2 * models.history.like_shares[items])
    np.testing.assert_allclose(models["ease"].weights, expected, atol=1e-6)


def test_the_memory_limit_bounds_the_items_that_ease_takes():
    models, _ = models_of(club_ratings(60), memory_limit=24 * 10**2)
    assert models["ease"].weights.shape == (10, 10)
    taken = models["ease"].columns.of_item >= 0
    assert models.history.item_sizes[taken].min() >= models.history.item_sizes[~taken].max()


def test_rp3beta_is_a_walk_of_two_steps(models):
    seen = models.data.seen.toarray().astype(float)
    raters, overlaps = seen.sum(axis=0), seen.T @ seen
    expected = (seen / raters).T @ (seen / seen.sum(axis=1, keepdims=True)) / raters**BETA
    expected *= overlaps / (overlaps + SHRINKAGE)
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(links(models["rp3beta"]), expected, atol=1e-9)


def test_sequels_count_what_comes_soon_after(models):
    ratings, counts = models.data.ratings, Counter()
    for start, stop in zip(ratings.indptr, ratings.indptr[1:], strict=False):
        in_order = ratings.indices[start:stop][np.argsort(models.data.pairs.latest[start:stop])]
        for (early, source), (late, target) in permutations(enumerate(in_order), 2):
            if abs(late - early) <= 10:
                counts[source, target] += 0.85 ** abs(late - early) * (1 if late > early else 0.5)
    expected, sizes = np.zeros((25, 25)), models.history.item_sizes + 5
    for (source, target), count in counts.items():
        expected[source, target] = count * sizes[source] ** -0.5 * sizes[target] ** -0.3
    np.testing.assert_allclose(links(models["sequels"]), expected, atol=1e-9)


def test_trending_prefers_a_few_fresh_likes_to_many_old_ones_despite_a_stray_date():
    old = [(f"u{n}", "classic", 5.0, FIRST_TIME + n) for n in range(200)]
    fresh = [(f"u{n}", "hit", 5.0, FIRST_TIME + 1000 + n) for n in range(10)]
    models, names = models_of([*old, *fresh, ("a", "stray", 5.0, 4.1e9)])
    lists = named(models["trending"].scores(FIRST_USER).best(2, Rules.of(models.data)), names)
    assert lists["a"] == ["hit", "classic"]


def test_one_time_for_nearly_everything_is_an_import_and_no_history():
    rows = [(*row[:3], FIRST_TIME) for row in club_ratings(30)] + [("a", "Jazz-1", 5.0, FIRST_TIME + 9)]
    assert "time" in models_of(rows)[0].obstacle("sequels")


def test_only_the_upper_half_of_the_scale_shows_interest():
    models, _ = models_of("a: v1 w2 x3 y4 z", liked_from=4)
    assert models.history.interests.toarray().tolist() == [[0, 0, 0.5, 1, 1]]


def test_slim_is_a_ridge_regression_with_no_negative_weights(models):
    seen = models.data.seen.toarray().astype(float)
    sizes, raters = seen.sum(axis=1), seen.sum(axis=0)
    gram = seen.T * (sizes**-0.5 / np.average(sizes**-0.5, weights=sizes)) @ seen
    penalised, expected = gram + np.diag(60 + gram.diagonal()), np.zeros_like(gram)
    for item in range(len(gram)):
        others = np.arange(len(gram)) != item
        root = np.linalg.cholesky(penalised[others][:, others])
        expected[others, item] = nnls(root.T, np.linalg.solve(root, gram[others, item]))[0]
    expected *= np.outer(raters**0.1, raters**-0.1 * models.history.like_shares)
    np.testing.assert_allclose(
        links(models["slim"]), expected, atol=0.1 * expected.max()
    )  # after a few sweeps


def test_the_graph_filter_finds_the_leading_singular_vectors():
    models, _ = models_of(club_ratings(300, likes=15))
    seen = models.data.seen.toarray()
    normalised = seen / np.sqrt(seen.sum(axis=1, keepdims=True) + 5) / np.sqrt(seen.sum(axis=0) + 5)
    leading, found = np.linalg.svd(normalised)[2][:3], models["graph_filter"].vectors
    np.testing.assert_allclose(found.T @ found, np.eye(found.shape[1]), atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(leading @ found, axis=1), 1, atol=1e-3)
