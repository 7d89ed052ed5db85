"""SQL that turns a column of any usual type into text, a double or a time, in each database's dialect.

Each method takes a quoted column name and its Postgres type, which SQLite has none of.
"""

_POSTGRES_NUMBERS = {"int2", "int4", "int8", "float4", "float8", "numeric"}


class SqliteCasts:
    """One column may mix integers, reals and text. What cannot be read becomes infinity."""

    def text(self, column: str, kind: str) -> str:
        whole = f"CAST({column} AS INTEGER)"
        return (
            f"CASE typeof({column}) WHEN 'text' THEN {column} WHEN 'blob' THEN lower(hex({column})) "
            f"ELSE CAST(CASE WHEN {column} = {whole} THEN {whole} ELSE {column} END AS TEXT) END"
        )

    def number(self, column: str, kind: str) -> str:
        # Text equals its own cast only if all of it is a number.
        real = f"CAST({column} AS REAL)"
        return f"CASE WHEN {real} = {column} THEN {real} WHEN {column} <> '' THEN 9e999 END"

    def time(self, column: str, kind: str) -> str:
        return f"CAST({column} AS TEXT)"

    def elements(self, column: str) -> tuple[str, str]:
        """What to join in order to get a row for each element of an array, and that element."""
        is_array = f"json_valid({column}) AND ltrim({column}) GLOB '[[]*'"
        array = f"CASE WHEN {is_array} THEN {column} ELSE json_array({column}) END"
        return f"json_each({array}) AS element", self.text("element.value", "")


class PostgresCasts:
    def text(self, column: str, kind: str) -> str:
        return f"trim_scale({column})::text" if kind == "numeric" else f"{column}::text"

    def number(self, column: str, kind: str) -> str:
        if kind in _POSTGRES_NUMBERS - {"float4"}:
            return f"nullif({column}::float8, 'NaN')"
        if kind == "bool":
            return f"{column}::int::float8"
        # A real goes through text too, or its 4.3 would become 4.300000190734863.
        return f"nullif(nullif({column}::text, '')::float8, 'NaN')"

    def time(self, column: str, kind: str) -> str:
        if kind in _POSTGRES_NUMBERS:
            return f"{column}::float8"
        if kind in ("timestamptz", "timestamp", "date"):
            return f"CASE WHEN isfinite({column}) THEN {column}::timestamptz END"
        return f"{column}::text"

    def elements(self, column: str) -> tuple[str, str]:
        # Joining anything that is not an array to an empty one wraps it.
        return (
            f"jsonb_array_elements_text('[]'::jsonb || to_jsonb({column})) AS element (value)",
            "element.value",
        )
