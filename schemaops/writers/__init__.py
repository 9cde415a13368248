"""Write a table in the format that a file's name gives, whole or not at all."""

import gzip
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.readers.formats import suffixes
from schemaops.readers.kernels import text_bytes
from schemaops.repo.atomic import replacing
from schemaops.schema.column import Column
from schemaops.writers.text import csv_lines, json_lines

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
_GROUP_ROWS, _GROUP_BYTES = 256 * 1024, 64 * 2**20


def format_of(path: str) -> Format:
    """`-` is CSV on standard output."""
    suffix, compression = suffixes(path)
    found = "csv" if path == "-" else FORMATS.get(suffix)
    if found is None or (compression and found in ("parquet", "arrow")):
        message = (
            "End the name in .csv, .tsv or .jsonl (perhaps with .gz or .zst), .parquet or .arrow."
        )
        raise SchemaopsError(message, path)
    return found


class TableWriter:
    def __init__(self, path: str, file: Any, declared: Mapping[str, Column]) -> None:
        self.format, self._path, self._declared = format_of(path), path, declared
        self.delimiter = "\t" if self.format == "tsv" else ","
        self._closing = ExitStack()
        compression = suffixes(path)[1]
        if compression == "gzip":
            # Without a name or a time, so that the same rows give the same bytes.
            file = self._closing.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        elif compression:
            file = self._closing.enter_context(pa.CompressedOutputStream(file, compression))
        self._file = file
        self._schema: pa.Schema | None = None
        self._typed: Any = None
        self._waiting: list[pa.Table] = []

    def copy(self, text: Any) -> None:
        """Add bytes that are in this format already."""
        self._file.write(text)

    def write(self, table: pa.Table) -> None:
        """The first table fixes the columns, so write one even if it has no rows."""
        is_first = self._schema is None
        self._schema = self._schema or table.schema
        if self.format in ("parquet", "arrow"):
            self._waiting.append(table)
            rows, size = sum(map(len, self._waiting)), sum(t.nbytes for t in self._waiting)
            if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                self._write_group()
            return
        if is_first and self.format != "jsonl":
            header = pa.record_batch(
                [pa.array([n]) for n in table.column_names], table.column_names
            )
            self.copy(text_bytes(csv_lines(header, {}, self.delimiter)).data)
        for batch in table.to_batches(64 * 1024):
            if self.format == "jsonl":
                self.copy(text_bytes(json_lines(batch, self._declared)).data)
            else:
                self.copy(text_bytes(csv_lines(batch, self._declared, self.delimiter)).data)

    def _write_group(self) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            if self._typed is None:
                # Integers are stored wider if some need it.
                schemas = [table.schema for table in waiting]
                self._schema = pa.unify_schemas(schemas, promote_options="permissive")
            table = pa.concat_tables(t.cast(self._schema) for t in waiting).combine_chunks()
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
            message = "A column outgrows the type of its first rows. Declare it as a string."
            raise SchemaopsError(message, self._path) from None
        if self.format == "arrow":
            # An Arrow file has room for only one dictionary to a column.
            plain = [
                f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
                for f in table.schema
            ]
            table = table.cast(pa.schema(plain, table.schema.metadata))
        if self._typed is None:
            if self.format == "parquet":
                from pyarrow.parquet import ParquetWriter as Writer
            else:
                from pyarrow.ipc import RecordBatchFileWriter as Writer
            self._typed = self._closing.enter_context(Writer(self._file, table.schema))
        self._typed.write_table(table)

    def finish(self) -> None:
        if self._waiting:
            self._write_group()
        self._closing.close()
        if not self._file.closed:
            self._file.flush()

    def abandon(self) -> None:
        with suppress(OSError, pa.ArrowException):
            self._closing.close()


@contextmanager
def writing(path: str, declared: Mapping[str, Column]) -> Iterator[TableWriter]:
    """`declared` gives the formats of dates."""
    format_of(path)
    with ExitStack() as stack:
        file = sys.stdout.buffer if path == "-" else stack.enter_context(replacing(path))
        writer = TableWriter(path, file, declared)
        stack.callback(writer.abandon)
        yield writer
        writer.finish()
