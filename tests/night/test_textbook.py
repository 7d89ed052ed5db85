"""The worked examples, through the real flow and into the published tables."""

import pytest

from tests import oracle
from tests.site import TEXTBOOK
from tests.textbook import CRITICS, EXERCISE_RATINGS, exercise_features


@pytest.fixture
def run_flow(site, prefect_server):
    from nightrec.flows.flow import nightly

    def run(**sections):
        site.configure(**sections)
        nightly(str(site.config))

    return run


def exactly(value):
    return pytest.approx(value, abs=1e-12)


def test_similarities(site, run_flow):
    pair = {"A": {"p": 3, "q": 1.5, "r": 3.5}, "B": {"p": 4, "q": 2, "r": 5}}
    tags = {"p": "DNN python chainer scikit-learn", "q": "python django flask pyenv"}
    site.fill(CRITICS | pair, item_features=[(item, "tag", t) for item in tags for t in tags[item].split()])
    run_flow(similarity=TEXTBOOK)
    assert site.similar("user", "Lisa Rose", "euclidean")["Gene Seymour"] == exactly(0.29429805508554946)
    assert site.similar("user", "Lisa Rose", "pearson")["Gene Seymour"] == exactly(0.39605901719066977)
    assert site.similar("user", "A", "euclidean") == {"B": exactly(0.3483314773547883)}
    assert site.similar("user", "A", "pearson") == {"B": exactly(0.9958705948858225)}
    assert site.similar("item", "p", "feature_jaccard") == {"q": exactly(1 / 7)}


@pytest.mark.parametrize("zeros", [True, False], ids=["zeros stored", "zeros left out"])
def test_naive_bayes(site, run_flow, zeros):
    site.fill(EXERCISE_RATINGS, item_features=exercise_features(zeros))
    query = (
        "SELECT item_id, score FROM nightrec_model_recommendations WHERE model = 'naive_bayes' ORDER BY rank"
    )
    run_flow(naive_bayes={"alpha": 1, "threshold": 0})
    scores = {"10": 0.9646054787625311, "12": 0.18936236007174223, "11": 0.05517691284650013}
    assert site.sql(query) == [(item, exactly(score)) for item, score in scores.items()]
    run_flow(naive_bayes={"alpha": 0, "threshold": 0})
    assert site.sql(query) == [("10", 1), ("11", 0), ("12", 0)]
    run_flow(recommendations={"top_k": 3})
    assert site.listed("user", "naive_bayes") == ["10"]


@pytest.mark.parametrize("stored", [1, 5, "all"])
def test_every_row_and_both_knn_lists_match_the_oracle(site, stored):
    measures = ["euclidean", "pearson", "jaccard", "cosine"]
    site.fill(CRITICS).run(
        ratings={"liked_from": 3},
        similarity={"measures": measures, "neighbors": stored, "min_overlap": 2, "shrinkage": 4},
        item_knn={"measure": "cosine", "neighbors": 4},
        user_knn={"measure": "pearson", "neighbors": 3},
    )
    films = {f: {c: own[f] for c, own in CRITICS.items() if f in own} for f in CRITICS["Lisa Rose"]}
    for kind, rows in (("user", CRITICS), ("item", films)):
        expected = [
            (measure, own, rank, other, exactly(score), exactly(value), overlap)
            for measure in sorted(measures)
            for own in sorted(rows)
            for rank, (other, score, value, overlap) in enumerate(
                oracle.neighbors(rows, own, measure, None if stored == "all" else stored, 2, 4), 1
            )
        ]
        assert sorted(site.sql(f"SELECT * FROM nightrec_similar_{kind}s")) == expected

    likes = {critic: [film for film, stars in own.items() if stars >= 3] for critic, own in CRITICS.items()}
    votes = {
        "item_knn": [
            e[:2] for film in likes["Toby"] for e in oracle.neighbors(films, film, "cosine", 4, 2, 4)
        ],
        "user_knn": [
            (f, e[1]) for e in oracle.neighbors(CRITICS, "Toby", "pearson", 3, 2, 4) for f in likes[e[0]]
        ],
    }
    for model, cast in votes.items():
        unseen = {film for film, _ in cast} - CRITICS["Toby"].keys()
        totals = {film: sum(score for voted, score in cast if voted == film) for film in unseen}
        query = (
            "SELECT item_id, score FROM nightrec_model_recommendations WHERE user_id = 'Toby' AND model = :m"
        )
        assert site.sql(f"{query} ORDER BY rank", m=model) == [
            (film, exactly(totals[film])) for film in sorted(totals, key=totals.get, reverse=True)
        ]
        assert totals
