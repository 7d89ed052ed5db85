"""Files about items: wide, with a column for each feature, or long, with a row for each value."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import Coded, Column
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.features import Feature, feature_name, is_too_long, leaves
from nightrec.pipeline.files.grid import MAX_COLUMNS, Mask, Rows
from nightrec.pipeline.files.item_roles import item_roles
from nightrec.pipeline.files.names import plain
from nightrec.pipeline.files.numbers import parse_numbers
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.files.sheet import Sheet
from nightrec.pipeline.files.variants import find_handle, inherit
from nightrec.pipeline.values.availability import Signal, combine

_FEATURES = pa.schema(dict.fromkeys(("item_id", "feature", "value"), pa.string()))
_CATALOGUE_ROLES = ("title", "description", "boost", "available", "stock")

# A feature's name, the column that holds its cells, and the rows of that column that are its own.
Source = tuple[str, Column, Rows]


def read_items(sheet: Sheet, options: ReadOptions, for_catalogue: bool) -> Contents:
    """Features and, `for_catalogue`, catalogue rows with only the columns that the file gives.

    A feature row with no value says that the file leaves that feature empty for the item.
    """
    roles, signals = item_roles(sheet, options, for_catalogue)
    columns, leaders, is_used = inherit(sheet.read(sheet.names), roles.columns["item"])
    by_role = {role: columns[name] for role, name in roles.columns.items()}
    ids = by_role["item"].ids()
    is_total = ids.where(pc.match_substring_regex(ids.values, r"(?i)^((grand )?totals?|sum):?$"))
    by_role["item"].reject(is_total & (np.arange(len(leaders)) == len(leaders) - 1), "starts a row of totals")
    catalogue = {"item_id": ids.values.take(ids.codes)}
    if for_catalogue:
        catalogue |= {
            role: _prose(by_role[role], role) for role in ("title", "description") if role in by_role
        }
        if "boost" in by_role:
            catalogue["boost"] = _boosts(by_role["boost"], options)
        available = _availability(columns, signals) if signals else None

    is_long, has_variants = "feature" in by_role, find_handle(sheet.names) is not None
    is_movielens = not sheet.has_header and len(sheet.names) == 3 and roles.free == sheet.names[2:]
    wide = (
        ("genres" if is_movielens else name, columns[name], np.arange(len(leaders))) for name in roles.free
    )
    features, unused, overlong = _features(_long(by_role) if is_long else wide, options, is_long)
    unused |= dict.fromkeys(roles.free if is_long else (), "")
    good = sheet.bad.settle(options.skip_bad_rows) & is_used

    # Rows add up in a long file, one of items and tags, or one of variants. Elsewhere the last one stands.
    rows = np.flatnonzero(good)[::-1]
    latest = rows[np.unique(ids.codes[rows], return_index=True)[1]]
    adds_up = (
        is_long
        or has_variants
        or (len(by_role.keys() - {"description", "boost"}) == len(features) == 1 and not signals)
    )
    standing = good if adds_up else np.isin(np.arange(len(good)), latest)
    parts = [
        pa.table([catalogue["item_id"].take(owners), pa.repeat(name, len(owners)), values], schema=_FEATURES)
        .filter(standing[owners])
        for name, owners, values in features
    ]  # fmt: skip
    given = pa.concat_tables([_FEATURES.empty_table(), *parts]).group_by(_FEATURES.names).aggregate([])
    tables = {"features": given.sort_by([(name, "ascending") for name in _FEATURES.names])}
    summary, names = roles.summary(), list(dict.fromkeys(name for name, _, _ in features))
    if for_catalogue:
        if available is not None:  # a product is available if any of its variants is
            available &= has_variants or available[leaders]
            catalogue["available"] = np.isin(ids.codes, ids.codes[standing & available])
        tables = {"items": pa.table(catalogue).take(latest)} | tables
    else:
        unused |= {summary.pop(r): "for `nightrec load items`" for r in _CATALOGUE_ROLES if r in summary}
        if not features:
            reasons = "".join(f" Not used: {name!r} ({why})." for name, why in unused.items())
            raise NightrecError(f"The file gives no features.{reasons} --keep COLUMN makes one a feature.")
    counts = {"Repeated items, for which the last row stands": 0 if adds_up else len(rows) - len(latest)}
    return Contents(tables, summary, unused, counts | {"Overlong feature values left out": overlong}, names)


def _prose(column: Column, role: str) -> pa.Array:
    def tidy(cell: str) -> str | None:
        cell = " ".join(leaves(cell) or [cell]) if cell.startswith(('["', "['", "{")) else cell
        cell = unicodedata.normalize("NFC", cell)
        if role == "description":
            cell = re.sub(r"(?is)<(style|script)\b[^<]*|</?[a-z!][^<>]*>|\\n|^\[]$", " ", cell)
            cell = " ".join(html.unescape(cell).split())
        return (
            None
            if re.fullmatch(r"|\\N|#N/A|#[A-Z/0]+[!?]", cell)
            else cell.replace("\0", "").replace("\xa0", " ")
        )

    cells = column.coded()
    if role == "title":  # two stray quotes make one cell of the rows between them
        column.reject(
            cells.where(pc.match_substring_regex(cells.values, r"\n[^\s,;|]+[,;|]\S")), "has swallowed rows"
        )
    return pa.array(map(tidy, cells.values.to_pylist()), pa.string()).take(cells.codes)


def _boosts(column: Column, options: ReadOptions) -> pa.Array:
    cells = column.coded()
    boosts = parse_numbers(cells.values, column.name, options.decimal)
    is_factor = pc.or_(pc.greater_equal(boosts, 0).fill_null(False), pc.equal(cells.values, ""))
    column.reject(cells.where(pc.invert(is_factor)), "is not a factor, such as 2 or 0.5")
    return boosts.take(cells.codes)


def _availability(columns: dict[str, Column], signals: dict[str, Signal]) -> Mask:
    available, unreadable = combine({name: column.text for name, column in columns.items()}, signals)
    for name, cells in unreadable.items():
        columns[name].reject(cells, "is not yes, no or a stock count")
    return available


def _long(by_role: dict[str, Column]) -> Iterator[Source]:
    names, codes = by_role["feature"].ids()
    if len(names) > MAX_COLUMNS:
        raise NightrecError(
            f"Column {by_role['feature'].name!r} names {len(names):,} features; the limit is "
            f"{MAX_COLUMNS:,}. If it holds titles, use `nightrec load items`."
        )
    groups = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
    # In one piece, because taking rows from many pieces joins them all each time.
    values = replace(by_role["value"], text=pa.chunked_array([by_role["value"].text.combine_chunks()]))
    for name, rows in zip(names.to_pylist(), groups, strict=False):
        if name:
            yield name, values, rows


def _features(
    sources: Iterator[Source], options: ReadOptions, is_long: bool
) -> tuple[list[tuple[str, Rows, pa.Array]], dict[str, str], int]:
    """Each feature's name, the row of each value and the values; why others are left out; overlong values."""
    keep, drop = ({plain(name) for name in names} for names in (options.keep, options.drop))
    features: list[tuple[str, Rows, pa.Array]] = []
    unused, seen, overlong = {}, set(), 0
    for name, column, rows in sources:
        seen.add(plain(name))
        cells, codes = Coded.of(column.text.take(rows))
        marks = " " if name.endswith("_seq") else "|" if is_long else "|;,"
        feature = Feature(name, cells.to_pylist(), np.bincount(codes).tolist(), marks)
        objection = "named by --drop" if plain(name) in drop else feature.objection()
        if is_too_long(name) or (objection and plain(name) not in keep):
            unused[name] = objection or "its name is too long"
            continue
        if not is_long or not features:
            column.coded()  # for the formulas that it rejects
        values = feature.values(options.decimal)
        kept: list[list[str | None]] = [
            [value for value in cell if not is_too_long(value)] for cell in values
        ]
        overlong += sum(map(len, values)) - sum(map(len, kept))
        lists = pa.array([cell or [None] for cell in kept], pa.list_(pa.string())).take(codes)
        features.append((feature_name(name), rows[pc.list_parent_indices(lists).to_numpy()], lists.flatten()))
    if unknown := [name for name in (*options.keep, *options.drop) if plain(name) not in seen]:
        raise NightrecError(f"--keep or --drop names {unknown[0]!r}, which is not a feature column.")
    return features, unused, overlong
