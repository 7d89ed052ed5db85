"""The one shape that every format is read into, and the limits on its size."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightrec.pipeline.errors import NightrecError

HEAD_ROWS = 100  # how many rows are studied to find the layout
MAX_COLUMNS = 5_000
MEMORY_PER_ROW, MEMORY_PER_BYTE, MEMORY_PER_CELL = 180, 6, 20
NO_VALUE = "#FORMULA WITH NO STORED VALUE"

NumberedRow = tuple[int, list[str]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Grid:
    form: str
    columns: list[pa.ChunkedArray]  # all text, so that `007` stays `007`
    lines: Rows  # where each row starts in the file, from 1
    names: list[str] | None = None  # where the format itself names the columns
    odd_rows: list[NumberedRow] = field(default_factory=list)  # those with another number of cells


def check_size(memory: int, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    if columns > MAX_COLUMNS:
        raise NightrecError(f"The file has more columns than the limit of {MAX_COLUMNS:,}.")
    for amount, cost, unit in (
        (rows, MEMORY_PER_ROW, "rows"),
        (rows * columns, MEMORY_PER_CELL, "cells"),
        (size, MEMORY_PER_BYTE, "bytes, unpacked"),
    ):
        if amount > memory // cost:
            raise NightrecError(
                f"The file has more than {memory // cost:,} {unit}, which is the limit with "
                f"{memory / 1e9:.1f} GB of memory. Load it in parts."
            )
