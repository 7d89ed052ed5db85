"""What each row of the ratings and of the events means, as a kind of row in the log."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.dataset.findings import Findings
from nightrec.pipeline.dataset.ids import number
from nightrec.pipeline.dataset.log import CART, DISLIKE, GOAL, OTHER_INTEREST, RATING, VIEW, WISH
from nightrec.pipeline.dataset.scale import Scale
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import LARGEST_RATING, standing_rows
from nightrec.pipeline.values.kinds import Role, role_of, strength, undone_by

IGNORED = 127
_BY_STRENGTH = (OTHER_INTEREST, VIEW, VIEW, WISH, CART, CART)
_MOST_KINDS, _KINDS_NAMED = 10_000, 10


def numbers(column: pa.ChunkedArray) -> Floats | None:
    """NaN where a row has none, and None if no row has one."""
    return None if column.null_count == len(column) else np.asarray(column.to_numpy())


def readable(
    column: Floats | None, what: str, remedy: str, findings: Findings, most: float = 1e300
) -> Mask | None:
    """False for the odd row that is no number. When most rows are such, the column is the wrong one."""
    if column is None or not (is_odd := np.abs(column) > most).any():
        return None
    if 2 * is_odd.sum() > np.count_nonzero(~np.isnan(column)):
        raise NightrecError(f"Most {what} cannot be read ({is_odd.sum():,} in all). {remedy}")
    findings.skip(f"{what} that cannot be read", is_odd.sum())
    return ~is_odd


def usable_ratings(ratings: pa.Table, findings: Findings) -> pa.Table:
    ratings = findings.complete(ratings, "ratings with no user or item", "user_id", "item_id")
    remedy = f"In sources.ratings, `rating` must be a number between ±{LARGEST_RATING:g}, or NULL."
    keep = readable(numbers(ratings["rating"]), "ratings", remedy, findings, LARGEST_RATING)
    return ratings if keep is None else ratings.filter(keep)


def kinds_of_ratings(
    ratings: pa.Table, pairs: Indices, seconds: Floats | None, scale: Scale, findings: Findings
) -> tuple[Indices, Floats | None]:
    """Each row's kind and value. Unrated rows and counts are purchases, so their duplicates are repeats."""
    kinds, values = (
        _with_quantities(np.full(len(ratings), GOAL, np.int8), ratings, findings),
        numbers(ratings["rating"]),
    )
    if values is None:
        return kinds, None
    if scale.are_counts:
        kinds[values < 0] = -GOAL
    has_value = ~np.isnan(values) & (kinds == GOAL if scale.are_counts else True)
    stands = has_value
    if not (pairs[1:] > pairs[:-1]).all():
        stands = np.zeros(len(values), bool)
        stands[
            standing_rows(np.flatnonzero(has_value), pairs, values, values if seconds is None else seconds)
        ] = True
    if not scale.are_counts:
        kinds[has_value] = np.where(stands[has_value], np.int8(RATING), np.int8(IGNORED))
        findings.skip("duplicate ratings", has_value.sum() - stands.sum())
    return kinds, np.where(stands, values, np.nan)


def kinds_of_events(
    events: pa.Table, roles: Mapping[str, str], has_ratings: bool, findings: Findings
) -> Indices:
    if events["kind"].null_count == len(events):
        kinds = _with_quantities(np.full(len(events), GOAL, np.int8), events, findings)
        findings.usable(goal_events=np.count_nonzero(kinds == GOAL))
        return kinds
    found, of_row = number(events["kind"])
    if len(found) > _MOST_KINDS:
        raise NightrecError(
            f"The events have {len(found):,} kinds. Is `kind` the right column in sources.events?"
        )
    names = [*found.to_pylist(), None]
    counts = np.bincount(of_row % len(names), minlength=len(names))
    present = {name: role_of(name, roles) for name, count in zip(names, counts, strict=True) if count}
    interests = [name for name, role in present.items() if role is Role.INTEREST]
    if interests and not has_ratings and Role.GOAL not in present.values():
        strongest = [name for name in interests if strength(name) == max(map(strength, interests))]
        roles = {**roles, **{str(name): Role.GOAL for name in strongest}}
        findings.notes.append(
            f"There are no purchases, so the lists aim at: {', '.join(map(repr, strongest))}."
        )

    def kind_of(name: str | None) -> int:
        match role_of(name, roles):
            case Role.GOAL:
                return GOAL
            case Role.DISLIKE:
                return DISLIKE
            case Role.INTEREST:
                return _BY_STRENGTH[strength(name)]
            case Role.UNDO if undone := undone_by(name, present or [None], roles):
                return -kind_of(undone[0])
            case Role.UNDO if undone_by(name, [None], roles):  # the purchases are among the ratings
                return -GOAL
        return IGNORED

    kinds = np.array([kind_of(name) for name in names], np.int8)
    _count_ignored({names[each]: counts[each] for each in np.flatnonzero(kinds == IGNORED)}, roles, findings)
    kinds = _with_quantities(kinds[of_row], events, findings)
    # Views that stand in for purchases must not hide from the guard that the purchases are gone.
    findings.usable(goal_events=np.count_nonzero(kinds == GOAL) * (Role.GOAL in present.values()))
    return kinds


def _count_ignored(ignored: Mapping[str | None, int], roles: Mapping[str, str], findings: Findings) -> None:
    has_a_role = dict.fromkeys(roles, Role.GOAL)
    unknown = sorted(
        (name for name in ignored if role_of(name, has_a_role) is Role.IGNORE),
        key=lambda name: -ignored[name],
    )
    findings.skip("events of unknown kinds", of_unknown := sum(ignored[name] for name in unknown))
    findings.skip(
        "events that are set to be ignored or have nothing to undo", sum(ignored.values()) - of_unknown
    )
    if unknown:
        findings.notes.append(
            f"Ignored events of these kinds: {', '.join(map(repr, unknown[:_KINDS_NAMED]))}. "
            "To use one, give it a role in events.roles."
        )


def _with_quantities(kinds: Indices, rows: pa.Table, findings: Findings) -> Indices:
    """However many were bought, a line is one purchase."""
    if (quantities := numbers(rows["quantity"])) is not None:
        is_nothing = (kinds == GOAL) & (quantities == 0)
        findings.skip("purchases with a quantity of 0", is_nothing.sum())
        kinds[is_nothing], kinds[(kinds == GOAL) & (quantities < 0)] = IGNORED, -GOAL
    return kinds
