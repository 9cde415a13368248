"""Read TFRecord files of `tf.Example` records, without TensorFlow."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import import_extra
from schemaops.data.readers.arrow_types import to_text, untyped_field
from schemaops.data.readers.batches import IpcReader
from schemaops.data.readers.chunks import MAX_ROW_BYTES, compression_of
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.temporary import copy_of_batches

_BATCH_BYTES = 2**21
_TYPES = {"text": pa.string(), "bytes": pa.binary(), "float": pa.float32(), "int64": pa.int64()}
# The wire format of TensorFlow's example.proto, in which a map is a list of entries.
_DEFINITION = """
name: "example.proto" syntax: "proto3"
message_type {name: "Example" field {name: "features" number: 1 type_name: "Features"}}
message_type {name: "Features" field {name: "entries" number: 1 type_name: "Entry" label: 3}}
message_type {name: "Entry"
  field {name: "key" number: 1 type: TYPE_STRING}
  field {name: "feature" number: 2 type_name: "Feature"}}
message_type {name: "Feature" oneof_decl {name: "kind"}
  field {name: "bytes" number: 1 type_name: "Bytes" oneof_index: 0}
  field {name: "float" number: 2 type_name: "Floats" oneof_index: 0}
  field {name: "int64" number: 3 type_name: "Integers" oneof_index: 0}}
message_type {name: "Bytes" field {name: "value" number: 1 type: TYPE_BYTES label: 3}}
message_type {name: "Floats" field {name: "value" number: 1 type: TYPE_FLOAT label: 3}}
message_type {name: "Integers" field {name: "value" number: 1 type: TYPE_INT64 label: 3}}
"""
# Each feature's kind and values.
_Row = dict[str, tuple[str | None, Sequence[Any]]]


@cache
def _example_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_DEFINITION, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


class TfRecordReader(IpcReader):
    """Reads a TFRecord file in two passes: one infers the types, and one converts to Arrow."""

    @cached_property
    def arrow_file(self) -> DataFile:
        kinds: dict[str, set[str | None]] = defaultdict(set)
        lengths: dict[str, int] = defaultdict(int)
        for rows in self._chunks():
            for name, (kind, values) in (feature for row in rows for feature in row.items()):
                kinds[name].add("text" if kind == "bytes" and _is_text(values) else kind)
                lengths[name] = max(lengths[name], len(values))
        # Protobuf writes a map's keys in any order.
        fields = [self._field(name, kinds[name] - {None}, lengths[name]) for name in sorted(kinds)]
        schema = pa.schema(fields)
        batches = (
            pa.record_batch([_column(rows, field) for field in fields], schema=schema)
            for rows in self._chunks()
        )
        return copy_of_batches(pa.RecordBatchReader.from_batches(schema, batches), self.file.path)

    def _field(self, name: str, kinds: set[Any], longest: int) -> pa.Field:
        """Return a feature's Arrow field: a list, or a scalar if it never has several values."""
        kinds = kinds - {"text"} if "bytes" in kinds else kinds
        column = self.declared.get(name)
        is_list = longest > 1 or bool(column and column.type == "list")
        # As text, only the rows that have several values fail to parse.
        is_mixed = is_list and column and column.type not in ("list", "string", "binary", "any")
        if len(kinds) > 1 or is_mixed:
            return untyped_field(name)
        item = _TYPES[kinds.pop()] if kinds else pa.null()
        return pa.field(name, pa.list_(item) if is_list else item)

    def _chunks(self) -> Iterator[list[_Row]]:
        protobuf = import_extra("google.protobuf.message", "tfrecord", self.file.path)
        rows: list[_Row] = []
        size, parse = 0, _example_class().FromString
        for number, record in enumerate(self._records(), 1):
            try:
                example = parse(record)
                # What is left over, such as a `SequenceExample`'s lists, would go unchecked.
                whole = example.ByteSize()
                example.DiscardUnknownFields()
                if example.ByteSize() != whole:
                    raise protobuf.DecodeError
            except protobuf.DecodeError:
                message = f"Record {number:,} is not a `tf.Example`."
                raise SchemaopsError(message, self.file.path) from None
            rows.append({entry.key: _values(entry.feature) for entry in example.features.entries})
            if (size := size + len(record)) > _BATCH_BYTES:
                yield rows
                rows, size = [], 0
        yield rows

    def _records(self) -> Iterator[bytes]:
        crc32c = import_extra("google_crc32c", "tfrecord", self.file.path).value

        def checksum(data: bytes) -> bytes:
            crc = crc32c(data)
            return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

        with self.file.open() as file:
            stream = pa.input_stream(file, compression_of(file), _BATCH_BYTES)
            # Each record is its length, a checksum of that, its content and a checksum of that.
            for number in count(1):
                if not (header := stream.read(12)):
                    return
                length = int.from_bytes(header[:8], "little")
                is_sound = header[8:] == checksum(header[:8]) and length <= MAX_ROW_BYTES
                if not is_sound or checksum(record := stream.read(length)) != stream.read(4):
                    message = f"Record {number:,} is damaged, cut short or over 64 MB."
                    raise SchemaopsError(message, self.file.path)
                yield record


def _values(feature: Any) -> tuple[str | None, Sequence[Any]]:
    kind = feature.WhichOneof("kind")
    return kind, getattr(feature, kind).value[:] if kind else ()


def _is_text(values: Iterable[bytes]) -> bool:
    return all(value.decode(errors="ignore").encode() == value for value in values)


def _column(rows: list[_Row], field: pa.Field) -> pa.Array:
    features = [row.get(field.name, (None, ())) for row in rows]
    if pa.types.is_list(field.type):
        return pa.array([values if kind else None for kind, values in features], field.type)
    if field.metadata:
        return pa.array([_as_text(*feature) for feature in features], field.type)
    return pa.array([values[0] if values else None for _, values in features], field.type)


def _as_text(kind: str | None, values: Sequence[Any]) -> str | None:
    if kind == "bytes":
        values = [value.decode(errors="replace") for value in values]
    elif kind == "float":
        values = [float(str(np.float32(value))) for value in values]
    return to_text(values if len(values) > 1 else next(iter(values), None))
