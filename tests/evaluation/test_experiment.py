"""Seeded experiments, looked at every day."""

import math

import numpy as np
import pytest

from nightrec.pipeline.evaluation.experiment import days_left, in_control, lift

EXPERIMENTS, DAYS = 200, 30
# The control's share, how much users differ (the σ of a log-normal), and the share who join later.
SITES = {"even": (0.5, 0.3, 0), "small control": (0.1, 0.8, 0), "wholesalers and newcomers": (0.1, 1.5, 0.5)}


def totals_by_day(seed, effect, share, spread, newcomers, users=2000, days=DAYS, visits=0.08):
    """Orders of several lines each, more of them at weekends, and habits that have changed since."""
    random = np.random.default_rng(seed)
    is_control = random.random(users) < share
    joined = np.where(random.random(users) < newcomers, random.integers(days, size=users), 0)
    usual = visits * random.lognormal(-(spread**2) / 2, spread, users)
    rates = usual * random.lognormal(-0.045, 0.3, users) * np.where(is_control, 1, 1 + effect)
    totals, before = np.zeros(users), random.poisson(usual * np.where(joined, 0, 90)) + 1
    for day in range(days):
        orders = random.poisson(rates * (joined <= day) * (1.5 if day % 7 > 4 else 0.8))
        buyers = np.flatnonzero(orders)
        totals[buyers] += orders[buyers] + random.poisson(orders[buyers])
        yield [each[joined <= day] for each in (totals, before * (day + 1.0 - joined), is_control)]


def looks(*site, **size):
    return [found for look in totals_by_day(*site, **size) if (found := lift(*look))]


@pytest.mark.parametrize("effect", [0, 0.1])
@pytest.mark.parametrize("site", SITES)
def test_at_most_5_percent_of_experiments_ever_miss_the_true_lift(site, effect):
    """With no effect, a miss is an experiment that is called."""
    experiments = [looks([seed, int(effect * 10)], effect, *SITES[site]) for seed in range(EXPERIMENTS)]
    assert np.median([len(own) for own in experiments]) > DAYS / 2
    missed = np.mean([any(not each.low <= effect <= each.high for each in own) for own in experiments])
    print(f"{site}, lift {effect}: {missed:.1%} ever missed")
    assert missed <= 0.05


def test_a_real_lift_is_found_about_when_the_forecast_says():
    forecasts, called = [], []
    for seed in range(40):
        days = list(totals_by_day(seed, 0.1, 0.5, 0.3, 0, users=4000, days=84))
        early, (totals, *others) = days[6][0], days[13]
        forecasts.append(14 + (days_left(totals, early, *others, 14) or math.inf))
        found = (day for day, look in enumerate(days, 1) if (each := lift(*look)) and each.low > 0)
        called.append(next(found, math.inf))
    assert np.isfinite(called).mean() > 0.8
    assert np.median(forecasts) == pytest.approx(np.median(called), rel=0.35)


def test_no_wait_is_long_enough_for_a_few_users_who_differ_greatly():
    days = list(totals_by_day(0, 0.1, 0.1, 1.5, 0))
    assert days_left(days[-1][0], days[DAYS // 2][0], *days[-1][1:], DAYS) is None


def test_the_interval_is_the_documented_one():
    totals, is_control = np.tile([0.0, 4, 0, 2], 500), np.tile([False, False, True, True], 500)
    variance = 2 / 999
    margin = math.sqrt(variance * (1 + variance / 0.01) * math.log((1 + 0.01 / variance) / 0.05**2))
    assert lift(totals, 0 * totals, is_control) == pytest.approx(
        (1, 2 / math.exp(margin) - 1, 2 * math.exp(margin) - 1)
    )
    assert lift(totals[:100], np.zeros(100), is_control[:100]) is None


def test_arms_depend_on_the_name_and_the_id_alone():
    users = [str(number) for number in range(20_000)]
    first, second = in_control("launch", users, 0.1), in_control("again", users, 0.1)
    assert (first.mean(), (first & second).mean()) == pytest.approx((0.1, 0.01), abs=0.005)
    assert (in_control("launch", users[::-1], 0.1) == first[::-1]).all()
    assert in_control("launch", [], 0.1).size == 0
