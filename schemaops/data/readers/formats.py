"""Detect a file's format from its first bytes and its name, and choose its reader."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pkgutil import resolve_name
from typing import NamedTuple

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import TFRECORD_NAME
from schemaops.core.text import listing
from schemaops.data.readers.chunks import compression_of
from schemaops.data.readers.lfs import LFS_POINTER_BYTES, refuse_lfs_pointer
from schemaops.data.readers.reader import DataFile, Reader
from schemaops.data.readers.signatures import unreadable_kind
from schemaops.schema.snapshot import SnapshotSpec

_COMPRESSED = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_JSON = (".json", ".jsonl", ".ndjson")


class _Format(NamedTuple):
    name: str
    # What its files start with.
    signature: bytes
    # A module in this package, and its reader.
    reader: str
    # The file suffixes that imply this format.
    suffixes: tuple[str, ...] = ()
    # The snapshot's keys that choose among the tables of a file.
    keys: tuple[str, ...] = ()


_TFRECORD = _Format("TFRecord", rb"(?!\0{12}).{4}\0{4}.{4}[\n\x12]", "tfrecord:TfRecordReader")
_SQL = ("table", "query")
_BINARY = (
    # `PAR1` may also start the name of a column. In Parquet, the byte of a page header follows.
    _Format(
        "Parquet", rb"PAR1[\0-\x1f](?<![\t\r\n])", "parquet:ParquetReader", (".parquet", ".pq")
    ),
    _Format("Arrow", rb"ARROW1\0|\xff{4}", "batches:IpcReader", (".arrow", ".feather")),
    _Format("ORC", rb"ORC.*[\0-\x08]", "batches:OrcReader", (".orc",)),
    _Format("Excel", rb"PK\x03\x04|\xd0\xcf\x11\xe0", "excel:ExcelReader", (".xlsx",), ("sheet",)),
    _Format(
        "SQLite", rb"SQLite format 3\0", "databases:SqliteReader", (".sqlite", ".sqlite3"), _SQL
    ),
    _Format("DuckDB", rb".{8}DUCK.{3}\0", "databases:DuckdbReader", (".duckdb",), _SQL),
    _TFRECORD,
)


def suffixes(path: str) -> tuple[str, str | None]:
    """Return the suffix that names the format, and the compression that follows it."""
    stem, last = os.path.splitext(path.lower())
    compression = _COMPRESSED.get(last)
    return os.path.splitext(stem)[1] if compression else last, compression


def may_lack_header(path: str) -> bool:
    """Whether a file's name allows for a format whose first row may be a header or data."""
    named = [suffix for each in _BINARY if each.name != "Excel" for suffix in each.suffixes]
    return suffixes(path)[0] not in (*_JSON, *named)


def binary_format(start: bytes) -> _Format | None:
    return next((each for each in _BINARY if re.match(each.signature, start, re.DOTALL)), None)


def _start_of(file: DataFile) -> tuple[bytes, str | None]:
    """Return the first bytes after any decompression, and that compression."""
    with file.open() as opened:
        compression = compression_of(opened)
        stream = pa.CompressedInputStream(opened, compression) if compression else opened
        # Damaged compression is reported, with its line, when the text is read.
        with suppress(*([OSError] if compression else [])):
            return stream.read(LFS_POINTER_BYTES), compression
    return b"", compression


def with_own_keys(spec: SnapshotSpec, file: DataFile) -> SnapshotSpec:
    """Drop a `sheet`, `table` or `query` that the file's format has no use for."""
    return spec.choosing({k: v for k, v in spec.chosen.items() if not _unused([k], file)})


def refuse_unused_keys(chosen: Collection[str], file: DataFile) -> None:
    """Raise if a `sheet`, `table` or `query` is given for a format that does not support it."""
    if unused := _unused(chosen, file):
        raise SchemaopsError(f"This file's format takes no {listing(unused)}.", file.path)


def _unused(chosen: Collection[str], file: DataFile) -> list[str]:
    found = binary_format(_start_of(file)[0]) if chosen else None
    return [key for key in chosen if not found or key not in found.keys]


def reader_for(file: DataFile, encoding: str) -> type[Reader]:
    """Return the reader class for a file's format, imported lazily to keep start-up fast."""
    start, compression = _start_of(file)
    refuse_lfs_pointer(start, file.path)
    suffix = suffixes(file.path)[0]
    is_named_tfrecord = re.search(TFRECORD_NAME, file.path.lower())
    if found := binary_format(start) or (_TFRECORD if is_named_tfrecord else None):
        if compression and found is not _TFRECORD:
            raise SchemaopsError(f"Decompress this {found.name} file first.", file.path)
        reader: type[Reader] = resolve_name(f"{__package__}.{found.reader}")
        return reader
    if kind := unreadable_kind(start, encoding):
        message = f"This file is {kind}. Export its rows as CSV, JSON Lines or Parquet."
        raise SchemaopsError(message, file.path)
    for each in _BINARY:
        if suffix in each.suffixes:
            raise SchemaopsError(f"This file is not {each.name}. Export it again.", file.path)
    return _text_reader(start, suffix)


def _text_reader(start: bytes, suffix: str) -> type[Reader]:
    # Without BOMs and zero bytes, JSON's punctuation looks the same in every encoding.
    signs = start.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()
    starts_with_a_key = re.match(rb'(\[\s*)?\{\s*"[^"]*"\s*:', signs)
    if suffix not in _JSON and not starts_with_a_key:
        from schemaops.data.readers.csv import CsvReader

        return CsvReader
    if re.match(rb"\[|\{\s*[\r\n]", signs):
        from schemaops.data.readers.json_array import JsonArrayReader

        return JsonArrayReader
    from schemaops.data.readers.jsonl import JsonLinesReader

    return JsonLinesReader
