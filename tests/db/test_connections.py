"""Postgres as people really have it set up."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from sqlalchemy import make_url

from nightrec.pipeline.db import runs
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.db.sources import own_items, titles
from nightrec.pipeline.errors import NightrecError, TransientDatabaseError
from nightrec.pipeline.settings import Settings
from tests.conftest import skip_or_fail
from tests.db.support import QUICK, database_at, execute, publish, shown
from tests.postgres import (
    PASSWORD,
    USER,
    PostgresServer,
    changed,
    find_binaries,
    find_pgbouncer,
    free_port,
    new_database,
    pgbouncer,
    sql,
)
from tests.site import Site

LOGIN = f"postgresql://postgres:{PASSWORD}@"


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A server that speaks German, TLS and SCRAM, with nightrec's tables and one rating."""
    if not (find_binaries() and Path("/usr/share/i18n/locales/de_DE").exists() and shutil.which("openssl")):
        skip_or_fail("Skipped: install Postgres, locales and openssl")
    with PostgresServer(login="scram-sha-256") as server:
        server.stop()
        for command in (
            "localedef -i de_DE -f UTF-8 ./de_DE.UTF-8",
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=127.0.0.1 "
            "-keyout data/server.key -out data/server.crt",
        ):
            subprocess.run(command.split(), cwd=server.folder, user=USER, check=True, capture_output=True)
        server.environment = {"LOCPATH": str(server.folder), "LANGUAGE": "de"}
        server.options += " -c lc_messages=de_DE.UTF-8 -c ssl=on"
        server.start()
        Site(server.url, tmp_path_factory.mktemp("german")).fill("a: x5")
        yield server


def both_drivers_reach(url):
    return read_inputs(Settings(database_url=url)).ratings["item_id"].to_pylist() == ["x"]


def test_libpqs_forms_of_url(german):
    assert both_drivers_reach(f"{LOGIN}127.0.0.1:{free_port()},127.0.0.1:{german.port}/postgres")
    assert both_drivers_reach(f"{LOGIN}{quote(str(german.folder), safe='')}:{german.port}/postgres")
    assert both_drivers_reach(f"{LOGIN}/postgres?host={german.folder}&port={german.port}")


def test_a_url_with_no_host_finds_debians_socket(german):
    socket = Path(f"/var/run/postgresql/.s.PGSQL.{german.port}")
    if not os.access(socket.parent, os.W_OK):
        pytest.skip(f"{socket.parent} is not writable")
    socket.symlink_to(german.folder / socket.name)
    try:
        assert both_drivers_reach(f"{LOGIN}/postgres?port={german.port}")
    finally:
        socket.unlink()


def test_the_systems_roots_verify_the_server(german, monkeypatch):
    url = f"{german.url}?sslrootcert=system"
    with pytest.raises(NightrecError, match="certificate"):
        both_drivers_reach(url)
    paths = ssl.get_default_verify_paths()._replace(cafile=str(german.folder / "data/server.crt"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert both_drivers_reach(url)


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("(user_id || 'secret')::int", "invalid text representation"),
        ("(CASE WHEN n < 50000 THEN '1' ELSE 'secret' END)::int", "invalid text representation"),
        ("leak(user_id || 'secret')", "SQLSTATE ZZ123"),
        ("(SELECT 1 FROM nowhere)", "Relation »nowhere«.*Check the settings"),
        ("(SELECT 1 FROM nightrec_nothing)", "nightrec init"),
        ("nextval('nightrec_events_event_id_seq')", "may only read"),
    ],
)
def test_errors_are_classed_in_any_language_and_quote_no_row(german, value, advice):
    sql(
        german.url,
        "CREATE OR REPLACE FUNCTION leak(text) RETURNS int LANGUAGE plpgsql AS "
        "$$BEGIN RAISE '%', $1 USING ERRCODE = 'ZZ123'; END$$",
    )
    query = (
        f"SELECT user_id, item_id, {value} AS rating FROM nightrec_ratings, generate_series(1, 50000) AS n"
    )
    with pytest.raises(NightrecError, match=advice) as failure:
        read_inputs(Settings(database_url=german.url, sources={"ratings": query}))
    assert "secret" not in str(failure.value)
    assert not isinstance(failure.value, TransientDatabaseError)


