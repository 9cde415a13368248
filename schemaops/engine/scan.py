"""Run measures over parts in threads, and merge their states in the order of the files."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from schemaops.core.progress import PROGRESS
from schemaops.data.readers.block import PART_SHIFT, Block
from schemaops.data.readers.reader import Part
from schemaops.data.readers.source import Source
from schemaops.engine.checkpoints import Checkpoints, identity
from schemaops.engine.measures import Fetch, Measure

T = TypeVar("T")
R = TypeVar("R")
# Each thread holds a block, and beyond this many they mostly wait for the interpreter.
MAX_THREADS = 8
# Snapshots up to this many bytes on disk stay in memory between scans.
KEPT_BYTES = 16 * 2**20
States = dict[Measure[Any], Any]


class Scanner:
    """Scans one source, leaving out the parts that a checkpoint covers."""

    def __init__(self, source: Source) -> None:
        self._source = source
        # The blocks of a small source by part: all that follow the first part that was read.
        self._kept: dict[int, list[Block]] = {}

    def scan(
        self, measures: list[Measure[Any]], columns: set[str] | None, cache: Checkpoints | None
    ) -> States:
        if not measures:
            return {}
        columns = None if self._source.size <= KEPT_BYTES else columns
        # Readers size their blocks by the columns read, and sums of floats depend on the blocks.
        scan_key = columns and identity(sorted(columns))
        wanted = [measure.parts() for measure in measures]
        starts, states = [min(parts or [0]) for parts in wanted], {}
        for index, measure in enumerate(measures):
            if cache and (resumed := cache.resume(measure, scan_key)):
                starts[index], states[index] = resumed

        def scan(numbered: tuple[int, Part]) -> tuple[int, dict[int, Any]]:
            number, part = numbered
            due = [
                index
                for index, (start, parts) in enumerate(zip(starts, wanted, strict=True))
                if start <= number and (parts is None or number in parts)
            ]
            chosen = [measures[index] for index in due]
            found = scan_blocks(chosen, self._blocks(number, part, chosen, columns))
            return number, dict(zip(due, found, strict=True)) if found else {}

        def save_before(part: int) -> None:
            if cache and cache.is_due(part):
                fresh = {measures[i]: state for i, state in states.items() if starts[i] < part}
                cache.save(part, fresh, scan_key)

        number = min(starts) - 1
        for number, later in map_in_order(scan, self._parts(min(starts))):
            save_before(number)
            for i, state in later.items():
                states[i] = measures[i].merge(states[i], state) if i in states else state
        save_before(number + 1)
        return {measures[index]: state for index, state in states.items()}

    def _parts(self, first: int) -> Iterator[tuple[int, Any]]:
        if first in self._kept:
            return ((number, None) for number in range(first, max(self._kept) + 1))
        return enumerate(self._source.parts(first), first)

    def _blocks(
        self, number: int, part: Part, measures: list[Measure[Any]], columns: set[str] | None
    ) -> Iterable[Block]:
        if self._source.size <= KEPT_BYTES:
            if number not in self._kept:
                self._kept[number] = list(part(None))
            return self._kept[number] if measures else ()
        if not measures:
            return ()
        fetches = [measure for measure in measures if isinstance(measure, Fetch)]
        if len(fetches) < len(measures):
            return part(columns)
        start, stop = number << PART_SHIFT, (number + 1) << PART_SHIFT
        wanted = np.concatenate([fetch.within(start, stop) for fetch in fetches])
        # Without the counts, numpy first imports its masked arrays.
        rows = np.unique(wanted, return_counts=True)[0] - start
        return _releasing(self._source.select(number, rows, columns) or part(columns))


def _releasing(blocks: Iterable[Block]) -> Iterator[Block]:
    """Return freed memory to the system, since the few rows kept of each block would pin it."""
    for block in blocks:
        yield block
        pa.default_memory_pool().release_unused()


def scan_blocks(measures: list[Measure[Any]], blocks: Iterable[Block]) -> list[Any] | None:
    def scan(block: Block) -> list[Any]:
        PROGRESS.read(block.rows)
        return [measure.scan(block) for measure in measures]

    return merge_all(measures, map(scan, blocks))


def merge_all(measures: list[Measure[Any]], states: Iterable[list[Any] | None]) -> list[Any] | None:
    merged = None
    for later in filter(None, states):
        merged = (
            [m.merge(a, b) for m, a, b in zip(measures, merged, later, strict=True)]
            if merged
            else later
        )
    return merged


def union(groups: Iterable[Collection[Any] | None]) -> set[Any] | None:
    """Return the union of the collections, where None means everything."""
    union: set[Any] = set()
    for group in groups:
        if group is None:
            return None
        union.update(group)
    return union


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def map_in_order(function: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    """Like `Executor.map`, but takes items only as it needs them."""
    first, threads = list(islice(items, 2)), thread_count()
    if len(first) < 2 or threads == 1:
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    running: deque[Future[R]] = deque()
    try:
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
