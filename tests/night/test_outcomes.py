"""Nights replayed on a growing log, against the same sums in SQL."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert
from typer.testing import CliRunner

from nightrec.flows.cli.app import app
from nightrec.pipeline.db import runs, schema
from nightrec.pipeline.db.erasure import forget
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.run import Run

QUICK = {
    "evaluation": {"enabled": False},
    "similarity": {"measures": ["jaccard"], "between": ["items"]},
    "related": {"relations": []},
}
LISTS = {"model": "item_knn", "also_store": [], "top_k": 3}
OPENING = datetime(2024, 1, 1, 0, 0, 0, 123456, UTC)
# Nobody here returns an item that they bought twice.
GOALS = """
    WITH goals AS (
        SELECT * FROM nightrec_events AS e
        WHERE kind = 'purchase' AND user_id IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM nightrec_events
            WHERE kind = 'return' AND user_id = e.user_id AND item_id = e.item_id))"""
EXPECTED = f"""{GOALS},
    new AS (SELECT * FROM goals WHERE occurred_at > :start AND occurred_at <= :end),
    active AS (SELECT * FROM new WHERE user_id IN (SELECT user_id FROM old_lists WHERE run = :run)),
    best AS (
        SELECT user_id, item_id, row_number() OVER (PARTITION BY user_id ORDER BY rank) AS place
        FROM old_popular AS p, (SELECT DISTINCT user_id FROM active) AS u
        WHERE run = :run AND (:repeats OR NOT EXISTS (
            SELECT 1 FROM goals WHERE user_id = u.user_id AND item_id = p.item_id AND occurred_at <= :seen)))
    SELECT (SELECT count(*) FROM new),
        (SELECT count(DISTINCT user_id) FROM active),
        (SELECT count(DISTINCT user_id) FROM active JOIN old_lists USING (user_id, item_id) WHERE run = :run),
        (SELECT count(DISTINCT user_id) FROM active JOIN best USING (user_id, item_id) WHERE place <= 3),
        (SELECT count(DISTINCT user_id) FROM new) - (SELECT count(DISTINCT user_id) FROM active)"""


class Replay:
    """A shop that keeps copies of all its lists, as nightrec need not."""

    def __init__(self, site, repeats=False, users=60):
        self.site, self.repeats, self.users, self.dice, self.seen = site, repeats, users, random.Random(0), {}
        site.sql(
            "CREATE TABLE old_lists (run integer, user_id text, item_id text)",
            "CREATE TABLE old_popular (run integer, rank integer, item_id text)",
        )

    def add(self, *events):
        with self.site.database.writing() as connection:
            names = "user_id", "item_id", "kind", "occurred_at"
            connection.execute(insert(schema.events), [dict(zip(names, e, strict=True)) for e in events])

    def trade(self, week, share=1.0):
        """Purchases and views, by guests too, and by a few more customers each week."""
        events = []
        for _ in range(int(3 * self.users * share)):
            user = self.dice.randrange(self.users + 4 * week)
            item = user % 3 * 8 + int(self.dice.expovariate(0.2)) % 24
            time = OPENING + timedelta(weeks=week + self.dice.random() * share)
            events.append(
                (
                    f"u{user}" if user else None,
                    f"i{item}",
                    self.dice.choice(["purchase"] * 3 + ["view"]),
                    time,
                )
            )
        self.add(*events)

    def night(self, **sections):
        lists = LISTS | {"allow_repeats": self.repeats}
        run = self.site.run(**QUICK, recommendations=lists, **sections).run_id
        [(self.seen[run],)] = self.site.sql(
            f"INSERT INTO old_lists SELECT {run}, user_id, item_id FROM nightrec_recommendations "
            "WHERE user_id NOT IN (SELECT user_id FROM nightrec_experiment_users WHERE arm = 'control')",
            f"INSERT INTO old_popular SELECT {run}, rank, item_id FROM nightrec_popular_items",
            "SELECT max(occurred_at) FROM nightrec_events",
        )

    def expected(self, run, first, last):
        """For `run`'s lists, and the events between the nights `first` and `last`."""
        times = {"seen": self.seen[run], "start": self.seen[first], "end": self.seen[last]}
        return (*self.site.sql(EXPECTED, run=run, repeats=self.repeats, **times)[0], run)

    def stored(self):
        return self.site.sql(
            "SELECT goal_events, active_users, list_hits, popular_hits, other_users, run_id "
            "FROM nightrec_outcomes ORDER BY period_start"
        )

    def fail_a_night(self, monkeypatch, **sections):
        with monkeypatch.context() as patch:
            patch.setattr(Run, "publish", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                self.night(**sections)

    def says(self, *arguments):
        command = ["outcomes", *arguments, "--config", str(self.site.config)]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout


@pytest.mark.parametrize("repeats", [False, True])
def test_a_replay_gives_the_sums_that_sql_does(site, repeats):
    shop = Replay(site, repeats)
    for week in range(4):
        shop.trade(week)
        shop.night()
    stored = shop.stored()
    assert stored == [shop.expected(run, run, run + 1) for run in (1, 2, 3)]
    _, active, ours, popular, others, _ = map(sum, zip(*stored, strict=True))
    assert (0 < popular < ours < active, others > 0) == (True, True)
    assert (
        f"{ours / active:.1%} of the active users took an item from their list, and {popular / active:.1%}"
        in shop.says()
    )
    assert "prediction, not cause" in shop.says()
    assert [row["list_hits"] for row in json.loads(shop.says("-f", "json"))] == [
        row[2] for row in stored[::-1]
    ]


def test_nothing_is_counted_twice(site, monkeypatch):
    shop = Replay(site)
    shop.trade(0)
    shop.night()
    assert "no outcomes yet" in shop.says()
    shop.night()  # a rerun
    assert shop.stored() == []

    shop.trade(1)
    shop.add(("u1", "rare", "purchase", OPENING + timedelta(weeks=1.5)))
    shop.night()
    [on_time] = shop.stored()
    shop.trade(1, share=0.3)  # they arrive late
    shop.add(("u1", "rare", "return", OPENING + timedelta(weeks=2.1)))
    shop.trade(2)
    shop.night()
    assert shop.stored() == [shop.expected(2, 2, 3), shop.expected(3, 3, 4)]
    assert shop.stored()[0][0] > on_time[0]

    runs.rollback(site.database)
    shop.trade(3)
    shop.fail_a_night(monkeypatch)
    [(shop.seen[5],)] = site.sql("SELECT max(occurred_at) FROM nightrec_events")
    shop.trade(4)
    shop.trade(5)  # after a missed night
    shop.night()
    assert shop.stored()[2:] == [shop.expected(3, 4, 5), shop.expected(3, 5, 6)]
    everything = site.sql(f"{GOALS} SELECT count(*) FROM goals WHERE occurred_at > :t", t=shop.seen[1])
    assert [(sum(row[0] for row in shop.stored()),)] == everything


def test_only_a_like_is_a_goal_among_ratings(site):
    def ratings(day, *rows):
        return [(*row, OPENING + timedelta(days=day, hours=hour)) for hour, row in enumerate(rows)]

    settings = QUICK | {"recommendations": LISTS | {"also_store": ["trending"]}, "ratings": {"liked_from": 4}}
    first = ratings(0, ("a", "x", 5), ("a", "y", 5), ("b", "x", 5), ("c", "x", 4))
    site.fill(first).run(**settings)
    site.fill(first + ratings(1, ("b", "y", 5), ("c", "y", 1))).run(**settings)
    assert site.sql("SELECT goal_events, active_users, list_hits FROM nightrec_outcomes") == [(1, 1, 1)]


def test_data_with_no_dates_has_no_outcomes_and_no_experiment(site):
    shop = Replay(site.fill("a: x y, b: x z"))
    shop.night()
    assert "no outcomes without times" in shop.says()
    with pytest.raises(NightrecError, match="have no dates"):
        shop.night(experiment={"name": "launch"})


def test_an_experiment_compares_what_its_users_did_after_joining(site, monkeypatch):
    shop, design = Replay(site, users=200), {"name": "launch", "control_share": 0.4}
    shop.trade(0)
    shop.fail_a_night(monkeypatch, experiment=design)  # nobody got its lists, so nobody has joined
    for week in (1, 2, 3):
        shop.trade(week)
        shop.night(experiment=design)
    assert site.sql("SELECT DISTINCT run_id FROM nightrec_experiment_users ORDER BY 1") == [(2,), (3,), (4,)]
    models = site.sql(
        "SELECT DISTINCT arm, model FROM nightrec_recommendations "
        "LEFT JOIN nightrec_experiment_users USING (user_id) WHERE rank = 1"
    )
    assert set(models) - {("treatment", "popular")} == {("control", "popular"), ("treatment", "item_knn")}
    control, treatment = site.sql(
        f"""{GOALS} SELECT count(DISTINCT u.user_id), count(g.item_id) FROM nightrec_experiment_users AS u
        LEFT JOIN goals AS g ON g.user_id = u.user_id AND g.occurred_at > u.joined_at
        WHERE run_id < 4 GROUP BY arm ORDER BY arm"""
    )
    [result] = json.loads(shop.says("--experiments", "-f", "json"))
    assert (result["control_users"], result["control_events"]) == control
    assert (result["treatment_users"], result["treatment_events"]) == treatment
    assert result["lift_low"] < 0 < result["lift_high"]
    assert "too early to tell" in shop.says()
    assert shop.stored()[-1] == shop.expected(3, 3, 4)

    assert forget(site.database, "u1")["nightrec_experiment_users"] == 1
    for change, message in (
        ({"control_share": 0.5}, "give it a new name"),
        ({"control": "x"}, "no model 'x'"),
    ):
        with pytest.raises(NightrecError, match=message):
            shop.night(experiment=design | change)
    with pytest.raises(NightrecError, match="has no name"):
        shop.night(experiment={"control_share": 0.1})
