import time

import pytest

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.similarity.bands import meet_in_turns


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_band_meets_itself_and_then_each_other_band_in_order_and_one_at_a_time(threads):
    met, busy = [[] for _ in range(9)], set()

    def meet(own, other):
        assert not busy & {own, other}
        busy.update({own, other})
        time.sleep(0.001)
        for band, partner in {(own, other), (other, own)}:
            met[band].append(partner)
        busy.difference_update({own, other})

    finished = [(band, list(met[band])) for band in meet_in_turns(9, meet, Compute(threads, 10**9))]
    assert finished == [(band, [band, *range(band), *range(band + 1, 9)]) for band in range(9)]


def test_a_failed_meeting_is_raised_and_holds_nobody_up():
    with pytest.raises(ZeroDivisionError):
        list(meet_in_turns(9, lambda own, other: 1 / (other - 4), Compute(3, 10**9)))
