"""Parse a chunk of JSON objects into a block, for both JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.arrow_types import to_text
from schemaops.data.readers.block import Block
from schemaops.data.readers.json_arrow import NoArrowTypeError, parse_with_arrow
from schemaops.data.readers.json_values import DECODER, Record, RepeatedKeyError, from_objects
from schemaops.data.readers.kernels import Bytes, Offsets
from schemaops.data.readers.line_breaks import count_lines, refuse_conflict
from schemaops.data.readers.locale_formats import (
    ISO_PROBE,
    starts_as_iso,
    unformatted,
    with_formats,
)
from schemaops.data.readers.reader import check_names
from schemaops.schema.column import Column

_FIRST_SAMPLE, _SECOND_SAMPLE = 32, 512
_MAX_CELLS = 50_000_000
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class JsonRows(NamedTuple):
    """A chunk of JSON text, with each row's byte range and line number (from 1) in it."""

    path: str
    data: bytes
    starts: Offsets
    stops: Offsets
    lines: Offsets
    # False if the text begins in the middle of a line, whose columns are then unknown.
    starts_a_line: bool = True

    def record(self, row: int) -> Record:
        text = self.data[self.starts[row] : self.stops[row]].rstrip(b"\r\n")
        try:
            record = DECODER.decode(text.decode())
        except (ValueError, RecursionError) as error:
            refuse_conflict(text, self.path, int(self.lines[row]))
            raise self._invalid(row, error) from None
        if _SURROGATE.search(text) and re.search("[\ud800-\udfff]", str(to_text(record))):
            raise self._error(row, "This row has half of a surrogate pair, which is not Unicode.")
        if type(record) is not dict:
            raise self._error(row, "Each row should be a JSON object, but this one is not.")
        return record

    def records(self) -> list[Record]:
        return [self.record(row) for row in range(len(self.starts))]

    def readable_records(self) -> Iterator[Record]:
        """Yield the valid rows. Invalid ones are reported when the whole chunk is parsed."""
        for row in range(len(self.starts)):
            with suppress(SchemaopsError):
                yield self.record(row)

    def block(self, declared: Mapping[str, Column], columns: Collection[str] | None) -> Block:
        rows, raw = len(self.starts), self._by_arrow(declared)
        if raw is not None:
            return Block(raw, rows, list(raw), self.path, declared)
        records = self.records()
        names = list(dict.fromkeys(chain.from_iterable(records)))
        check_names(names, self.path, 1)
        if len(names) * rows > _MAX_CELLS:
            raise self._error(0, "The rows from here have too few keys in common to form a table.")
        raw = {
            name: from_objects([record.get(name) for record in records], declared.get(name))
            for name in names
            if columns is None or name in columns
        }
        return Block(raw, rows, names, self.path, declared)

    def _by_arrow(self, declared: Mapping[str, Column]) -> dict[str, pa.Array] | None:
        rows = len(self.starts)
        # Arrow would take `null` for a row.
        if rows <= _FIRST_SAMPLE or (self._bytes()[self.starts] != ord("{")).any():
            return None
        # The Python parser reports the first error, which a sample may miss.
        with suppress(NoArrowTypeError, SchemaopsError):
            for chosen in self._samples():
                sample = [self.record(row) for row in chosen]
                if len(set(chain(*sample))) * rows > _MAX_CELLS:
                    break
                if (raw := parse_with_arrow(self.data, rows, sample, declared)) is not None:
                    return raw
        return None

    def _samples(self) -> Iterator[list[int]]:
        first = list(range(_FIRST_SAMPLE))
        yield first
        # A row with another key, or a value of another type, mostly differs in these counts.
        quotes, points = (
            np.add.reduceat(self._bytes() == ord(sign), self.starts, dtype=np.uint8)
            for sign in '".'
        )
        _, distinct = np.unique(quotes.astype(np.int64) << 8 | points, return_index=True)
        spread = np.linspace(0, len(self.starts) - 1, _SECOND_SAMPLE // 2, dtype=np.int64)
        yield sorted({*first, *spread.tolist(), *np.sort(distinct)[: _SECOND_SAMPLE // 2].tolist()})

    def _bytes(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    def _error(self, row: int, message: str) -> SchemaopsError:
        return SchemaopsError(message, self.path, int(self.lines[row]))

    def _invalid(self, row: int, error: Exception) -> SchemaopsError:
        if isinstance(error, RepeatedKeyError):
            return self._error(row, "An object in this row has the same key twice.")
        if not isinstance(error, json.JSONDecodeError):
            return self._error(row, "This row is nested too deeply or has too long a number.")
        before = self.data[: self.starts[row]] + error.doc[: error.pos].encode()
        line_start = max(before.rfind(b"\n"), before.rfind(b"\r")) + 1
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if line_start or self.starts_a_line:
            cause += f" at column {len(before[line_start:].decode()) + 1}"
        message = f"This is not valid JSON: {cause[0].lower()}{cause[1:]}."
        return SchemaopsError(message, self.path, count_lines(before) + 1)


def with_date_formats(
    declared: Mapping[str, Column], first_rows: Callable[[], JsonRows]
) -> Mapping[str, Column]:
    """Give date columns the `format` that the file's first rows show."""
    dated = unformatted(declared)
    if not dated:
        return declared
    rows = first_rows()

    def cells(name: str) -> Iterator[str]:
        found = (record.get(name) for record in rows.readable_records())
        return (cell.strip() for cell in found if type(cell) is str)

    unusual = [name for name in dated if not starts_as_iso(list(islice(cells(name), ISO_PROBE)))]
    return with_formats(declared, {name: pa.array(cells(name), pa.string()) for name in unusual})
