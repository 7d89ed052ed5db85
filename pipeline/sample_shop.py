"""A made-up shop whose customers have hobbies that one can see in their lists."""

from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightrec.pipeline.arrays import Floats

type Texts = NDArray[np.str_]

# Each product, and what it is for.
_DEPARTMENTS = {
    "coffee": {
        "Espresso Beans": "Dark roasted coffee beans for espresso",
        "Burr Grinder": "Grinds coffee beans evenly, from espresso to filter",
        "Pour-over Kettle": "Pours a slow stream for filter coffee",
        "Milk Jug": "Steams milk for espresso drinks",
        "Moka Pot": "Brews strong coffee on the stove",
        "Tamper": "Presses ground coffee for espresso",
    },
    "hiking": {
        "Trail Boots": "Waterproof boots for a rough trail",
        "Daypack": "Carries all that a day on the trail needs",
        "Rain Shell": "A light waterproof jacket for the hills",
        "Head Torch": "Lights the trail and the camp",
        "Walking Poles": "Spare the knees on steep hills",
        "Camp Stove": "Boils water at camp in minutes",
    },
    "baking": {
        "Loaf Tin": "Bakes bread with an even crust",
        "Proofing Basket": "Holds bread dough while it rises",
        "Rolling Pin": "Rolls pastry and dough thin",
        "Dough Scraper": "Cuts and lifts sticky bread dough",
        "Cake Ring": "Bakes cake and pastry with straight sides",
        "Rye Flour": "Stoneground flour for dark bread",
    },
    "gardening": {
        "Pruning Shears": "Cut back plants in the garden",
        "Watering Can": "Waters seeds and young plants gently",
        "Seed Tray": "Starts seeds indoors in spring",
        "Trowel": "Digs plants into the garden",
        "Tomato Seeds": "Seeds of a sweet tomato for a sunny garden",
        "Kneeler": "A soft pad for weeding the garden",
    },
    "cycling": {
        "Bike Helmet": "An airy helmet for every bike ride",
        "Floor Pump": "Fills bike tyres quickly",
        "Pannier": "A bag that clips to a bike rack",
        "Chain Oil": "Keeps a bike chain quiet",
        "Rear Light": "Shows your bike on a night ride",
        "Saddle": "Stays comfortable on a long bike ride",
    },
    "painting": {
        "Watercolours": "Twelve pans of paint for paper",
        "Brush Set": "Soft brushes for any paint",
        "Easel": "Holds a canvas while you paint",
        "Sketchbook": "Heavy paper for pencil and paint",
        "Palette Knife": "Mixes paint and spreads it on canvas",
        "Canvas": "Stretched cotton canvas, ready for paint",
    },
}
# What runs out, and after about how many days.
_CONSUMABLES = {"Espresso Beans": 21, "Rye Flour": 28, "Chain Oil": 90, "Sketchbook": 60}
_RANGES = {"Basic": 8, "Classic": 20, "Pro": 45}  # and their typical prices
_CUSTOMERS, _GUESTS = 600, 200
_OPENING_TIME, _DAY, _OPEN_DAYS = 1_767_225_600, 86_400, 365
_REVIEWED_SHARE, _RESTOCKED_SHARE, _RETURNED_SHARE = 0.6, 0.4, 0.3


class _Goods(NamedTuple):
    ids: Texts
    departments: Texts
    names: Texts
    ranges: Texts
    appeal: Floats


class _Row(NamedTuple):
    item_id: str
    kind: str
    day: float
    order_id: str | None = None
    rating: float | None = None


