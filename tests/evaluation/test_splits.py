import numpy as np
import pytest

from nightrec.pipeline.arrays import entry_rows
from nightrec.pipeline.evaluation.splits import HoldOut, most_lifelike_split, split
from tests.site import dataset
from tests.tastes import club_features, club_ratings


@pytest.mark.parametrize(
    ("users", "timed", "kind"),
    [(900, True, HoldOut.FUTURE), (90, True, HoldOut.LATEST), (900, False, HoldOut.RANDOM)],
)
def test_the_split_suits_the_data_and_keeps_its_parts_apart(users, timed, kind):
    data = dataset(club_ratings(users, timed))[0]
    found = most_lifelike_split(data)
    assert found.kind is kind
    assert 0.05 < found.truth.nnz / data.likes.nnz < 0.15
    assert found.truth.multiply(found.train.seen).nnz == 0
    assert found.truth.multiply(data.likes).nnz == found.truth.nnz


@pytest.mark.parametrize("kind", [HoldOut.FUTURE, HoldOut.LATEST])
def test_what_is_held_out_comes_later(kind):
    data = dataset(club_ratings(90))[0]
    users, days_ago = entry_rows(data.ratings), data.log.days_ago[data.pairs.latest]
    is_kept = split(data, kind).train.seen[users, data.ratings.indices] > 0
    for own in [users >= 0] if kind is HoldOut.FUTURE else [users == user for user in range(90)]:
        assert days_ago[own & is_kept].min() > days_ago[own & ~is_kept].max()


def test_likes_that_no_list_could_hold_are_not_counted():
    items = [(item, item, str(item.startswith("Jazz")).lower()) for item, _, _ in club_features()]
    data = dataset([*club_ratings(90), ("newcomer", "Jazz-1", 5.0, 1.64e9)], items=items)[0]
    found = split(data, HoldOut.FUTURE)
    assert data.listable[found.truth.indices].all()
    assert 0 < len(found.users) == np.count_nonzero(np.diff(found.train.ratings.indptr)[found.users])
