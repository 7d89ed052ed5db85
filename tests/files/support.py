import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def rows(contents, kind="ratings"):
    return [tuple(row.values()) for row in contents.tables[kind].to_pylist()]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def events(contents, names="user_id item_id kind"):
    return [tuple(row.values()) for row in contents.tables["events"].select(names.split()).to_pylist()]
