"""Write Parquet and Arrow files, one row group at a time."""

from typing import Any

import pyarrow as pa

from schemaops.core.errors import SchemaopsError

_GROUP_ROWS, _GROUP_BYTES = 256 * 1024, 64 * 2**20
# Each column of each buffered table takes memory, however few its rows.
_MAX_BUFFERED = 16


class TypedWriter:
    def __init__(self, path: str, file: Any, is_parquet: bool) -> None:
        self._path, self._file, self._is_parquet = path, file, is_parquet
        self._buffered: list[pa.Table] = []
        self._rows = self._bytes = 0
        # The first group fixes the types, and only then can the file be opened.
        self._schema: pa.Schema | None = None
        self._writer: Any = None

    def write(self, table: pa.Table) -> None:
        self._buffered.append(table)
        self._rows += len(table)
        self._bytes += table.nbytes
        if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
            self.flush()
        elif len(self._buffered) >= _MAX_BUFFERED:
            self._buffered = [self._joined()]

    def flush(self) -> None:
        if self._buffered:
            group = self._joined()
            self._buffered, self._rows, self._bytes = [], 0, 0
            if self._writer is None:
                self._schema, self._writer = group.schema, self._open(group.schema)
            self._writer.write_table(group)

    def _joined(self) -> pa.Table:
        try:
            schema = self._widest_schema() if self._schema is None else self._schema
            alike = (t if t.schema == schema else t.cast(schema) for t in self._buffered)
            return pa.concat_tables(alike).combine_chunks()
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
            message = "A column outgrows the type of its first rows. Declare it as a string."
            raise SchemaopsError(message, self._path) from None

    def _widest_schema(self) -> pa.Schema:
        """Return a schema with types wide enough for all the buffered tables."""
        schemas = [table.schema for table in self._buffered]
        if not self._is_parquet:
            schemas = [pa.schema(map(_without_dictionary, s), s.metadata) for s in schemas]
        return pa.unify_schemas(schemas, promote_options="permissive")

    def _open(self, schema: pa.Schema) -> Any:
        if not self._is_parquet:
            return pa.ipc.new_file(self._file, schema)
        from pyarrow.parquet import ParquetWriter

        return ParquetWriter(self._file, schema)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _without_dictionary(field: pa.Field) -> pa.Field:
    """Replace a dictionary type by its value type: an Arrow file allows one dictionary a column."""
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
