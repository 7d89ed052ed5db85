"""Indices back to ids: the rows of the output tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nightrec.pipeline.arrays import Indices, ranks_within
from nightrec.pipeline.dataset.data import Names
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.similarity.neighbors import Neighbors


def neighbor_rows(found: Mapping[str, Neighbors], kind: str, ids: pa.Array) -> pa.Table:
    """From one block's neighbours by measure. `kind` is "item" or "user"."""
    parts = {}
    for measure, neighbors in found.items():
        owners = np.repeat(neighbors.rows, neighbors.counts)
        parts[measure] = owners, pa.table({
            f"{kind}_id": ids.take(owners),
            "rank": ranks_within(neighbors.counts),
            f"other_{kind}_id": ids.take(neighbors.others),
            # Rounding can leave a perfect match a hair past 1.
            "score": neighbors.scores.clip(-1, 1),
            "similarity": neighbors.similarities.clip(-1, 1),
            "overlap": neighbors.overlaps,
        })  # fmt: skip
    return _interleave(parts, "measure")


def list_rows(lists: Lists, names: Names) -> pa.Table:
    return pa.table(
        {
            "user_id": _user_ids(owners_of(lists), names),
            "rank": ranks_within(lists.lengths),
            "item_id": names.items.take(lists.items[lists.filled]),
            "score": lists.scores[lists.filled],
        }
    )


def model_list_rows(lists: Mapping[str, Lists], names: Names) -> pa.Table:
    return _interleave(
        {model: (owners_of(own), list_rows(own, names)) for model, own in lists.items()}, "model"
    )


def related_rows(lists: Mapping[str, Lists], names: Names) -> pa.Table:
    columns = ["item_id", "rank", "other_item_id", "score"]
    of_items = replace(names, users=names.items)
    parts = {
        name: (owners_of(own), list_rows(own, of_items).rename_columns(columns))
        for name, own in lists.items()
    }
    return _interleave(parts, "relation")


def in_key_order(parts: Sequence[tuple[Indices, pa.Table]]) -> pa.Table:
    """One table, by each row's owner and then by part. Databases write fastest in key order."""
    owners = np.concatenate([owners for owners, _ in parts])
    return pa.concat_tables(rows for _, rows in parts).take(np.argsort(owners, kind="stable"))


def _user_ids(users: Indices, names: Names) -> pa.Array:
    return names.users.take(pa.array(users, mask=users == VISITOR)).fill_null("")


def owners_of(lists: Lists) -> Indices:
    return np.repeat(lists.users, lists.lengths)


def _interleave(parts: Mapping[str, tuple[Indices, pa.Table]], label: str) -> pa.Table:
    return in_key_order(
        [
            (owners, rows.append_column(label, pa.repeat(name, len(rows))))
            for name, (owners, rows) in sorted(parts.items())
        ]
    )
