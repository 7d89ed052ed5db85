"""A few published lists, to judge by eye. No user is named: the UI keeps a report after `forget`."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.flows.report import words
from nightrec.flows.report.markdown import literal, table
from nightrec.pipeline.db import results
from nightrec.pipeline.db.database import Database, Rows
from nightrec.pipeline.night.site import Site

LISTS, LENGTH, LIKES_NAMED = 2, 5, 3


def samples(database: Database, site: Site) -> Iterator[str]:
    yield "### Samples"
    users = spread(site.names.users, LISTS)
    for user in users:
        if rows := results.recommendations(database, user):
            yield from _list(site, f"The list of {_describe(site, user)}", rows)
    for user in (*users, ""):
        if rows := results.shelves(database, user):
            shelf = rows[0]["shelf"]
            caption = f"The shelf “{shelf}” of {_describe(site, user) if user else 'a visitor'}"
            yield from _list(site, caption, [row for row in rows if row["shelf"] == shelf])
            break
    yield from _related(database, site, site.names.items[int(site.data.by_popularity[0])].as_py())


def spread(users: pa.Array, count: int) -> list[str]:
    """Evenly spaced, and so much the same from night to night."""
    places = ((np.arange(count) + 0.5) * len(users) / count).astype(np.int64)
    return list(users.take(np.unique(places)).to_pylist())


def _list(site: Site, caption: str, rows: Rows) -> Iterator[str]:
    yield f"**{literal(caption)}**"
    yield table(
        ["#", "Item", "Why"], [(r["rank"], _title(site, r["item_id"]), r["reason"]) for r in rows[:LENGTH]]
    )


def _related(database: Database, site: Site, item_id: str) -> Iterator[str]:
    columns = {
        heading: [_title(site, row["other_item_id"]) for row in rows]
        for relation, heading in words.RELATIONS.items()
        if (rows := results.related(database, item_id, relation, LENGTH))
    }
    if columns:
        yield f"**{literal(f'Beside the most liked item, {_title(site, item_id)}')}**"
        yield table(list(columns), zip_longest(*columns.values()))


def _describe(site: Site, user_id: str) -> str:
    pairs, user = site.data.pairs, pc.index(site.names.users, user_id).as_py()
    own = np.arange(pairs.starts[user], pairs.starts[user + 1])
    own = own[site.data.liked[own]]
    liked = pairs.items[own[np.argsort(-pairs.latest[own])]]  # the latest first
    if not len(liked):
        return "a user with no likes or purchases yet"
    more = f" and {len(liked) - LIKES_NAMED:,} more" * (len(liked) > LIKES_NAMED)
    return f"a user who chose {', '.join(site.names.titles.take(liked[:LIKES_NAMED]).to_pylist())}{more}"


def _title(site: Site, item_id: str) -> str:
    return str(site.names.titles[pc.index(site.names.items, item_id).as_py()].as_py())
