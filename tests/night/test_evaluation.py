import random

import numpy as np
import pytest

from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.evaluation.splits import most_lifelike_split
from nightrec.pipeline.models import ease
from nightrec.pipeline.models.blend import fold, training
from nightrec.pipeline.night.evaluation import clear_winner, evaluate, learn
from nightrec.pipeline.night.lists import fit_models
from tests.site import random_ratings
from tests.tastes import CLUBS, FIRST_TIME, club_features, club_of, club_ratings, models_of, named


def study(models, every_measure=False):
    return evaluate(models.site, learn(models.site), every_measure)


def final_lists(models, recipe):
    return fit_models(models.site, recipe, {}).lister(models.users).made[0][1].lists


def test_the_blend_learns_tastes_and_a_rerun_on_shuffled_rows_gives_the_same():
    ratings, runs = club_ratings(600), []
    for rows in (ratings, random.Random(0).sample(ratings, len(ratings))):
        models, _ = models_of(rows, club_features())
        found = study(models)
        runs.append((found.figures, final_lists(models, found.recipe)))
    assert len(found.recipe.ranker.bias)
    assert found.figures["blend"]["ndcg"] > 2 * found.figures["popular"]["ndcg"]
    np.testing.assert_equal(*runs)


@pytest.mark.parametrize(("users", "timed"), [(900, True), (90, True), (90, False)])
def test_no_model_is_fitted_on_a_held_out_like(monkeypatch, users, timed):
    models, _ = models_of(club_ratings(users, timed), club_features())
    fitted_on = set()
    monkeypatch.setattr(fold, "History", lambda data: fitted_on.add(data) or History(data))
    study(models, every_measure=True)
    held_out = most_lifelike_split(models.data).truth
    assert len(fitted_on) > 1
    assert not any(held_out.multiply(data.seen).nnz for data in fitted_on)


def test_nothing_beats_chance_on_noise():
    """However held-out ratings might reach a model or the ranker, it would show here."""
    noise = [(*row[:2], None, None) for row in random_ratings(random.Random(0), 600, 500, 10)]
    figures = study(models_of(noise)[0]).figures
    assert max(own["recall"] for own in figures.values()) < 3 * 10 / 490


def test_the_blend_is_scored_on_users_that_it_was_not_fitted_on(monkeypatch):
    gather, fits = training.Fold.examples, []

    def tagged(*arguments):
        owners, examples = gather(*arguments)
        examples.signals[:, 0, 0] = owners
        return owners, examples

    def fit(examples, start, rows):
        fits.append(set(examples.signals[rows, 0, 0].tolist()))
        return start

    monkeypatch.setattr(training.Fold, "examples", tagged)
    monkeypatch.setattr(training, "fit_ranker", fit)
    test_users = set(learn(models_of(club_ratings(90))[0].site).test_users)
    trial, final = sorted(filter(None, fits), key=len)
    assert trial
    assert not trial & test_users
    assert final > test_users


def test_a_single_model_takes_over_only_with_a_clear_lead():
    luck = np.random.default_rng(0).random((2, 400))
    assert clear_winner({"blend": luck[0], "ease": luck[1] + 0.2, "popular": luck[1]}) == "ease"
    assert clear_winner({"blend": luck[0], "ease": luck[0][::-1] + 0.01}) is None
    assert clear_winner({"blend": luck[0, :9], "ease": luck[0, :9] + 0.2}) is None


def test_exclusions_that_name_everything_rated_do_not_hide_the_hits():
    ratings = club_ratings(60)
    figures = study(models_of(ratings, exclusions=[row[:2] for row in ratings])[0]).figures
    assert figures == study(models_of(ratings)[0]).figures


def test_where_new_items_get_liked_the_blend_learns_to_list_unrated_ones():
    """Each week every club gets a new item, which many of its fans take at once."""
    luck, ratings = random.Random(0), []
    features = [(f"{club}-{week}", "genre", club) for club in CLUBS for week in range(31)]
    for user in range(1200):
        club = CLUBS[user % 3]
        for week in luck.sample(range(30), 8):
            ratings.append((f"{club}-fan{user}", f"{club}-{week}", None, FIRST_TIME + week * 604_800 + user))
    models, names = models_of(ratings, features)
    lists = named(final_lists(models, study(models).recipe), names)
    assert np.mean([f"{club_of(user)}-30" in own[:3] for user, own in lists.items()]) > 0.9


@pytest.mark.parametrize(("timed", "catalogue"), [(False, False), (True, True)])
def test_a_catalogue_of_only_what_was_bought_gives_nothing_away(timed, catalogue, monkeypatch):
    """Such an item with no training event is certain to be among the held-out ones."""
    monkeypatch.setattr(training, "_FURTHER_EVENTS", 0)  # one split shows it
    monkeypatch.setattr(ease, "_BYTES_PER_PAIR", 2**30 // 300**2)  # room for 300 items
    luck = random.Random(0)
    noise = [
        (*row[:2], None, FIRST_TIME + luck.random() * 3e7 if timed else None)
        for row in random_ratings(luck, 3000, 30_000, 6)
    ]
    bought = sorted({row[1] for row in noise})
    items = [(item, f"word{luck.randrange(500)}", "true") for item in bought] if catalogue else None
    models, _ = models_of(noise, [(item, "tag", f"t{luck.randrange(300)}") for item in bought], items=items)
    found = study(models)
    assert "new_items" in found.figures
    assert max(own["recall"] for own in found.figures.values()) < 0.005  # chance is 0.001; a hit adds 0.002
    assert found.recipe.model == "blend"


def test_a_repeat_is_a_hit_only_where_repeats_are_listed():
    luck = random.Random(0)
    habits = [
        (f"u{user}", f"i{item}", None, FIRST_TIME + week * 604_800 + user)
        for user in range(300)
        for item in luck.sample(range(400), 3)
        for week in range(10)
    ]
    habits += [
        (f"u{user}", f"i{luck.randrange(400)}", None, FIRST_TIME + 9 * 604_800 + user) for user in range(300)
    ]

    def quality(allow_repeats):
        models, _ = models_of(events=habits, settings={"recommendations": {"allow_repeats": allow_repeats}})
        return study(models).figures["blend"]["ndcg"]

    assert quality(False) < 0.05
    assert quality(True) > 0.75
