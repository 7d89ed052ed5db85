"""Catalogues with a row for each variant of a product, as shops export them."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nightrec.pipeline.files.cells import Coded, Column, first_rows
from nightrec.pipeline.files.grid import Mask, Rows
from nightrec.pipeline.files.names import plain

_OF_A_VARIANT = re.compile(r"^variant|^option\dvalue|sku|barcode|inventory|stock|price|^id$")


def find_handle(names: list[str]) -> str | None:
    """The column that names each row's product. Elsewhere, a handle is part of a knife."""
    has_variants = any(plain(name).startswith(("variant", "option1")) for name in names)
    handles = [name for name in names if plain(name) in ("handle", "urlhandle")]
    return next((name for name in handles if has_variants or name == names[0]), None)


def inherit(columns: dict[str, Column], item: str) -> tuple[dict[str, Column], Rows, Mask]:
    """The columns with each variant's gaps filled from its product's row; that row; and the rows to use."""
    by_plain = {plain(name): column for name, column in columns.items()}
    own = [name for name in columns if name == item or _OF_A_VARIANT.search(plain(name))]
    rows = np.arange(len(columns[item].text))
    leaders, is_used = rows, np.ones(len(rows), bool)
    if handle := find_handle(list(columns)):
        leaders = first_rows(Coded.of(columns[handle].text))
        gaps = [columns[name].is_empty() for name in own if name != handle]
        is_used = (leaders == rows) | ~np.all(gaps or False, axis=0)  # the others only add a picture
        ids = pc.if_else(columns[item].is_empty(), columns[handle].text, columns[item].text)
        columns = columns | {item: replace(columns[item], text=ids)}
    elif {"parent", "type", "sku"} <= by_plain.keys():
        parents = pc.if_else(by_plain["parent"].is_empty(), None, by_plain["parent"].text)
        by_id = pc.binary_join_element_wise("id:", by_plain.get("id", by_plain["sku"]).text, "")
        found = (pc.index_in(parents, keys) for keys in (by_plain["sku"].text, by_id))
        leaders = pc.coalesce(*found, rows).to_numpy()
    elif view := by_plain.get("storeviewcode"):  # Magento adds rows for what differs in each store
        ids = Coded.of(columns[item].text).codes
        return columns, leaders, view.is_empty() | ~np.isin(ids, ids[view.is_empty()])
    else:
        return columns, leaders, is_used
    return (
        {n: each if n in own else each.inheriting(leaders) for n, each in columns.items()},
        leaders,
        is_used,
    )
