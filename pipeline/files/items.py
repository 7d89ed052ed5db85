"""Files about items: wide, with a column for each feature, or long, with a row for each value."""

import html
import re
import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import LOST, MAX_KEY_BYTES, Column, Mask, Places, parse_numbers
from nightrec.pipeline.files.features import Feature, leaves
from nightrec.pipeline.files.names import OF_A_VARIANT, find_handle, is_named, plain
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.roles import CATALOGUE, item_roles
from nightrec.pipeline.files.sheet import MAX_COLUMNS, Contents, Sheet
from nightrec.pipeline.values.availability import combine

_VALUES = pa.schema({"row": pa.int64(), "feature": pa.string(), "value": pa.string()})


def read_items(sheet: Sheet, options: ReadOptions, for_catalogue: bool) -> Contents:
    """Features and, `for_catalogue`, catalogue rows with only the columns that the file gives.

    A feature row with no value says that the file leaves that feature empty for the item.
    """
    roles, signals = item_roles(sheet, options, for_catalogue)
    columns, leaders, is_used = _with_variants_filled(sheet.read(sheet.names), roles.columns["item"])
    by_role = {role: columns[name] for role, name in roles.columns.items()}
    ids, is_last = by_role["item"].ids(), np.arange(len(leaders)) == len(leaders) - 1
    by_role["item"].reject(ids.matches(r"(?i)^((grand )?totals?|sum):?$") & is_last, "starts a row of totals")
    catalogue = {"item_id": ids.text}
    if for_catalogue:
        catalogue |= {r: _prose(by_role[r], r) for r in ("title", "description") if r in by_role}
    if for_catalogue and (boost := by_role.get("boost")):
        catalogue["boost"] = factors = parse_numbers(boost.text, boost.name, options.decimal)
        boost.reject(~(np.asarray(factors) >= 0) & ~boost.is_empty(), "is not a factor, such as 2 or 0.5")
    if signals and for_catalogue:
        available, unreadable = combine({name: column.text for name, column in columns.items()}, signals)
        for name, cells in unreadable.items():
            columns[name].reject(cells, "is not yes, no or a stock count")

    is_long, has_variants = "feature" in by_role, bool(find_handle(sheet.names))
    is_movielens = not sheet.header and len(sheet.names) == 3 and roles.free == sheet.names[2:]
    wide = (Feature("genres" if is_movielens else name, columns[name]) for name in roles.free)
    found = _long(by_role["feature"].ids(), by_role["value"]) if is_long else list(wide)
    values, unused = _values(found, options)
    features = pc.unique(values["feature"]).to_pylist()
    unused |= dict.fromkeys(roles.free if is_long else (), "")
    good = sheet.bad.settle(options.skip_bad_rows) & is_used

    # Rows add up in a long file, one of items and tags, or one of variants. Elsewhere the last one stands.
    rows = np.flatnonzero(good)[::-1]
    latest = rows[np.unique(ids.codes[rows], return_index=True)[1]]
    are_tags = len(by_role.keys() - {"description", "boost"}) == len(features) == 1 and not signals
    standing = good if is_long or has_variants or are_tags else np.isin(np.arange(len(good)), latest)
    values = values.filter(standing[values["row"].to_numpy()])
    overlong = pc.greater(pc.binary_length(values["value"]), MAX_KEY_BYTES)
    values = values.set_column(0, "item_id", catalogue["item_id"].take(values["row"]))
    values = values.set_column(2, "value", pc.if_else(overlong, None, values["value"]))
    values = values.group_by(values.column_names).aggregate([])
    tables = {"features": values.sort_by([(name, "ascending") for name in values.column_names])}
    summary = roles.summary()
    if for_catalogue:
        if signals:  # a product is available if any of its variants is
            available &= has_variants or available[leaders]
            catalogue["available"] = np.isin(ids.codes, ids.codes[standing & available])
        tables = {"items": pa.table(catalogue).take(latest)} | tables
    else:
        unused |= {summary.pop(role): "for `nightrec load items`" for role in CATALOGUE if role in summary}
        if not features:
            reasons = "".join(f" Not used: {name!r} ({why})." for name, why in unused.items())
            raise NightrecError(f"The file gives no features.{reasons} --keep COLUMN makes one a feature.")
    counts = {"Repeated items, for which the last row stands": len(rows) - int(standing.sum())}
    counts["Overlong feature values left out"] = pc.sum(overlong, min_count=0).as_py()
    return Contents(tables, summary, unused, counts, features)


