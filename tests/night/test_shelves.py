import numpy as np
import pytest

from nightrec.pipeline.db.erasure import forget
from nightrec.pipeline.db.runs import rollback
from nightrec.pipeline.errors import NightrecError
from tests.site import Site
from tests.tastes import club_features, club_of, club_ratings

RATINGS = [row[:3] for row in club_ratings(45, timed=False)]
ITEMS = "SELECT item_id FROM nightrec_item_features"
ODD = f"{ITEMS} WHERE substr(item_id, length(item_id)) IN ('1', '3', '5')"
MODELS = pytest.mark.parametrize("model", ["blend", "item_knn"])


@pytest.fixture
def clubs(sqlite_url, tmp_path):
    return Site(sqlite_url, tmp_path).fill(RATINGS, item_features=club_features())


def shelf(site, name, user, column="item_id"):
    query = f"SELECT {column} FROM nightrec_shelves WHERE shelf = :name AND user_id = :user ORDER BY rank"
    return [cell for (cell,) in site.sql(query, name=name, user=user)]


@MODELS
def test_a_shelf_is_full_filtered_and_personal_and_leaves_the_main_list_alone(clubs, model):
    clubs.run(recommendations={"model": model})
    main = clubs.outputs()["recommendations"]
    clubs.run(recommendations={"model": model}, shelves={"odd": {"items": ODD, "top_k": 12}})
    assert clubs.outputs()["recommendations"] == main
    allowed, rated = {item for (item,) in clubs.sql(ODD)}, {row[:2] for row in RATINGS}
    firsts = []
    for user in {user for user, _ in rated}:
        own = shelf(clubs, "odd", user)
        assert len(set(own)) == 12
        assert not [item for item in own if item not in allowed or (user, item) in rated]
        firsts.append(club_of(own[0]) == club_of(user))
    assert np.mean(firsts) > 0.9
    by_popularity = [
        item for (item,) in clubs.sql("SELECT item_id FROM nightrec_popular_items ORDER BY rank")
    ]
    assert shelf(clubs, "odd", "") == [item for item in by_popularity if item in allowed][:12]


@MODELS
def test_per_makes_a_shelf_for_each_of_a_users_best_values_and_all_for_visitors(clubs, model):
    extra = [("Jazz-fan0", "Punk-3", 5.0)]
    clubs.fill(RATINGS + extra).run(recommendations={"model": model}, shelves={"genres": {"per": "genre"}})
    query = "SELECT DISTINCT shelf FROM nightrec_shelves WHERE user_id = :user ORDER BY 1"
    assert clubs.sql(query, user="Jazz-fan0") == [("genres:Jazz",), ("genres:Punk",)]
    assert clubs.sql(query, user="") == [("genres:Jazz",), ("genres:Opera",), ("genres:Punk",)]
    for name, user, count in (("Punk", "Jazz-fan0", 10), ("Opera", "", 10)):
        assert [club_of(item) for item in shelf(clubs, f"genres:{name}", user)] == [name] * count


@MODELS
def test_a_boost_multiplies_the_score_and_the_reason_stays_true(clubs, model):
    def night(factor):
        boosted = ITEMS.replace("item_id", f"item_id, CASE item_id WHEN '{last}' THEN {factor} END AS boost")
        clubs.run(recommendations={"model": model}, shelves={"all": {"items": boosted}})
        return [shelf(clubs, "all", "Jazz-fan0", column) for column in ("item_id", "score", "reason")]

    last = None
    items, scores, reasons = night(1)
    last = items[5]
    lifted, lifted_scores, lifted_reasons = night(1000)
    assert (lifted[0], lifted_reasons[0]) == (last, reasons[5])
    assert lifted_scores[0] == pytest.approx(1000 * scores[5], rel=0.01)
    assert last not in night(0)[0]


def test_the_catalogues_boost_reaches_the_main_and_popular_lists(clubs):
    query = (
        "SELECT item_id, CASE WHEN value = 'Jazz' THEN 1e-9 ELSE 1 END AS boost FROM nightrec_item_features"
    )
    clubs.run(sources={"items": query})
    assert "Jazz" not in map(club_of, clubs.listed("Jazz-fan0"))
    assert clubs.sql(
        "SELECT count(*) FROM nightrec_popular_items WHERE rank <= 20 AND item_id LIKE 'Jazz%'"
    ) == [(0,)]


def test_shelves_are_for_their_users_and_are_rolled_back_and_forgotten_with_the_rest(site):
    site.fill(RATINGS, item_features=club_features())
    quick = {"recommendations": {"model": "item_knn"}, "evaluation": {"enabled": False}}
    fans = "SELECT user_id FROM nightrec_ratings WHERE user_id IN ('Jazz-fan0', 'Punk-fan2')"
    site.run(**quick, shelves={"vip": {"users": fans}})
    published = site.run(**quick, shelves={"vip": {"items": f"{ITEMS} WHERE value = 'Polka'"}})
    assert any("shelf vip is empty" in note for note in published.record.notes)
    assert site.sql("SELECT * FROM nightrec_shelves") == []
    rollback(site.database)
    forget(site.database, "Punk-fan2")
    assert site.sql("SELECT DISTINCT user_id FROM nightrec_shelves ORDER BY 1") == [("",), ("Jazz-fan0",)]


def test_a_shelf_of_items_to_buy_again_holds_nothing_else(clubs):
    again = "SELECT 'a' AS user_id, 'Jazz-1' AS item_id UNION ALL SELECT 'a', 'Jazz-1'"
    clubs.run(sources={"events": again}, shelves={"again": {"model": "buy_again"}})
    assert shelf(clubs, "again", "a") == ["Jazz-1"]
    assert "Jazz-1" not in clubs.listed("a")


def test_a_visitors_shelf_of_new_items_holds_nothing_else_and_starts_with_the_largest_audience(clubs):
    fewer = [row for row in RATINGS if club_of(row[0]) == "Opera" or int(row[0].split("fan")[1]) < 15]
    clubs.fill(fewer).run(shelves={"new": {"model": "new_items"}})
    new = {item for item, _, _ in club_features()} - {item for _, item, _ in fewer}
    assert set(listed := shelf(clubs, "new", "")) <= new
    assert set(listed[:2]) == {"Opera-20", "Opera-21"}
    assert set(shelf(clubs, "new", "", "reason")) == {"Something new to try"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"items": "SELECT item_id FROM nowhere"}, r"shelves\.sale\.items"),
        ({"items": "SELECT 1 AS id"}, r"shelves\.sale\.items has no column item_id"),
        ({"items": "SELECT 1 AS item_id, 2 AS lift"}, r"shelves\.sale\.items has no column boost"),
        ({"items": "SELECT 1 AS item_id, -2 AS boost"}, r"boosts in shelves\.sale\.items"),
        ({"per": "colour"}, r"shelves\.sale\.per names 'colour'"),
        ({"model": "magic"}, r"shelves\.sale\.model"),
        ({"max_per_feature": {"colour": 1}}, r"shelves\.sale\.max_per_feature"),
    ],
)
def test_a_mistyped_shelf_fails_by_name(clubs, config, message):
    with pytest.raises(NightrecError, match=message):
        clubs.run(shelves={"sale": config})
