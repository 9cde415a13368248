"""JSON Lines. Arrow parses a chunk if its values keep their types; Python parses the others."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block, Original
from schemaops.readers.chunks import HEAD_BYTES, after_last_line, line_ends, refuse_conflict
from schemaops.readers.kernels import Offsets, whole
from schemaops.readers.lines import LineReader, Parsed, slices
from schemaops.readers.objects import DECODER, DEEPEST, RepeatedKeyError, from_objects, is_map
from schemaops.readers.reader import Part, check_names
from schemaops.readers.spelling import starts_as_iso, unformatted, with_formats
from schemaops.readers.stored import Numeral
from schemaops.schema.column import Column

_SAMPLED_ROWS = 32
_STORED = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}


class JsonLinesReader(LineReader):
    def parts(self) -> Iterator[Part]:
        self._columns = with_date_formats(self.declared, self._first_records)
        return super().parts()

    def _first_records(self) -> Iterator[Any]:
        for line in self.text.head(HEAD_BYTES).splitlines():
            # A broken line is told when the rows are read.
            with suppress(ValueError, RecursionError):
                yield DECODER.decode(line.decode())

    def cut(self, data: bytes, whole: bool) -> int:
        return after_last_line(data)

    def parse(self, data: bytes, breaks: int, columns: Collection[str] | None) -> Parsed:
        if data and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        text = slices(data, np.append(0, line_ends(data) + 1)[:-1])
        blank = pc.ascii_is_space(text.view(pa.string())).to_numpy(zero_copy_only=False)
        text, lines = text.filter(~blank) if blank.any() else text, np.flatnonzero(~blank) + 1
        block = self._by_arrow(data, text, lines) or block_of_records(
            self._decoded(text, lines), self.file.path, self._columns, columns
        )
        block.original = Original(b"", text) if self.verbatim else None
        return Parsed(block, lines, {"blank": np.flatnonzero(blank) + 1})

    def _decoded(self, text: pa.Array, lines: Offsets) -> list[dict[str, Any]]:
        records = []
        for line, content in zip(lines.tolist(), text.view(pa.string()).to_pylist(), strict=False):
            try:
                record = DECODER.decode(content)
            except (ValueError, RecursionError) as error:
                refuse_conflict(content.encode(), self.file.path, line)
                raise invalid_json(error, self.file.path, line) from None
            records.append(as_row(record, self.file.path, line))
        return records

    def _by_arrow(self, data: bytes, text: pa.Array, lines: Offsets) -> Block | None:
        if len(text) <= _SAMPLED_ROWS:
            return None
        sample = self._decoded(text[:_SAMPLED_ROWS], lines)
        sampled = dict.fromkeys(chain.from_iterable(sample))
        try:
            schema = pa.schema(_fields(sample, self.declared, 0))
            table = pyarrow.json.read_json(
                pa.py_buffer(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(
                    explicit_schema=schema, unexpected_field_behavior="error"
                ),
            )
        except (pa.ArrowInvalid, _InexactError):
            return None
        # Arrow also takes two objects on a line, and `null` as a row.
        objects = pc.starts_with(text, "{").true_count
        if not len(table) == len(text) == objects:
            return None
        raw = dict(zip(table.column_names, map(whole, table.columns), strict=True))
        for name in raw.keys() - sampled.keys():
            # Arrow does not tell a key that is always null from one that is never there.
            if raw[name].null_count == len(table):
                if not name.isascii() or not name.isidentifier() or f'"{name}"'.encode() in data:
                    return None
                del raw[name]
        return Block(raw, len(table), list(raw), self.file.path, self._columns)


class _InexactError(Exception):
    """Arrow would lose how these values are written."""


def _fields(
    records: list[dict[str, Any]], declared: Mapping[str, Column], depth: int
) -> list[tuple[str, pa.DataType]]:
    names = dict.fromkeys(chain(*records, declared))
    return [(n, _type([r.get(n) for r in records], declared.get(n), depth)) for n in names]


def _type(values: list[Any], column: Column | None, depth: int) -> pa.DataType:
    values = [value for value in values if value is not None]
    kinds, type_ = set(map(type, values)), column.type if column else None
    if depth >= DEEPEST or (type_ == "any" and kinds - {str, int, bool}):
        raise _InexactError
    if kinds == {list} or (not kinds and type_ == "list"):
        return pa.list_(_type(list(chain(*values)), column and column.items, depth + 1))
    if (kinds == {dict} or (not kinds and type_ == "struct")) and not (column and is_map(column)):
        return pa.struct(_fields(values, (column and column.columns) or {}, depth + 1))
    if not kinds:
        return _STORED.get(type_, pa.string()) if type_ else pa.null()
    if kinds <= {int, Numeral} and type_ == "number":
        return pa.float64()
    # Without a declared type, `3.0` must stay apart from 3.5 and digits must not be lost.
    if (
        kinds <= {int, Numeral}
        and type_ is None
        and any(float(v) % 1 for v in values if type(v) is Numeral)
    ):
        return pa.float64()
    if len(kinds) == 1 and (stored := {int: "int64", bool: "bool", str: "string"}.get(*kinds)):
        return pa.type_for_alias(stored)
    raise _InexactError


def with_date_formats(
    declared: Mapping[str, Column], first_records: Callable[[], Iterable[Any]]
) -> Mapping[str, Column]:
    def cells(name: str) -> Iterator[str]:
        found = (record.get(name) for record in first_records() if type(record) is dict)
        return (cell.strip() for cell in found if type(cell) is str)

    unusual = [n for n in unformatted(declared) if not starts_as_iso(list(islice(cells(n), 5)))]
    return with_formats(declared, {n: pa.array(cells(n), pa.string()) for n in unusual})


def block_of_records(
    records: list[dict[str, Any]],
    path: str,
    declared: Mapping[str, Column],
    columns: Collection[str] | None,
) -> Block:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_names(names, path)
    if len(names) * len(records) > 50_000_000:
        raise SchemaopsError("The rows have too few keys in common to form a table.", path)
    raw = {
        name: from_objects([record.get(name) for record in records], declared.get(name))
        for name in names
        if columns is None or name in columns
    }
    return Block(raw, len(records), names, path, declared)


def as_row(record: Any, path: str, line: int) -> dict[str, Any]:
    if type(record) is not dict:
        raise SchemaopsError("Each row should be a JSON object, but this one is not.", path, line)
    return record


def invalid_json(error: Exception, path: str, line: int) -> SchemaopsError:
    if isinstance(error, RepeatedKeyError):
        return SchemaopsError("An object in this row has the same key twice.", path, line)
    if isinstance(error, json.JSONDecodeError):
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        message = f"This is not valid JSON: {cause[0].lower()}{cause[1:]} at column {error.colno}."
        return SchemaopsError(message, path, line)
    return SchemaopsError("This row is nested too deeply or has too long a number.", path, line)
