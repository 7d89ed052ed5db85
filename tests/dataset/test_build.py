from itertools import permutations

import numpy as np
import pytest

from nightrec.pipeline.dataset.scale import Scale
from nightrec.pipeline.errors import NightrecError
from tests.site import dataset


@pytest.mark.parametrize(
    ("rivals", "winner"),
    [
        ([(1.0, 100.0), (None, 200.0)], 1),
        ([(5.0, 100.0), (2.0, 300.0), (4.0, None)], 2),
        ([(2.0, 100.0), (0.0, 100.0), (3.0, 100.0)], 3),
        ([(-1.0, None), (None, None)], -1),
    ],
)
def test_one_rating_stands_whatever_the_order(rivals, winner):
    for order in permutations([*(("a", "x", *rival) for rival in rivals), ("b", "x", 9.0, None)]):
        data, _, findings = dataset(order)
        assert data.ratings.data.tolist() == [winner, 9]
        assert findings.skipped.get("duplicate ratings", 0) == sum(each[0] is not None for each in rivals) - 1


def test_ids_are_numbered_bytewise():
    _, names, _ = dataset([("a", item, 1.0) for item in ("é", "b", "7", "007", "B", "10")])
    assert names.items.to_pylist() == ["007", "10", "7", "B", "b", "é"]


def test_a_zero_is_a_rating_and_a_purchase_is_a_like():
    data, _, findings = dataset("a: x0 y10 z")
    assert data.ratings.nnz == 3
    assert data.liked.tolist() == [False, True, True]
    assert findings.notes == [
        "A rating of 8 or more counts as a like: the top quarter of a scale that ends at 10."
    ]


def test_what_is_left_out_is_counted():
    data, names, findings = dataset(
        [("a", "x", 1.0), ("a", "gone", 1.0), (None, "x", 1.0)],
        features=[("x", "f", "1"), ("x", "g", None), ("stranger", "f", "1")],
        items=[("x", "Ex", "true"), ("y", None, "0")],
        exclusions=[("a", "y"), ("nobody", "x")],
    )
    assert names.titles.to_pylist() == ["gone", "Ex", "y"]
    assert data.listable.tolist() == [False, True, False]
    assert list(findings.skipped.values()) == [1] * 6


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"ratings": []}, "no ratings"),
        ({"ratings": [("a", "x", np.inf)]}, "Most ratings cannot be read"),
        ({"ratings": [("a", "x", 1e13)]}, "Most ratings cannot be read"),
        ({"ratings": [("a", "x", 1.0, np.inf)]}, "Most times cannot be read"),
        ({"ratings": "a: x1", "features": [("X-1", "f", "v")]}, r"\['X-1'\].*\['x'\]"),
        ({"ratings": "a: x1", "items": [("X-1", None, "1")]}, r"\['X-1'\].*\['x'\]"),
        ({"ratings": "a: x1", "items": [("x", None, "0")]}, "No item is available"),
    ],
)
def test_bad_input_is_named(inputs, message):
    with pytest.raises(NightrecError, match=message):
        dataset(**inputs)


def test_one_odd_rating_or_time_does_not_cost_the_night():
    data, _, findings = dataset(
        [("a", "x", 5.0, 1.6e9), ("a", "y", np.inf, 1.6e9), ("b", "x", 1.0, np.inf), ("b", "y", 2.0, 1.7e9)]
    )
    assert data.ratings.data.tolist() == [5, 1, 2]
    assert findings.skipped == {"ratings that cannot be read": 1, "times that cannot be read": 1}


def test_many_numbers_are_binned_unless_they_name_things():
    rows = [(str(n), feature, str(n)) for n in range(1, 21) for feature in ("price", "brand_id")]
    data, _, _ = dataset([("a", "1", 1.0)], [*rows, ("21", "price", "unknown")])
    prices = {value for feature, value in data.features.labels if feature == "price"}
    assert prices == {"1 to 4", "5 to 8", "9 to 12", "13 to 16", "17 to 20", "unknown"}
    assert data.features.values_per_variable.tolist() == [20 + 1, 6]


def test_stars_in_single_precision_are_compared_exactly():
    data, _, _ = dataset("a: x4 y5 z0", liked_from=4.00000001)
    assert data.ratings.dtype == np.float32
    assert data.liked.tolist() == [False, True, False]
    assert Scale(1, 5e-324, False).tolerates(data.ratings.data).tolist() == [True, True, False]
