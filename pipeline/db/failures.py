"""Drivers' errors, retold with a remedy and without passwords or row values."""

import re

from sqlalchemy import URL

from nightrec.pipeline.errors import NightrecError, TransientDatabaseError

# Drivers give no code for a failed connection, so the kinds are told apart by their text. First match wins.
_KINDS: tuple[tuple[str, type[NightrecError], str], ...] = (
    (r"authentication failed|no password|pg_hba|(role|database) \S+ does not exist",
     NightrecError, "Check the user, password and database name in the URL."),
    (r"disk is full|No space left|disk I/O error", NightrecError, "Free some disk space."),
    (r"permission denied|must be owner|no schema has been selected",
     NightrecError, "Grant the right, or set database_schema to a schema that this role owns."),
    (r"read-?only", NightrecError, "Sources may only read, and database_url must be writable."),
    (r"unable to open database|not a database", NightrecError, "Check the file's path and permissions."),
    (r"(no such table: |relation \")\S*nightrec_", NightrecError, "Run `nightrec init` first."),
    (r"is locked|lock timeout|deadlock|could not serialize|conflict with recovery",
     TransientDatabaseError, "The database was busy; try again."),
    (r"connect|resolve host|translate host|database system is|SSL SYSCALL",
     TransientDatabaseError, "Check that the server is up and that the URL is right."),
)  # fmt: skip
# Postgres's classes for bad data and for errors that users' functions raise: their text quotes row values.
_QUOTES_VALUES = ("22", "23", "P0")


def explain_failure(message: str, sqlstate: str | None, url: URL, subject: str) -> NightrecError:
    # Later lines (DETAIL, CONTEXT, LINE) repeat rows and queries.
    cause = message.strip().partition("\n")[0]
    if sqlstate and sqlstate.startswith(_QUOTES_VALUES):
        cause = "a source's function raised an error" if sqlstate[0] == "P" else re.sub(r'".*', "…", cause)
    for password in filter(None, [url.password, *url.normalized_query.get("password", ())]):
        cause = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", cause)
    # A mistake in a query may well mention a column called "connected".
    is_mistake = re.search(r"no such column|column \S+ does not exist|syntax error", cause)
    kind, remedy = next(
        ((kind, remedy) for pattern, kind, remedy in _KINDS if re.search(pattern, cause) and not is_mistake),
        (NightrecError, "Check the settings and any [sources] query."),
    )
    return kind(f"Cannot use {subject}: {cause.rstrip('.')}. {remedy}")
