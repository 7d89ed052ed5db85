"""What a run tells Prefect, the terminal and the people on call; and what it never tells them."""

import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from prefect import flow
from prefect.blocks.notifications import MattermostWebhook
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from sqlalchemy import make_url

from nightrec.flows import stages, tasks
from nightrec.flows.cli.run import run_night
from nightrec.pipeline.db import results
from nightrec.pipeline.db.runs import recent_runs
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError
from tests.flows.support import ON_CALL, QUICK, Shop, nightrec, own_environment, wait_until
from tests.postgres import free_port

pytestmark = pytest.mark.usefixtures("prefect_server")


def of_run(api, kind, flow_run):
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    by_run = {kind: {"flow_run_id": {"any_": [str(flow_run)]}}}
    return api.post(f"/{kind}/filter", json=by_run).json()


def test_a_run_shows_its_stages_and_notes_and_the_terminal_no_log_stream(tmp_path, api):
    shop = Shop(tmp_path)
    result = nightrec("run", cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Published run 1: 400 recommendations for 40 users, from 320 ratings")
    stage_names = list(recent_runs(shop.database, 1)[0]["timings"])
    lines = [line for line in result.stderr.splitlines() if "Compiling" not in line]
    assert [line.rsplit(maxsplit=2)[0].strip() for line in lines] == stage_names
    flow_run = shop.prefect_run(1)

    def completed():
        return {
            task["name"] for task in of_run(api, "task_runs", flow_run) if task["state_name"] == "Completed"
        }

    wait_until(lambda: completed() == set(stage_names), "the task runs")
    assert any("counts as a like" in log["message"] for log in of_run(api, "logs", flow_run))
    assert not (tmp_path / ".nightrec").exists(), "the user's own server was configured"


def test_a_failed_run_says_why_in_one_sentence_and_notifies(tmp_path, api, alerts):
    shop = Shop(tmp_path, settings=f"{QUICK}\n{ON_CALL}")
    run_night(shop.config)
    assert alerts == []
    shop.execute("DELETE FROM nightrec_ratings WHERE user_id > 'customer-2'")

    with pytest.raises(NightrecError, match="--force") as failure:
        run_night(shop.config)

    flow_run = shop.prefect_run(2)
    state = api.get(f"/flow_runs/{flow_run}").json()["state"]
    assert (state["type"], state["message"]) == ("FAILED", str(failure.value))
    assert not any("Traceback" in log["message"] for log in of_run(api, "logs", flow_run))
    [notification] = alerts
    assert notification["text"].startswith(str(failure.value))
    assert notification["text"].endswith(flow_run)
    run_night(shop.config, force=True)
    assert shop.states() == ["kept", "failed", "published"]


def test_an_alert_that_is_not_delivered_is_a_warning_in_the_log_and_in_status(tmp_path, api, webhook):
    url, received = webhook
    # Prefect's Apprise blocks, such as this one, are silent about a failure unless they are asked.
    MattermostWebhook(hostname="127.0.0.1", port=urlsplit(url).port, token="gone").save(
        "gone", overwrite=True
    )
    shop = Shop(tmp_path, settings=f'{QUICK}\nschedule.notify_block = "mattermost-webhook/gone"')
    shop.execute("DELETE FROM nightrec_ratings")
    with pytest.raises(NightrecError):
        run_night(shop.config)

    warning = "The alert was not delivered. Check the block mattermost-webhook/gone (NotificationError)."
    assert len(received) == 1
    assert warning in [log["message"] for log in of_run(api, "logs", shop.prefect_run(1))]
    assert f"Warning at run 1: {warning}" in shop.command("status").stdout


def test_the_headline_counts_the_users_who_have_a_list(tmp_path, capsys):
    shop = Shop(tmp_path, settings=QUICK)
    shop.execute(
        "INSERT INTO nightrec_exclusions SELECT DISTINCT user_id, i.item_id "
        "FROM nightrec_ratings, nightrec_items AS i WHERE user_id IN ('customer-1', 'customer-2')"
    )
    run_night(shop.config)
    assert capsys.readouterr().out.startswith("Published run 1: 380 recommendations for 38 users")


def test_a_report_that_fails_does_not_fail_a_published_run(tmp_path, monkeypatch, capsys):
    shop = Shop(tmp_path)
    monkeypatch.setattr(results, "coverage", None)
    run_night(shop.config)
    assert "After publishing: A fault in nightrec (TypeError)" in capsys.readouterr().out
    status = shop.command("status")
    assert (status.exit_code, "Warning at run 1: After publishing" in status.stdout) == (0, True)
    assert shop.states() == ["published"]


@pytest.mark.parametrize(("error", "tries"), [(TransientDatabaseError, 3), (NightrecError, 1), (KeyError, 1)])
def test_only_transient_database_errors_are_retried(error, tries, monkeypatch):
    monkeypatch.setattr(tasks, "RETRY_DELAYS", [0.0, 0.0])
    attempts = []

    def stumble():
        attempts.append(error)
        raise error("no")

    with pytest.raises(error):
        flow(tasks.stages_as_tasks({})(lambda: stages.stage("stumble", stumble)), name="retries")()
    assert len(attempts) == tries


def test_a_long_stage_has_a_progress_bar_and_a_short_one_none(api, monkeypatch):
    def bars(flow_run):
        return [(each["description"], each["data"]) for each in of_run(api, "artifacts", flow_run)]

    @flow
    @tasks.stages_as_tasks({})
    def two_stages():
        stages.stage("short", tasks.advance, 1, 2)
        monkeypatch.setattr(tasks, "SECONDS_BETWEEN_UPDATES", 0.2)
        stages.stage("long", long_work)

    def long_work():
        from prefect.runtime import flow_run

        wait_until(lambda: tasks.advance(1, 4) or bars(flow_run.id) == [("long", 25)], "the bar")

    state = two_stages(return_state=True)
    assert bars(state.state_details.flow_run_id) == [("long", 100)]


def test_passwords_and_row_values_are_nowhere(postgres_url, tmp_path, prefect_server, monkeypatch, capfd):
    url = make_url(postgres_url)
    password = url.password or pytest.skip("TEST_POSTGRES_URL has no password")
    shop = Shop(tmp_path, postgres_url)
    shop.execute("CREATE TABLE people AS SELECT 'Private Person' AS name")
    run_night(shop.config)
    wrong = url.set(password=f"wrong-{password}").render_as_string(hide_password=False)
    closed = url.set(host="127.0.0.1", port=free_port()).render_as_string(hide_password=False)
    bad_cast = "SELECT 1 AS user_id, 1 AS item_id, CAST(name AS integer) AS rating FROM people"
    errors = []
    for variables in [
        {"DATABASE_URL": wrong},
        {"DATABASE_URL": closed},
        {"SOURCES__URL": wrong, "SOURCES__RATINGS": "SELECT 1 AS user_id, 1 AS item_id"},
        {"SOURCES__RATINGS": bad_cast},
    ]:
        with monkeypatch.context() as patch, pytest.raises(NightrecError, match="Cannot use") as failure:  # noqa: PT012
            for name, value in variables.items():
                patch.setenv(f"NIGHTREC_{name}", value)
            run_night(shop.config)
        errors.append(str(failure.value))
    APILogWorker.drain_all()
    EventsWorker.drain_all()

    def prefect_dump():
        with closing(sqlite3.connect(prefect_server.home.folder / "prefect.db")) as connection:
            return "\n".join(connection.iterdump())

    def task_states():
        return [
            line for line in prefect_dump().splitlines() if line.startswith('INSERT INTO "task_run_state"')
        ]

    wait_until(lambda: any("22P02" in line for line in task_states()), "the last task's record")
    everything = f"{errors} {capfd.readouterr()} {recent_runs(shop.database, 10)} {prefect_dump()}"
    assert password not in everything
    assert "Private Person" not in everything


def test_an_unreachable_prefect_server_is_named(tmp_path):
    shop, port = Shop(tmp_path), free_port()
    variables = own_environment(PREFECT_API_URL=f"http://me:hunter2@127.0.0.1:{port}/api")
    result = nightrec("run", cwd=tmp_path, env=variables)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: Your Prefect server at 127.0.0.1:{port} does not answer.")
    assert shop.states() == []
