"""Read all the files of a snapshot as one sequence of parts, which can be scanned in parallel."""

import os
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import accumulate, chain, groupby, islice
from typing import NamedTuple, TypeVar

import pyarrow as pa
from msgspec.structs import replace

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.arrow_types import UNTYPED
from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.folders import HIVE_NULL
from schemaops.data.readers.formats import reader_for
from schemaops.data.readers.kernels import Offsets
from schemaops.data.readers.reader import DataFile, Part, Reader
from schemaops.data.readers.renamed_columns import renamed_blocks, with_former_names
from schemaops.data.readers.small_files import joined
from schemaops.findings import Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

# Files up to the first size are grouped into parts of about the second size.
SMALL_FILE_BYTES, _SHARED_PART_BYTES = 2**20, 4 * 2**20
Item = TypeVar("Item")


class _Piece(NamedTuple):
    """One part of a single file. Small pieces are grouped into one part of the `Source`."""

    reader: Reader
    file: int
    number: int
    is_small: bool


class Source:
    # Whether a malformed CSV or JSON Lines record is left out, instead of failing its file.
    skips_malformed = False
    # See `Block.lists_rows`.
    lists_rows = False

    def __init__(
        self,
        files: Sequence[DataFile],
        spec: SnapshotSpec,
        declared: Mapping[str, Column],
        verbatim: bool = False,
    ) -> None:
        """Set up reading. With `verbatim`, blocks keep their original rows, and CSV stays text."""
        self.files, self.spec, self.declared, self._verbatim = files, spec, declared, verbatim
        self._readers: dict[int, Reader] = {}
        # Each file's share of `size`, by index.
        self.sizes: dict[int, int] = {}
        # The parts that start a file whatever follows, with that file's index. The cache adds to
        # this and to `sizes`, so that unchanged files need not be opened.
        self.boundaries = {0: 0}
        # The parts whose rows can be read one by one. The cache adds to this too.
        self.selectable: set[int] = set()
        self._owners: dict[int, list[_Piece]] = {}
        # For each part that files share, the row that each starts at. It is known once read.
        self._first_rows: dict[int, list[int]] = {}

    @cached_property
    def size(self) -> int:
        """Roughly the bytes that its rows take in memory."""
        for index, file in enumerate(self.files):
            if index not in self.sizes:
                with _reading(file):
                    self.sizes[index] = self._reader(index).size
        return sum(self.sizes.values())

    @property
    def ends_with_small_file(self) -> bool:
        return self.sizes[len(self.files) - 1] <= SMALL_FILE_BYTES

    def last_file(self, part: int) -> int:
        """Return the index of a listed part's last file, or the number of files past the end."""
        return self._owners[part][-1].file if part in self._owners else len(self.files)

    def _reader(self, index: int) -> Reader:
        if index not in self._readers:
            file, declared = self.files[index], self.declared
            # Without a header, the declared columns name the file's by position.
            if file.renamed and self.spec.header:
                declared = with_former_names(declared, file.renamed)
            reader = reader_for(file, self.spec.encoding)
            self._readers[index] = reader(file, self.spec, declared, self._verbatim)
            self._readers[index].skips_malformed = self.skips_malformed
        return self._readers[index]

    def parts(self, first: int = 0) -> Iterator[Part]:
        """Yield the parts from number `first`, without opening files before a known boundary."""
        number, follows_small = max(n for n in self.boundaries if n <= first), False
        for pieces in sharing_parts(self._pieces(self.boundaries[number])):
            head = pieces[0][0]
            # A large file cuts short the small ones' part, which other files would not.
            if not head.number and (head.is_small or not follows_small):
                self.boundaries[number] = head.file
            self._owners[number] = [piece for piece, _ in pieces]
            if number >= first:
                yield partial(self._read, number, pieces)
            number, follows_small = number + 1, head.is_small
        if not follows_small:
            self.boundaries[number] = len(self.files)

    def _pieces(self, first_file: int) -> Iterator[tuple[tuple[_Piece, Part], int | None]]:
        """Yield each piece, and its size if it is the whole of a small file."""
        may_share = len(self.files) > 1 and not self._verbatim
        for index, file in enumerate(self.files[first_file:], first_file):
            with _reading(file):
                reader = self._reader(index)
                parts, is_small = reader.parts(), may_share and reader.size <= SMALL_FILE_BYTES
                if is_small:
                    first = list(islice(parts, 2))
                    parts, is_small = chain(first, parts), len(first) == 1
                for number, part in enumerate(parts):
                    piece = _Piece(reader, index, number, is_small)
                    yield (piece, part), reader.size if is_small else None

    def _read(
        self, number: int, pieces: list[tuple[_Piece, Part]], columns: Collection[str] | None
    ) -> Iterator[Block]:
        blocks = _blocks(*pieces[0], columns)
        if len(pieces) > 1:
            by_file = [list(_blocks(*piece, columns)) for piece in pieces]
            sizes = (sum(block.rows for block in own) for own in by_file)
            self._first_rows[number] = [0, *accumulate(sizes)]
            blocks = joined(chain.from_iterable(by_file))
        position = number << PART_SHIFT
        for block in blocks:
            block.first_position, block.lists_rows = position, self.lists_rows
            position += block.rows
            yield block
        if len(pieces) == 1 and pieces[0][0].reader.can_select(pieces[0][0].number):
            self.selectable.add(number)

    def select(self, number: int, rows: Offsets, columns: Collection[str] | None) -> list[Block]:
        """Read only these rows of a part as one block. Return [] if the whole part must be read."""
        piece, is_possible = self._owners[number][0], number in self.selectable and len(rows)
        if not is_possible or not (part := piece.reader.select(piece.number, rows)):
            return []
        (block,) = _blocks(piece, part, columns)
        block.first_position, block.selection = number << PART_SHIFT, rows
        # Away from its neighbours, a row may pass for a footer.
        return [block] if block.rows == len(rows) else []

    def with_cells(self, locations: list[Location], column: str) -> list[Location]:
        """Add the column's spreadsheet letters to the locations that are in a sheet."""
        for index, file in enumerate(self.files):
            if any(found.sheet and found.path == file.path for found in locations):
                letters = self._reader(index).column_letters(column)
                locations = [
                    replace(found, column=letters) if found.path == file.path else found
                    for found in locations
                ]
        return locations

    def locate(self, positions: Sequence[int]) -> list[Location]:
        locations = []
        for piece, group in groupby(map(self._origin, positions), lambda found: found[0]):
            locations += piece.reader.locate(piece.number, [row for _, row in group])
        return locations

    def _origin(self, position: int) -> tuple[_Piece, int]:
        """Return the piece that holds a position, and its row in that piece."""
        part, row = divmod(position, 1 << PART_SHIFT)
        if len(self._owners.get(part, [])) != 1 and part not in self._first_rows:
            # The cache or Spark answered for this part. Only reading tells where its files start.
            read = next(self.parts(part))
            if len(self._owners[part]) > 1:
                list(read(()))
        first_rows = self._first_rows.get(part, [0])
        piece = bisect_right(first_rows, row) - 1
        return self._owners[part][piece], row - first_rows[piece]


