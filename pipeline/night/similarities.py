"""The stages that fill the similarity tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from nightrec.pipeline.arrays import Mask
from nightrec.pipeline.db import schema
from nightrec.pipeline.night.night import Night
from nightrec.pipeline.night.rows import neighbor_rows
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.neighbors import Neighbors, neighbor_matrix


def write_similar_items(night: Night) -> None:
    data, ids = night.data, night.names.items
    with night.run.writing(schema.similar_items) as write:
        for rows in _by_ratings(night, "item", data.ratings.T, ids, data.listable):
            write(rows)
        if data.features.exist:
            engine = AllPairs(data.features.sets, [Search("jaccard", _stored_count(night))], data.listable)
            for (found,) in engine.run(night.run.compute):
                write(neighbor_rows({"feature_jaccard": found}, "item", ids))


def write_similar_users(night: Night) -> None:
    with night.run.writing(schema.similar_users) as write:
        for rows in _by_ratings(night, "user", night.data.ratings, night.names.users, None):
            write(rows)


def _by_ratings(
    night: Night, kind: str, matrix: Any, ids: pa.Array, eligible: Mask | None
) -> Iterator[pa.Table]:
    """One pass gives every stored measure, and the neighbours of this side's kNN model too."""
    if not night.plan.measures:
        return
    model, count = f"{kind}_knn", _stored_count(night)
    knn = night.models.knn_search(model)
    searches = {measure: replace(knn, measure=measure, neighbors=count) for measure in night.plan.measures}
    if count is not None or knn.measure not in searches:
        searches[knn.measure] = replace(knn, neighbors=max(count or 0, knn.neighbors or 0))
    for_knn: list[Neighbors] = []
    for block in AllPairs(matrix, list(searches.values()), eligible).run(night.run.compute):
        found = dict(zip(searches, block, strict=True))
        for_knn.append(found[knn.measure].best(knn.neighbors))
        yield neighbor_rows(
            {measure: found[measure].best(count) for measure in night.plan.measures}, kind, ids
        )
    night.models.neighbors[model] = neighbor_matrix(for_knn, len(ids))


def _stored_count(night: Night) -> int | None:
    neighbors = night.run.settings.similarity.neighbors
    return None if neighbors == "all" else neighbors
