"""What is known of the items apart from their events."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.dataset.findings import Findings
from nightrec.pipeline.dataset.ids import look_up
from nightrec.pipeline.errors import NightrecError


class Catalogue(NamedTuple):
    """By item."""

    holds: Mask
    listable: Mask
    titles: pa.Array
    descriptions: pa.Array


def read_catalogue(
    rows: pa.Table | None, item_ids: pa.Array, is_taken: Mask, findings: Findings
) -> Catalogue:
    holds = np.zeros(len(item_ids), bool)
    if rows is None:
        return Catalogue(holds, ~holds, *[pa.nulls(len(item_ids), pa.string())] * 2)
    # So that an item given twice always gets the same text.
    order = pc.sort_indices(rows, [("title", "ascending"), ("description", "ascending")])
    items = matching_items(rows, "items", item_ids, is_taken)
    holds[items] = True
    findings.skip("rated items outside the catalogue (learned from, never listed)", (~holds).sum())
    listable = holds.copy()
    listable[items[~np.asarray(pc.equal(rows["available"], "true").fill_null(False))]] = False
    findings.skip("unavailable items", holds.sum() - listable.sum())
    if not listable.any():
        raise NightrecError("No item is available, so every list would be empty. Check the items' rows.")
    places = order.take(pc.index_in(item_ids, rows["item_id"].take(order)))
    titles, descriptions = (rows[name].take(places).combine_chunks() for name in ("title", "description"))
    return Catalogue(holds, listable, titles, descriptions)


def matching_items(rows: pa.Table, name: str, item_ids: pa.Array, is_taken: Mask) -> Indices:
    items = look_up(rows["item_id"], item_ids)
    if len(items) and not is_taken[items[items >= 0]].any():
        theirs, taken = pc.unique(rows["item_id"]), item_ids.filter(is_taken)
        raise NightrecError(
            f"None of the {name} has the id of a rated item: they have {theirs[:3].to_pylist()}, "
            f"the ratings and events have {taken[:3].to_pylist()}. Use the same ids in both."
        )
    return items
