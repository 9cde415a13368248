"""A snapshot's files as one run of parts."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import PART_SHIFT, Block
from schemaops.readers.formats import reader_for
from schemaops.readers.reader import DataFile, Part, Reader
from schemaops.readers.renamed import renamed_blocks, with_former_names
from schemaops.readers.stored import UNTYPED
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Source:
    def __init__(
        self,
        files: Sequence[DataFile],
        spec: SnapshotSpec,
        declared: Mapping[str, Column],
        verbatim: bool = False,
    ) -> None:
        """With `verbatim`, each block also has its `original`, and CSV cells stay text in `raw`."""
        self.files, self.spec, self.declared, self._verbatim = files, spec, declared, verbatim
        self._readers: dict[int, Reader] = {}
        # Part number -> (reader, its own number for the part)
        self._owners: dict[int, tuple[Reader, int]] = {}

    @cached_property
    def size(self) -> int:
        """Roughly the bytes that its rows take in memory."""
        size = 0
        for index, file in enumerate(self.files):
            with _reading(file):
                size += self._reader(index).size
        return size

    def _reader(self, index: int) -> Reader:
        if index not in self._readers:
            file, declared = self.files[index], self.declared
            # Without a header, the declared columns name the file's by position.
            if file.renamed and self.spec.header:
                declared = with_former_names(declared, file.renamed)
            self._readers[index] = reader_for(file)(file, self.spec, declared, self._verbatim)
        return self._readers[index]

    def parts(self) -> Iterator[Part]:
        number = 0
        for index, file in enumerate(self.files):
            with _reading(file):
                reader = self._reader(index)
                for own_number, part in enumerate(reader.parts()):
                    self._owners[number] = reader, own_number
                    yield partial(_placed, part, number, file)
                    number += 1

    def locate(self, places: Sequence[int]) -> list[Location]:
        locations = []
        for number, group in groupby(places, lambda place: place >> PART_SHIFT):
            reader, own_number = self._owners[number]
            locations += reader.locate(own_number, [p - (number << PART_SHIFT) for p in group])
        return locations


def source_of(
    data: pa.Table | pa.RecordBatch, declared: Mapping[str, Column], path: str = "data"
) -> Source:
    """Return a source of rows that are in memory. `path` names them in findings."""
    from schemaops.readers.batches import MemoryReader

    reader = MemoryReader(pa.table(data), path, declared)
    source = Source([reader.file], reader.spec, declared)
    source._readers[0] = reader
    return source


def _placed(
    part: Part, number: int, file: DataFile, columns: Collection[str] | None
) -> Iterator[Block]:
    place = number << PART_SHIFT
    with _reading(file):
        blocks = renamed_blocks(part, file.renamed, columns) if file.renamed else part(columns)
        for block in blocks:
            block.first_place = place
            place += block.rows
            for key, value in file.partition:
                if block.names and key not in block.names:
                    cell = pa.scalar(None if value == _HIVE_NULL else value, UNTYPED)
                    block.raw = {**block.raw, key: pa.repeat(cell, block.rows)}
                    block.names = [*block.names, key]
            yield block


@contextmanager
def _reading(file: DataFile) -> Iterator[None]:
    """A library's own message may quote a row, so it is never passed on."""
    try:
        yield
    except UnicodeError:
        message = "The file holds text that is not valid Unicode. Export it again."
        raise SchemaopsError(message, file.path) from None
    except (OSError, pa.ArrowException) as error:
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else "it is damaged or cut short"
        if isinstance(error, pa.ArrowNotImplementedError | pa.ArrowCapacityError | MemoryError):
            cause = "it uses a feature or a size that Arrow cannot read"
        raise SchemaopsError(f"Cannot read the file: {cause}.", file.path) from None
