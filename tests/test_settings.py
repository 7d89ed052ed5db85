import pytest

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.settings import Settings, load_settings


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "nightrec.toml").write_text(text)
        return load_settings(tmp_path / "nightrec.toml")

    return load


def test_a_variable_overrides_one_key_of_the_file(load, monkeypatch):
    monkeypatch.setenv("NIGHTREC_SIMILARITY__BETWEEN", '["items"]')
    monkeypatch.setenv("NIGHTREC_SERVICE_HOST", "as Kubernetes sets it")
    similarity = load('[similarity]\nneighbors = "all"\nbetween = ["users"]').similarity
    assert (similarity.between, similarity.neighbors) == (("items",), "all")


def test_an_argument_overrides_one_variable(monkeypatch):
    for name, value in {
        "DATABASE_URL": "sqlite:///real.db",
        "RUNS__KEEP": "5",
        "RUNS__MAX_SHRINK": "0.5",
    }.items():
        monkeypatch.setenv(f"NIGHTREC_{name}", value)
    settings = Settings(database_url="sqlite:///trial.db", runs={"keep": 3})
    assert (Database.of(settings).path.name, settings.runs.keep, settings.runs.max_shrink) == (
        "trial.db",
        3,
        0.5,
    )


def test_a_mistyped_argument_is_named_without_its_value():
    with pytest.raises(NightrecError, match=r"did you mean database_url.* in the arguments") as failure:
        Settings(database_ulr="postgresql://u:hunter2@localhost/d")
    assert "hunter2" not in str(failure.value)


def test_a_relative_path_starts_from_the_file(load, tmp_path):
    assert Database.of(load('database_url = "sqlite:///data/a.db"')).path == tmp_path / "data/a.db"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[similarity]\nneighbours = 5",
            r"Unknown setting similarity.neighbours \(did you mean similarity.neighbors",
        ),
        ("top_k = 5", "did you mean recommendations.top_k"),
        ("[similarity]\nmeasures = ['manhattan']", "similarity.measures: 'manhattan' is not a measure"),
        ("[recommendations]\ntop_k = 0", "recommendations.top_k: .*greater"),
        ("[ratings]\nliked_from = 'high'", "ratings.liked_from"),
        ("[schedule]\ntimezone = 'Mars/Olympus'", "schedule.timezone"),
        ("database_ulr = 'postgresql://u:hunter2@localhost/d'", "did you mean database_url"),
        ("database_url = 'mysql://u:hunter2@localhost/d'", "neither a SQLite file nor Postgres"),
        ("database_url = 'postgresql://u:x@hunter2@localhost/d'", "%40"),
        ("database_url = 'u:hunter2@localhost'", "cannot be read"),
        ("database_schema = 'recs'", "Postgres only"),
        ("[sources", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_without_its_value(load, text, message):
    with pytest.raises(NightrecError, match=message) as failure:
        Database.of(load(text))
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    "name",
    ["NIGHTREC_DATABASE_ULR", "NIGHTREC_SIMILARTY__NEIGHBORS", "NIGHTREC_RUNS__KEPT", "NIGHTREC_RUNS_KEEP"],
)
def test_a_mistyped_variable_is_refused(load, monkeypatch, name):
    monkeypatch.setenv(name, "3")
    with pytest.raises(NightrecError, match="Unknown setting"):
        load("")


@pytest.mark.parametrize(
    ("shelves", "message"),
    [
        ({"sale": {"item": "SELECT 1"}}, "Unknown setting shelves.sale.item; a shelf takes items, users"),
        ({"sale": {"top_k": 0, "per": 1}}, "Setting shelves.sale.per: .* Setting shelves.sale.top_k: "),
        ({"a:b": {}}, "Setting shelves.a:b: a shelf needs a name, and one with no colon"),
        ({"": {}}, "a shelf needs a name"),
    ],
)
def test_a_mistyped_shelf_is_refused_by_name(shelves, message):
    with pytest.raises(NightrecError, match=message):
        Settings(shelves=shelves)


def test_a_shelfs_queries_stay_out_of_the_history():
    stored = Settings(shelves={"sale": {"items": "dblink('password=x')"}}).without_secrets()["shelves"][
        "sale"
    ]
    assert (stored["items"], stored["users"]) == ("set", None)
