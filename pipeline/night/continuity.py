"""Whether tonight's ids are those of the published run. Its views are sampled, so no history holds an id."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.ids import look_up
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.published import MOST_IDS, first_causes, popular_item_ids
from nightrec.pipeline.db.runs import RunRow
from nightrec.pipeline.night.losses import is_too_much, place_of
from nightrec.pipeline.settings import Settings

# A short sliding window replaces many of its ids each night.
_NIGHTS = 2


def broken_ids(
    database: Database, published: RunRow, data: Dataset, names: Names, settings: Settings
) -> Iterator[str]:
    """No message quotes a user's id, since the history keeps it."""
    counts, log = published["counts"], data.events
    remedy = (
        f"Check how {place_of(('ratings', 'events'), settings, counts['read'])} spells its ids, "
        "and that no other site's settings point at this database."
    )
    users = np.linspace(0, data.user_count - 1, min(MOST_IDS, data.user_count)).round().astype(int)
    user_ids = names.users.take(users).to_pylist()
    causes = first_causes(database, user_ids)
    # How many of the sample would have a list if every user who has one were still here.
    expected = counts.get("listed", counts["dataset"])["users"] * len(users) / data.user_count
    if is_too_much(lost := expected - len(causes), expected, settings, _NIGHTS):
        yield f"The user ids changed: {lost / expected:.0%} of the users who have a list are gone. {remedy}"

    popular = pa.array(popular_item_ids(database), pa.string())
    is_taken = np.append(np.bincount(log.items, minlength=data.item_count) > 0, False)
    gone = popular.filter(~is_taken[look_up(popular, names.items)])
    if is_too_much(len(gone), len(popular), settings, _NIGHTS):
        yield (
            f"The item ids changed: {len(gone) / len(popular):.0%} of the published popular items, such as "
            f"{gone[0].as_py()!r}, are in no rating or event. {remedy}"
        )

    named = {user: cause for user, own in zip(users, user_ids, strict=True) if (cause := causes.get(own))}
    items = look_up(pa.array(named.values(), pa.string()), names.items)
    untrue = sum(
        item not in log.items[log.starts[user] : log.starts[user + 1]]
        for user, item in zip(named, items, strict=True)
    )
    if is_too_much(untrue, len(named), settings, _NIGHTS):
        yield (
            f"The users' histories changed: {untrue / len(named):.0%} of them no longer hold the item "
            f"that their list's first reason names. {remedy}"
        )
