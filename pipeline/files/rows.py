"""The one shape that every format is read into: numbered rows of text."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

HEAD_ROWS = 100  # how many rows are studied to find the layout
MAX_COLUMNS = 5_000
MAX_FIELD_LENGTH = 1_000_000

NumberedRow = tuple[int, list[str]]


class Block(NamedTuple):
    lines: NDArray[np.int64]  # where each row starts in the file, from 1
    rows: pa.ListArray


def in_blocks(rows: Iterable[NumberedRow]) -> Iterator[Block]:
    remaining = iter(rows)
    while batch := list(islice(remaining, 20_000)):
        lines, cells = zip(*batch, strict=True)
        yield Block(np.array(lines), pa.array(cells, pa.list_(pa.string())))
