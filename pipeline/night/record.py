"""What a stage has to say for the run's history."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Record:
    # Rows "read" per input, "skipped" per reason and "written" per output; and the "dataset"'s size.
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __add__(self, other: Record) -> Record:
        groups = {**self.counts, **other.counts}
        counts = {name: {**self.counts.get(name, {}), **other.counts.get(name, {})} for name in groups}
        return Record(counts, self.notes + other.notes)
