"""Our numeric code beside other libraries': the same matrix in memory, the same threads, the same answers."""

import statistics
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import similaripy
import surprise
from implicit.nearest_neighbours import CosineRecommender, ItemItemRecommender, NearestNeighboursScorer
from scipy.sparse import csr_array, csr_matrix
from sklearn.naive_bayes import BernoulliNB
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

from benchmarks.data import features_table, genres
from benchmarks.nights import TEXTBOOK_NIGHT, shop
from benchmarks.timing import Timing, heading, race, row
from nightrec.pipeline.arrays import entry_rows, ranks_within, with_values
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.features import build_features
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.ordering import Rows, put_in_order
from nightrec.pipeline.dataset.scale import Scale
from nightrec.pipeline.models.item_knn import ItemKnn
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.models.naive_bayes import NaiveBayes
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.settings import NaiveBayesSettings
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.neighbors import neighbor_matrix

NEIGHBORS, TOP_K, SAMPLED_USERS = 50, 10, 200
WORK_FOR_A_HEAT = 2e10
DEFAULT_PAIRS = {
    "NIGHTREC_SIMILARITY__MEASURES": '["euclidean", "pearson", "jaccard"]',
    "NIGHTREC_SIMILARITY__BETWEEN": '["users"]',
    "NIGHTREC_SIMILARITY__SHRINKAGE": "25",
}
type Matrices = Mapping[str, Callable[[], csr_array]]

warnings.filterwarnings("ignore", module="implicit")  # it warns of a conversion that it makes itself


def our_neighbors(matrix: Any, measure: str, compute: Compute) -> csr_array:
    blocks = AllPairs(matrix, [Search(measure, NEIGHBORS)]).run(compute)
    return neighbor_matrix((found for (found,) in blocks), matrix.shape[0])


def pairs(matrices: Matrices, compute: Compute) -> None:
    heading(
        f"Top {NEIGHBORS} neighbours", "Data", "Between", "Measure", "nightrec", "Peers", "Ratio", "Rounds"
    )
    ratios = []
    for name, load in matrices.items():
        ratings = load()
        for side, matrix in (("items", ratings.T), ("users", ratings)):
            for measure in ("jaccard", "cosine"):
                ours = partial(our_neighbors, matrix, measure, compute)
                AllPairs(matrix, [Search(measure, 1)]).block(np.arange(1))  # loads the compiled kernel
                timings = race({"nightrec": ours, **_finalists(matrix, measure, compute.threads)})
                expected = _best_values(timings["nightrec"].answer, NEIGHBORS)
                for timing in timings.values():
                    found = timing.answer.tocoo()
                    found.data[found.row == found.col] = 0  # the peers list a row as its own neighbour
                    np.testing.assert_allclose(_best_values(found, NEIGHBORS), expected, atol=1e-4)
                ratio = _report(timings, name, side, measure)
                ratios += [ratio] * (ratings.nnz > 900_000)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nFrom 1M ratings up: geometric mean {mean:.1f}x, least {min(ratios):.1f}x")


def _finalists(matrix: Any, measure: str, threads: int) -> dict[str, Callable[[], Any]]:
    """Where one round takes a peer minutes, only the winner of a heat on a fifth of the rows runs."""
    peers = _neighbor_peers(matrix, measure, threads)
    if len(peers) == 1 or (np.diff(matrix.tocsc().indptr) ** 2.0).sum() < WORK_FOR_A_HEAT:
        return peers
    heat = race(_neighbor_peers(matrix[::5], measure, threads))
    winner = min(heat, key=lambda name: heat[name].median)
    return {winner: peers[winner]}


