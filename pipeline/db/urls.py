"""A database's URL, in SQLAlchemy's or libpq's spelling."""

import os
import re
import ssl
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from nightrec.pipeline.errors import NightrecError

# The first three keep a dead network from hanging a run for hours. The URL can override each.
_POSTGRES_OPTIONS = {
    "connect_timeout": "10",
    "keepalives_idle": "60",
    "keepalives_interval": "10",
    "application_name": "nightrec",
}
_POSTGRES = re.compile(r"(postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?)([^/?]*)(.*)", re.DOTALL)
_OPTION_THAT_MAY_HOLD_AN_AT = re.compile(
    r"[?&](user|password|passfile|host|options|application_name|ssl\w+)=[^&]*"
)
_EXPECTED = "Write it as sqlite:///file.db or postgresql://user:password@host/database."


def parse_url(secret: SecretStr, folder: Path) -> URL:
    """A relative SQLite path is anchored at `folder`."""
    try:
        if parts := _POSTGRES.match(secret.get_secret_value()):
            return _postgres_url(*parts.groups())
        url = make_url(secret.get_secret_value())
    except ArgumentError, ValueError:
        raise NightrecError(f"The database URL cannot be read. {_EXPECTED}") from None
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return URL.create("sqlite", database=str(folder / Path(url.database).expanduser()))
    raise NightrecError(f"The database URL names neither a SQLite file nor Postgres. {_EXPECTED}")


def _postgres_url(login: str, hosts: str, rest: str) -> URL:
    # The rest of such a password would pass for the host, and be shown.
    if "@" in hosts + _OPTION_THAT_MAY_HOLD_AN_AT.sub("", rest):
        raise NightrecError("The database URL has more than one @. In a password, write it as %40.")
    options = dict(_POSTGRES_OPTIONS)
    if "," in hosts or "%" in hosts:
        options |= _read_by_libpq(hosts)
        hosts = ""
    url = make_url(login + hosts + rest)
    query = {**options, **url.query, "client_encoding": "UTF8"}
    # Each driver carries its own OpenSSL, which looks for the system's roots where it was built.
    wants_system_roots = query.get("sslrootcert", os.environ.get("PGSSLROOTCERT")) == "system"
    verifies = query.get("sslmode", os.environ.get("PGSSLMODE", "verify-full")) == "verify-full"
    if wants_system_roots and verifies and (roots := ssl.get_default_verify_paths().cafile):
        query |= {"sslrootcert": roots, "sslmode": "verify-full"}
    return url.set(drivername="postgresql+psycopg", query=query)


def _read_by_libpq(hosts: str) -> dict[str, str]:
    """Several hosts, or a socket's folder with %2F for each slash."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        return {name: str(value) for name, value in conninfo_to_dict(f"postgresql://{hosts}").items()}
    except ProgrammingError as error:
        raise ValueError from error
