"""Tell a file's format from its first bytes and its name."""

import os
import re

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.readers.chunks import compression_of
from schemaops.readers.pointers import LFS_POINTER_BYTES, refuse_lfs_pointer
from schemaops.readers.reader import DataFile, Reader

_TYPED = {".parquet": "Parquet", ".pq": "Parquet", ".arrow": "Arrow", ".feather": "Arrow"}
_UNREAD = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"SQLite format 3": "an SQLite database",
    b"Obj\x01": "Avro",
    b"\x89HDF": "HDF5",
    b"\x93NUMPY": "a numpy array",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
}


def suffixes(path: str) -> tuple[str, str | None]:
    """Return the suffix that names the format, and the compression that follows it."""
    stem, last = os.path.splitext(path.lower())
    compression = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}.get(last)
    return os.path.splitext(stem)[1] if compression else last, compression


def reader_for(file: DataFile) -> type[Reader]:
    """Readers are imported on first use, since each of Arrow's libraries adds to start-up."""
    with file.open() as opened:
        compression = compression_of(opened)
        stream = pa.CompressedInputStream(opened, compression) if compression else opened
        start = stream.read(LFS_POINTER_BYTES)
    refuse_lfs_pointer(start, file.path)
    suffix = suffixes(file.path)[0]
    if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")) and compression:
        raise SchemaopsError("Decompress this file: its format compresses itself.", file.path)
    if (start.startswith(b"PAR1") and suffix not in (".csv", ".tsv")) or start[:5] == b"PAR1\x15":
        from schemaops.readers.parquet import ParquetReader

        return ParquetReader
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        from schemaops.readers.batches import IpcReader

        return IpcReader
    for magic, what in _UNREAD.items():
        if start.startswith(magic):
            message = f"This file is {what}. Export it as CSV, JSON Lines, Parquet or Arrow."
            raise SchemaopsError(message, file.path)
    if suffix in _TYPED:
        raise SchemaopsError(f"This is not a {_TYPED[suffix]} file. Export it again.", file.path)
    # What is left of the text in any encoding that has ASCII's signs.
    signs = start.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(rb'(\[\s*)?\{\s*"[^"]*"\s*:', signs):
        if re.match(rb"\[|\{\s*[\r\n]", signs):
            from schemaops.readers.json_array import JsonArrayReader

            return JsonArrayReader
        from schemaops.readers.jsonl import JsonLinesReader

        return JsonLinesReader
    from schemaops.readers.csv import CsvReader

    return CsvReader
