import pytest

from nightrec.pipeline.db import runs, schema
from nightrec.pipeline.db.erasure import forget
from nightrec.pipeline.db.lock import exclusive
from nightrec.pipeline.errors import AlreadyRunningError
from tests.db.support import execute, publish

USER = "k00001"


def mentions(database):
    return sum(
        execute(database, f"SELECT count(*) FROM {table.name} WHERE {column.name} = '{USER}'")[0][0]
        for table in schema.metadata.tables.values()
        for column in table.c
        if column.name.endswith("user_id")
    )


def test_a_forgotten_user_is_in_no_table_even_after_a_rollback(database):
    for label in "pq":
        publish(database, label)
    for table in ("ratings", "exclusions", "events", "events"):
        execute(
            database, f"INSERT INTO nightrec_{table} (user_id, item_id) VALUES ('{USER}', 'x'), ('b', 'x')"
        )
    before = mentions(database)
    removed = forget(database, USER)
    assert sum(removed.values()) == before
    # In each of two runs, their own neighbour and the row in which they are somebody's.
    assert (removed["nightrec_events"], removed["nightrec_similar_users"]) == (2, 4)
    runs.rollback(database)
    assert mentions(database) == 0
    assert execute(database, "SELECT user_id FROM nightrec_recommendations ORDER BY 1") == [
        ("k00000",),
        ("k00002",),
    ]
    assert execute(database, "SELECT user_id FROM nightrec_events") == [("b",), ("b",)]


def test_a_night_under_way_could_write_the_user_back_so_it_comes_first(database):
    with exclusive(database), pytest.raises(AlreadyRunningError):
        forget(database, USER)
