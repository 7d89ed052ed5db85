"""What people call their columns."""

import re
import unicodedata
from collections.abc import Iterable


def plain(name: str) -> str:
    """One spelling for `Customer ID`, `customerId` and `customer_id`, to compare names by."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).lower())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _set(names: str) -> set[str]:
    return set(names.split())


def _ids(nouns: Iterable[str]) -> set[str]:
    endings = ("id", "ids", "no", "number", "code", "key", "uuid")
    return {noun + ending for noun in nouns for ending in endings}


_USERS = _set("user customer client member shopper buyer visitor reader patron reviewer listener")
_ITEMS = _set("item product article movie film book anime show song track artist game place business")
ITEM_IDS = _ids(_ITEMS) | _set("sku asin isbn stockcode productsku itemsku variantsku lineitemsku iid")
UNAVAILABLE = _set("unavailable discontinued outofstock soldout deleted isdeleted archived hidden")

# For each role, its names from the surest to the least sure. Two columns on one level are ambiguous.
SYNONYMS: dict[str, list[set[str]]] = {
    "user": [
        {"userid"},
        _ids(_USERS | {"account"}) | {"uid"},
        _USERS | _set("username email customeremail useremail"),
    ],
    "item": [{"itemid"}, ITEM_IDS, _ITEMS],
    "rating": [
        {"rating"},
        _set("ratings stars star starrating score feedback overall userrating bookrating reviewscore"),
        _set("liked like vote weight plays playcount listens views clicks count"),
    ],
    "time": [
        {"ratedat"},
        _set("timestamp time date datetime ts unixtime unixreviewtime eventtime ratingdate reviewdate")
        | _set("orderdate orderedat purchasedate purchasedat invoicedate"),
        _set("createdat created"),
        _set("updatedat updated"),
    ],
    "quantity": [_set("quantity qty lineitemquantity quantityordered units")],
    "title": [
        {"title"},
        {noun + ending for noun in _ITEMS for ending in ("name", "title")} | {"name"},
    ],
    "available": [
        {"available"},
        UNAVAILABLE | _set("isavailable availability active isactive enabled published visible"),
    ],
    "stock": [
        {"instock", "stockstatus"},
        _set("stock stocklevel stockquantity stockqty unitsinstock inventory inventoryquantity")
        | {"variantinventoryqty"},
        _set("quantity qty"),
    ],
    "feature": [_set("feature featurename attribute attributename property key")],
    "value": [_set("value featurevalue attributevalue propertyvalue")],
}

# In a file about items a bare `id` is the item's. In a ratings file it only numbers the rows.
ITEM_FILE_SYNONYMS = SYNONYMS | {
    "item": [{"itemid"}, ITEM_IDS - {"isbn"} | {"id"}, _ITEMS | {"isbn", "code"}]
}

KNOWN = {name for levels in ITEM_FILE_SYNONYMS.values() for level in levels for name in level}

# On a shop's order lines only a column that says so is a rating: `weight` is the parcel's.
ORDER_SYNONYMS = SYNONYMS | {"rating": SYNONYMS["rating"][:2]}
_ORDER_WORDS = _set("order invoice transaction quantity qty price amount total subtotal discount tax")


def is_about_orders(name: str) -> bool:
    return not _ORDER_WORDS.isdisjoint(words(name))


def is_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["ids"])


def is_row_number(name: str) -> bool:
    """What pandas, R and spreadsheets call the column that only counts the rows."""
    return bool(re.fullmatch(r"column 1|unnamed: 0|__index_level_0__|index|row|#", name.lower()))


def count_known(cells: Iterable[str]) -> int:
    """How much a row looks like a header."""
    return len({plain(cell) for cell in cells} & KNOWN)
