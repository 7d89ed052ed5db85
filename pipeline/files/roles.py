"""Decide which column plays which role."""

import re
from collections.abc import Container, Mapping, Sequence

from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.cells import excerpt
from nightrec.pipeline.files.names import KNOWN, is_about_orders, is_row_number, plain
from nightrec.pipeline.files.sheet import Sheet

_TIME = re.compile(
    r"(9\d{8}|1\d{9})(\d{3})*(\.\d+)?|.*\d[-/.]\d\d?[-/.]\d.*|.*[A-Za-z]{3}.*\b(19|20)\d\d\b.*"
)
_NUMBER = re.compile(r"(?i)[-+−]?\d+([.,' ]\d+)*|true|false|yes|no|[tfyn]")


class Roles:
    """A mapping from roles to columns, built from the surest evidence to the least sure."""

    def __init__(self, sheet: Sheet, roles: Sequence[str], chosen: Mapping[str, str]) -> None:
        if foreign := [role for role in chosen if role not in roles]:
            raise NightrecError(f"--{foreign[0]} does not apply to this kind of file.")
        self._sheet = sheet
        self.open = [role for role in roles if role not in chosen]
        self.columns = {role: self._find(role, name) for role, name in chosen.items() if name != "none"}
        self.shared: dict[str, str] = {}  # column → role, for the roles that several columns play

    @property
    def free(self) -> list[str]:
        taken = {*self.columns.values(), *self.shared}
        return [name for name in self._sheet.names if name not in taken]

    def summary(self) -> dict[str, str]:
        several = {role: [n for n in self.shared if self.shared[n] == role] for role in self.shared.values()}
        return self.columns | {role: ", ".join(names) for role, names in several.items()}

    def take(self, role: str, candidates: Sequence[str]) -> None:
        """Give an open role to the only candidate. Several candidates are the user's to settle."""
        if role not in self.open or not candidates:
            return
        if len(candidates) > 1:
            or_none = "" if role in ("user", "item") else f", or pass --{role} none"
            raise NightrecError(
                f"The {role} column could be {_listing(candidates, ' or ')}. "
                f"Choose with --{role} COLUMN{or_none}."
            )
        self.columns[role] = candidates[0]
        self.open.remove(role)

    def by_name(self, synonyms: Mapping[str, list[set[str]]]) -> None:
        for role in list(self.open):
            for level in synonyms.get(role, ()):
                self.take(role, self.named(level))

    def named(self, names: Container[str]) -> list[str]:
        return [name for name in self.free if plain(name.split(" (column ")[0]) in names]

    def by_position(self, roles: Sequence[str]) -> None:
        for role in roles:
            self.take(role, self.free[:1])

    def unknown(self) -> list[str]:
        """Free columns that hold something, and whose names say nothing that we understand."""
        return [
            name
            for name in self.free
            if self._sheet.samples[name]
            and plain(name) not in KNOWN
            and not is_about_orders(name)
            and not is_row_number(name)
        ]

    def holding_times(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._mostly(_TIME, name)]

    def holding_numbers(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._mostly(_NUMBER, name)]

    def require(self, roles: Sequence[str]) -> None:
        if missing := [role for role in roles if role not in self.columns]:
            raise NightrecError(
                f"Cannot tell which column is the {' and which the '.join(missing)}. "
                f"Pass {' '.join(f'--{role} COLUMN' for role in missing)}. {self._choices()}"
            )

    def _mostly(self, pattern: re.Pattern[str], name: str) -> bool:
        sample = self._sheet.samples[name]
        return sum(bool(pattern.fullmatch(cell[:50])) for cell in sample) > len(sample) / 2

    def _find(self, role: str, wanted: str) -> str:
        names = self._sheet.names
        numbered = [name for number, name in enumerate(names, 1) if str(number) == wanted]
        alike = [name for name in names if plain(name) == plain(wanted)]
        if found := [wanted] if wanted in names else numbered or alike:
            return found[0]
        raise NightrecError(f"--{role} {wanted!r} is not a column. {self._choices()}")

    def _choices(self) -> str:
        return f"The columns are {_listing(self._sheet.names, ', ')}; give a name, or a number from 1."


def _listing(names: Sequence[str], joint: str) -> str:
    return joint.join(map(excerpt, names[:30])) + (" and more" if len(names) > 30 else "")
