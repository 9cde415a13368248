"""Write a table atomically, in the format that the file's suffix names."""

import gzip
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.formats import suffixes
from schemaops.data.readers.kernels import text_bytes
from schemaops.data.writers.text import csv_lines, json_lines
from schemaops.data.writers.typed import TypedWriter
from schemaops.git.atomic import replacing
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

Format = Literal["csv", "tsv", "jsonl", "parquet", "arrow"]
FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
_BATCH_ROWS = 64 * 1024
_GZIP_LEVEL = 6


def format_of(path: str) -> Format:
    """Return the output format that a path's suffix names. `-` is CSV on standard output."""
    suffix, compression = suffixes(path)
    found = "csv" if path == "-" else FORMATS.get(suffix)
    if found is None or (compression and found in ("parquet", "arrow")):
        message = (
            "End the name in .csv, .tsv or .jsonl (perhaps with .gz, .zst or .bz2), "
            ".parquet or .arrow."
        )
        raise SchemaopsError(message, path)
    return found


class TableWriter:
    def __init__(
        self, path: str, file: Any, declared: Mapping[str, Column], spec: SnapshotSpec
    ) -> None:
        self.format, self._declared = format_of(path), declared
        self.spec = replace(spec, path=path)
        self._closing = ExitStack()
        compression = suffixes(path)[1]
        if compression == "gzip":
            # Without a name or a time, so that the same rows give the same bytes.
            file = self._closing.enter_context(gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0))
        elif compression:
            file = self._closing.enter_context(pa.CompressedOutputStream(file, compression))
        self._file = file
        self._needs_header = self.format in ("csv", "tsv")
        self._typed: TypedWriter | None = None
        if self.format in ("parquet", "arrow"):
            self._typed = TypedWriter(path, file, is_parquet=self.format == "parquet")
            self._closing.callback(self._typed.close)

    def copy(self, text: Any) -> None:
        """Append bytes that are already in the output format."""
        self._file.write(text)

    def write(self, table: pa.Table) -> None:
        """Append rows. The first call sets the columns, so make it even with an empty table."""
        if self._typed:
            self._typed.write(table)
            return
        if self._needs_header:
            names, self._needs_header = table.column_names, False
            self._write_text(pa.record_batch([pa.array([name]) for name in names], names), {})
        for batch in table.to_batches(_BATCH_ROWS):
            self._write_text(batch, self._declared)

    def _write_text(self, batch: pa.RecordBatch, declared: Mapping[str, Column]) -> None:
        if self.format == "jsonl":
            lines = json_lines(batch, declared)
        else:
            delimiter = self.spec.delimiter or ("\t" if self.format == "tsv" else ",")
            lines = csv_lines(batch, declared, self.spec, delimiter)
        self.copy(text_bytes(lines).data)

    def finish(self) -> None:
        if self._typed:
            self._typed.flush()
        self._closing.close()
        if not self._file.closed:
            self._file.flush()

    def abandon(self) -> None:
        with suppress(OSError, pa.ArrowException):
            self._closing.close()


@contextmanager
def writing(
    path: str, declared: Mapping[str, Column], spec: SnapshotSpec | None = None
) -> Iterator[TableWriter]:
    """Open a writer that replaces `path` atomically.

    `declared` gives the formats of dates, and `spec` the dialect of delimited text.
    """
    # A bad name is refused before anything is created.
    format_of(path)
    with ExitStack() as stack:
        file = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
        writer = TableWriter(path, file, declared, spec or SnapshotSpec(path=path))
        stack.callback(writer.abandon)
        yield writer
        writer.finish()
