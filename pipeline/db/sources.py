"""Where each input comes from, as a query whose columns are text, doubles and times."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, inspect, text
from sqlalchemy.types import NullType

from nightrec.pipeline.db.casts import PostgresCasts, SqliteCasts
from nightrec.pipeline.db.cleaning import as_text
from nightrec.pipeline.db.database import Database, driver_of, quote_name
from nightrec.pipeline.db.deadline import Deadline
from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.db.urls import parse_url
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import COLUMNS, NUMBERS, TIMES
from nightrec.pipeline.settings import Settings

_REQUIRED = {"user_id", "item_id", "feature", "value"}
# Few queries have these, so leaving them out is no sign of a forgotten AS.
_RARE = {"quantity", "description", "boost"}
_NO_EVENTS = "SELECT '' AS user_id, '' AS item_id LIMIT 0"


class Source:
    """One of our input tables, or the user's own query in its place."""

    def __init__(
        self,
        settings: Settings,
        name: str,
        deadline: Deadline | None = None,
        with_times: bool = True,
        shelf: str | None = None,
    ) -> None:
        """A query's times are read whatever `with_times` says, because they settle duplicates."""
        key, url = name.removeprefix("shelf_"), settings.database_url
        section, query = (
            f"shelves.{shelf}" if shelf else "sources",
            getattr(settings.shelves[shelf] if shelf else settings.sources, key),
        )
        self.name, self.is_ours = name, not query
        if query:
            self.subject, url = f"{section}.{key}", settings.sources.url or url
        else:
            schema = f"{quote_name(settings.database_schema)}." if settings.database_schema else ""
            self.subject, query = PREFIX + name, f"SELECT * FROM {schema}{PREFIX}{name}"
        # With no schema, so that the user's queries find their tables as they would anywhere else.
        self.database = Database(parse_url(url, settings.folder))
        self._casts = SqliteCasts() if self.database.is_sqlite else PostgresCasts()
        self._deadline = deadline or Deadline(settings.sources.timeout_seconds)
        if self.is_ours and name == "events":
            with self.database.reading() as connection:  # reading must not need an upgrade
                if not inspect(connection).has_table(self.subject, settings.database_schema):
                    query = _NO_EVENTS
        # The line break ends a closing comment.
        self._rows = "(" + re.sub(r";[\s;]*(--[^\n']*\s*)*$", "", query) + "\n) AS source"
        self._found, self.holds_raw_bytes = self._ask(self._describe)
        if self.is_ours and not with_times:
            self._found.pop("rated_at", None)

    @property
    def columns(self) -> list[str]:
        """What `sql` gives: the input's columns, less the optional ones that the query leaves out."""
        return [name for name in COLUMNS[self.name] if name in self._found or name in _REQUIRED]

    def ignores_case(self, column: str) -> bool:
        return column in self._found and self._found[column][1] == "citext"

    def sql(self) -> str:
        found = self._found.keys()
        if self.name == "item_features" and not {"feature", "value"} <= found:
            return self._from_wide_features()
        selected = ", ".join(f"{self._column(name)} AS {name}" for name in self.columns)
        left_out, unused = set(COLUMNS[self.name]) - found, found - set(COLUMNS[self.name])
        left_out -= set() if self.name == "shelf_items" else _RARE
        # `stars` without `AS rating` would silently turn every review, however bad, into a like.
        if left_out and unused and not self.is_ours:
            raise NightrecError(
                f"{self.subject} has no column {' or '.join(sorted(left_out))}, but has "
                f"{', '.join(sorted(unused))}, which would go unread. Rename it with AS, or leave it out."
            )
        return f"SELECT {selected} FROM {self._rows}"

    def find(self, column: str, ids: Collection[str], *wanted: str) -> Sequence[tuple[Any, ...]]:
        """The wanted text columns of the rows that have one of these ids."""
        cells = (self._column(name) if name in self.columns else "NULL" for name in wanted)
        # As bytes, because neither driver would hand over text that is not UTF-8.
        encoding = "SQL_ASCII" if self.holds_raw_bytes else "UTF8"
        selected = ", ".join(
            c if self.database.is_sqlite else f"convert_to({c}, '{encoding}')" for c in cells
        )
        key = self._found[column][0] if self.ignores_case(column) else self._column(column)
        query = text(f"SELECT {selected} FROM {self._rows} WHERE {key} IN ".replace(":", r"\:") + ":ids")
        # With no type, the ids take the column's.
        query = query.bindparams(bindparam("ids", list(ids) or [""], NullType(), expanding=True))
        return [tuple(map(as_text, row)) for row in self._ask(lambda c: c.execute(query).all())]

    def _ask[Result](self, question: Callable[[Connection], Result]) -> Result:
        with self.database.reading() as connection, self.database.explaining_failures(self.subject):
            driver = driver_of(connection)
            if self.database.is_sqlite:
                driver.text_factory, cancel = bytes, driver.interrupt
            else:
                driver.execute(self._deadline.postgres_limits())
                cancel = driver.cancel_safe
            return self._deadline.run(lambda: question(connection), cancel, self.subject)

    def _describe(self, connection: Connection) -> tuple[dict[str, tuple[str, str]], bool]:
        """Each column's SQL and Postgres type, by its lower-case name; and whether text is SQL_ASCII."""
        # The driver itself, with no parameters, leaves % and : in the query alone.
        driver = driver_of(connection)
        columns = driver.execute(f"SELECT * FROM {self._rows} LIMIT 0").description
        types, encoding = {}, None
        if not self.database.is_sqlite:
            codes = [column.type_code for column in columns]
            types = dict(driver.execute("SELECT oid, typname FROM pg_type WHERE oid = ANY(%s)", [codes]))
            encoding = driver.info.parameter_status("server_encoding")
        found = {
            name.lower(): (f"source.{quote_name(name)}", types.get(code, "")) for name, code, *_ in columns
        }
        return found, encoding == "SQL_ASCII"

    def _column(self, name: str) -> str:
        if name not in self._found:
            raise NightrecError(
                f"{self.subject} has no column {name}; it has {', '.join(self._found)}. "
                f"Name one with `AS {name}`."
            )
        if self.is_ours and name.endswith("_id"):
            return self._found[name][0]  # text already, and without a cast its index can be used
        casts = self._casts
        cast = casts.number if name in NUMBERS else casts.time if name in TIMES else casts.text
        return cast(*self._found[name])

    def _from_wide_features(self) -> str:
        """Every column but item_id is a feature, and an array gives several values."""
        item, selects = self._column("item_id"), []
        for name, (column, _) in self._found.items():
            if name != "item_id":
                elements, value = self._casts.elements(column)
                label = "CAST('" + self._feature_name(name, column).replace("'", "''") + "' AS TEXT)"
                selects.append(
                    f"SELECT {item}, {label}, {value} FROM {self._rows}, {elements} WHERE {value} <> ''"
                )
        if not selects:
            raise NightrecError(f"{self.subject} has only item_id. Add a column for each feature.")
        return " UNION ALL ".join(selects)

    def _feature_name(self, name: str, column: str) -> str:
        """In lower case, unless only its case shows that it is an id, as in categoryId."""
        # Postgres folds a name that is not quoted, so the query's text is searched as well.
        spellings = re.findall(rf"\b{re.escape(name)}\b", f"{column} {self._rows}", re.IGNORECASE)
        return next((spelling for spelling in spellings if re.search(r"[a-z]I[dD]$", spelling)), name)


def titles(settings: Settings, item_ids: Collection[str]) -> dict[str, str]:
    """Today's titles of those of these items that have one."""
    rows = Source(settings, "items").find("item_id", item_ids, "item_id", "title")
    return {item: title for item, title in rows if title is not None}


def own_items(settings: Settings, user_id: str) -> set[str]:
    """What the user has rated, or must not be shown, as of today."""
    sources = Source(settings, "ratings"), Source(settings, "exclusions")
    return {item for source in sources for (item,) in source.find("user_id", [user_id], "item_id")}


def own_events(settings: Settings, user_id: str) -> list[tuple[str, str | None]]:
    """The item and kind of each of the user's events, as of today."""
    rows = Source(settings, "events").find("user_id", [user_id], "item_id", "kind")
    return [(item, kind) for item, kind in rows]
