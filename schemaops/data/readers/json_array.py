"""Read a JSON array of objects, or a sequence of pretty-printed objects.

Braces outside strings show where the objects are. With the commas between them blanked out, the
text is parsed as JSON Lines is.
"""

import codecs
import json
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks
from schemaops.data.readers.arrow_types import to_text
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.json_rows import JsonRows, with_date_formats
from schemaops.data.readers.json_values import DECODER
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.line_breaks import LF, count_lines, line_ends, refuse_conflict
from schemaops.data.readers.reader import Part
from schemaops.data.readers.text_reader import Parsed, TextReader, positions_within, slices
from schemaops.findings import Location
from schemaops.schema.column import Column

_SPACES = b" \t\r\n"
_MAX_TOKEN_LENGTH = len(r"\ud83d\ude00")


class JsonArrayReader(TextReader):
    _columns: Mapping[str, Column]
    _is_array: bool
    _is_one_line: bool

    @cached_property
    def _row_counts(self) -> dict[int, int]:
        """The number of rows in each part that has been read."""
        return {}

    def parts(self) -> Iterator[Part]:
        reads = self.text.chunks(self.cut)
        read = next(reads)
        self._detect_layout(read()[: chunks.HEAD_BYTES])
        for number, following in enumerate(chain(reads, [None])):
            parse = partial(self.parse, first=not number, last=following is None)
            yield partial(self._counted, number, partial(self.read_chunk, number, read, parse))
            read = following or read

    def _counted(self, number: int, part: Part, columns: Collection[str] | None) -> Iterator[Block]:
        (block,) = part(columns)
        self._row_counts[number] = block.rows
        yield block

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        """Return the rows' line numbers, or their row numbers if the array is all on one line."""
        if not self._is_one_line:
            return super().locate(part, rows)
        if unread := set(range(part)) - self._row_counts.keys():
            # Spark's executors read them, not this process.
            for number, read in enumerate(islice(self.parts(), part)):
                if number in unread:
                    list(read(()))
        before = sum(self._row_counts[number] for number in range(part))
        return [Location(self.file.path, row=before + row + 1) for row in rows]

    def _detect_layout(self, head: bytes) -> None:
        self._is_array = head.lstrip(_SPACES).startswith(b"[")
        self._is_one_line = not count_lines(head.strip(_SPACES))
        self._columns = with_date_formats(self.declared, partial(self._rows, head, first=True))

    def cut(self, data: bytes, whole: bool) -> int:
        """Return where the last complete object ends. Invalid JSON is cut for `parse` to report."""
        if not whole:
            return 0
        starts, stops = object_spans(data)
        if len(stops):
            return int(stops[-1])
        start = starts[0] if len(starts) else len(data)
        may_be_a_row = len(data[:start].strip(_SPACES)) <= 1 and _is_unfinished(data[start:])
        if may_be_a_row and len(data) - start <= chunks.MAX_ROW_BYTES:
            return 0
        return codecs.utf_8_decode(data, "replace", False)[1]

    def parse(
        self,
        data: bytes,
        columns: Collection[str] | None,
        first: bool = True,
        last: bool = True,
    ) -> Parsed:
        """Parse a chunk. `first` and `last` say whether it starts or ends the file."""
        rows = self._rows(data, first)
        if len(too_long := rows.lines[rows.stops - rows.starts > chunks.MAX_ROW_BYTES]):
            raise chunks.too_long(self.file.path, int(too_long[0]))
        block = self._without_punctuation(rows, first, last).block(self._columns, columns)
        if self.verbatim:
            lines = [f"{to_text(record)}\n".encode() for record in rows.records()]
            block.original = Original(b"", pa.array(lines, pa.binary()))
        return Parsed(block, rows.lines, {})

    def _rows(self, data: bytes, first: bool) -> JsonRows:
        """Split text into its JSON objects. An unclosed one runs to the end of the text."""
        starts, stops = object_spans(data)
        stops = np.append(stops, len(data))[: len(starts)]
        lines = line_ends(data).searchsorted(starts) + 1
        return JsonRows(self.file.path, data, starts, stops, lines, starts_a_line=first)

    def _without_punctuation(self, rows: JsonRows, first: bool, last: bool) -> JsonRows:
        """Validate the brackets and commas around the objects, and replace them with spaces."""
        starts, stops = np.append(0, rows.stops), np.append(rows.starts, len(rows.data))
        expected = self._expected_punctuation(len(rows.starts), first, last)
        # Gaps and objects alternate.
        pieces = slices(rows.data, np.column_stack([starts, stops]).ravel()[:-1])
        gaps = pieces.take(np.arange(len(starts)) * 2).view(pa.string())
        signs = pc.ascii_trim(gaps, _SPACES.decode()).view(pa.binary())
        for gap in pc.indices_nonzero(pc.not_equal(signs, pa.array(expected))).to_pylist():
            # A fault within an earlier row comes first.
            rows._replace(starts=rows.starts[:gap]).records()
            self._check_gap(rows.data, int(starts[gap]), int(stops[gap]), expected[gap])
        content = np.append(np.frombuffer(rows.data, np.uint8), np.uint8(LF))
        in_gaps = positions_within(starts, stops)
        content[in_gaps[content[in_gaps] > ord(" ")]] = ord(" ")
        return rows._replace(data=content.tobytes())

    def _expected_punctuation(self, objects: int, first: bool, last: bool) -> list[bytes]:
        """Return the punctuation expected before each object of a chunk, and after the last."""
        opening, comma, closing = (b"[", b",", b"]") if self._is_array else (b"", b"", b"")
        expected = [comma] * objects + [closing if last else b""]
        if first:
            expected[0] = opening if objects else opening + expected[0]
        return expected

    def _check_gap(self, data: bytes, start: int, stop: int, expected: bytes) -> None:
        if data[start:stop].translate(None, _SPACES) == expected:
            return
        # Skip the punctuation that is allowed here, to point at the first unexpected character.
        position = _after_spaces(data, start)
        if self._is_array and data[position : position + 1] in (b",", expected[:1]):
            position = _after_spaces(data, position + 1)
        path, line = self.file.path, count_lines(data[:position]) + 1
        if position == len(data):
            raise SchemaopsError("The array is not closed. Is the file cut short?", path, line)
        if data[start:stop].translate(None, _SPACES) == b",]":
            raise SchemaopsError("JSON allows no comma after the last row.", path, line)
        refuse_conflict(data[position:].partition(b"\n")[0], path, line)
        message = "The file should be an array of objects, or an object on each line."
        raise SchemaopsError(message, path, line)


def object_spans(data: bytes) -> tuple[Offsets, Offsets]:
    """Return where the outermost objects start and stop. The last may have no stop."""
    if b"\\" in data:
        # Mask the escapes, so that each quote that is left opens or closes a string.
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    array = np.frombuffer(data, np.uint8)
    braces = np.flatnonzero((array == ord("{")) | (array == ord("}")))
    # The quotes from each brace to the next. Only their parity matters, so a count may overflow.
    quotes = np.add.reduceat((array == ord('"')).view(np.uint8), braces, dtype=np.uint8)
    braces = braces[(quotes.cumsum() - quotes) % 2 == 0]
    opens = array[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    return braces[opens & (depth == 1)], braces[~opens & (depth == 0)] + 1


def _after_spaces(data: bytes, position: int) -> int:
    return len(data) - len(data[position:].lstrip(_SPACES))


def _is_unfinished(row: bytes) -> bool:
    """Whether the text is the truncated start of a valid JSON object."""
    text = row.decode(errors="ignore")
    try:
        DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or error.pos >= len(text) - _MAX_TOKEN_LENGTH
    except (ValueError, RecursionError):
        pass
    return False
