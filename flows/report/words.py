"""Plain words for the names that the tables use."""

from datetime import datetime

MODELS = {
    "blend": "All models, blended",
    "popular": "Best-sellers",
    "trending": "Popular lately",
    "ease": "Items that go together",
    "slim": "Close companions",
    "graph_filter": "Broad patterns of taste",
    "ials": "Taste profiles",
    "rp3beta": "What fellow buyers took",
    "sequels": "What comes next",
    "buy_again": "Buy again",
    "viewed": "Viewed lately",
    "content": "Similar descriptions",
    "new_items": "New items",
    "naive_bayes": "Favourite features",
    "item_knn": "Similar items",
    "user_knn": "Similar users",
}
# A column's heading, and what it means.
METRICS = {
    "ndcg": ("Score", "1 if a list starts with all that its user went on to like, 0 if it has none of it"),
    "recall": ("Found", "the share of what users went on to like that was listed"),
    "precision": ("Right", "the share of the listed items that they went on to like"),
    "coverage": ("Range", "the share of the catalogue that is in some list"),
    "novelty": ("Novelty", "1 more means items that half as many users know"),
}
RELATIONS = {"bought_together": "Bought together", "alternative": "Alternatives", "next": "Taken next"}


def model(name: str) -> str:
    return MODELS.get(name, name)


def day(time: datetime) -> str:
    return f"{time.day} {time:%b %Y}"


def counted(count: float, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
