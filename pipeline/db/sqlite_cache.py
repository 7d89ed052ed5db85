"""A limit on the pages that SQLite keeps in memory."""

import sqlite3
from contextlib import closing


def limit_cache(size: int) -> None:
    """In bytes, for all of this process's connections together."""
    with closing(sqlite3.connect(":memory:")) as any_database:
        any_database.execute(f"PRAGMA soft_heap_limit = {size}")