def sample_shop() -> dict[str, pa.Table]:
    """Ratings, events, items and features. A customer is named after their main hobby: `hiking-fan-1`."""
    random = np.random.default_rng(0)
    rows = [(hobby, *each) for hobby, names in _DEPARTMENTS.items() for each in product(names, _RANGES)]
    ids = np.array([f"P{number:03}" for number in range(1, len(rows) + 1)])
    departments, names, ranges = map(np.array, zip(*rows, strict=True))
    prices = [f"{_RANGES[each] * random.uniform(0.6, 1.6):.2f}" for each in ranges]
    goods = _Goods(ids, departments, names, ranges, random.lognormal(0, 0.6, len(ids)))
    items = {
        "item_id": ids,
        "title": ranges + " " + names,
        "available": random.random(len(ids)) > 0.04,
        "description": [f"{_DEPARTMENTS[hobby][name]}." for hobby, name, _ in rows],
    }
    features = {"department": departments, "range": ranges, "price": prices}
    return {
        **_trade(goods, random),
        "items": pa.table(items),
        "features": pa.concat_tables(
            pa.table({"item_id": ids, "feature": [name] * len(ids), "value": values})
            for name, values in features.items()
        ),
    }


def _trade(goods: _Goods, random: np.random.Generator) -> dict[str, pa.Table]:
    hobbies, order_ids = list(_DEPARTMENTS), map(str, count(1001))
    ratings, events = [], []
    for person in range(_CUSTOMERS + _GUESTS):
        number, main = divmod(person, len(hobbies))
        user = f"{hobbies[main]}-fan-{number + 1}" if person < _CUSTOMERS else None
        for row in _visits(goods, hobbies[main], user is None, order_ids, random):
            time = _OPENING_TIME + int(row.day * _DAY)
            if row.day < _OPEN_DAYS and row.rating is None:
                events.append((user, row.item_id, row.kind, time, row.order_id))
            elif row.day < _OPEN_DAYS:
                ratings.append((user, row.item_id, row.rating, time))
    return {
        "ratings": _table(ratings, "user_id", "item_id", "rating", "rated_at"),
        "events": _table(events, "user_id", "item_id", "kind", "occurred_at", "order_id"),
    }


def _visits(
    goods: _Goods, hobby: str, is_guest: bool, order_ids: Iterator[str], random: np.random.Generator
) -> Iterator[_Row]:
    """Each visit ends in an order. Some of the items are then reviewed, sent back or bought again."""
    interest = 1.0 * (goods.departments == hobby) + 0.3 * (
        goods.departments == random.choice(list(_DEPARTMENTS))
    )
    interest *= np.where(goods.ranges == random.choice(list(_RANGES)), 1, 0.7)
    chance = goods.appeal * (0.01 + interest**2)
    size, visits = (random.integers(2, 4), 1) if is_guest else (random.integers(4, 10), random.integers(2, 5))
    wanted = random.choice(len(goods.ids), size + visits, replace=False, p=chance / chance.sum())
    for basket, passed_over in zip(np.array_split(wanted[:size], visits), wanted[size:], strict=True):
        day, order_id = random.uniform(0, _OPEN_DAYS), next(order_ids)
        for minutes, item in enumerate([*basket[:1], passed_over], 1):
            yield _Row(goods.ids[item], "view", day - minutes / (24 * 60))
        for item in basket:
            yield _Row(goods.ids[item], "purchase", day, order_id)
            if not is_guest:
                stars = np.rint(random.normal(2.5 + 2.5 * interest[item], 0.7)).clip(1, 5)
                yield from _afterwards(goods.ids[item], goods.names[item], stars, day, order_ids, random)


def _afterwards(
    item_id: str, name: str, stars: float, day: float, order_ids: Iterator[str], random: np.random.Generator
) -> Iterator[_Row]:
    if random.random() < _REVIEWED_SHARE:
        yield _Row(item_id, "rating", day + random.uniform(3, 10), rating=stars)
    if stars <= 2 and random.random() < _RETURNED_SHARE:
        yield _Row(item_id, "return", day + random.uniform(3, 10))
    if stars >= 4 and name in _CONSUMABLES and random.random() < _RESTOCKED_SHARE:
        while (day := day + _CONSUMABLES[name] * random.uniform(0.85, 1.15)) < _OPEN_DAYS:
            yield _Row(item_id, "purchase", day, next(order_ids))


def _table(rows: Sequence[tuple[object, ...]], *names: str) -> pa.Table:
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return pa.table(
        {
            name: pa.array(cells, pa.timestamp("s", "UTC") if name.endswith("_at") else None)
            for name, cells in columns
        }
    )
