"""`import nightrec`, and the examples of its page, from a folder with packages named like our subpackages."""

import json
import os
import subprocess
import sys

import pytest
from prefect import flow, get_client
from prefect.flow_engine import run_flow_sync
from prefect.flows import load_flow_from_entrypoint

import nightrec
from tests.flows.support import QUICK, Shop
from tests.test_docs import ROOT, blocks

*WITHOUT_PREFECT, OWN_FLOW, WORK_POOL = blocks(ROOT / "docs/python.md", "python")


def python(folder, code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shop(tmp_path, settings=QUICK)


def test_importing_is_light_changes_no_variable_and_leaves_the_users_packages_alone(shop, tmp_path):
    for module in ("flows/__init__.py", "migrations/__init__.py", "pipeline.py"):
        (tmp_path / module).parent.mkdir(exist_ok=True)
        (tmp_path / module).write_text("OWNER = 'user'")
    code = """
import os, sys
for name in [name for name in os.environ if name.startswith(("DO_NOT_TRACK", "KMP_"))]:
    del os.environ[name]
before = dict(os.environ)
import nightrec
assert not {"prefect", "pydantic", "numpy", "sqlalchemy"} & set(sys.modules)
from nightrec import *
print({name for name in {*os.environ, *before} if os.environ.get(name) != before.get(name)})
import flows, migrations, pipeline
print(flows.OWNER, migrations.OWNER, pipeline.OWNER)
"""
    assert python(tmp_path, code).splitlines() == ["set()", "user user user"]
    code = "import nightrec, sys; print(nightrec.run().run_id, 'prefect' in sys.modules)"
    assert python(tmp_path, code) == "1 False\n"


def test_the_examples_without_prefect(shop, capsys):
    names = {}
    for example in WITHOUT_PREFECT:
        exec(example, names)
    assert shop.execute("SELECT max(rank), count(*) FROM nightrec_recommendations") == [
        (5, names["result"].counts["written"]["recommendations"])
    ]
    assert shop.states() == ["published"]
    assert shop.execute("SELECT count(*) FROM nightrec_events") == [(3,)]
    assert shop.execute("SELECT title FROM nightrec_items WHERE item_id = 'pot'") == [("Teapot",)]
    assert "popular" in capsys.readouterr().out


def test_the_night_is_the_last_step_of_a_users_flow(shop, api):
    names = {"__name__": "example"}
    exec(OWN_FLOW, names)
    assert names["etl"]() == 1
    assert api.get(f"/flow_runs/{shop.prefect_run(1)}").json()["parent_task_run_id"]
    shop.execute("DELETE FROM nightrec_ratings")
    with pytest.raises(nightrec.NightrecError):
        names["etl"]()
    assert shop.states() == ["published", "failed"]


def test_a_work_pools_run_survives_a_blank_config_and_can_be_forced(shop, api, tmp_path, monkeypatch):
    api.post("/work_pools/", json={"name": "my-pool", "type": "process"})
    exec(WORK_POOL.replace("/srv/nightrec", str(tmp_path)), {})
    deployment = api.get("/deployments/name/nightrec/shop").json()
    monkeypatch.chdir(tmp_path.parent)

    def run(**parameters):
        with get_client(sync_client=True) as client:
            flow_run = client.create_flow_run_from_deployment(deployment["id"], parameters=parameters)
        nightly = load_flow_from_entrypoint(deployment["entrypoint"])
        return run_flow_sync(nightly, flow_run, flow_run.parameters, return_type="state")

    assert run(config=None).is_completed()
    shop.execute("DELETE FROM nightrec_ratings WHERE user_id > 'customer-2'")
    assert run().message.endswith("the run's `force` parameter in the UI.")
    assert run(force=True).is_completed()
    assert shop.states() == ["kept", "failed", "published"]


def test_settings_are_kept_out_of_prefect(api):
    settings = nightrec.Settings(
        database_url="postgresql://u:hunter2@localhost/d", sources={"ratings": "SELECT dblink('hunter2')"}
    )
    before = api.post("/flow_runs/count").json()
    with pytest.raises(nightrec.NightrecError, match="takes the path"):
        nightrec.nightly(config=settings)
    assert api.post("/flow_runs/count").json() == before

    state = flow(lambda settings: None, name="theirs")(settings, return_state=True)
    stored = api.get(f"/flow_runs/{state.state_details.flow_run_id}").json()["parameters"]
    assert "hunter2" not in json.dumps(stored)
    assert stored["settings"]["sources"]["ratings"] == "set"
