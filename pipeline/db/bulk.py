"""Arrow rows into a table, by each database's quickest safe way."""

import io
import sqlite3
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from sqlalchemy import Connection, Table

from nightrec.pipeline.db.database import driver_of, quote_name

_BATCH_ROWS = 20_000
_ROWS_PER_STATEMENT = 1000


def insert(connection: Connection, table: Table, rows: pa.Table) -> None:
    """Append `rows`, whose columns are named after the table's, inside the connection's transaction."""
    target = f"{quote_name(table.name)} ({', '.join(map(quote_name, rows.column_names))})"
    driver = driver_of(connection)
    if connection.dialect.name == "sqlite":
        for batch in rows.to_batches(_BATCH_ROWS):
            _insert_values(driver, target, batch)
    else:
        with driver.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv, ENCODING 'UTF8')") as copy:
            for batch in rows.to_batches(_BATCH_ROWS):
                text = io.BytesIO()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getbuffer())


def _insert_values(driver: Any, target: str, batch: pa.RecordBatch) -> None:
    # Python's own sqlite3 does every write: a second copy of SQLite in this process would drop its locks.
    cells = np.empty(batch.shape, dtype=object)
    for position, column in enumerate(batch.columns):
        cells[:, position] = _python_values(column)
    # Many rows a statement halve the cost of a row, and the waits for Python's lock.
    most = min(
        _ROWS_PER_STATEMENT, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // batch.num_columns
    )
    whole = len(cells) - len(cells) % most
    for part, per_statement in ((cells[:whole], most), (cells[whole:], 1)):
        if len(part):
            values = ", ".join([f"({', '.join('?' * batch.num_columns)})"] * per_statement)
            parameters = part.reshape(-1, per_statement * batch.num_columns).tolist()
            driver.executemany(f"INSERT INTO {target} VALUES {values}", parameters)


def _python_values(column: pa.Array) -> Any:
    if pa.types.is_dictionary(column.type) and len(column.dictionary) < len(column) and not column.null_count:
        return _python_values(column.dictionary)[column.indices.to_numpy()]
    if pa.types.is_timestamp(column.type):
        # The spelling that SQLAlchemy reads, in UTC.
        column = pc.cast(column.cast(pa.timestamp("us"), safe=False), pa.string())
    # A missing number comes out as NaN, which SQLite stores as NULL.
    return column.to_numpy(zero_copy_only=False)
