"""Size up a night before it starts, and decide which pairs it computes."""

import logging
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.night.shelves import BEST_VALUES
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.similarity.measures import MEASURES, Needs

log = logging.getLogger(__name__)

# A step is one shared rating added to a pair's sums, or about as much other work.
STEPS_PER_CORE_SECOND = 1.2e9
_STEPS_PER_PAIR = 5
# About half an hour on two cores. It is fixed, so that the tables do not depend on the machine.
USER_PAIR_BUDGET = 5e12
MOST_HOURS = 24
MOST_ROWS = 1e9
# What a default night holds, from the benchmark's peaks: the libraries, the data, and the blend's examples.
BASE_BYTES, BYTES_PER_ROW = 600e6, 130
EXAMPLE_BYTES_PER_ROW, MOST_EXAMPLE_BYTES = 400, 500e6
LEAST_SPARE_BYTES = 50e6
# Entries are numbered in 32 bits.
MOST_INPUT_ROWS = 2e9


@dataclass(frozen=True)
class Plan:
    measures: list[str]
    between: Set[str]
    notes: list[str]

    @property
    def pairs_users(self) -> bool:
        return "users" in self.between


def make_plan(data: Dataset, settings: Settings, compute: Compute) -> Plan:
    wanted, config = settings.similarity, settings.recommendations
    measures, between, notes = sorted(set(wanted.measures)), set(wanted.between), []
    idle = [name for name in measures if MEASURES[name].needs is Needs.VALUES and not data.has_values]
    if idle:
        measures = [name for name in measures if name not in idle]
        notes.append(f"Skipped {' and '.join(idle)}: the data has purchases but no ratings to compare.")

    neighbors = np.inf if wanted.neighbors == "all" else wanted.neighbors
    steps, rows = {}, {}
    seen = data.seen
    for side, matrix in (("items", seen.T), ("users", seen)):
        steps[side], pairs = _estimate(matrix, neighbors)
        rows[side] = pairs * len(measures)
    if data.features.exist:
        feature_steps, pairs = _estimate(data.features.sets, neighbors)
        steps["items"], rows["items"] = steps["items"] + feature_steps, rows["items"] + pairs

    asked_for_users = "between" in wanted.model_fields_set or config.model == "user_knn"
    if not asked_for_users and steps["users"] > USER_PAIR_BUDGET:
        between.discard("users")
        notes.append(
            f"Published without similar users and user_knn: pairs of users would take {steps['users']:.1e} "
            f"steps, past the budget of {USER_PAIR_BUDGET:.0e}. To insist, set similarity.between."
        )

    all_steps = sum(steps[side] for side in between | {"items"})
    list_rows = data.user_count * min(config.top_k, data.item_count) * (1 + len(config.also_store))
    for shelf in settings.shelves.values():
        list_rows += (
            data.user_count
            * min(shelf.top_k or config.top_k, data.item_count)
            * (BEST_VALUES if shelf.per else 1)
        )
    list_rows += (
        data.item_count * min(settings.related.top_k, data.item_count) * len(settings.related.relations)
    )
    all_rows = list_rows + sum(rows[side] for side in between)
    hours = all_steps / STEPS_PER_CORE_SECOND / compute.threads / 3600
    if all_rows > MOST_ROWS:
        raise NightrecError(
            f"This run would write up to {all_rows:,.0f} rows, past the limit of {MOST_ROWS:,.0f}. "
            "Lower similarity.neighbors or recommendations.top_k, or take users out of similarity.between."
        )
    if hours > MOST_HOURS and not compute.dask_address:
        raise NightrecError(
            f"The pairs would take about {hours:,.0f} hours, past the limit of {MOST_HOURS}. "
            "Take users out of similarity.between, raise compute.threads, or set compute.dask_address."
        )
    log.info("Expecting %.1e steps of pair work and up to %s rows.", all_steps, f"{all_rows:,.0f}")
    return Plan(measures, between, notes)


def spare_memory(rows: int, memory_limit: int) -> int:
    """What the limit leaves to compute in. If too little, better a message now than a kill later."""
    if rows > MOST_INPUT_ROWS:
        raise NightrecError(
            f"The inputs have {rows:,} rows, past the limit of {MOST_INPUT_ROWS:,.0f}. "
            "Leave out the oldest ratings in sources.ratings."
        )
    held = BASE_BYTES + BYTES_PER_ROW * rows + min(EXAMPLE_BYTES_PER_ROW * rows, MOST_EXAMPLE_BYTES)
    if (needed := held + LEAST_SPARE_BYTES) > memory_limit:
        raise NightrecError(
            f"These {rows:,} input rows need about {needed / 1e9:.2f} GB of memory, and the limit is "
            f"{memory_limit / 1e9:.2f} GB. Raise compute.memory_limit, or read fewer in sources.ratings."
        )
    return int(memory_limit - held)


def _estimate(matrix: Any, neighbors: float) -> tuple[float, float]:
    """The steps for all pairs of rows, and the most pairs that one measure keeps. The entries are 1."""
    rows = matrix.shape[0]
    column_sizes = matrix.T @ np.ones(rows, np.float32)
    meetings = (matrix @ (column_sizes - 1)).astype(np.float64)
    others = np.minimum(meetings, rows - 1)
    return float(meetings.sum() + _STEPS_PER_PAIR * others.sum()), float(np.minimum(others, neighbors).sum())
