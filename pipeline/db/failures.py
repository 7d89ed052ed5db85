"""Drivers' errors, retold with a remedy and without passwords or row values."""

import re
from contextlib import suppress

from sqlalchemy import URL

from nightrec.pipeline.errors import NightrecError, TransientDatabaseError

type Advice = tuple[type[NightrecError], str]

_BUSY: Advice = TransientDatabaseError, "The database was busy; try again."
_UNREACHABLE: Advice = TransientDatabaseError, "Check that the server is up and that the URL is right."
_LOGIN: Advice = NightrecError, "Check the user, password and database name in the URL."
_FULL: Advice = NightrecError, "Free some disk space."
_DENIED: Advice = NightrecError, "Grant the right, or set database_schema to a schema that this role owns."
_READ_ONLY: Advice = NightrecError, "Sources may only read, and database_url must be writable."
_NO_TABLES: Advice = NightrecError, "Run `nightrec init` first."
_MISTAKE: Advice = NightrecError, "Check the settings and any [sources] query."

# Postgres speaks the server's language, so only the SQLSTATE tells. A whole code goes before its class.
_BY_SQLSTATE: dict[str, Advice] = {
    "08": _UNREACHABLE,
    "0A": _MISTAKE,
    "25": _READ_ONLY,
    "25P03": _UNREACHABLE,
    "25P04": _UNREACHABLE,
    "28": _LOGIN,
    "2B": (NightrecError, "Build your own views on nightrec's views, not on the nightrec_run_ tables."),
    "3D": _LOGIN,
    "3F": _DENIED,
    "40": _BUSY,
    "42": _MISTAKE,
    "42501": _DENIED,
    "53": _BUSY,
    "53100": _FULL,
    "53400": (NightrecError, "Raise that limit for this role."),
    "54": _MISTAKE,
    "55": _MISTAKE,
    "55P03": _BUSY,
    "57": _UNREACHABLE,
    "57014": (NightrecError, "Unless somebody cancelled it, raise this role's statement_timeout."),
}
# SQLite speaks only English, and ADBC passes on none of its codes. The first match wins.
_BY_SQLITE_MESSAGE: dict[str, Advice] = {
    r"no such column|syntax error": _MISTAKE,
    r"disk is full|disk I/O error": _FULL,
    r"readonly database": _READ_ONLY,
    r"unable to open database|not a database": (NightrecError, "Check the file's path and permissions."),
    r"no such table: \S*nightrec_": _NO_TABLES,
    r"is locked": _BUSY,
}


def explain_failure(message: str, sqlstate: str | None, url: URL, subject: str) -> NightrecError:
    # Later lines (DETAIL, CONTEXT, LINE) repeat rows and queries.
    cause = message.strip().partition("\n")[0]
    if url.get_backend_name() == "sqlite":
        advice = next((a for words, a in _BY_SQLITE_MESSAGE.items() if re.search(words, cause)), _MISTAKE)
    elif sqlstate is None:  # the server gave no answer
        advice = _UNREACHABLE
    elif sqlstate == "42P01" and "nightrec_" in cause:
        advice = _NO_TABLES
    elif known := _BY_SQLSTATE.get(sqlstate) or _BY_SQLSTATE.get(sqlstate[:2]):
        advice = known
    else:  # bad data, or what a user's function raised: the text may quote a row
        cause, advice = _condition(sqlstate), _MISTAKE
    for password in filter(None, [url.password, *url.normalized_query.get("password", ())]):
        cause = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", cause)
    kind, remedy = advice
    return kind(f"Cannot use {subject}: {cause.rstrip('.')}. {remedy}")


def _condition(sqlstate: str) -> str:
    from psycopg.errors import lookup

    name = "an error"
    with suppress(KeyError):  # a function may raise a code of its own
        name = re.sub(r"\B(?=[A-Z])", " ", lookup(sqlstate).__name__).lower()
    return f"{name} (SQLSTATE {sqlstate}; the server's log has the details)"
