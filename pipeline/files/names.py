"""What people call their columns."""

import re
import unicodedata
from collections.abc import Iterable


def plain(name: str) -> str:
    """One spelling for `Customer ID`, `customerId` and `customer_id`, to compare names by."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", untyped(name)).lower())


def untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name)  # RecBole's headers


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped(name)).lower())


def _set(names: str) -> set[str]:
    return set(names.split())


def _ids(nouns: Iterable[str]) -> set[str]:
    endings = ("id", "ids", "no", "number", "code", "key", "uuid")
    return {noun + ending for noun in nouns for ending in endings}


USERS = _set("user customer client member shopper buyer visitor reader patron reviewer listener")
_ITEMS = _set("item product article movie film book anime show song track artist game place business")
ITEM_IDS = _ids(_ITEMS) | _set("sku asin isbn stockcode productsku itemsku variantsku lineitemsku iid")

# For each role, its names from the surest to the least sure. Two columns on one level are ambiguous.
SYNONYMS: dict[str, list[set[str]]] = {
    "user": [
        {"userid"},
        _ids(USERS | {"account"}) | {"uid"},
        USERS | _set("username email customeremail useremail billingemail emailbilling"),
    ],
    "item": [{"itemid"}, ITEM_IDS, _ITEMS],
    "kind": [
        _set("kind eventtype eventkind eventname actiontype interactiontype feedbacktype activitytype")
        | _set("behaviortype behaviourtype"),
        _set("event action interaction behavior behaviour activity verb"),
    ],
    "order": [
        {"orderid"},
        _set("ordernumber orderno ordernum ordercode orderref orderreference incrementid"),
        _ids(_set("invoice basket receipt")) | _set("order invoice basket receipt"),
        _ids(_set("transaction purchase")),
    ],
    "rating": [
        {"rating"},
        _set("ratings stars star starrating score feedback overall userrating bookrating reviewscore"),
    ],
    "time": [
        _set("ratedat occurredat"),
        _set("timestamp time date datetime ts unixtime unixreviewtime eventtime ratingdate reviewdate")
        | _set("orderdate orderedat purchasedate purchasedat invoicedate eventtimestamp placedat"),
        _set("createdat created datecreated eventdate transactiondate"),
        _set("updatedat updated"),
    ],
    "quantity": [_set("quantity qty lineitemquantity quantityordered qtyordered productqty units")],
    "title": [
        {"title"},
        {noun + ending for noun in _ITEMS for ending in ("name", "title")} | _set("name posttitle"),
    ],
    "feature": [_set("feature featurename attribute attributename property key")],
    "value": [_set("value featurevalue attributevalue propertyvalue")],
}
# In a file about items a bare `id` is the item's. In a ratings file it only numbers the rows.
ITEM_FILE_SYNONYMS = SYNONYMS | {
    "item": [{"itemid"}, ITEM_IDS - {"isbn"} | {"id"}, _ITEMS | {"isbn", "code"}]
}
# The first of these that a file has is read.
DESCRIPTIONS = "description productdescription itemdescription longdescription bodyhtml postcontent body "
DESCRIPTIONS += "overview synopsis plot summary abstract desc shortdescription"

# These play their role only if they hold numbers.
VERDICTS = _set("liked like vote label target clicked recommended preference relevance")
VERDICTS |= _set("click isclick isclicked islike isliked bought purchased ispurchased converted")
WEAK_RATINGS = VERDICTS | _set("weight plays playcount listens views clicks count value eventvalue playtime")
POSITIONS = _set("position sequence seq sequencenumber step visitnumber order ordernumber orderno ordernum")
# A name with one of these words is no rating, whatever it holds.
NOT_RATINGS = _set("age year month week day dow hour gender sex zip postcode phone duration size rank id ids")
NOT_RATINGS |= _set("category genre type status level version store country region device session page code")

_HEADINGS = _set("available availability stock instock inventory published discontinued orderid eventtype")
KNOWN = _HEADINGS.union(
    WEAK_RATINGS - {"target", "label", "click", "bought", "purchased"},
    *(
        level
        for role, levels in ITEM_FILE_SYNONYMS.items()
        if role not in ("kind", "order")
        for level in levels
    ),
)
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
