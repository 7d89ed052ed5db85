"""The order in which bands of rows meet, so that threads can share their heaps."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from threading import Event

from nightrec.pipeline.compute.blocks import Compute


def meet_in_turns(count: int, meet: Callable[[int, int], None], compute: Compute) -> Iterator[int]:
    """Call `meet` for each band with itself and with each later one. Gives each band that has met them all.

    A band is in one meeting at a time, and meets the others in rising order, whatever the number of threads.
    """
    meetings = sorted(
        combinations_with_replacement(range(count), 2),
        key=lambda pair: (pair[0] // compute.threads, sum(pair)),
    )
    ended = {pair: Event() for pair in meetings}

    def in_turn(pair: tuple[int, int]) -> tuple[int, int]:
        own, other = pair
        try:
            for earlier in ended.keys() & {(own - 1, other), (own, other - 1)}:
                ended[earlier].wait()
            meet(own, other)
        finally:  # a failure must not leave later meetings waiting
            ended[pair].set()
        return pair

    return (own for own, other in compute.map(in_turn, meetings, ahead=len(meetings)) if other == count - 1)
