"""What a user can say about a file that the file does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is an option of `nightrec load`; None means "work it out from the file"."""

    columns: Mapping[str, str] = field(default_factory=dict)  # role → name, number from 1, or "none"
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    skip_bad_rows: bool = False
