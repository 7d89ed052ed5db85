"""Decide which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from pipeline.errors import NightrecError
from pipeline.files.cells import excerpt
from pipeline.files.names import KNOWN, ORDER_WORDS, plain, words
from pipeline.files.sheet import Sheet

_TIME = re.compile(r"\d{9,}(\.\d+)?|.*\d[-/.]\d\d?[-/.]\d.*|.*[A-Za-z]{3}.*\b(19|20)\d\d\b.*")
_NUMBER = re.compile(r"[-+]?\d{1,8}([.,]\d+)?")


class Roles:
    """A mapping from roles to columns, built from the surest evidence to the least sure."""

    def __init__(self, sheet: Sheet, roles: Sequence[str], chosen: Mapping[str, str]) -> None:
        if foreign := [role for role in chosen if role not in roles]:
            raise NightrecError(f"--{foreign[0]} does not apply to this kind of file.")
        self._sheet = sheet
        self.open = [role for role in roles if role not in chosen]
        self.columns = {role: self._find(role, name) for role, name in chosen.items() if name != "none"}

    @property
    def free(self) -> list[str]:
        return [name for name in self._sheet.names if name not in self.columns.values()]

    def take(self, role: str, candidates: Sequence[str], optional: bool = False) -> None:
        """Give an open role to the only candidate. Several candidates are the user's to settle."""
        if role not in self.open or not candidates:
            return
        if len(candidates) > 1:
            raise NightrecError(
                f"The {role} column could be {_listing(candidates, ' or ')}. "
                f"Choose with --{role} COLUMN{f', or pass --{role} none' if optional else ''}."
            )
        self.columns[role] = candidates[0]
        self.open.remove(role)

    def by_name(self, synonyms: Mapping[str, list[set[str]]], required: Sequence[str]) -> None:
        """Match the header, and let a lone unknown column take the lone required role left open."""
        for role in list(self.open):
            for level in synonyms[role]:
                named = [name for name in self.free if plain(name.split(" (column ")[0]) in level]
                self.take(role, named, optional=role not in required)
        missing = [role for role in required if role not in self.columns]
        if len(missing) == 1:
            unknown = self.unknown()
            ids = [name for name in unknown if words(name)[-1:] in (["id"], ["ids"])]
            if len(ids or unknown) == 1:
                self.take(missing[0], ids or unknown)

    def by_position(self, roles: Sequence[str]) -> None:
        for role in roles:
            self.take(role, self.free[:1])

    def unknown(self) -> list[str]:
        """Free columns that hold something, and whose names say nothing that we understand."""
        return [
            name
            for name in self.free
            if self._sheet.samples[name] and plain(name) not in KNOWN and not is_about_orders(name)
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


def is_about_orders(name: str) -> bool:
    return not ORDER_WORDS.isdisjoint(words(name))


def _listing(names: Sequence[str], joint: str) -> str:
    return joint.join(map(excerpt, names[:30])) + (" and more" if len(names) > 30 else "")
