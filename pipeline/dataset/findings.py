"""What a person should hear about the data."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa


@dataclass
class Findings:
    skipped: dict[str, int] = field(default_factory=dict)  # why, and how many
    notes: list[str] = field(default_factory=list)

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
