"""What a file gave, and how it was read."""

from dataclasses import dataclass, field

import pyarrow as pa


@dataclass(frozen=True)
class Contents:
    tables: dict[str, pa.Table]  # as `db.loading.store` takes them
    columns: dict[str, str]  # role → the file's column or columns
    unused: dict[str, str] = field(default_factory=dict)  # column → why
    counts: dict[str, int] = field(default_factory=dict)  # what befell some rows → how many
    features: list[str] = field(default_factory=list)
