"""From the rows that were read to a checked dataset."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, pattern
from nightrec.pipeline.dataset.catalogue import matching_items, read_catalogue
from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.events import (
    IGNORED,
    kinds_of_events,
    kinds_of_ratings,
    numbers,
    readable,
    usable_ratings,
)
from nightrec.pipeline.dataset.features import build_features
from nightrec.pipeline.dataset.findings import Findings
from nightrec.pipeline.dataset.ids import look_up, number, number_naturally
from nightrec.pipeline.dataset.latest import latest_time
from nightrec.pipeline.dataset.log import Log
from nightrec.pipeline.dataset.ordering import Rows, put_in_order
from nightrec.pipeline.dataset.scale import Precedent, Scale, read_scale
from nightrec.pipeline.dataset.text import weigh_words
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import Inputs
from nightrec.pipeline.settings import Settings


def build_dataset(
    inputs: Inputs, settings: Settings, precedent: Precedent | None = None
) -> tuple[Dataset, Names, Findings]:
    findings = Findings(notes=[f"Mended {what}: {count:,}." for what, count in inputs.mended.items()])
    ratings = usable_ratings(inputs.ratings, findings)
    events = findings.complete(inputs.events, "events with no item", "item_id")
    features = findings.complete(inputs.item_features, "empty features", "item_id", "feature", "value")
    rows = None if inputs.items is None else findings.complete(inputs.items, "items with no id", "item_id")
    known = (features if rows is None else rows)["item_id"]
    log, scale, user_ids, item_ids = _read_log(ratings, events, known, precedent, settings, findings)

    item_rows = np.bincount(log.items, minlength=len(item_ids))
    is_taken = item_rows > 0
    catalogue = read_catalogue(rows, item_ids, is_taken, findings)
    featured = matching_items(features, "features", item_ids, is_taken)
    findings.skip("features of unknown items", (featured < 0).sum())
    features, featured = features.filter(featured >= 0), featured[featured >= 0]
    variables = build_features(featured, features["feature"], features["value"], len(item_ids))
    is_featured = np.bincount(featured, minlength=len(item_ids)) > 0
    dataset = Dataset(
        events=log,
        scale=scale,
        features=variables,
        words=weigh_words(catalogue.titles, catalogue.descriptions, variables.outcomes),
        has_text=min(catalogue.titles.null_count, catalogue.descriptions.null_count) < len(item_ids),
        listable=catalogue.listable,
        described=catalogue.holds | is_featured,
        exclusions=_read_exclusions(inputs.exclusions, user_ids, item_ids, findings),
    )
    findings.usable(
        items=catalogue.holds.sum(),
        item_features=len(features),
        exclusions=dataset.exclusions.nnz,
        rows_of_known_items=item_rows[catalogue.holds].sum(),
        rows_of_featured_items=item_rows[is_featured].sum(),
    )
    return dataset, Names(user_ids, item_ids, pc.coalesce(catalogue.titles, item_ids)), findings


def _read_log(
    ratings: pa.Table,
    events: pa.Table,
    known_items: pa.ChunkedArray,
    precedent: Precedent | None,
    settings: Settings,
    findings: Findings,
) -> tuple[Log, Scale, pa.Array, pa.Array]:
    """The log, the scale of its values, and the ids of its users and items."""
    of_events = kinds_of_events(events, settings.events.roles, len(ratings) > 0, findings)
    if (is_ignored := of_events == IGNORED).any():
        events, of_events = events.filter(~is_ignored), of_events[~is_ignored]
    user_ids, users = number(ratings["user_id"], events["user_id"])
    if len(user_ids) == 0:
        raise NightrecError(
            "There are no ratings or events of a known user. Load some with `nightrec load ratings FILE` or "
            "`load events FILE`, or set "
            f"sources.ratings or sources.events. {' '.join(findings.notes)}".strip()
        )
    item_ids, items = number(ratings["item_id"], events["item_id"], also=known_items)
    users[users < 0] = len(user_ids)
    seconds = _read_times(
        pa.chunked_array(ratings["rated_at"].chunks + events["occurred_at"].chunks, pa.float64()), findings
    )
    rated = slice(len(ratings))
    scale = read_scale(
        numbers(ratings["rating"]), users[rated], settings.ratings.liked_from, precedent, findings
    )
    pairs = users[rated].astype(np.int64) * len(item_ids) + items[rated]
    of_ratings, values = kinds_of_ratings(
        ratings, pairs, None if seconds is None else seconds[rated], scale, findings
    )
    findings.usable(ratings=np.count_nonzero(of_ratings != IGNORED), events=len(events))
    orders: Indices | None = None
    if events["order_id"].null_count < len(events):
        orders = np.append(np.full(len(ratings), -1, np.int32), number_naturally(events["order_id"]))
    if values is not None:
        values = np.append(values, np.full(len(events), np.nan))
    rows = Rows(users, items, np.append(of_ratings, of_events), values, seconds, orders)
    if not (stands := rows.kinds != IGNORED).all():
        rows = Rows(*(None if column is None else column[stands] for column in rows))  # type: ignore[arg-type]
    log = put_in_order(rows, len(user_ids))
    if latest := latest_time(rows, log):
        findings.counts["times"] = {"latest": latest}
    return log, scale, user_ids, item_ids


def _read_times(column: pa.ChunkedArray, findings: Findings) -> Floats | None:
    seconds = numbers(column)
    is_time = readable(seconds, "times", "Give them as ISO 8601 text, or as seconds since 1970.", findings)
    return seconds if seconds is None or is_time is None else np.where(is_time, seconds, np.nan)


def _read_exclusions(rows: pa.Table, user_ids: pa.Array, item_ids: pa.Array, findings: Findings) -> csr_array:
    users, items = look_up(rows["user_id"], user_ids), look_up(rows["item_id"], item_ids)
    applies = np.minimum(users, items) >= 0
    findings.skip("exclusions of unknown users or items", (~applies).sum())
    return pattern(users[applies], items[applies], (len(user_ids), len(item_ids)))
