"""A program that runs queries on a SQLite file in one snapshot, and prints their results as Arrow streams.

It is a process of its own because ADBC carries a second copy of SQLite. Closing a file in one copy
silently drops the locks that the other holds on it in the same process, which can corrupt the database.
"""

import json
import sys
from pathlib import Path

BATCH_ROWS = 65_536


def main(path: str, busy_seconds: int, queries: list[str]) -> None:
    import pyarrow as pa
    from adbc_driver_manager import AdbcConnection, AdbcStatement
    from adbc_driver_sqlite import connect

    with connect(f"{Path(path).as_uri()}?mode=ro") as database, AdbcConnection(database) as connection:
        for query in (f"PRAGMA busy_timeout = {busy_seconds * 1000}", "BEGIN", *queries):
            with AdbcStatement(connection) as statement:
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
                statement.set_sql_query(query)
                with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as batches:
                    if query in queries:
                        with pa.ipc.new_stream(sys.stdout.buffer, batches.schema) as output:
                            for batch in batches:
                                output.write_batch(batch)


if __name__ == "__main__":
    try:
        main(**json.load(sys.stdin))
    except Exception as error:
        sys.exit(str(error))
