"""Split a snapshot's files into Spark tasks, which read them with the local engine's readers."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.formats import suffixes
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import SMALL_FILE_BYTES, Source, sharing_parts
from schemaops.engine.spark.fold import Batches
from schemaops.engine.spark.partitions import Partitions, Reading
from schemaops.engine.spark.session import TASKS_PER_CORE, Session, collect, cores
from schemaops.findings import Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

TASK_BYTES = 128 * 2**20
# A text file's record boundaries are found only by reading from the start, so each task skips over
# everything before its range. More tasks per file than this cost more than they save.
MAX_TASKS_PER_TEXT_FILE = 8


class _Span(NamedTuple):
    """A range of consecutive parts of one file group, numbered across the whole snapshot."""

    files: list[DataFile]
    first_in_group: int
    parts: range


class _FileGroup(NamedTuple):
    """One file, or several small ones read together. `parts` counts its separately read chunks."""

    files: list[DataFile]
    parts: int
    size: int

    @property
    def is_small(self) -> bool:
        return self.parts == 1 and self.size <= SMALL_FILE_BYTES


class _Opener(NamedTuple):
    spec: SnapshotSpec
    declared: Mapping[str, Column]

    def __call__(self, files: Sequence[DataFile]) -> Source:
        return Source(files, self.spec, self.declared)


class FilePartitions(Partitions):
    def __init__(self, session: Session, source: Source) -> None:
        self._session, self._files = session, source.files
        self._open = _Opener(source.spec, source.declared)
        self._sources: dict[int, Source] = {}

    @cached_property
    def _groups(self) -> list[_FileGroup]:
        tasks = min(len(self._files), TASKS_PER_CORE * cores(self._session))
        counts = self._session.range(len(self._files), numPartitions=tasks).mapInArrow(
            partial(_count_parts, self._open, self._files), "file long, parts long, size long"
        )
        singles = (
            _FileGroup([self._files[n]], *counted) for n, *counted in sorted(collect(counts))
        )
        # Group them as the local engine does, since sampling and lag detection depend on the parts.
        groups = sharing_parts((one, one.size if one.is_small else None) for one in singles)
        return [
            _FileGroup(
                [one.files[0] for one in group], group[0].parts, sum(one.size for one in group)
            )
            for group in groups
        ]

    @cached_property
    def _first_parts(self) -> list[int]:
        """The number of each file group's first part."""
        return [0, *accumulate(group.parts for group in self._groups[:-1])]

    @cached_property
    def _tasks(self) -> list[list[_Span]]:
        """The spans of each task. Tasks are of about equal size, and in file order."""
        total = sum(group.size for group in self._groups)
        task_bytes = max(1, min(TASK_BYTES, total // cores(self._session)))
        tasks: list[list[_Span]] = []
        room = 0
        for first, group in zip(self._first_parts, self._groups, strict=True):
            spans = _spans(group, first, round(group.size / task_bytes))
            size = group.size // len(spans)
            for span in spans:
                if not tasks or size > room:
                    tasks.append([])
                    room = task_bytes
                tasks[-1].append(span)
                room -= size
        return tasks

    def read(self, columns: Collection[str] | None, parts: Collection[int] | None) -> Reading:
        tasks, wanted = self._tasks, None if parts is None else frozenset(parts)
        if wanted is not None:
            kept = ([s for s in spans if not wanted.isdisjoint(s.parts)] for spans in tasks)
            tasks = list(filter(None, kept))
        frame = self._session.range(len(tasks), numPartitions=len(tasks))
        return Reading(frame, len(tasks), partial(_blocks, self._open, tasks, columns, wanted))

    def locate(self, positions: Sequence[int]) -> list[Location]:
        locations = []
        for part, group in groupby(positions, lambda position: position >> PART_SHIFT):
            number = bisect_right(self._first_parts, part) - 1
            first = self._first_parts[number]
            source = self._sources.setdefault(number, self._open(self._groups[number].files))
            within = [position - (first << PART_SHIFT) for position in group]
            locations += source.locate(within)
        return locations


def _spans(group: _FileGroup, first: int, wanted: int) -> list[_Span]:
    """Divide a file group's parts evenly into at most `wanted` spans."""
    files, parts, _ = group
    is_parquet = suffixes(files[0].path)[0] in (".parquet", ".pq")
    count = max(1, min(wanted, parts, parts if is_parquet else MAX_TASKS_PER_TEXT_FILE))
    cuts = (first + parts * number // count for number in range(count + 1))
    return [_Span(files, first, range(start, end)) for start, end in pairwise(cuts)]


def _numbers(batches: Batches) -> Iterator[int]:
    return (number for batch in batches for number in batch["id"].to_pylist())


def _count_parts(open_: _Opener, files: Sequence[DataFile], batches: Batches) -> Batches:
    for number in _numbers(batches):
        parts, size = 0, 0
        try:
            source = open_([files[number]])
            size = source.size
            for _ in source.parts():
                parts += 1
        except (SchemaopsError, OSError):
            # Count the unreadable part, so that the scan reports its error in file order.
            parts += 1
        yield pa.record_batch({"file": [number], "parts": [parts], "size": [size]})


def _blocks(
    open_: _Opener,
    tasks: list[list[_Span]],
    columns: Collection[str] | None,
    wanted: Collection[int] | None,
    batches: Batches,
) -> Iterator[Block]:
    for task in _numbers(batches):
        for files, first, numbers in tasks[task]:
            for number, part in zip(range(first, numbers.stop), open_(files).parts(), strict=False):
                if number in numbers and (wanted is None or number in wanted):
                    for block in part(columns):
                        block.first_position += first << PART_SHIFT
                        yield block