def _with_variants_filled(columns: dict[str, Column], item: str) -> tuple[dict[str, Column], Places, Mask]:
    """The columns with each variant's gaps filled from its product's row; that row; and the rows to use."""
    by_plain = {plain(name): column for name, column in columns.items()}
    own = {name: column for name, column in columns.items() if name == item or is_named(name, OF_A_VARIANT)}
    leaders = rows = np.arange(len(columns[item].codes))
    is_used = np.ones(len(rows), bool)
    if handle := find_handle(list(columns)):  # Shopify, where a row with nothing of its own adds a picture
        leaders, gaps = columns[handle].first_rows(), [own[name].is_empty() for name in own if name != handle]
        is_used = (leaders == rows) | ~np.all(gaps or False, axis=0)
        ids = pc.if_else(own[item].is_empty(), columns[handle].text, own[item].text)
        own[item] = replace(own[item], values=ids, codes=rows)
    elif {"parent", "type", "sku"} <= by_plain.keys():  # WooCommerce: a parent is a SKU, or like `id:7`
        parents = pc.if_else(by_plain["parent"].is_empty(), None, by_plain["parent"].text)
        by_id = pc.binary_join_element_wise("id:", by_plain.get("id", by_plain["sku"]).text, "")
        found = (pc.index_in(parents, keys) for keys in (by_plain["sku"].text, by_id))
        leaders = pc.coalesce(*found, rows).to_numpy()
    elif view := by_plain.get("storeviewcode"):  # Magento, which adds rows for what differs in each store
        is_used = view.is_empty() | ~np.isin(own[item].codes, own[item].codes[view.is_empty()])
    return {name: column.inheriting(leaders) for name, column in columns.items()} | own, leaders, is_used


def _prose(column: Column, role: str) -> pa.Array:
    def tidy(cell: str) -> str | None:
        cell = " ".join(leaves(cell) or [cell]) if cell.startswith(('["', "['", "{")) else cell
        cell = unicodedata.normalize("NFC", cell).replace("\0", "").replace("\xa0", " ")
        if role == "description":
            cell = re.sub(r"(?is)<(style|script)\b[^<]*|</?[a-z!][^<>]*>|\\n|^\[]$", " ", cell)
            cell = " ".join(html.unescape(cell).split())
        return None if re.fullmatch(f"|{LOST}", cell) else cell

    if role == "title":  # two stray quotes make one cell of the rows between them
        column.reject(column.matches(r"\n[^\s,;|]+[,;|]\S"), "has swallowed rows")
    return pa.array(map(tidy, column.checked().values.to_pylist()), pa.string()).take(column.codes)


def _long(names: Column, values: Column) -> list[Feature]:
    if len(found := names.values.to_pylist()) > MAX_COLUMNS:
        problem = f"Column {names.name!r} names {len(found):,} features; the limit is {MAX_COLUMNS:,}."
        raise NightrecError(f"{problem} If it holds titles, use `nightrec load items`.")
    groups = np.split(np.argsort(names.codes), np.cumsum(np.bincount(names.codes))[:-1])
    return [Feature(name, values, rows) for name, rows in zip(found, groups, strict=False) if name]


def _values(features: list[Feature], options: ReadOptions) -> tuple[pa.Table, dict[str, str]]:
    """The values of the features that are wanted, and why the others are not."""
    chosen = dict.fromkeys(options.drop, "named by --drop") | dict.fromkeys(options.keep)
    if unknown := [name for name in chosen if plain(name) not in {plain(each.name) for each in features}]:
        raise NightrecError(f"--keep or --drop names {unknown[0]!r}, which is not a feature column.")
    chosen = {plain(name): objection for name, objection in chosen.items()}
    objections = {each.name: chosen.get(plain(each.name), each.objection()) for each in features}
    objections |= {name: "its name is too long" for name in objections if len(name.encode()) > MAX_KEY_BYTES}
    wanted = [each for each in features if not objections[each.name]]
    for column in dict.fromkeys(each.column for each in wanted):
        column.checked()
    parts = [pa.table(each.values(options.decimal), schema=_VALUES) for each in wanted]
    return pa.concat_tables([_VALUES.empty_table(), *parts]), {n: why for n, why in objections.items() if why}
