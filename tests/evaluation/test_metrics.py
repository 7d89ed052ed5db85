import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score, precision_score, recall_score

from nightrec.pipeline.evaluation.metrics import measure
from nightrec.pipeline.ranking.lists import Lists
from tests.site import dataset

ITEMS = 8
TRAIN = dataset("a: s t u v w x y z, b: s t, c: s, d: s")[0]
liked_and_order = st.tuples(st.sets(st.integers(0, ITEMS - 1), min_size=1), st.permutations(range(ITEMS)))


@given(st.lists(liked_and_order, min_size=1, max_size=4), st.integers(1, ITEMS))
def test_accuracy_agrees_with_scikit_learn(users, length):
    truth = np.array([[item in liked for item in range(ITEMS)] for liked, _ in users])
    orders = np.array([order for _, order in users])
    ranks = np.argsort(orders)
    lists = Lists.empty(np.arange(len(users)), length)._replace(items=orders[:, :length])
    lists.lengths[:] = length
    figures = measure(lists, csr_array(truth), TRAIN)
    assert figures["ndcg"] == pytest.approx(ndcg_score(truth, -ranks, k=length))
    assert figures["recall"] == pytest.approx(recall_score(truth, ranks < length, average="samples"))
    assert figures["precision"] == pytest.approx(precision_score(truth, ranks < length, average="samples"))


def test_empty_places_are_misses_and_count_for_neither_coverage_nor_novelty():
    truth = csr_array(np.tile(np.arange(ITEMS) == 0, (4, 1)))
    lists = Lists(np.array([1, 2]), np.array([[1, 0], [0, 0]]), np.zeros((2, 2)), np.array([2, 0]))
    expected = {"ndcg": 0.5 / np.log2(3), "recall": 0.5, "precision": 0.25, "coverage": 2 / 8, "novelty": 0.5}
    assert measure(lists, truth, TRAIN) == pytest.approx(expected)
