"""JSON Lines."""

import json
from collections.abc import Collection, Iterator

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import Block
from schemaops.readers.reader import Part, Reader


class JsonLinesReader(Reader):
    def _lines(self) -> list[tuple[int, str]]:
        with open(self.file.local, encoding=self.spec.encoding) as file:
            return [(number, line) for number, line in enumerate(file, 1) if line.strip()]

    def parts(self) -> Iterator[Part]:
        yield self._read

    def _read(self, columns: Collection[str] | None) -> Iterator[Block]:
        records = []
        for number, line in self._lines():
            try:
                records.append(dict(json.loads(line).items()))
            except (ValueError, AttributeError):
                raise SchemaopsError("This is not a JSON object.", self.file.path, number) from None
        names = list(dict.fromkeys(name for record in records for name in record))
        raw = {
            n: pa.array([_text(record.get(n)) for record in records], pa.string()) for n in names
        }
        yield Block(raw, len(records), names, self.file.path, self.declared)

    def locate(self, part: int, rows: list[int]) -> list[Location]:
        lines = self._lines()
        return [Location(self.file.path, lines[row][0]) for row in rows]


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