def _neighbor_peers(matrix: Any, measure: str, threads: int) -> dict[str, Callable[[], Any]]:
    """Only similaripy has Jaccard."""
    by_row, by_column, count = csr_matrix(matrix), csr_matrix(matrix.T), NEIGHBORS + 1
    options = {"k": count, "verbose": False, "num_threads": threads}
    if measure == "jaccard":
        return {"similaripy": lambda: similaripy.jaccard(by_row, binary=True, **options)}

    def with_implicit() -> Any:
        model = CosineRecommender(K=count, num_threads=threads)
        model.fit(by_column, show_progress=False)
        return model.similarity

    def with_sparse_dot_topn() -> Any:
        unit = normalize(by_row)
        return sp_matmul_topn(unit, unit.T.tocsr(), count, n_threads=threads)

    return {
        "similaripy": lambda: similaripy.cosine(by_row, **options),
        "implicit": with_implicit,
        "sparse_dot_topn": with_sparse_dot_topn,
    }


def pairs_of_users(ratings: csr_array, compute: Compute) -> None:
    """The night's stage, with its three measures and its writing, beside one measure in memory."""
    heading("Pairs of users", "nightrec", "similaripy, Jaccard alone", "Ratio")
    with shop("SQLite", ratings) as site:
        site.night(**TEXTBOOK_NIGHT | DEFAULT_PAIRS)
        ours = site.stages()["similar users"]
    (theirs,) = race(_neighbor_peers(ratings, "jaccard", compute.threads)).values()
    row(f"{ours:.3g} s", theirs, f"{theirs.median / ours:.1f}x")


def pearson(matrices: Matrices, compute: Compute) -> None:
    heading("Pearson between items", "Data", "nightrec", "Peer", "Ratio", "Rounds")
    for name, load in matrices.items():
        _pearson(name, load(), compute)


def _pearson(name: str, ratings: csr_array, compute: Compute) -> None:
    histories = {
        user: list(zip(own.indices.tolist(), own.data.tolist(), strict=True))
        for user, own in enumerate(ratings)
    }

    def with_surprise() -> Any:
        similarities = surprise.similarities.pearson(ratings.shape[1], histories, 1)
        np.fill_diagonal(similarities, 0)
        return -np.sort(np.partition(-similarities, NEIGHBORS)[:, :NEIGHBORS])

    ours = partial(our_neighbors, ratings.T, "pearson", compute)
    ours()
    timings = race({"nightrec": ours, "Surprise": with_surprise})
    expected = timings["Surprise"].answer.clip(0)
    np.testing.assert_allclose(_best_values(timings["nightrec"].answer, NEIGHBORS), expected, atol=1e-9)
    _report(timings, name)


def lists(matrices: Matrices, compute: Compute) -> None:
    heading(f"Top {TOP_K} for every user", "Data", "Model", "nightrec", "Peers", "Ratio", "Rounds")
    for name, load in matrices.items():
        data = _dataset(load())
        _item_knn(name, data, compute)
        _naive_bayes(name, data, compute)


def _item_knn(name: str, data: Dataset, compute: Compute) -> None:
    neighbors = our_neighbors(data.ratings.T, "jaccard", compute)
    likes, seen, weights = csr_matrix(data.likes), csr_matrix(data.seen), csr_matrix(neighbors, copy=True)
    single = weights.astype(np.float32)
    options = {"k": TOP_K, "filter_cols": seen, "verbose": False, "num_threads": compute.threads}

    library = ItemItemRecommender()
    library.similarity, library.scorer = weights, NearestNeighboursScorer(weights)
    # A dislike weighs 0, and is hidden like any other stored entry.
    histories = csr_matrix(with_values(data.ratings, data.liked.astype(np.float64)))

    def with_implicit() -> Any:
        return library.recommend(np.arange(data.user_count), histories, N=TOP_K)[1].clip(0)

    context = Context(History(data), compute, csr_array((0, 0)), neighbors={"item_knn": neighbors})
    ours = partial(_our_lists, lambda: ItemKnn(context, Search("jaccard", NEIGHBORS)), data, compute)
    ours()
    timings = race(
        {
            "nightrec": ours,
            "similaripy": lambda: similaripy.dot_product(likes, single, **options),
            "implicit": with_implicit,
        }
    )
    np.testing.assert_allclose(
        _best_values(timings["similaripy"].answer, TOP_K), timings["nightrec"].answer, atol=1e-4
    )
    np.testing.assert_allclose(timings["implicit"].answer, timings["nightrec"].answer, atol=1e-9)
    _report(timings, name, "item_knn")


