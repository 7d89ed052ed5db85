"""From the rows that were read to a checked dataset."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, pattern
from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.features import build_features
from nightrec.pipeline.dataset.ids import look_up, number
from nightrec.pipeline.dataset.scale import choose_liked_from
from nightrec.pipeline.dataset.times import to_seconds, without_strays
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import LARGEST_RATING, Inputs, standing_rows
from nightrec.pipeline.settings import Ratings

_YES, _NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n", "")


@dataclass
class Findings:
    """What a person should hear about the data."""

    skipped: dict[str, int] = field(default_factory=dict)  # why, and how many
    notes: list[str] = field(default_factory=list)

    def skip(self, why: str, count: Any) -> None:
        if count:
            self.skipped[why] = int(count)

    def complete(self, rows: pa.Table, why: str, *required: str) -> pa.Table:
        """The rows that have all the required columns."""
        before = len(rows)
        for name in required:
            rows = rows.filter(rows[name].is_valid()) if rows[name].null_count else rows
        self.skip(why, before - len(rows))
        return rows


def build_dataset(inputs: Inputs, settings: Ratings) -> tuple[Dataset, Names, Findings]:
    findings = Findings()
    ratings = findings.complete(inputs.ratings, "ratings with no user or item", "user_id", "item_id")
    if len(ratings) == 0:
        raise NightrecError(
            "There are no ratings. Load some with `nightrec load ratings FILE`, or set sources.ratings."
        )
    features = findings.complete(inputs.item_features, "empty features", "item_id", "feature", "value")
    catalogue = (
        None if inputs.items is None else findings.complete(inputs.items, "items with no id", "item_id")
    )
    values, times = _checked_numbers(ratings)

    user_ids, users = number(ratings["user_id"])
    item_ids, items = number(ratings["item_id"], (features if catalogue is None else catalogue)["item_id"])
    shape = len(user_ids), len(item_ids)
    matrix, times = _one_rating_per_pair(users, items, values, times, shape)
    findings.skip("duplicate ratings", len(ratings) - matrix.nnz)

    is_rated = np.zeros(len(item_ids), bool)
    is_rated[items] = True
    listable, titles = np.ones(len(item_ids), bool), item_ids
    if catalogue is not None:
        listable, titles = _read_catalogue(catalogue, item_ids, is_rated, findings)
    featured = _matching_items(features, "features", item_ids, is_rated)
    findings.skip("features of unknown items", (featured < 0).sum())
    features = features.filter(featured >= 0)
    excluded = (
        look_up(inputs.exclusions["user_id"], user_ids),
        look_up(inputs.exclusions["item_id"], item_ids),
    )
    applies = np.minimum(*excluded) >= 0
    findings.skip("exclusions of unknown users or items", (~applies).sum())

    dataset = Dataset(
        ratings=matrix,
        liked=~(matrix.data < _liked_from(matrix.data, settings, findings)),
        times=without_strays(times),
        features=build_features(featured[featured >= 0], features["feature"], features["value"], shape[1]),
        listable=listable,
        exclusions=pattern(excluded[0][applies], excluded[1][applies], shape),
    )
    return dataset, Names(user_ids, item_ids, titles), findings


def _checked_numbers(ratings: pa.Table) -> tuple[Floats, Floats]:
    values, times = ratings["rating"].to_numpy(), ratings["rated_at"].to_numpy()
    for is_bad, problem in (
        (np.abs(values) > LARGEST_RATING, f"is not a number between ±{LARGEST_RATING:g}"),
        (np.isinf(times), "has a rated_at that is neither an ISO 8601 time nor an epoch number"),
    ):
        if is_bad.any():
            item = ratings["item_id"][int(is_bad.argmax())].as_py()
            raise NightrecError(
                f"A rating of item {item!r} {problem} ({is_bad.sum():,} in all). "
                "Correct them, or leave them out in sources.ratings."
            )
    return values, times if ratings["rated_at"].null_count == len(times) else to_seconds(times)


def _one_rating_per_pair(
    users: Indices, items: Indices, values: Floats, times: Floats, shape: tuple[int, int]
) -> tuple[csr_array, Floats]:
    pairs = users.astype(np.int64) * shape[1] + items
    if not (pairs[1:] > pairs[:-1]).all():
        rows = standing_rows(np.arange(len(pairs)), pairs, values, times)
        pairs, items, values, times = pairs[rows], items[rows], values[rows], times[rows]
    starts = np.searchsorted(pairs, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    # Arrow's buffers are read-only, which Numba would compile a second time for.
    return csr_array((np.require(values, requirements="W"), items, starts), shape=shape), times


def _read_catalogue(
    catalogue: pa.Table, item_ids: pa.Array, is_rated: Mask, findings: Findings
) -> tuple[Mask, pa.Array]:
    catalogue = catalogue.sort_by("title")  # so that an item given twice always gets the same one
    items = _matching_items(catalogue, "items", item_ids, is_rated)
    available = np.array([_is_available(text) for text in catalogue["available"].to_pylist()], bool)
    listable = np.zeros(len(item_ids), bool)
    listable[items] = True
    findings.skip("rated items outside the catalogue (learned from, never listed)", (~listable).sum())
    listable[items[~available]] = False
    findings.skip("unavailable items", len(np.unique(items[~available])))
    if not listable.any():
        raise NightrecError("No item is available, so every list would be empty. Check the items' rows.")
    titles = catalogue["title"].take(pc.index_in(item_ids, catalogue["item_id"]))
    return listable, pc.coalesce(titles, item_ids).combine_chunks()


def _is_available(text: str | None) -> bool:
    """NULL is no, as in a WHERE clause; a number is a stock level."""
    word = (text or "").strip().lower()
    try:
        return word in _YES or (word not in _NO and float(word) > 0)
    except ValueError:
        raise NightrecError(
            f"An item has {text!r} for `available`. Make that column true or false in sources.items."
        ) from None


def _matching_items(rows: pa.Table, name: str, item_ids: pa.Array, is_rated: Mask) -> Indices:
    items = look_up(rows["item_id"], item_ids)
    if len(items) and not is_rated[items[items >= 0]].any():
        theirs, rated = pc.unique(rows["item_id"]), item_ids.filter(is_rated)
        raise NightrecError(
            f"None of the {name} has the id of a rated item: they have {theirs[:3].to_pylist()}, "
            f"the ratings have {rated[:3].to_pylist()}. Use the same ids in both."
        )
    return items


def _liked_from(values: Floats, settings: Ratings, findings: Findings) -> float:
    if settings.liked_from == "auto":
        threshold, why = choose_liked_from(values)
    elif settings.liked_from == "counts":
        threshold, why = -math.inf, "as ratings.liked_from says"
    else:
        threshold, why = settings.liked_from, "as ratings.liked_from says"
    liked = "Everything" if threshold == -math.inf else f"A rating of {threshold:g} or more"
    findings.notes.append(f"{liked} counts as a like: {why}.")
    return threshold
