"""Ids that the database compares without regard to case, as Postgres's citext does."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc


def with_one_spelling(tables: Mapping[str, pa.Table], column: str) -> dict[str, pa.Table]:
    """Spell each id as the catalogue does, or else as most rows do."""
    holders = {name: table[column] for name, table in tables.items() if column in table.column_names}
    spellings = pa.concat_tables(_counts(ids, name == "items") for name, ids in holders.items())
    ranked = spellings.group_by("id").aggregate([("catalogued", "any"), ("rows", "sum")])
    order = [("catalogued_any", "descending"), ("rows_sum", "descending"), ("id", "ascending")]
    best_first = ranked.sort_by(order)["id"].combine_chunks()
    folded = pc.utf8_lower(best_first)

    def respelled(ids: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(ids.type):
            return respelled(ids.dictionary).dictionary_encode().take(ids.indices)
        return best_first.take(pc.index_in(pc.utf8_lower(ids), folded))

    result = dict(tables)
    for name, ids in holders.items():
        place = tables[name].column_names.index(column)
        result[name] = tables[name].set_column(
            place, column, pa.chunked_array(map(respelled, ids.chunks), ids.type)
        )
    return result


def _counts(ids: pa.ChunkedArray, catalogued: bool) -> pa.Table:
    values, rows = pc.value_counts(ids).flatten()
    flags = pa.repeat(catalogued, len(rows))
    return pa.table({"id": values.cast(pa.string()), "rows": rows, "catalogued": flags}).drop_null()
