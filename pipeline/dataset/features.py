"""Rows of (item, feature, value) as sets for Jaccard and the rules, and as variables for naive Bayes."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, pattern
from nightrec.pipeline.dataset.ids import number

# A feature with more distinct numbers than this is cut into quantile bins.
_MOST_UNBINNED, _BINS = 10, 5
_NUMBER = r"^[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
# Numbers that name things have no order.
_NAMES_THINGS = re.compile(r"(?i:(^|[_ ])(id|zip|postcode|code))$|[a-z](Id|ID)$")
_FIGURES = re.compile(r"([-+\d.,e]| to )+")


@dataclass(frozen=True, eq=False)
class Features:
    sets: csr_array  # items × distinct (feature, value)
    feature_of_set_column: list[str]
    # Items × outcomes. An outcome is one value of a variable; "absent" and "no" have no column.
    outcomes: csr_array
    labels: list[tuple[str, str]]  # each outcome's feature and value
    variable_of_outcome: Indices
    # Per outcome. Ids, and numbers or ranges of them, mean nothing to a customer.
    reads_well: Mask

    @property
    def exist(self) -> bool:
        return bool(self.sets.nnz)

    @cached_property
    def shares(self) -> Floats:
        """Per outcome, the share of the items that have it."""
        items, count = self.outcomes.shape
        return np.asarray(np.bincount(self.outcomes.indices, minlength=count) / items)

    @property
    def values_per_variable(self) -> Indices:
        """How many values each variable takes over all items, "absent" among them."""
        items_with_one = np.bincount(self.variable_of_outcome, self.outcomes.sum(axis=0, dtype=np.int64))
        counts: Indices = np.bincount(self.variable_of_outcome) + (items_with_one < self.outcomes.shape[0])
        return counts


def build_features(
    items: Indices, features: pa.ChunkedArray, values: pa.ChunkedArray, count: int
) -> Features:
    feature_names, feature_of_row = number(features)
    value_names, value_of_row = number(values)
    pairs, pair_of_row = np.unique(
        feature_of_row.astype(np.int64) * len(value_names) + value_of_row, return_inverse=True
    )
    feature_of_pair, value_of_pair = np.divmod(pairs, max(len(value_names), 1))
    sets = pattern(items, pair_of_row, (count, len(pairs)))
    by_pair = sets.tocsc()
    bounds = np.searchsorted(feature_of_pair, np.arange(len(feature_names) + 1))

    labels: list[tuple[str, str]] = []
    variables: list[int] = []
    outcome_of_pair = np.empty(len(pairs), np.int32)
    for feature, start, stop in zip(feature_names.to_pylist(), bounds, bounds[1:], strict=False):
        holders = by_pair.indices[by_pair.indptr[start] : by_pair.indptr[stop]]
        is_multiple = len(np.unique(holders)) < len(holders)
        texts = value_names.take(value_of_pair[start:stop])
        if not is_multiple and not _NAMES_THINGS.search(feature):
            texts = _bin_numbers(texts, np.diff(by_pair.indptr[start : stop + 1]))
        outcomes, outcome_of_text = number(pa.chunked_array([texts]))
        outcome_of_pair[start:stop] = len(labels) + outcome_of_text
        labels += [(feature, value) for value in outcomes.to_pylist()]
        first = variables[-1] + 1 if variables else 0
        variables += range(first, first + len(outcomes)) if is_multiple else [first] * len(outcomes)
    return Features(
        sets=sets,
        feature_of_set_column=feature_names.take(feature_of_pair).to_pylist(),
        outcomes=pattern(items, outcome_of_pair[pair_of_row], (count, len(labels))),
        labels=labels,
        variable_of_outcome=np.array(variables, np.int32),
        reads_well=np.array(
            [not (_NAMES_THINGS.search(f) or _FIGURES.fullmatch(v)) for f, v in labels], bool
        ),
    )


def _bin_numbers(texts: pa.Array, item_counts: Indices) -> pa.Array:
    """Replace each number by its bin's range, if the feature is numeric. A stray "unknown" stays as it is."""
    is_number = np.asarray(pc.match_substring_regex(texts, _NUMBER))
    if is_number.sum() <= max(_MOST_UNBINNED, 0.9 * len(texts)):
        return texts
    numbers: Floats = np.asarray(texts.filter(is_number).cast(pa.float64()))
    shares = np.arange(1, _BINS) / _BINS
    edges = np.quantile(numbers, shares, weights=item_counts[is_number], method="inverted_cdf")
    bins = np.searchsorted(edges, numbers)
    ranges = {
        b: f"{numbers[bins == b].min():.10g} to {numbers[bins == b].max():.10g}" for b in np.unique(bins)
    }
    return pc.replace_with_mask(texts, pa.array(is_number), pa.array([ranges[b] for b in bins]))