def _naive_bayes(name: str, data: Dataset, compute: Compute) -> None:
    has, sample = (
        genres(data.item_count).astype(float),
        np.arange(SAMPLED_USERS) * (data.user_count // SAMPLED_USERS),
    )

    def with_scikit_learn() -> Any:
        best = []
        for user in sample:
            own = slice(*data.ratings.indptr[user : user + 2])
            items, liked = data.ratings.indices[own], data.liked[own]
            scores = np.zeros(data.item_count)
            if len(items):
                prior = (np.bincount(liked, minlength=2) + 1) / (len(items) + 2)
                model = BernoulliNB(binarize=None, class_prior=prior).partial_fit(
                    has[items], liked, [False, True]
                )
                scores = model.predict_proba(has)[:, 1]
                scores[items] = 0
            best.append(-np.sort(np.partition(-scores, TOP_K)[:TOP_K]))
        return np.array(best)

    ours = partial(
        _our_lists,
        lambda: NaiveBayes(
            Context(History(data), compute, csr_array((0, 0))), NaiveBayesSettings(threshold=0)
        ),
        data,
        compute,
    )
    ours()
    timings = race({"nightrec": ours, "scikit-learn, scaled": with_scikit_learn})
    peer = timings["scikit-learn, scaled"]
    comparable = np.diff(data.ratings.indptr)[sample] > 0
    np.testing.assert_allclose(
        peer.answer[comparable], timings["nightrec"].answer[sample][comparable], atol=1e-9
    )
    peer.seconds = [seconds * data.user_count / SAMPLED_USERS for seconds in peer.seconds]
    _report(timings, name, "naive_bayes")


def _our_lists(fit: Callable[[], Model], data: Dataset, compute: Compute) -> np.ndarray:
    model, rules = fit(), Rules.of(data)
    blocks = compute.split(np.arange(data.user_count, dtype=np.int32), model.bytes_per_user)
    return np.vstack(list(compute.map(lambda users: model.scores(users).best(TOP_K, rules).scores, blocks)))


def _dataset(ratings: csr_array) -> Dataset:
    rows, items = features_table(ratings.shape[1]), ratings.shape[1]
    features = build_features(
        rows["item_id"].cast(pa.int32()).to_numpy(), rows["feature"], rows["value"], items
    )
    users, scale = entry_rows(ratings), Scale(0.75 * ratings.data.max(), 0, are_counts=False)
    log = put_in_order(
        Rows(users, ratings.indices, np.zeros(len(users), np.int8), ratings.data, None, None),
        ratings.shape[0],
    )
    every = np.ones(items, bool)
    return Dataset(log, scale, features, csr_array((items, 0)), False, every, every, csr_array(ratings.shape))


def _best_values(matrix: Any, count: int) -> np.ndarray:
    """Each row's largest values. Libraries break ties differently, so values are compared and not ids."""
    matrix = csr_array(matrix)
    rows, ranks = entry_rows(matrix), ranks_within(np.diff(matrix.indptr))
    table = np.zeros((matrix.shape[0], max(count, ranks.max())))
    table[rows, ranks - 1] = matrix.data
    return -np.sort(-table)[:, :count]


def _report(timings: dict[str, Timing], *labels: str) -> float:
    ours = timings.pop("nightrec")
    ratio = min(timing.median for timing in timings.values()) / ours.median
    peers = "; ".join(f"{name} {timing}" for name, timing in timings.items())
    row(*labels, ours, peers, f"{ratio:.1f}x", len(ours.seconds))
    return ratio
