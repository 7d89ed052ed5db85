"""Where each input comes from, as a query whose columns are text and doubles."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, text

from nightrec.pipeline.db.casts import PostgresCasts, SqliteCasts
from nightrec.pipeline.db.database import Database, parse_url, quote_name
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import COLUMNS, NUMBERS, TIMES
from nightrec.pipeline.settings import Settings

_REQUIRED = {"user_id", "item_id", "feature", "value"}
# Few queries have these, so leaving them out is no sign of a forgotten AS.
_RARE = {"quantity", "description"}


class Source:
    """One of our input tables, or the user's own query in its place."""

    def __init__(self, settings: Settings, name: str, with_times: bool = True) -> None:
        """A query's times are read whatever `with_times` says, because they settle duplicates."""
        query, url = getattr(settings.sources, name), settings.database_url
        self.is_ours = not query
        if query:
            self.subject, url = f"sources.{name}", settings.sources.url or url
        else:
            schema = f"{quote_name(settings.database_schema)}." if settings.database_schema else ""
            self.subject, query = PREFIX + name, f"SELECT * FROM {schema}{PREFIX}{name}"
        self.name = name
        # With no schema, so that the user's queries find their tables as they would anywhere else.
        self.database = database = Database(parse_url(url, settings.folder))
        self.casts = SqliteCasts() if database.is_sqlite else PostgresCasts()
        # The line break ends a closing comment.
        self.rows = "(" + re.sub(r";[\s;]*(--[^\n']*\s*)*$", "", query) + "\n) AS source"
        with database.reading() as connection, database.explaining_failures(self.subject):
            # The driver's own cursor, with no parameters, leaves % and : in the query alone.
            cursor: Any = connection.connection.cursor()
            cursor.execute(f"SELECT * FROM {self.rows} LIMIT 0")
            self.found = {
                column[0].lower(): (f"source.{quote_name(column[0])}", _type_name(column))
                for column in cursor.description
            }
        if self.is_ours and not with_times:
            self.found.pop("rated_at", None)

    @property
    def columns(self) -> list[str]:
        """What `sql` gives: the input's columns, less the optional ones that the query leaves out."""
        return [name for name in COLUMNS[self.name] if name in self.found or name in _REQUIRED]

    def sql(self) -> str:
        if self.name == "item_features" and not {"feature", "value"} <= self.found.keys():
            return self._from_wide_features()
        selected = ", ".join(f"{self._column(name)} AS {name}" for name in self.columns)
        names = COLUMNS[self.name]
        # `stars` without `AS rating` would silently turn every review, however bad, into a like.
        if (
            not self.is_ours
            and (left_out := set(names) - _RARE - self.found.keys())
            and (unused := self.found.keys() - set(names))
        ):
            raise NightrecError(
                f"{self.subject} has no column {' or '.join(sorted(left_out))}, but has "
                f"{', '.join(sorted(unused))}, which would go unread. Rename it with AS, or leave it out."
            )
        return f"SELECT {selected} FROM {self.rows}"

    def find(self, column: str, ids: Collection[str]) -> Sequence[Row[Any]]:
        """The rows that have one of these ids."""
        query = text(f"{self.sql()} WHERE {self._column(column)} IN ".replace(":", r"\:") + ":ids")
        with self.database.reading() as connection:
            return connection.execute(
                query.bindparams(bindparam("ids", list(ids) or [""], expanding=True))
            ).all()

    def _column(self, name: str) -> str:
        if self.is_ours and name.endswith("_id"):
            return self.found[name][0]  # text already, and without a cast its index can be used
        if name in self.found:
            cast = (
                self.casts.number
                if name in NUMBERS
                else self.casts.time
                if name in TIMES
                else self.casts.text
            )
            return cast(*self.found[name])
        raise NightrecError(
            f"{self.subject} has no column {name}; it has {', '.join(self.found)}. Name one with `AS {name}`."
        )

    def _from_wide_features(self) -> str:
        """Every column but item_id is a feature, and an array gives several values."""
        item, selects = self._column("item_id"), []
        for feature, (column, _) in self.found.items():
            if feature != "item_id":
                elements, value = self.casts.elements(column)
                label = "CAST('" + feature.replace("'", "''") + "' AS TEXT)"
                selects.append(
                    f"SELECT {item}, {label}, {value} FROM {self.rows}, {elements} WHERE {value} <> ''"
                )
        if not selects:
            raise NightrecError(f"{self.subject} has only item_id. Add a column for each feature.")
        return " UNION ALL ".join(selects)


def titles(settings: Settings, item_ids: Collection[str]) -> dict[str, str]:
    """Today's titles of those of these items that have one."""
    rows = Source(settings, "items").find("item_id", item_ids)
    return {row.item_id: row.title for row in rows if getattr(row, "title", None) is not None}


def own_items(settings: Settings, user_id: str) -> set[str]:
    """What the user has rated, or must not be shown, as of today."""
    sources = Source(settings, "ratings"), Source(settings, "exclusions")
    return {row.item_id for source in sources for row in source.find("user_id", [user_id])}


def own_events(settings: Settings, user_id: str) -> list[tuple[str, str | None]]:
    """The item and kind of each of the user's events, as of today."""
    rows = Source(settings, "events").find("user_id", [user_id])
    return [(row.item_id, getattr(row, "kind", None)) for row in rows]


def _type_name(column: Any) -> str:
    """Such as "numeric" for Postgres's numeric(3,1). SQLite gives none."""
    return getattr(column, "type_display", "").partition("(")[0]
