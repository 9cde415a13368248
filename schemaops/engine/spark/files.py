"""Share out a snapshot's files. Executors use our own readers, so dialects and lines agree."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate, groupby, islice, pairwise
from typing import NamedTuple

import pyarrow as pa

from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.partitions import Partitions, Reading
from schemaops.engine.spark.session import Session, collect, cores
from schemaops.errors import SchemaopsError
from schemaops.findings import Location
from schemaops.readers.block import PART_SHIFT, Block
from schemaops.readers.formats import suffixes
from schemaops.readers.reader import DataFile, Part
from schemaops.readers.source import Source
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

TASK_BYTES = 128 * 2**20
# Only reading text from its start tells where a record begins, so each task passes over all that
# lies before its share. Beyond this many tasks to a file, that costs more than they save.
MOST_TASKS_FOR_TEXT = 8


class _Span(NamedTuple):
    file: DataFile
    # The snapshot's number for the file's first part.
    base: int
    parts: range


class _Opener(NamedTuple):
    spec: SnapshotSpec
    declared: Mapping[str, Column]

    def __call__(self, file: DataFile) -> Source:
        return Source([file], self.spec, self.declared)


class FilePartitions(Partitions):
    def __init__(self, session: Session, source: Source) -> None:
        self._session, self._files = session, source.files
        self._open = _Opener(source.spec, source.declared)
        # File number -> the file, and its parts as far as they have been cut on the driver.
        self._located: dict[int, tuple[Source, list[int], Iterator[Part]]] = {}

    @cached_property
    def _bases(self) -> list[int]:
        """The number of each file's first part, and then the number of parts."""
        tasks = min(len(self._files), 4 * cores(self._session))
        counts = self._session.range(len(self._files), numPartitions=tasks).mapInArrow(
            partial(_count_parts, self._open, self._files), "file long, parts long, size long"
        )
        rows = sorted(collect(counts))
        self._sizes = [size for _, _, size in rows]
        return [0, *accumulate(parts for _, parts, _ in rows)]

    @cached_property
    def _tasks(self) -> list[list[_Span]]:
        """Runs of parts of about equal size, in the order of the files."""
        bases = self._bases
        share = max(1, min(TASK_BYTES, sum(self._sizes) // cores(self._session)))
        tasks: list[list[_Span]] = []
        filled = share
        for file, size, (base, end) in zip(self._files, self._sizes, pairwise(bases), strict=True):
            pieces = max(1, min(end - base, round(size / share)))
            if suffixes(file.path)[0] not in (".parquet", ".pq"):
                pieces = min(pieces, MOST_TASKS_FOR_TEXT)
            for cut in pairwise(base + (end - base) * i // pieces for i in range(pieces + 1)):
                if filled + size // pieces > share:
                    tasks.append([])
                    filled = 0
                tasks[-1].append(_Span(file, base, range(*cut)))
                filled += size // pieces
        return tasks

    def read(self, columns: Collection[str] | None, parts: Collection[int] | None) -> Reading:
        tasks, wanted = self._tasks, None if parts is None else frozenset(parts)
        if wanted is not None:
            kept = ([s for s in spans if not wanted.isdisjoint(s.parts)] for spans in tasks)
            tasks = list(filter(None, kept))
        frame = self._session.range(len(tasks), numPartitions=len(tasks))
        return Reading(frame, len(tasks), partial(_blocks, self._open, tasks, columns, wanted))

    def locate(self, places: Sequence[int]) -> list[Location]:
        locations = []
        for part, group in groupby(places, lambda place: place >> PART_SHIFT):
            number = bisect_right(self._bases, part) - 1
            base = self._bases[number]
            if number not in self._located:
                source = self._open(self._files[number])
                self._located[number] = source, [0], source.parts()
            source, cut, parts = self._located[number]
            cut[0] += sum(1 for _ in islice(parts, max(0, part - base + 1 - cut[0])))
            locations += source.locate([place - (base << PART_SHIFT) for place in group])
        return locations


def _numbers(batches: Batches) -> Iterator[int]:
    return (number for batch in batches for number in batch["id"].to_pylist())


def _count_parts(open_: _Opener, files: Sequence[DataFile], batches: Batches) -> Batches:
    for number in _numbers(batches):
        # A file that breaks off gets one more part, so that the scan meets the fault in its turn.
        parts, size = 1, 1
        with suppress(SchemaopsError, OSError):
            source = open_(files[number])
            size = max(1, source.size)
            for _ in source.parts():
                parts += 1
            parts -= 1
        yield pa.record_batch({"file": [number], "parts": [parts], "size": [size]})


def _blocks(
    open_: _Opener,
    tasks: list[list[_Span]],
    columns: Collection[str] | None,
    wanted: Collection[int] | None,
    batches: Batches,
) -> Iterator[Block]:
    for task in _numbers(batches):
        for file, base, numbers in tasks[task]:
            for number, part in zip(range(base, numbers.stop), open_(file).parts(), strict=False):
                if number in numbers and (wanted is None or number in wanted):
                    for block in part(columns):
                        block.first_place += base << PART_SHIFT
                        yield block
