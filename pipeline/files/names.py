"""What people call their columns: patterns for a name's `plain` spelling, or for one of its `words`."""

import re
import unicodedata
from collections.abc import Iterable

_ID = "(ids?|no|number|code|key|uuid)"
USERS = "user|customer|client|member|shopper|buyer|visitor|reader|patron|reviewer|listener"
_EMAILS = "(customer|user|billing)?email|emailbilling"
_ITEMS = "item|product|article|movie|film|book|anime|show|song|track|artist|game|place|business"
ITEM_IDS = f"({_ITEMS}){_ID}|(product|item|variant|lineitem)?sku|asin|stockcode|iid"

# For each role, its names from the surest to the least sure. Two columns on one level are ambiguous.
SYNONYMS = {
    "user": ["userid", f"({USERS}|account){_ID}|uid", f"{USERS}|username|{_EMAILS}"],
    "item": ["itemid", f"{ITEM_IDS}|isbn", _ITEMS],
    "kind": ["kind|event(kind|name)|(event|action|interaction|feedback|activity|behaviou?r)type"],
    "order": [
        "orderid",
        "order(number|no|num|code|ref|reference)|incrementid",
        f"order|(invoice|basket|receipt){_ID}?",
        f"(transaction|purchase){_ID}",
    ],
    "rating": ["rating", "ratings|stars?|(star|user|book)rating|(review)?score|feedback|overall"],
    "time": [
        "(rated|occurred)at",
        "(event)?timestamp|(date|unix|unixreview|event)?time|ts|(rating|review|order|purchase|invoice)?date"
        "|(ordered|purchased|placed)at",
        "created(at)?|datecreated|(event|transaction)date",
        "updated(at)?",
    ],
    "quantity": ["(quantity|qty)(ordered)?|lineitemquantity|productqty|units"],
}
ITEM_FILE_SYNONYMS = {
    # In a file about items a bare `id` is the item's. In a ratings file it only numbers the rows.
    "item": ["itemid", f"{ITEM_IDS}|id", f"{_ITEMS}|isbn|code"],
    "title": ["title", f"({_ITEMS})(name|title)|name|posttitle"],
    "feature": ["(feature|attribute)(name)?|property|key"],
    "value": ["(feature|attribute|property)?value"],
}
# The first of these that a file has is read.
DESCRIPTIONS = "description (product|item|long)description bodyhtml postcontent body overview synopsis plot "
DESCRIPTIONS += "summary abstract desc shortdescription"

# These play their role only if their values fit.
WEAK_KINDS = "event|action|interaction|behaviou?r|activity|verb"
VERDICTS = "(is)?(liked?|click(ed)?|purchased)|vote|label|target|bought|converted|recommended|preference"
WEAK_RATINGS = f"{VERDICTS}|relevance|weight|play(s|count|time)|listens|views|clicks|count|(event)?value"
POSITIONS = "position|seq|step|sequence(number)?|visitnumber|order(number|no|num)?"

CANCELLED_AT = "(cancell?ed|refunded)(at|on|date)"
ORDER_STATUSES = f"(order)?state|(order|financial|payment|post)?status|{CANCELLED_AT}"
STATUSES = f"{ORDER_STATUSES}|(item|lineitem|line)status|(is)?(cancell?ed|refunded|returned)"
OF_A_VARIANT = r"(variant|option\dvalue|.*(sku|barcode|inventory|stock|price)).*|id"

# Words that rule a role out, whatever the column holds.
NOT_KINDS = "category|genre|status|name|title|description"
NOT_RATINGS = f"{POSITIONS}|age|year|month|week|day|dow|hour|gender|sex|zip|postcode|phone|duration|size|ids?"
NOT_RATINGS += "|rank|category|genre|type|status|level|version|store|country|region|device|session|page|code"
ORDER_WORDS = "order|invoice|transaction|quantity|qty|price|amount|total|subtotal|discount|tax"
# What pandas, R and spreadsheets call the column that only counts the rows.
ROW_NUMBER = re.compile(r"(?i)column 1|unnamed: 0|__index_level_0__|index|row|#")

_LEVELS = [SYNONYMS[role] for role in ("user", "rating", "time", "quantity")] + [*ITEM_FILE_SYNONYMS.values()]
_HEADINGS = "availab(le|ility)|(in)?stock|inventory|published|discontinued|orderid|eventtype"
_KNOWN = "|".join([_HEADINGS, WEAK_RATINGS, *map("|".join, _LEVELS)])
_COMMON_CELLS = {"target", "label", "click", "bought", "purchased"}


def untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", unicodedata.normalize("NFKC", name))  # RecBole's headers


def plain(name: str) -> str:
    """One spelling for `Customer ID`, `customerId` and `customer_id`, to compare names by."""
    return "".join(words(name))


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped(name)).lower())


def is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, plain(name)))


def has_word(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(name))


def is_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["ids"])


def count_known(cells: Iterable[str]) -> int:
    """How much a row looks like a header."""
    return len({plain(cell) for cell in cells if is_named(cell, _KNOWN)} - _COMMON_CELLS)


def find_handle(names: list[str]) -> str | None:
    """The column that names each variant's product. Elsewhere, a handle is part of a knife."""
    has_variants = any(is_named(name, "(variant|option1).*") for name in names)
    return next((n for n in (names if has_variants else names[:1]) if is_named(n, "(url)?handle")), None)
