import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.similarity import engine
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.measures import MEASURES, Needs
from tests import oracle

SCALES = [
    st.integers(0, 10).map(lambda half_stars: half_stars / 2),
    st.sampled_from([-1.0, 1.0, None]),
    st.sampled_from([3.3, 4.3, 4.3000001, -0.1, 0.0, None]),
    st.floats(-1000, 1000).map(lambda value: round(value, 6)),
    st.integers(0, 3).map(lambda step: 1e9 + step),
]
matrices = st.sampled_from(SCALES).flatmap(
    lambda rating: st.lists(st.dictionaries(st.integers(0, 6), rating), min_size=1, max_size=9)
)


@pytest.fixture(autouse=True)
def _special_kernels(monkeypatch):
    """Matrices this small would all get the general one."""
    monkeypatch.setattr(engine, "_LEAST_WORK_TO_SPECIALISE", 0)


def to_matrix(rows):
    entries = [entry for row in rows for entry in sorted(row.items())]
    values = np.array([value for _, value in entries], float)
    columns = np.array([column for column, _ in entries], np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((values, columns, starts), shape=(len(rows), columns.max(initial=0) + 1))


def lists_of(found):
    entries = iter(zip(*(values.tolist() for values in found[2:]), strict=True))
    return [[next(entries) for _ in range(count)] for count in found.counts]


def assert_matches_oracle(rows, searches):
    results = AllPairs(to_matrix(rows), searches).block(np.arange(len(rows)))
    for search, found in zip(searches, results, strict=True):
        for own, ours in enumerate(lists_of(found)):
            expected = oracle.neighbors(dict(enumerate(rows)), own, *vars(search).values())
            assert np.ravel(ours) == pytest.approx(np.ravel(expected), abs=1e-9), (search, own)


@given(
    matrices,
    st.lists(st.sampled_from(list(MEASURES)), min_size=1, unique=True),
    st.sampled_from([None, 1, 3]),
    st.integers(1, 3),
    st.sampled_from([0, 2.5]),
)
@pytest.mark.parametrize("dense_share", [0, np.inf], ids=["scanning", "listing"])
def test_agrees_with_the_oracle(monkeypatch, dense_share, rows, measures, count, min_overlap, shrinkage):
    monkeypatch.setattr(engine, "_DENSE_SHARE", dict.fromkeys(Needs, dense_share))
    assert_matches_oracle(rows, [Search(measure, count, min_overlap, shrinkage) for measure in measures])


@pytest.mark.parametrize("measures", [["jaccard"], ["jaccard", "cosine"]])
@pytest.mark.parametrize(("rows", "columns"), [(300, 6), (4, 900)], ids=["many tiles", "full counters"])
def test_lanes_find_exactly_the_same(monkeypatch, measures, rows, columns):
    random = np.random.default_rng(2)
    matrix = random_array((rows, columns), density=0.8, format="csr", rng=random)
    matrix.data = random.choice([-15.75, 0, 0.25, 15.75, 15.75, 15.75], matrix.nnz)
    searches = [Search(measure, count, 2, 3) for measure in measures for count in (5, None)]
    expected = [lists_of(found) for found in AllPairs(matrix, searches).block(np.arange(rows))]

    monkeypatch.setattr(engine, "_LEAST_WORK_FOR_LANES", 0)
    monkeypatch.setattr(engine, "_LANE_COSTS", (0, 0))
    monkeypatch.delattr(engine, "find_by_columns")
    blocks = list(AllPairs(matrix, searches).run(Compute(threads=2, memory_limit=10**9)))
    assert [[own for b in blocks for own in lists_of(b[n])] for n in range(len(searches))] == expected


@pytest.mark.parametrize("constant", [[4.3] * 5, [3.3] * 3])
def test_a_constant_side_gives_pearson_zero_despite_rounding(constant):
    rows = [dict(enumerate(constant)), dict(enumerate([1.0, 2, 3, 4, 5]))]
    (found,) = AllPairs(to_matrix(rows), [Search("pearson", None)]).block(np.arange(2))
    assert found.similarities.tolist() == [0, 0]


def test_near_twins_keep_their_distance():
    first = dict(enumerate([4.1, 3.7, 2.9, 4.9, 1.3]))
    assert_matches_oracle([first, first | {0: 4.1 + 1e-8}, first], [Search("euclidean", 2)])


def test_whole_numbers_too_large_for_single_precision_stay_exact():
    rows = [{0: 4097.0, 1: 4099.0, 2: 4098.0}, {0: 4098.0, 1: 4099.0, 2: 4101.0}]
    assert_matches_oracle(rows, [Search(measure, None) for measure in MEASURES])


@pytest.mark.parametrize("measures", [["jaccard"], ["cosine"], list(MEASURES)])
def test_tiles_blocks_and_threads_change_nothing(monkeypatch, measures):
    random = np.random.default_rng(1)
    matrix = random_array((700, 30), density=0.15, format="csr", rng=random)
    matrix.data = np.ceil(matrix.data * 5)
    searches = [Search(measure, 7, 1, 3) for measure in measures]
    at_once = [lists_of(found) for found in AllPairs(matrix, searches).block(np.arange(700))]
    rows = {
        n: dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for n, row in enumerate(matrix)
    }
    for search, found in zip(searches, at_once, strict=True):
        expected = oracle.neighbors(rows, 5, *vars(search).values())
        assert np.ravel(found[5]) == pytest.approx(np.ravel(expected), abs=1e-9)

    monkeypatch.setattr(engine, "_TILE_BYTES", 1000)
    monkeypatch.setattr(engine, "_SHORTEST_RUN", 1)
    for dense_share in (0, 0.1, 0.7, np.inf):
        monkeypatch.setattr(engine, "_DENSE_SHARE", dict.fromkeys(Needs, dense_share))
        monkeypatch.setattr(engine, "_STEPS_PER_HEAP_PLACE", np.inf)
        blocks = list(AllPairs(matrix, searches).run(Compute(threads=3, memory_limit=10**6)))
        assert len(blocks) > 20
        assert [[own for b in blocks for own in lists_of(b[n])] for n in range(len(searches))] == at_once


@pytest.mark.parametrize("way", ["scanning", "listing", "lanes"])
@pytest.mark.parametrize("step", [1, 0.3])
def test_meeting_each_pair_once_finds_the_same(monkeypatch, way, step):
    random = np.random.default_rng(3)
    matrix = random_array((2100, 12), density=0.3, format="csr", rng=random)
    matrix.data = np.ceil(matrix.data * 5) * step
    measures = ["jaccard", "cosine"] if way == "lanes" else list(MEASURES)
    searches, eligible = [Search(measure, 4, 2, 3) for measure in measures], random.random(2100) < 0.8
    expected = AllPairs(matrix, searches, eligible).block(np.arange(2100))

    monkeypatch.setattr(engine, "_TILE_BYTES", 500)
    monkeypatch.setattr(engine, "_SHORTEST_RUN", 1)
    monkeypatch.setattr(engine, "_STEPS_PER_HEAP_PLACE", 0)
    monkeypatch.setattr(engine, "_NARROWEST_BAND", 0)
    monkeypatch.setattr(engine, "_DENSE_SHARE", dict.fromkeys(Needs, np.inf if way == "listing" else 0))
    monkeypatch.setattr(engine, "_LEAST_WORK_FOR_LANES", 0 if way == "lanes" else np.inf)
    monkeypatch.setattr(engine, "_LANE_COSTS", (0, 0))
    monkeypatch.delattr(AllPairs, "block")
    blocks = list(AllPairs(matrix, searches, eligible).run(Compute(threads=2, memory_limit=10**9)))
    for whole, parts in zip(expected, zip(*blocks, strict=True), strict=True):
        for wanted, found in zip(whole, zip(*parts, strict=True), strict=True):
            np.testing.assert_allclose(np.concatenate(found), wanted, atol=1e-12)


@given(matrices, st.sampled_from(list(MEASURES)))
def test_the_general_kernel_agrees_with_the_oracle(monkeypatch, rows, measure):
    monkeypatch.setattr(engine, "_LEAST_WORK_TO_SPECIALISE", np.inf)
    assert_matches_oracle(rows, [Search(measure, 3, 1, 2.5)])


def test_long_rows_do_not_overflow_their_sums():
    random = np.random.default_rng(4)
    rows = [dict(enumerate(random.choice([-18.0, 17, 18, 18], 900).tolist())) for _ in range(3)]
    assert_matches_oracle([*rows, {0: 18.0, 5: 1.0}], [Search(measure, 3) for measure in MEASURES])
    assert_matches_oracle(rows, [Search("cosine", 3)])


def test_only_eligible_rows_become_neighbours_and_the_list_stays_full():
    rows = [{0: 1.0, 1: 1.0}, {0: 1.0, 1: 1.0}, {0: 1.0}]
    search = AllPairs(to_matrix(rows), [Search("jaccard", 1)], eligible=np.array([True, False, True]))
    assert search.block(np.arange(3))[0].others.tolist() == [2, 0, 0]


def test_many_rows_with_little_overlap_take_little_room():
    users = np.repeat(np.arange(100_000), 2)
    matrix = csr_array((np.ones(len(users)), (users, users // 2 * 2 + np.tile([0, 1], 100_000))))
    search = AllPairs(matrix, [Search("euclidean", None)])
    assert search.most_neighbors(np.arange(100_000)).sum() <= len(users)
    assert sum(len(found.others) for (found,) in search.run(Compute(2, 10**9))) == 100_000
