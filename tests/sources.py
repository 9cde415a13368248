"""Write a table, given as lists by column, in the formats that other libraries own."""

import json
import sqlite3
import struct
from contextlib import closing
from datetime import date
from pathlib import Path

import pyarrow as pa


def typed(columns):
    """Most formats have no type for a column of nulls."""
    table = pa.table(columns)
    return table.cast(
        pa.schema(f.with_type(pa.int64()) if f.type == pa.null() else f for f in table.schema)
    )


def workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return Path(path)


def excel(path, columns):
    workbook(path, rows=[list(columns), *zip(*columns.values(), strict=True)])


def sqlite(path, columns):
    rows = zip(*columns.values(), strict=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table rows ({', '.join(columns)})")
        database.executemany(
            f"insert into rows values ({', '.join('?' * len(columns))})",
            ([str(cell) if isinstance(cell, date) else cell for cell in row] for row in rows),
        )


def duck(path, columns):
    import duckdb

    with duckdb.connect(path) as database:
        database.from_arrow(typed(columns)).create("rows")


def orc(path, columns):
    from pyarrow.orc import write_table

    write_table(typed(columns), path)


def delta(path, columns, **options):
    from deltalake import write_deltalake

    write_deltalake(path, typed(columns), **options)


def hugging_face(path, columns, **features):
    """The files of `datasets.Dataset.save_to_disk`."""
    folder, shard = Path(path), "data-00000-of-00001.arrow"
    folder.mkdir(parents=True)
    info = {"features": features}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": info})})
    with pa.ipc.new_stream(str(folder / shard), table.schema) as writer:
        writer.write(table)
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": shard}]}))


def _varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def message_field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _feature(cell):
    values = cell if isinstance(cell, list) else [] if cell is None else [cell]
    if values and isinstance(values[0], float):
        return message_field(2, message_field(1, struct.pack(f"<{len(values)}f", *values)))
    if values and isinstance(values[0], int):
        return message_field(3, message_field(1, b"".join(map(_varint, values))))
    encoded = (value if isinstance(value, bytes) else str(value).encode() for value in values)
    return b"" if cell is None else message_field(1, b"".join(message_field(1, v) for v in encoded))


def example(row):
    """Encoded here, so that the reader's definition of the message is tested too."""
    entries = (message_field(1, k.encode()) + message_field(2, _feature(v)) for k, v in row.items())
    return message_field(1, b"".join(message_field(1, entry) for entry in entries))


def framed(record):
    from google_crc32c import value

    def checked(data):
        crc = value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(record))) + checked(record)


def tfrecord(path, columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    Path(path).write_bytes(b"".join(framed(example(row)) for row in rows))


WRITERS = {
    ".xlsx": excel,
    ".sqlite": sqlite,
    ".duckdb": duck,
    ".orc": orc,
    ".delta": delta,
    ".hf": hugging_face,
    ".tfrecord": tfrecord,
}
