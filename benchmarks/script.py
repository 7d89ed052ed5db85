"""What a competent engineer would write for the same tables: pandas, similaripy and vectorised NumPy.

python -m benchmarks.script URL
"""

import sqlite3
import sys

import numpy as np
import pandas as pd
import similaripy
from scipy.sparse import csr_matrix
from sqlalchemy import create_engine

NEIGHBORS, KNN_NEIGHBORS, TOP_K, LIKED_FROM, BLOCK = 20, 50, 10, 4, 500
TABLES = {
    "similar_items": "item_id text, measure text, rank int, other_item_id text, score float, "
    "PRIMARY KEY (item_id, measure, rank)",
    "model_recommendations": "user_id text, model text, rank int, item_id text, score float, "
    "PRIMARY KEY (user_id, model, rank)",
    "recommendations": "user_id text, rank int, item_id text, score float, model text, "
    "PRIMARY KEY (user_id, rank)",
}


def ranked(matrix, most):
    frame = pd.DataFrame({"own": matrix.row, "other": matrix.col, "score": matrix.data})
    frame = frame[frame.score > 0].sort_values(["own", "score"], ascending=[True, False])
    frame["rank"] = frame.groupby("own").cumcount() + 1
    return frame[frame["rank"] <= most]


def jaccard(matrix, most):
    found = similaripy.jaccard(matrix, k=most + 1, binary=True, verbose=False)
    found.data[found.row == found.col] = 0
    return ranked(found, most)


def naive_bayes(likes, seen, has):
    def log_terms(examples):
        size, yes = np.asarray(examples.sum(axis=1)), examples @ has
        log_yes, log_no = np.log((yes + 1) / (size + 2)), np.log((size - yes + 1) / (size + 2))
        return np.hstack([log_yes - log_no, log_no.sum(axis=1, keepdims=True) + np.log(size + 1)])

    weights, design = log_terms(likes) - log_terms(seen - likes), np.hstack([has, np.ones((len(has), 1))]).T
    frames = []
    for start in range(0, len(weights), BLOCK):
        odds = weights[start : start + BLOCK] @ design
        odds[seen[start : start + BLOCK].nonzero()] = -np.inf
        best = np.argpartition(odds, -TOP_K)[:, -TOP_K:]
        scores = 1 / (1 + np.exp(-np.take_along_axis(odds, best, axis=1)))
        frames.append((np.repeat(np.arange(start, start + len(best)), TOP_K), best.ravel(), scores.ravel()))
    own, other, scores = map(np.concatenate, zip(*frames, strict=True))
    return ranked(csr_matrix((scores * (scores >= 0.5), (own, other))).tocoo(), TOP_K)


def main(url):
    if url.startswith("sqlite:"):  # pandas is quicker on SQLite without SQLAlchemy
        database = sqlite3.connect(url.removeprefix("sqlite:///"))
        execute = database.execute
    else:
        database = create_engine(url.replace("postgresql:", "postgresql+psycopg:")).connect()
        execute = database.exec_driver_sql
    ratings = pd.read_sql("SELECT user_id, item_id, rating FROM nightrec_ratings", database)
    features = pd.read_sql("SELECT item_id, value FROM nightrec_item_features", database)
    (users, user_ids), (items, item_ids) = pd.factorize(ratings.user_id), pd.factorize(ratings.item_id)
    stars = csr_matrix((ratings.rating.to_numpy(np.float32), (users, items)))
    seen, likes = (stars > 0).astype(np.float32), (stars >= LIKED_FROM).astype(np.float32)
    has = np.zeros((len(item_ids), features.value.nunique()))
    has[item_ids.get_indexer(features.item_id), pd.factorize(features.value)[0]] = 1

    close = jaccard(seen.T.tocsr(), KNN_NEIGHBORS)
    weights = csr_matrix((close.score, (close.own, close.other)), shape=(len(item_ids),) * 2)
    knn = ranked(similaripy.dot_product(likes, weights, k=TOP_K, filter_cols=seen, verbose=False), TOP_K)
    similar = pd.concat(
        [
            close[close["rank"] <= NEIGHBORS].assign(measure="jaccard"),
            jaccard(csr_matrix(has), NEIGHBORS).assign(measure="feature_jaccard"),
        ]
    )
    knn, bayes = knn.assign(model="item_knn"), naive_bayes(likes, seen, has).assign(model="naive_bayes")
    results = {
        "similar_items": similar.assign(item_id=item_ids[similar.own], other_item_id=item_ids[similar.other]),
        **{
            name: frame.assign(user_id=user_ids[frame.own], item_id=item_ids[frame.other])
            for name, frame in (("model_recommendations", pd.concat([knn, bayes])), ("recommendations", knn))
        },
    }
    for name, frame in results.items():
        execute(f"DROP TABLE IF EXISTS script_{name}")
        execute(f"CREATE TABLE script_{name} ({TABLES[name]})")
        rows = frame.drop(columns=["own", "other"])
        rows.to_sql(f"script_{name}", database, if_exists="append", index=False, chunksize=100_000)
    database.commit()


if __name__ == "__main__":
    main(sys.argv[1])
