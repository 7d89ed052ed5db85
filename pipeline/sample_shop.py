"""A made-up shop whose customers have hobbies that one can see in their lists."""

from itertools import product

import numpy as np
import pyarrow as pa

_DEPARTMENTS = {
    "coffee": ("Espresso Beans", "Burr Grinder", "Pour-over Kettle", "Milk Jug", "Moka Pot", "Tamper"),
    "hiking": ("Trail Boots", "Daypack", "Rain Shell", "Head Torch", "Walking Poles", "Camp Stove"),
    "baking": ("Loaf Tin", "Proofing Basket", "Rolling Pin", "Dough Scraper", "Cake Ring", "Rye Flour"),
    "gardening": ("Pruning Shears", "Watering Can", "Seed Tray", "Trowel", "Tomato Seeds", "Kneeler"),
    "cycling": ("Bike Helmet", "Floor Pump", "Pannier", "Chain Oil", "Rear Light", "Saddle"),
    "painting": ("Watercolours", "Brush Set", "Easel", "Sketchbook", "Palette Knife", "Canvas"),
}
_RANGES = {"Basic": 8, "Classic": 20, "Pro": 45}  # and their typical prices
_CUSTOMERS = 600
_OPENING_TIME, _OPEN_SECONDS = 1_767_225_600, 365 * 86_400


def sample_shop() -> dict[str, pa.Table]:
    """Ratings, items and features. A customer is named after their main hobby: `hiking-fan-1`."""
    random = np.random.default_rng(0)
    goods = [
        (hobby, name, tier) for hobby in _DEPARTMENTS for name, tier in product(_DEPARTMENTS[hobby], _RANGES)
    ]
    department, names, tier = map(np.array, zip(*goods, strict=True))
    ids = np.array([f"P{number:03}" for number in range(1, len(goods) + 1)])
    prices = [f"{_RANGES[each] * random.uniform(0.6, 1.6):.2f}" for each in tier]
    appeal = random.lognormal(0, 0.6, len(goods))

    hobbies, ratings = list(_DEPARTMENTS), []
    for customer in range(_CUSTOMERS):
        number, main = divmod(customer, len(hobbies))
        interest = 1.0 * (department == hobbies[main]) + 0.3 * (department == random.choice(hobbies))
        interest *= np.where(tier == random.choice(list(_RANGES)), 1, 0.7)
        chance = appeal * (0.03 + interest**2)
        for item in random.choice(len(goods), random.integers(4, 11), replace=False, p=chance / chance.sum()):
            stars = np.rint(random.normal(2.5 + 2.5 * interest[item], 0.7)).clip(1, 5)
            time = _OPENING_TIME + random.integers(_OPEN_SECONDS)
            ratings.append((f"{hobbies[main]}-fan-{number + 1}", ids[item], stars, time))
    users, items, values, times = zip(*ratings, strict=True)
    rated_at = pa.array(np.array(times), pa.timestamp("s", "UTC"))
    features = {"department": department, "range": tier, "price": prices}
    return {
        "ratings": pa.table({"user_id": users, "item_id": items, "rating": values, "rated_at": rated_at}),
        "items": pa.table(
            {"item_id": ids, "title": tier + " " + names, "available": random.random(len(ids)) > 0.04}
        ),
        "features": pa.concat_tables(
            pa.table({"item_id": ids, "feature": [name] * len(ids), "value": values})
            for name, values in features.items()
        ),
    }
