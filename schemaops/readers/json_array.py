"""A JSON array of objects, or objects that each take several lines, read a chunk at a time."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import Block, Original
from schemaops.readers.chunks import LONGEST_ROW, TextFile, refuse_conflict, too_long
from schemaops.readers.jsonl import as_row, block_of_records, invalid_json, with_date_formats
from schemaops.readers.objects import DECODER
from schemaops.readers.reader import Part, Reader
from schemaops.readers.stored import to_text

_SPACE = re.compile(r"[ \t\r\n]*")
# What may come next in an array, after each thing.
_FOLLOWS = {"": "[{", "[": "{]", "}": ",]", ",": "{", "]": "", "object": "{"}
_LONGEST_TOKEN = len(r"\ud83d\ude00")


def _whole_characters(data: bytes, whole: bool) -> int:
    end = len(data) - 1
    while end > 0 and (data[end] & 0xC0 == 0x80 or data[end - 1] == ord("\r")):
        end -= 1
    return max(end, 0)


class JsonArrayReader(Reader):
    @cached_property
    def _lines(self) -> dict[int, pa.Array]:
        return {}

    @property
    def size(self) -> int:
        return TextFile(self.file, self.spec.encoding).size

    def parts(self) -> Iterator[Part]:
        for number, (records, lines) in enumerate(self._batches()):
            if not number:
                self._columns = with_date_formats(self.declared, records.copy)
            self._lines[number] = pa.array(lines, pa.int64())
            yield partial(self._read, records)

    def _read(self, records: list[Any], columns: Collection[str] | None) -> Iterator[Block]:
        block = block_of_records(records, self.file.path, self._columns, columns)
        if self.verbatim:
            rows = [f"{to_text(record)}\n".encode() for record in records]
            block.original = Original(b"", pa.array(rows, pa.binary()))
        yield block

    def _batches(self) -> Iterator[tuple[list[Any], list[int]]]:
        path, text, line, last = self.file.path, "", 1, ""
        fault: json.JSONDecodeError | None = None
        for read in TextFile(self.file, self.spec.encoding).chunks(_whole_characters):
            text += read().decode()
            records, lines, position, counted, fault = [], [], 0, 0, None
            while (position := _skip(text, position)) < len(text):
                line, counted = line + text.count("\n", counted, position), position
                symbol = text[position]
                if symbol not in _FOLLOWS[last]:
                    refuse_conflict(text[position : position + 8].encode(), path, line)
                    message = "The file should be an array of objects, or an object on each line."
                    raise SchemaopsError(message, path, line)
                if symbol != "{":
                    last, position = symbol, position + 1
                    continue
                try:
                    record, position = DECODER.raw_decode(text, position)
                except json.JSONDecodeError as error:
                    # The row may go on in the next chunk.
                    fault = error
                    break
                except (ValueError, RecursionError) as error:
                    raise invalid_json(error, path, line) from None
                records.append(as_row(record, path, line))
                lines.append(line)
                last = "object" if last in ("", "object") else "}"
            line, text = line + text.count("\n", counted, position), text[position:]
            # Other than an open string, only a fault near the end can be mended by more text.
            early = fault and fault.pos - position < len(text) - _LONGEST_TOKEN
            if fault and early and not fault.msg.startswith("Unterminated"):
                break
            if len(text) > LONGEST_ROW:
                raise too_long(path, line)
            yield records, lines
        if fault:
            refuse_conflict(text[: fault.pos - position + 8].encode(), path, line)
            raise invalid_json(fault, path, line + text.count("\n", 0, fault.pos - position))
        if last not in ("]", "object"):
            raise SchemaopsError("The array is not closed. Is the file cut short?", path, line)

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        return [Location(self.file.path, line) for line in self._lines[part].take(rows).to_pylist()]


def _skip(text: str, position: int) -> int:
    spaces = _SPACE.match(text, position)
    return spaces.end() if spaces else position
