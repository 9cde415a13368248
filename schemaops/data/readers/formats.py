"""Detect a file's format from its first bytes and its name, and choose its reader."""

import os
import re
from contextlib import suppress

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.chunks import compression_of
from schemaops.data.readers.lfs import LFS_POINTER_BYTES, refuse_lfs_pointer
from schemaops.data.readers.reader import DataFile, Reader
from schemaops.data.readers.signatures import unreadable_kind

_TYPED = {".parquet": "Parquet", ".pq": "Parquet", ".arrow": "Arrow", ".feather": "Arrow"}
_COMPRESSED = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_PARQUET = b"PAR1"
# The file format and the stream format.
_ARROW = (b"ARROW1\0", b"\xff\xff\xff\xff")


def suffixes(path: str) -> tuple[str, str | None]:
    """Return the suffix that names the format, and the compression that follows it."""
    stem, last = os.path.splitext(path.lower())
    compression = _COMPRESSED.get(last)
    return os.path.splitext(stem)[1] if compression else last, compression


def reader_for(file: DataFile, encoding: str) -> type[Reader]:
    """Readers are imported on first use, since each of Arrow's libraries adds to start-up."""
    with file.open() as opened:
        compression = compression_of(opened)
        stream = pa.CompressedInputStream(opened, compression) if compression else opened
        start = b""
        # Damaged compression is reported, with its line, when the text is read.
        with suppress(*([OSError] if compression else [])):
            start = stream.read(LFS_POINTER_BYTES)
    refuse_lfs_pointer(start, file.path)
    suffix = suffixes(file.path)[0]
    # `PAR1` may also start the name of a column. In Parquet, the byte of a page header follows.
    is_parquet = start.startswith(_PARQUET + b"\x15" if suffix in (".csv", ".tsv") else _PARQUET)
    if compression and (is_parquet or start.startswith(_ARROW)):
        raise SchemaopsError("Decompress this file: its format compresses itself.", file.path)
    if is_parquet:
        from schemaops.data.readers.parquet import ParquetReader

        return ParquetReader
    if start.startswith(_ARROW):
        from schemaops.data.readers.batches import IpcReader

        return IpcReader
    if kind := unreadable_kind(start, encoding):
        message = f"This file is {kind}. A snapshot is CSV, JSON, Parquet or Arrow."
        raise SchemaopsError(message, file.path)
    if suffix in _TYPED:
        raise SchemaopsError(f"This is not a {_TYPED[suffix]} file. Export it again.", file.path)
    return _text_reader(start, suffix)


def _text_reader(start: bytes, suffix: str) -> type[Reader]:
    # Without BOMs and zero bytes, JSON's punctuation looks the same in every encoding.
    signs = start.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()
    starts_with_a_key = re.match(rb'(\[\s*)?\{\s*"[^"]*"\s*:', signs)
    if suffix not in (".json", ".jsonl", ".ndjson") and not starts_with_a_key:
        from schemaops.data.readers.csv import CsvReader

        return CsvReader
    if re.match(rb"\[|\{\s*[\r\n]", signs):
        from schemaops.data.readers.json_array import JsonArrayReader

        return JsonArrayReader
    from schemaops.data.readers.jsonl import JsonLinesReader

    return JsonLinesReader
