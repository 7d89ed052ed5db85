"""Files about items: wide, with a column for each feature, or long, with a row for each value."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import MAX_KEY_BYTES, Column, distinct
from nightrec.pipeline.files.contents import Contents
from nightrec.pipeline.files.features import Feature, feature_name, is_too_long
from nightrec.pipeline.files.names import ITEM_FILE_SYNONYMS, UNAVAILABLE, is_id, plain
from nightrec.pipeline.files.numbers import YES_OR_NO, parse_numbers
from nightrec.pipeline.files.options import Progress, ReadOptions, silent
from nightrec.pipeline.files.roles import Roles
from nightrec.pipeline.files.rows import MAX_COLUMNS
from nightrec.pipeline.files.sheet import Sheet, open_sheet

_IN_STOCK = {
    **dict.fromkeys(("instock", "available", "active", "published", "preorder", "onbackorder"), 1.0),
    **dict.fromkeys((*UNAVAILABLE, "notavailable", "inactive", "draft"), 0.0),
}
_LONG = ("feature", "value")
_FEATURES = pa.schema(dict.fromkeys(("item_id", "feature", "value"), pa.string()))

# A feature's name, the column that holds its cells, and the rows of that column that are its own.
Source = tuple[str, Column, np.ndarray]


def read_items(path: Path, options: ReadOptions, progress: Progress = silent) -> Contents:
    """Catalogue rows, with only the columns that the file gives, and features.

    A feature row with no value says that the file leaves that feature empty for the item.
    """
    return _read(path, options, progress, for_catalogue=True)


def read_features(path: Path, options: ReadOptions, progress: Progress = silent) -> Contents:
    contents = _read(path, options, progress, for_catalogue=False)
    for role in ("title", "available", "stock"):
        if name := contents.columns.pop(role, None):
            contents.unused[name] = "for `nightrec load items`"
    if not contents.features:
        reasons = "".join(f" Not used: {name!r} ({why})." for name, why in contents.unused.items())
        raise NightrecError(f"The file gives no features.{reasons} --keep COLUMN makes one a feature.")
    return contents


def _item_roles(sheet: Sheet, options: ReadOptions, for_catalogue: bool) -> Roles:
    roles = Roles(sheet, ["item", "title", "available", "stock", *_LONG], options.columns)
    roles.by_name(ITEM_FILE_SYNONYMS)
    first = sheet.names[0]
    if first in roles.free and (is_id(first) or len(roles.free) == 1 or not sheet.has_header):
        roles.take("item", [first])
    roles.require(["item"])
    for name in roles.free:
        if plain(name) == "status" and {*map(plain, sheet.samples[name])} <= {*_IN_STOCK}:
            roles.take("available", [name])
    if len(sheet.names) == 3 and "none" not in map(options.columns.get, _LONG):
        _settle_three_columns(sheet, roles, for_catalogue)
    if not sheet.has_header:
        roles.by_position(["title"] if for_catalogue or len(sheet.names) == 3 else [])
    if any(options.columns.get(role, "none") != "none" for role in _LONG):
        roles.require(_LONG)
    if not all(role in roles.columns for role in _LONG):
        roles.columns = {role: name for role, name in roles.columns.items() if role not in _LONG}
    return roles


def _settle_three_columns(sheet: Sheet, roles: Roles, for_catalogue: bool) -> None:
    """Three columns may be a long file under other names. Then the ids and the names repeat."""
    ids = sheet.samples[roles.columns["item"]]
    names = sheet.samples[next(name for name in sheet.names if name != roles.columns["item"])]
    repeats = max(len(set(ids)), len(set(names))) <= 0.75 * len(ids)
    if not sheet.has_header:
        could_be_titles = for_catalogue or len(set(names)) > 0.75 * len(names) >= 15
        if repeats or not could_be_titles:
            roles.by_position(_LONG)
    elif "feature" in roles.columns:
        roles.by_position(["value"])
    elif repeats and "value" in roles.columns:
        roles.columns.pop("title", None)  # item, name, value
        roles.by_position(["feature"])
    elif repeats and len(roles.free) == 2:
        raise NightrecError(
            "Items repeat, so these may be rows of item, feature and value. If so, pass --feature "
            f"{roles.free[0]!r} --value {roles.free[1]!r}. If each column is a feature, pass --feature none."
        )


def _read(path: Path, options: ReadOptions, progress: Progress, for_catalogue: bool) -> Contents:
    with open_sheet(path, options) as sheet:
        roles = _item_roles(sheet, options, for_catalogue)
        columns, bad = sheet.read(sheet.names, progress)
    by_role = {role: columns[name] for role, name in roles.columns.items()}
    ids, codes = by_role["item"].ids()
    is_total = np.asarray(pc.match_substring_regex(ids, r"(?i)^((grand )?totals?|sum):?$"))[codes]
    by_role["item"].reject(is_total & (np.arange(len(codes)) == len(codes) - 1), "starts a row of totals")

    catalogue = {"item_id": ids.take(codes)}
    if for_catalogue and "title" in by_role:
        titles = pc.replace_substring(by_role["title"].text, "\0", "")
        catalogue["title"] = pc.if_else(pc.equal(titles, ""), None, titles)
    if for_catalogue and (signs := [by_role[role] for role in ("available", "stock") if role in by_role]):
        catalogue["available"] = reduce(pc.and_, map(_availability, signs))

    is_long = "feature" in by_role
    sources = _long(by_role) if is_long else _wide(sheet, [columns[name] for name in roles.free])
    features, unused = _features(sources, options, is_long)
    if is_long:
        unused |= dict.fromkeys(roles.free, "")
    good = bad.settle(options.skip_bad_rows)

    # Rows add to one another in a long file, or one of items and tags. Elsewhere the last one stands.
    rows = np.flatnonzero(good)[::-1]
    latest = rows[np.unique(codes[rows], return_index=True)[1]]
    adds_up = is_long or (len(by_role) == 1 and len(features) == 1)
    standing = good if adds_up else np.isin(np.arange(len(good)), latest)
    given = pa.concat_tables(
        [_FEATURES.empty_table()]
        + [
            pa.table(
                [catalogue["item_id"].take(owners), pa.repeat(name, len(owners)), values], schema=_FEATURES
            ).filter(standing[owners])
            for name, owners, values in features
        ]
    )
    unique = given.group_by(_FEATURES.names).aggregate([]).select(_FEATURES.names)
    tables = {"items": pa.table(catalogue).take(latest)} if for_catalogue else {}
    tables["features"] = unique.sort_by([(name, "ascending") for name in _FEATURES.names])
    return Contents(
        tables,
        sheet.layout,
        roles.columns,
        bad,
        duplicates=len(given) - len(unique) if adds_up else len(rows) - len(latest),
        features=list(dict.fromkeys(name for name, _, _ in features)),
        unused=unused,
    )


def _availability(column: Column) -> pa.Array:
    """Yes or no, or a stock count. An empty cell is an item whose stock is not tracked."""
    spellings, codes = column.distinct()
    spellings = pc.replace_substring_regex(spellings, r"[\s_]", "")
    # Only the sign matters, so either reading of 1,234 will do.
    numbers = parse_numbers(spellings, column.name, "point", YES_OR_NO | _IN_STOCK).take(codes)
    column.reject_unread(numbers, "is not yes, no or a stock count")
    compare = pc.less_equal if plain(column.name) in UNAVAILABLE else pc.greater
    return compare(numbers, 0).fill_null(True)


def _wide(sheet: Sheet, columns: list[Column]) -> Iterator[Source]:
    is_movielens = not sheet.has_header and len(sheet.names) == 3
    for column in columns:
        yield "genres" if is_movielens else column.name, column, np.arange(len(column.text))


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
) -> tuple[list[tuple[str, np.ndarray, pa.Array]], dict[str, str]]:
    """Each feature's name, values and the row of each value; and why other columns are left out."""
    keep, drop = ({plain(name) for name in names} for names in (options.keep, options.drop))
    features, unused, seen = [], {}, set()
    for name, column, rows in sources:
        seen.add(plain(name))
        cells, codes = distinct(column.text.take(rows))
        feature = Feature(name, cells.to_pylist(), np.bincount(codes).tolist(), "|" if is_long else "|;,")
        objection = "named by --drop" if plain(name) in drop else feature.objection()
        if objection and plain(name) not in keep:
            unused[name] = objection
            continue
        values = feature.values(options.decimal)
        too_long = np.array([is_too_long([name, *cell]) for cell in values], bool)[codes]
        column.reject_rows(rows[too_long], f"has a value over {MAX_KEY_BYTES} bytes")
        empty = [None]
        lists = pa.array([cell or empty for cell in values], pa.list_(pa.string())).take(codes)
        owners = rows[pc.list_parent_indices(lists).to_numpy()]
        features.append((feature_name(name), owners, lists.flatten()))
    if unknown := [name for name in (*options.keep, *options.drop) if plain(name) not in seen]:
        raise NightrecError(f"--keep or --drop names {unknown[0]!r}, which is not a feature column.")
    return features, unused
