"""The order in which bands of rows meet, so that threads can share their heaps."""

from collections.abc import Callable, Iterator
from itertools import combinations
from threading import Event

from nightrec.pipeline.compute.blocks import Compute


def meet_in_turns(count: int, meet: Callable[[int, int], None], compute: Compute) -> Iterator[int]:
    """Call `meet` for each band with itself and with each later one. Gives each band that has met them all.

    A band is in one meeting at a time. It meets itself first, when it can guess its bars, and so starts on
    the others with full heaps. Those come in rising order, whatever the number of threads.
    """
    meetings = [(band, band) for band in range(count)] + sorted(
        combinations(range(count), 2), key=lambda pair: (pair[0] // compute.threads, sum(pair))
    )
    ended = [Event() for _ in meetings]
    awaited: list[list[int]] = []
    latest: dict[int, int] = {}  # each band's meeting
    for turn, bands in enumerate(meetings):
        awaited.append([latest[band] for band in bands if band in latest])
        latest |= dict.fromkeys(bands, turn)

    def in_turn(turn: int) -> list[int]:
        try:
            for earlier in awaited[turn]:
                ended[earlier].wait()
            meet(*meetings[turn])
        finally:  # a failure must not leave later meetings waiting
            ended[turn].set()
        return [band for band in dict.fromkeys(meetings[turn]) if latest[band] == turn]

    return (band for done in compute.map(in_turn, range(len(meetings)), ahead=len(meetings)) for band in done)