def sharing_parts(items: Iterable[tuple[Item, int | None]]) -> Iterator[list[Item]]:
    """Group small files, which come with their sizes, into parts. Other items stand alone."""
    small: list[Item] = []
    filled = 0
    for item, size in items:
        if small and (size is None or filled >= _SHARED_PART_BYTES):
            yield small
            small, filled = [], 0
        if size is None:
            yield [item]
        else:
            small.append(item)
            filled += size
    if small:
        yield small


def source_of(
    data: pa.Table | pa.RecordBatch, declared: Mapping[str, Column], path: str = "data"
) -> Source:
    """Return a source of rows that are in memory. `path` names them in findings."""
    from schemaops.data.readers.batches import MemoryReader

    reader = MemoryReader(pa.table(data), path, declared)
    source = Source([reader.file], reader.spec, declared)
    source._readers[0] = reader
    return source


def _blocks(piece: _Piece, part: Part, columns: Collection[str] | None) -> Iterator[Block]:
    file = piece.reader.file
    with _reading(file):
        for block in renamed_blocks(part, file.renamed, columns) if file.renamed else part(columns):
            for key, value in file.partition:
                if block.names and key not in block.names:
                    cell = pa.scalar(None if value == HIVE_NULL else value, UNTYPED)
                    block.raw = {**block.raw, key: pa.repeat(cell, block.rows)}
                    block.names = [*block.names, key]
            yield block


@contextmanager
def _reading(file: DataFile) -> Iterator[None]:
    """Turn read errors into our own messages, since a library's may quote private data."""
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
