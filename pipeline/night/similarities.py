"""The stages that fill the similarity tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Mask
from nightrec.pipeline.db import schema
from nightrec.pipeline.models.registry import usual_configs
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.rows import neighbor_rows
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.site import Site
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.neighbors import Neighbors, neighbor_matrix


@dataclass(frozen=True)
class Similarities:
    neighbors: dict[str, csr_array]  # by kNN model
    record: Record


def write_similar_items(run: Run, site: Site) -> Similarities:
    data, ids = site.data, site.names.items
    if "items" not in site.plan.between:
        return Similarities({}, Record())
    with run.writing(schema.similar_items) as write:
        neighbors = _by_ratings(site, "item", data.ratings.T, ids, data.listable, write)
        if data.features.exist:
            engine = AllPairs(data.features.sets, [Search("jaccard", _stored_count(site))], data.listable)
            for (found,) in engine.run(site.context.compute):
                write(neighbor_rows({"feature_jaccard": found}, "item", ids))
    return Similarities(neighbors, write.record)


def write_similar_users(run: Run, site: Site) -> Similarities:
    if "users" not in site.plan.between:
        return Similarities({}, Record())
    with run.writing(schema.similar_users) as write:
        neighbors = _by_ratings(site, "user", site.data.ratings, site.names.users, None, write)
    return Similarities(neighbors, write.record)


def _by_ratings(
    site: Site,
    side: str,
    matrix: Any,
    ids: pa.Array,
    eligible: Mask | None,
    write: Callable[[pa.Table], None],
) -> dict[str, csr_array]:
    """One pass gives every stored measure, and the neighbours of this side's kNN model too."""
    if not (measures := site.plan.measures):
        return {}
    model, count = f"{side}_knn", _stored_count(site)
    knn = usual_configs(site.settings)[model]
    searches = {measure: replace(knn, measure=measure, neighbors=count) for measure in measures}
    if count is not None or knn.measure not in searches:
        searches[knn.measure] = replace(knn, neighbors=max(count or 0, knn.neighbors))
    for_knn: list[Neighbors] = []
    for block in AllPairs(matrix, list(searches.values()), eligible).run(site.context.compute):
        found = dict(zip(searches, block, strict=True))
        for_knn.append(found[knn.measure].best(knn.neighbors))
        write(neighbor_rows({measure: found[measure].best(count) for measure in measures}, side, ids))
    return {model: neighbor_matrix(for_knn, len(ids))}


def _stored_count(site: Site) -> int | None:
    neighbors = site.settings.similarity.neighbors
    return None if neighbors == "all" else neighbors
