"""What each kind of event does to the published tables."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from nightrec.pipeline.errors import NightrecError
from tests import oracle
from tests.night.shops import QUICK
from tests.site import TEXTBOOK, Site

START = datetime(2025, 1, 1, tzinfo=UTC)


def log(text):
    """From "a: x y+z return/x, b: x": each word is an order, a day after the one before. `-` is a guest."""
    rows = []
    for number, (user, orders) in enumerate(part.split(":") for part in text.split(",")):
        for day, order in enumerate(orders.split()):
            kind, _, items = order.rpartition("/")
            when = START + timedelta(days=day, minutes=number)
            rows += [
                (user.strip(" -") or None, item, kind or "purchase", when, str(1000 * day + number))
                for item in items.split("+")
            ]
    return rows


def crowd(name, size, orders):
    return ", ".join(f"{name and name + str(number)}: {orders}" for number in range(size))


def popular(site):
    return dict(site.sql("SELECT item_id, score FROM nightrec_popular_items ORDER BY rank"))


def together(site, item):
    query = (
        "SELECT other_item_id FROM nightrec_related_items "
        "WHERE item_id = :item AND relation = 'bought_together' ORDER BY rank"
    )
    return [other for (other,) in site.sql(query, item=item)]


def random_log(chance):
    kinds = ["purchase"] * 6 + ["view"] * 3 + ["add_to_cart", "return", "hide"]
    return [
        (
            user,
            f"i{chance.randrange(15)}",
            chance.choice(kinds),
            START + timedelta(days=order // 4),
            str(order),
        )
        for order in range(200)
        for user in [f"u{chance.randrange(25)}" if order % 9 else None] * chance.randint(1, 4)
    ]


AGAIN = {**QUICK, "recommendations": {"model": "buy_again", "also_store": [], "allow_repeats": True}}


def test_repeats_are_kept(site):
    run = site.fill(events=log(f"a: milk milk+tea milk milk+salt, {crowd('b', 3, 'salt tea')}")).run(**AGAIN)
    assert (run.record.counts["dataset"]["events"], run.record.counts["dataset"]["ratings"]) == (12, 9)
    assert run.record.counts["skipped"] == {}
    assert site.listed("a")[0] == "milk"


def test_row_order_and_the_database_change_nothing(sqlite_url, postgres_url, tmp_path):
    chance = random.Random(0)
    events, outputs = random_log(chance), []
    for url in (sqlite_url, postgres_url):
        site = Site(url, tmp_path)
        site.fill(events=chance.sample(events, len(events))).run(recommendations={"allow_repeats": True})
        outputs.append(site.outputs())
    assert outputs[0] == outputs[1]
    assert outputs[0]["recommendations"]
    assert outputs[0]["related_items"]


def test_guests_count_for_orders_and_trends_but_get_no_list(site):
    guests = f"{crowd('', 6, 'kite+string')}, {crowd('', 5, 'pen+ink')}"
    run = site.fill(events=log(f"a: mug, b: mug+tea, {guests}")).run()
    assert list(popular(site))[:4] == ["kite", "string", "ink", "pen"]
    assert (together(site, "kite")[0], together(site, "pen")[0]) == ("string", "ink")
    assert sorted(site.sql("SELECT DISTINCT user_id FROM nightrec_recommendations")) == [("a",), ("b",)]
    assert run.record.counts["dataset"]["users"] == 2
    assert site.similar("item", "kite", "jaccard") == {}


def test_a_return_takes_back_one_purchase_and_bans_nothing(site):
    users = "once: p x return/x, twice: p x x return/x, earlier: p return/x x, b: p x"
    site.fill(events=log(users)).run(**QUICK)
    assert [site.listed(user) for user in ("once", "twice", "earlier")] == [["x"], [], []]
    assert popular(site) == {"p": 4, "x": 3}


def test_remove_from_cart_takes_back_the_cart_and_not_the_purchase(shop):
    users = "kept: p cart/y, removed: p cart/y remove_from_cart/y, bought: cart/y y remove_from_cart/y"
    shop.fill(events=log(f"{users}, {crowd('b', 4, 'p z')}")).run()
    assert shop.listed("kept") == ["y", "z"]
    assert shop.listed("removed") == ["z", "y"]
    assert "y" not in shop.listed("bought")


@pytest.mark.parametrize(
    ("ratings", "events", "listed"),
    [("a: x1 p5", "a: x", "z"), ("a: p5", "a: x dislike/x", "z"), ("a: x5 p1", "a: hide/x p", "y")],
    ids=["a rating outranks a purchase", "a dislike is a low rating", "a rating outranks a dislike"],
)
def test_opinions(site, ratings, events, listed):
    site.fill(f"{ratings}, r: w1 v5", events=log(f"{events}, {crowd('b', 5, 'x y')}, {crowd('c', 3, 'p z')}"))
    site.run(recommendations={"also_store": ["item_knn"]})
    assert site.listed("a", "item_knn") == [listed]
    assert site.listed("a")[0] == listed
    assert not {"x", "p"} & set(site.listed("a"))


def test_a_viewed_item_is_a_candidate(site):
    site.fill(events=log(f"a: p view/x view/x, looker: view/q, {crowd('b', 3, 'p q y')}, c: x")).run()
    assert "x" in site.listed("a")
    assert site.listed("looker")[0] == "q"
    assert popular(site)["x"] == 1
    reasons = site.sql("SELECT reason FROM nightrec_recommendations WHERE user_id = 'looker'")
    assert not any(reason.startswith(("Because you chose", "Because you liked")) for (reason,) in reasons)


@pytest.mark.parametrize(
    ("other", "aim", "likes"), [("view", "'view'", 11), ("add_to_cart", "'add_to_cart'", 4)]
)
def test_with_no_goal_the_strongest_kind_is_one(shop, other, aim, likes):
    run = shop.fill(
        events=log(f"a: {other}/x, {crowd('b', 3, f'view/x {other}/y')}, {crowd('c', 4, 'view/z')}")
    ).run(**QUICK)
    assert f"There are no purchases, so the lists aim at: {aim}." in run.record.notes
    assert run.record.counts["dataset"]["likes"] == likes
    assert shop.listed("a")[0] == "y"


def test_unknown_kinds_are_counted_and_named_until_they_have_roles(site):
    site.fill(events=log("a: x Peek/y ping/z, b: x borrow/y borrow/z give_back/z, c: borrow/z"))
    record = site.run(**QUICK).record
    assert record.counts["skipped"] == {"events of unknown kinds": 6}
    assert "Ignored events of these kinds: 'borrow', 'Peek', 'give_back', 'ping'." in record.notes[0]
    assert popular(site) == {"x": 2}
    assert record.counts["dataset"]["users"] == 2
    roles = {"borrow": "goal", "peek": "interest", "give_back": "undo", "ping": "ignore"}
    record = site.run(events={"roles": roles}, **QUICK).record
    assert record.counts["skipped"] == {"events that are set to be ignored or have nothing to undo": 1}
    assert not any("Ignored" in note for note in record.notes)
    assert popular(site) == {"x": 2, "y": 1, "z": 1}


@pytest.mark.parametrize("events", ["a: zap/x", "-: x+y"], ids=["unknown kinds", "guests"])
def test_a_log_with_nothing_to_use_is_named(shop, events):
    with pytest.raises(NightrecError, match="no ratings or events of a known user"):
        shop.fill(events=log(events)).run()


@pytest.mark.parametrize(
    "events", ["a: x return/x", "a: return/x", "a: hide/x, b: hide/y", "a: view/x, -: x"]
)
def test_a_degenerate_log_publishes(shop, events):
    assert shop.fill(events=log(events)).run().record.counts["dataset"]["likes"] == 0
    assert shop.all_scores_are_finite()


def test_order_lines_in_the_ratings_query_give_what_events_give(site):
    site.sql("CREATE TABLE lines (user_id text, item_id text, quantity integer, day integer)")
    chance = random.Random(0)
    lines = [
        (
            f"u{chance.randrange(12)}",
            f"i{chance.randrange(12)}",
            chance.choice([1, 1, 2, 240, 0, -1]),
            1_700_000_000 + 40_000 * n,
        )
        for n in range(200)
    ]
    site.sql(f"INSERT INTO lines VALUES {', '.join(map(str, lines))}")
    queries = [
        {"ratings": "SELECT user_id, item_id, quantity, day AS rated_at FROM lines"},
        {"events": "SELECT user_id, item_id, quantity, day AS occurred_at FROM lines"},
        {
            "events": "SELECT user_id, item_id, CASE WHEN quantity < 0 THEN 'return' END AS kind, "
            "day AS occurred_at FROM lines WHERE quantity <> 0"
        },
    ]
    outputs = []
    for sources in queries:
        site.run(sources=sources, **AGAIN)
        outputs.append(site.outputs())
    assert outputs[0] == outputs[1] == outputs[2]
    assert site.sql("SELECT DISTINCT model FROM nightrec_recommendations WHERE rank = 1") == [("buy_again",)]


def test_a_bulk_buyer_and_a_crawler_dominate_nothing(shop):
    junk = "+".join(f"j{item}" for item in range(300))
    people = (
        f"a: x, {crowd('b', 6, 'x+y')}, {crowd('c', 110, 'p')}, {crowd('d', 2, 'q')}, {crowd('', 3, 'p+q')}"
    )
    odd = f"bulk: {'x+nails ' * 200}, crawler: x+{junk} view/{junk}, -: {'+'.join(['nails'] * 200)}+{junk}"
    shop.fill(events=log(f"{people}, {odd}")).run()
    assert list(popular(shop))[:4] == ["p", "x", "y", "q"]
    assert popular(shop).get("j0", 0) < 0.1 * popular(shop)["q"]
    assert shop.listed("a")[0] == "y"


def test_a_standing_order_does_not_decide_what_is_bought_together(shop):
    shop.fill(events=log(f"{crowd('b', 6, 'x+y')}, bulk: {'x+nails ' * 200}")).run(**QUICK)
    assert together(shop, "x")[0] == "y"


def test_the_textbook_tables_hold_goals_and_ratings(site):
    chance = random.Random(1)
    events = [row for row in random_log(chance) if row[2] not in ("return", "hide")]
    rated = {
        (f"u{chance.randrange(25)}", f"i{chance.randrange(15)}"): float(chance.randint(1, 5))
        for _ in range(120)
    }
    cells = {(user, item): None for user, item, kind, *_ in events if user and kind == "purchase"} | rated
    measures = ["euclidean", "pearson", "jaccard", "cosine"]
    site.fill([(*pair, value) for pair, value in rated.items()], events=events)
    site.run(**QUICK | {"similarity": TEXTBOOK | {"measures": measures}})
    for side, subject in enumerate(("user", "item")):
        rows = {
            own[side]: {p[1 - side]: v for p, v in cells.items() if p[side] == own[side]} for own in cells
        }
        query = (
            f"SELECT measure, {subject}_id, other_{subject}_id, similarity FROM nightrec_similar_{subject}s"
        )
        assert {row[:3]: row[3] for row in site.sql(query)} == {
            (measure, own, other): pytest.approx(value, abs=1e-9)
            for measure in measures
            for own in rows
            for other, _, value, _ in oracle.neighbors(rows, own, measure)
        }


@pytest.mark.parametrize("clock", ["step AS occurred_at", "step * 100 + visit AS order_id"])
def test_a_log_with_no_dates_still_tells_what_comes_next(site, clock):
    site.sql("CREATE TABLE steps (visit integer, item_id text, step integer)")
    steps = [(visit, item, step) for visit in range(20) for step, item in enumerate("zxy", 1)]
    site.sql(f"INSERT INTO steps VALUES {', '.join(map(str, steps))}")
    site.run(sources={"events": f"SELECT visit AS user_id, item_id, {clock} FROM steps"}, **QUICK)
    query = "SELECT item_id, other_item_id FROM nightrec_related_items WHERE relation = 'next' AND rank = 1"
    assert dict(site.sql(query)).items() >= {"z": "x", "x": "y"}.items()
