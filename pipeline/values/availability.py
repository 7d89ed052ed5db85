"""Whether an item may be shown, from every column that speaks of it, as the exporting shop means it.

Names and words are compared in lower case, without spaces or punctuation.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]
type Values = pa.Array | pa.ChunkedArray


class Aspect(Enum):
    """What a yes, or a number above 0, says in a column."""

    LISTED = auto()
    HIDDEN = auto()
    IN_STOCK = auto()  # the shop's own verdict, which overrules the count
    COUNT = auto()
    TRACKED = auto()  # no: the count means nothing
    BACKORDERS = auto()  # the count may go below zero


class Signal(NamedTuple):
    aspect: Aspect
    words: Mapping[str, float] = {}  # where this column departs from the usual words; "*" is any other text


def _signals(aspect: Aspect, names: str, words: Mapping[str, float] | None = None) -> dict[str, Signal]:
    return {prefix + name: Signal(aspect, words or {}) for name in names.split() for prefix in ("", "is")}


_ON_ORDER = np.inf  # a yes that holds whatever the count is
_YES = "true t yes y on instock available active published publish enabled visible online open live public "
_YES += "listed limitedavailability lowstock limitedstock onlineonly availablefororder forsale"
_NO = "false f no n off none outofstock soldout unavailable notavailable inactive draft archived hidden "
_NO += "disabled discontinued deleted unpublished unlisted private pending trash offline closed notvisible"
_WORDS = {
    **dict.fromkeys(_YES.split(), 1.0),
    **dict.fromkeys(_NO.split(), 0.0),
    **dict.fromkeys(("backorder", "onbackorder", "backordered", "preorder", "presale"), _ON_ORDER),
    **dict.fromkeys(("madetoorder", "buildtoorder", "unlimited", "untracked", "nottracked"), _ON_ORDER),
    **dict.fromkeys(("", "null", "na", "nan"), np.nan),
}
_PLACES = dict.fromkeys(("catalog", "search", "catalogsearch", "both", "everywhere"), 1.0)

SIGNALS: dict[str, Signal] = {
    # Any shop. Of several counts, the one that comes first here is read.
    **_signals(Aspect.LISTED, "available availability active enabled published visible online open listed"),
    **_signals(Aspect.LISTED, "status productstatus islive ispublic sellable salable saleable purchasable"),
    **_signals(Aspect.HIDDEN, "unavailable hidden archived draft deleted discontinued disabled inactive"),
    **_signals(Aspect.HIDDEN, "closed private unlisted unpublished outofstock soldout"),
    **_signals(Aspect.HIDDEN, "deletedat archivedat discontinuedat", {"*": 1}),
    **_signals(Aspect.IN_STOCK, "instock stockstatus"),
    **_signals(Aspect.COUNT, "stock stocklevel stockquantity stockqty stockcount unitsinstock inventory"),
    **_signals(Aspect.COUNT, "inventoryquantity inventoryqty inventorycount variantinventoryqty"),
    **_signals(Aspect.COUNT, "quantityavailable availablequantity qtyavailable quantityinstock quantity qty"),
    **_signals(Aspect.TRACKED, "trackinventory trackstock trackquantity tracked managestock", {"*": 1}),
    **_signals(Aspect.BACKORDERS, "backorder backorders allowbackorder allowbackorders", {"notify": 1}),
    # Shopify
    **_signals(Aspect.LISTED, "publishedononlinestore availableforsale"),
    **_signals(
        Aspect.TRACKED, "variantinventorytracker inventorytracker inventorymanagement", {"": 0, "*": 1}
    ),
    **_signals(
        Aspect.BACKORDERS,
        "variantinventorypolicy inventorypolicy continuesellingwhenoutofstock",
        {"continue": 1, "deny": 0},
    ),
    # WooCommerce
    **_signals(Aspect.LISTED, "poststatus", {"future": 0}),
    **_signals(Aspect.LISTED, "visibilityincatalog catalogvisibility", _PLACES),
    **_signals(Aspect.BACKORDERS, "backordersallowed", {"notify": 1}),
    # Magento
    **_signals(Aspect.LISTED, "productonline", {"2": 0}),
    **_signals(Aspect.LISTED, "visibility", _PLACES | {"notvisibleindividually": 0}),
    # BigCommerce and PrestaShop
    **_signals(Aspect.LISTED, "productvisible allowpurchases active01 availablefororder"),
    **_signals(Aspect.COUNT, "currentstock currentstocklevel inventorylevel"),
    **_signals(Aspect.TRACKED, "inventorytracking", {"*": 1}),
}
# Beside one of Magento's own columns, these are its codes.
_MAGENTO = {"productonline", "attributesetcode", "attributesetid", "typeid", "productwebsites"}
_MAGENTO_CODES = {"status": {"2": 0.0}, "visibility": {"1": 0.0}}
# A product of these types has no stock of its own: its variants do.
_TYPE_COLUMNS, _PARENT_TYPES = {"type", "typeid", "producttype"}, ["configurable", "grouped", "variable"]


class Availability(NamedTuple):
    available: Mask  # true where nothing says otherwise, unreadable cells included
    unreadable: Mask


def read_availability(values: Values) -> Availability:
    """One column of yes or no, words such as `out of stock`, or counts. An empty cell is available."""
    levels, unreadable = _levels(values, {})
    return Availability(~(levels <= 0), unreadable)


def signal_of(name: str, beside: Iterable[str] = ()) -> Signal | None:
    """What a column of this name says of availability, in a table that has these other columns."""
    signal = SIGNALS.get(_plain(name))
    if signal and not _MAGENTO.isdisjoint(map(_plain, beside)):
        return Signal(signal.aspect, {**signal.words, **_MAGENTO_CODES.get(_plain(name), {})})
    return signal


def fits(signal: Signal, sample: list[str]) -> bool:
    """Whether most of these cells can mean that: `published` may hold years, and `status` anything."""
    levels, unreadable = _levels(pa.array(sample, pa.string()), signal.words)
    if signal.aspect is not Aspect.COUNT:
        unreadable = unreadable | ((levels > 4) & (levels < _ON_ORDER))
    return 2 * int(unreadable.sum()) < max(len(sample), 1)


def combine(table: Mapping[str, Values], signals: Mapping[str, Signal]) -> tuple[Mask, dict[str, Mask]]:
    """Which rows are available by the columns in `signals`, and the unreadable cells of each of those."""
    others = {_plain(name): values for name, values in table.items()}
    read = {name: _levels(table[name], signal.words) for name, signal in signals.items()}
    said: dict[Aspect, list[NDArray[np.float64]]] = {aspect: [] for aspect in Aspect}
    rank = {name: place for place, name in enumerate(SIGNALS)}
    for name in sorted(signals, key=lambda name: rank.get(_plain(name), -1)):
        levels = read[name][0]
        if (deferred := others.get(f"useconfig{_plain(name).removeprefix('allow')}")) is not None:
            levels = np.where(_levels(deferred, {})[0] > 0, np.nan, levels)  # Magento's shop-wide setting
        said[signals[name].aspect].append(levels)
    size = len(table[next(iter(signals))])

    def any_of(test: Callable[[NDArray[np.float64]], Mask], *aspects: Aspect) -> Mask:
        masks = [test(levels) for aspect in aspects for levels in said[aspect]]
        return np.asarray(np.any([np.zeros(size, bool), *masks], axis=0))

    hidden = any_of(_no, Aspect.LISTED) | any_of(_yes, Aspect.HIDDEN)
    untracked = any_of(_no, Aspect.TRACKED)
    sold_out = any_of(_no, Aspect.IN_STOCK) & ~(untracked & ("useconfigmanagestock" in others))
    uncounted = untracked | any_of(_yes, Aspect.IN_STOCK, Aspect.BACKORDERS)
    uncounted |= any_of(lambda levels: levels == _ON_ORDER, Aspect.LISTED)
    for name in _TYPE_COLUMNS.intersection(others):
        uncounted |= np.asarray(pc.is_in(pc.utf8_lower(others[name]), pa.array(_PARENT_TYPES)))
    for count in said[Aspect.COUNT][:1]:
        sold_out |= _no(count) & ~uncounted
    return ~hidden & ~sold_out, {name: unreadable for name, (_, unreadable) in read.items()}


def _yes(levels: NDArray[np.float64]) -> Mask:
    return levels > 0


def _no(levels: NDArray[np.float64]) -> Mask:
    return levels <= 0


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _levels(values: Values, words: Mapping[str, float]) -> tuple[NDArray[np.float64], Mask]:
    """A number for each cell, NaN where it says nothing; and which cells cannot be read."""
    encoded = pa.chunked_array([pc.fill_null(values.cast(pa.string()), "")]).dictionary_encode()
    encoded = encoded.combine_chunks()
    known = {**_WORDS, **words}
    levels = [_level(cell, known) for cell in encoded.dictionary.to_pylist()]
    codes = encoded.indices.to_numpy()
    return np.array(levels, float)[codes], np.array([level is None for level in levels], bool)[codes]


def _level(cell: str, known: Mapping[str, float]) -> float | None:
    cell = cell.strip().replace("\N{MINUS SIGN}", "-").removeprefix("'")  # WooCommerce writes '-1
    if cell in ("\\N", "0000-00-00 00:00:00"):
        return known[""]
    if cell not in known and (number := re.fullmatch(r"([-+]?\d[\d.,'\s]*(e[-+]?\d+)?)\+?", cell, re.I)):
        # Only the sign and the rough size matter, so either reading of 1,234 will do.
        whole, _, rest = re.sub(r"['\s]", "", number[1]).replace(",", ".").partition(".")
        return float(f"{whole}.{rest.replace('.', '')}" if rest else whole)
    return known.get(_plain(re.sub(r"^https?://schema\.org/", "", cell)), known.get("*"))
