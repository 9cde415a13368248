"""A snapshot's files as one run of parts."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import groupby

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import PART_SHIFT, Block
from schemaops.readers.reader import DataFile, Part, Reader
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.text import quote

# Imported on first use, since each of Arrow's format libraries adds to start-up.
_READERS = {".parquet": "parquet.ParquetReader", ".jsonl": "jsonl.JsonLinesReader"}


class Source:
    def __init__(
        self, files: Sequence[DataFile], spec: SnapshotSpec, declared: Mapping[str, Column]
    ) -> None:
        self.files, self.spec, self.declared = files, spec, declared
        self._readers = [self._reader(file) for file in files]
        # Part number -> (reader, its own number for the part)
        self._owners: dict[int, tuple[Reader, int]] = {}

    @property
    def size(self) -> int:
        return sum(os.path.getsize(file.local) for file in self.files)

    def parts(self) -> Iterator[Part]:
        number = 0
        for reader in self._readers:
            with _reading(reader.file):
                for own_number, part in enumerate(reader.parts()):
                    self._owners[number] = reader, own_number
                    yield partial(_placed, part, number, reader.file)
                    number += 1

    def locate(self, places: Sequence[int]) -> list[Location]:
        locations = []
        for number, group in groupby(places, lambda place: place >> PART_SHIFT):
            reader, own_number = self._owners[number]
            locations += reader.locate(own_number, [p - (number << PART_SHIFT) for p in group])
        return locations

    def _reader(self, file: DataFile) -> Reader:
        suffix = os.path.splitext(file.path)[1].lower()
        module, name = _READERS.get(suffix, "csv.CsvReader").split(".")
        reader: type[Reader] = getattr(import_module(f"schemaops.readers.{module}"), name)
        return reader(file, self.spec, self.declared)


def _placed(
    part: Part, number: int, file: DataFile, columns: Collection[str] | None
) -> Iterator[Block]:
    place = number << PART_SHIFT
    with _reading(file):
        for block in part(columns):
            block.first_place = place
            place += block.rows
            yield block


@contextmanager
def _reading(file: DataFile) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = quote(type(error).__name__)
        raise SchemaopsError(f"Cannot read the file: {cause}.", file.path) from None
