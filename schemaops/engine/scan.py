"""Run measures over parts in threads, and merge their states in the order of the files."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from schemaops.core.progress import PROGRESS
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure

T = TypeVar("T")
R = TypeVar("R")
# Each thread holds a block, and beyond this many they mostly wait for the interpreter.
MAX_THREADS = 8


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