def test_only_what_may_pass_is_tried_again(german):
    for wrong in ({"password": "wrong"}, {"database": "nowhere"}):
        with pytest.raises(NightrecError, match="Check the user, password") as failure:
            execute(database_at(changed(german.url, **wrong)), "SELECT 1")
        assert not isinstance(failure.value, TransientDatabaseError)
    with pytest.raises(TransientDatabaseError, match="server is up"):
        execute(database_at(changed(german.url, port=free_port())), "SELECT 1")
    database = database_at(german.url)
    with pytest.raises(TransientDatabaseError, match="server is up"):
        execute(database, "SELECT pg_terminate_backend(pg_backend_pid())")
    with database.writing() as holder:
        holder.exec_driver_sql("LOCK nightrec_ratings")
        with pytest.raises(TransientDatabaseError, match="busy"):
            execute(database, "LOCK nightrec_ratings NOWAIT")


@pytest.mark.parametrize(
    "password", ["Tr0ub@dor?3", "Tr0ub@dor/3", "Tr0ub@dor?x=3", "Tr0ub@dor:3", "Tr0ub@dor,3"]
)
def test_no_part_of_a_password_with_an_at_is_shown(password):
    with pytest.raises(NightrecError, match="%40") as failure:
        database_at(f"postgresql://u:{password}@127.0.0.1/shop")
    assert "dor" not in str(failure.value)
    escaped = database_at(
        f"postgresql://u@corp:{quote(password, safe='')}@127.0.0.1/shop?application_name=a@b"
    )
    assert (escaped.url.password, str(escaped)) == (password, "postgresql://u%40corp:***@127.0.0.1/shop")


def test_any_date_style(postgres_url, tmp_path):
    sql(postgres_url, f"ALTER DATABASE {make_url(postgres_url).database} SET DateStyle = 'SQL, DMY'")
    site = Site(postgres_url, tmp_path)
    publish(site.database, "p")
    assert runs.published_run(site.database)["started_at"].year > 2000
    query = "SELECT 1 AS user_id, 1 AS item_id, '02/01/1970'::date AS rated_at"
    assert read_inputs(site.configure(sources={"ratings": query})).ratings["rated_at"].to_pylist() == [86_400]


def test_a_sql_ascii_database(postgres_server_url, tmp_path):
    with new_database(postgres_server_url, "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0") as url:
        site = Site(url, tmp_path).fill("a: x5, b: x5 é5", items=[("é", "Café", True)])
        site.sql(r"INSERT INTO nightrec_items (item_id, title) VALUES ('x', E'Caf\xe9')")
        site.run(**QUICK)
        assert site.listed("a") == ["é"]
        assert titles(site.configure(), ["x", "é"]) == {"x": "Caf\N{REPLACEMENT CHARACTER}", "é": "Café"}


def test_citext_ids_are_one_whatever_their_case(postgres_url, tmp_path):
    site = Site(postgres_url, tmp_path)
    site.sql(
        "CREATE EXTENSION citext",
        "CREATE TABLE r (user_id citext, item_id citext)",
        "INSERT INTO r VALUES ('Ann', 'x'), ('Ann', 'w'), ('ANN', 'v'), "
        "('bo', 'X'), ('bo', 'sku-y'), ('bo', 'z')",
    )
    sources = {
        "ratings": "SELECT * FROM r",
        "items": "SELECT unnest('{X,Sku-Y,Z}'::citext[]) AS item_id",
        "exclusions": "SELECT 'ann'::citext AS user_id, 'z'::citext AS item_id",
    }
    site.run(sources=sources, **QUICK)
    assert site.listed("Ann") == ["Sku-Y"]
    assert own_items(site.configure(sources=sources), "ann") == {"v", "w", "x", "z"}


def test_poolers(postgres_url, tmp_path):
    if not find_pgbouncer():
        skip_or_fail("Skipped: install pgbouncer")
    with pgbouncer(postgres_url, "session") as url:
        Site(url, tmp_path).fill("a: x5, b: x5 p5").run(**QUICK)
    with pgbouncer(postgres_url, "transaction") as url:
        with pytest.raises(NightrecError, match=r"transaction mode.*session mode"):
            publish(database_at(url), "q")
        assert shown(database_at(url)) == {"p"}
        site = Site(postgres_url, tmp_path).fill("a: x5, b: x5 y5")
        site.run(force=True, sources={"url": url, "ratings": "SELECT * FROM nightrec_ratings"}, **QUICK)
        assert site.listed("a") == ["y"]
