"""Generated ratings with a long tail, and tastes for the models to find."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import block_array, csr_array

from nightrec.pipeline.dataset.ids import number
from nightrec.pipeline.loader import read

GENRES = 20
_FIRST_TIME, _SPAN = 1_600_000_000, 3 * 365 * 86_400


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    ratings: int
    top_share: float  # of the users, who rated the most rated item
    seed: int = 0


SHAPES = {
    "0.7m": Shape(6_000, 3_700, 700_000, 0.5),
    "1m": Shape(70_000, 10_000, 1_000_000, 0.5),
    "1m-dense": Shape(7_000, 4_000, 1_000_000, 0.5),
    "3m": Shape(21_000, 10_000, 3_000_000, 0.5),
    "10m": Shape(70_000, 10_000, 10_000_000, 0.5),
    "30m": Shape(210_000, 10_000, 30_000_000, 0.5),
    "wide": Shape(300_000, 100_000, 9_000_000, 0.1),
    "tall": Shape(25_000, 100, 1_000_000, 0.9),
    "unseen": Shape(40_000, 25_000, 4_000_000, 0.3, seed=7),
}


def generate(shape: Shape) -> csr_array:
    """Users × items, in half stars. Popularity follows Zipf-Mandelbrot, and activity is log-normal."""
    random = np.random.default_rng(shape.seed)
    activity = random.lognormal(0, 1, shape.users)
    taste = random.integers(GENRES, size=shape.users)
    raters = random.permutation(_raters_per_item(shape))
    # Each genre's items draw their raters from the same weights, in which its fans count five times.
    weights = [np.cumsum(activity * np.where(taste == genre, 5, 1)) for genre in range(GENRES)]
    columns = [_draw(random, weights[item % GENRES], count) for item, count in enumerate(raters)]
    users, items = np.concatenate(columns), np.repeat(np.arange(shape.items, dtype=np.int32), raters)
    stars = 3.4 + random.normal(0, 0.4, shape.users)[users] + random.normal(0, 0.4, shape.items)[items]
    stars += 0.7 * (taste[users] == items % GENRES) + random.normal(0, 0.8, len(users))
    stars = (np.rint(stars * 2) / 2).clip(0.5, 5).astype(np.float32)
    return csr_array((stars, (users, items)), shape=(shape.users, shape.items))


def read_real(file: Path) -> csr_array:
    rows = read("ratings", file)[1].tables["ratings"]
    users, items = (number(rows[name].cast(pa.string()))[1] for name in ("user_id", "item_id"))
    values = rows["rating"].fill_null(1).to_numpy().astype(np.float32)
    # The peers take a rating of 0 for no rating, so such a scale is moved up by one.
    return csr_array((values + (values.min() == 0), (users, items)))


def with_robot_and_hit(ratings: csr_array) -> csr_array:
    """Add a user who rated everything, and an item that everyone rated."""
    users, items = ratings.shape
    blocks = [[ratings, np.full((users, 1), 4)], [np.full((1, items), 3), [[5]]]]
    return block_array(blocks, format="csr", dtype=np.float32)


def ratings_table(matrix: csr_array) -> pa.Table:
    entries = matrix.tocoo()
    seconds = _FIRST_TIME + np.random.default_rng(0).integers(_SPAN, size=matrix.nnz)
    return pa.table(
        {
            "user_id": pa.array(entries.row).cast(pa.string()),
            "item_id": pa.array(entries.col).cast(pa.string()),
            "rating": entries.data.astype(np.float64),
            "rated_at": pa.array(seconds, pa.timestamp("s", "UTC")),
        }
    )


def events_table(matrix: csr_array) -> pa.Table:
    """An event for each rating, in orders of about ten. Half are views, and a fifth are repeats."""
    random, entries = np.random.default_rng(0), matrix.tocoo()
    sizes = np.diff(matrix.indptr)[entries.row]
    another = matrix.indices[matrix.indptr[entries.row] + random.integers(sizes)]
    items = np.where(random.random(matrix.nnz) < 0.2, another, entries.col)
    visits = entries.row * np.int64(10_000) + random.integers(1 + sizes // 20)
    is_view = random.random(matrix.nnz) < 0.5
    return pa.table(
        {
            "user_id": pa.array(entries.row).cast(pa.string()),
            "item_id": pa.array(items).cast(pa.string()),
            "kind": pa.array(["purchase", "view"]).take(is_view.astype(np.int8)),
            "occurred_at": pa.array(_FIRST_TIME + visits * 2_654_435_761 % _SPAN, pa.timestamp("s", "UTC")),
            "order_id": pa.array(visits, mask=is_view).cast(pa.string()),
        }
    )


def items_table(items: int, words: int = 100) -> pa.Table:
    """Words follow Zipf's law, and a third of an item's are typical of its genre."""
    random, vocabulary = np.random.default_rng(0), 50_000
    chosen = (vocabulary ** random.random((items, words))).astype(np.int64)
    chosen += (np.arange(items) % GENRES * 1000)[:, None] * (random.random(chosen.shape) < 1 / 3)
    texts = pa.FixedSizeListArray.from_arrays(
        pc.binary_join_element_wise("w", pa.array(chosen.ravel()).cast(pa.string()), ""), words
    )
    descriptions = pc.binary_join(texts.cast(pa.list_(pa.string())), " ")
    return pa.table({"item_id": np.arange(items).astype(str), "description": descriptions})


def genres(items: int) -> np.ndarray:
    """Items × genres: the one whose fans favour the item, and about two more."""
    has = np.random.default_rng(0).random((items, GENRES)) < 0.1
    has[np.arange(items), np.arange(items) % GENRES] = True
    return has


def features_table(items: int) -> pa.Table:
    item, genre = np.nonzero(genres(items))
    values = [f"genre {number}" for number in genre]
    return pa.table({"item_id": item.astype(str), "feature": ["genre"] * len(item), "value": values})


def _raters_per_item(shape: Shape) -> np.ndarray:
    low, high = 0.01, 1e7
    for _ in range(60):
        offset = (low * high) ** 0.5
        raters = shape.top_share * shape.users * offset / (offset + np.arange(shape.items))
        low, high = (offset, high) if raters.sum() < shape.ratings else (low, offset)
    return np.rint(raters).clip(1).astype(np.int64)


def _draw(random: np.random.Generator, cumulative: np.ndarray, count: int) -> np.ndarray:
    """`count` different users."""
    if count > len(cumulative) / 20:
        clocks = random.exponential(size=len(cumulative)) / np.diff(cumulative, prepend=0)
        return np.argpartition(clocks, count - 1)[:count].astype(np.int32)
    drawn = np.empty(0, np.int64)
    while len(drawn) < count:
        drawn = np.union1d(drawn, cumulative.searchsorted(random.random(count - len(drawn)) * cumulative[-1]))
    return drawn.astype(np.int32)
