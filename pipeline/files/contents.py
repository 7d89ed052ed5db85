"""What a file gave, and how it was read."""

from dataclasses import dataclass, field

import pyarrow as pa

from nightrec.pipeline.files.cells import BadRows


@dataclass
class Contents:
    tables: dict[str, pa.Table]  # by kind: ratings, items, features or exclusions
    layout: str
    columns: dict[str, str]  # role → the file's column
    bad: BadRows
    duplicates: int
    returns: int = 0
    features: list[str] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)  # column → why
