"""What a person should hear about the data."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

HOW_TO_FORCE = (
    "If the change is real, run once with force: `nightrec run --force`, "
    "or the run's `force` parameter in the UI."
)


@dataclass
class Findings:
    skipped: dict[str, int] = field(default_factory=dict)  # why, and how many
    notes: list[str] = field(default_factory=list)
    # For the run's record: how the "scale" was read, and how much of each input is "usable".
    counts: dict[str, dict[str, float]] = field(default_factory=dict)

    def usable(self, **counts: Any) -> None:
        self.counts.setdefault("usable", {}).update({name: int(count) for name, count in counts.items()})

    def skip(self, why: str, count: Any) -> None:
        if count:
            self.skipped[why] = self.skipped.get(why, 0) + int(count)

    def complete(self, rows: pa.Table, why: str, *required: str) -> pa.Table:
        """The rows that have all the required columns."""
        before = len(rows)
        for name in required:
            rows = rows.filter(rows[name].is_valid()) if rows[name].null_count else rows
        self.skip(why, before - len(rows))
        return rows
