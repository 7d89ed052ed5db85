"""Inputs that a run refuses: half filled by an upstream job, or too large to hold."""

from collections.abc import Mapping

from nightrec.pipeline.errors import NightrecError

# Losing this few rows is no collapse, whatever share they are.
HANDFUL = 10
# What a default night holds, from the benchmark's peaks: the libraries, the data, and the blend's examples.
BASE_BYTES, BYTES_PER_ROW = 600e6, 120
EXAMPLE_BYTES_PER_ROW, MOST_EXAMPLE_BYTES = 300, 300e6
LEAST_SPARE_BYTES = 50e6
# Entries are numbered in 32 bits.
MOST_INPUT_ROWS = 2e9


def refuse_collapse(now: Mapping[str, int], published: Mapping[str, int], max_shrink: float) -> None:
    for name, before in published.items():
        lost = before - now[name]
        if lost > max(HANDFUL, max_shrink * before):
            raise NightrecError(
                f"The {name.replace('_', ' ')} shrank by {lost / before:.0%} since the published run, from "
                f"{before:,} rows to {now[name]:,}; restore them, or accept it with `nightrec run --force`."
            )


def spare_memory(rows: int, memory_limit: int) -> int:
    """What the limit leaves to compute in. If too little, better a message now than a kill later."""
    if rows > MOST_INPUT_ROWS:
        raise NightrecError(
            f"The inputs have {rows:,} rows, past the limit of {MOST_INPUT_ROWS:,.0f}. "
            "Leave out the oldest ratings in sources.ratings."
        )
    held = BASE_BYTES + BYTES_PER_ROW * rows + min(EXAMPLE_BYTES_PER_ROW * rows, MOST_EXAMPLE_BYTES)
    if (needed := held + LEAST_SPARE_BYTES) > memory_limit:
        raise NightrecError(
            f"These {rows:,} input rows need about {needed / 1e9:.2f} GB of memory, and the limit is "
            f"{memory_limit / 1e9:.2f} GB. Raise compute.memory_limit, or read fewer in sources.ratings."
        )
    return int(memory_limit - held)
