"""Reduce a distributed table to one state: one for each partition, then merged in a tree."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from math import ceil
from typing import Any, TypeVar

import pyarrow as pa

from schemaops.engine.spark.session import Frame, collect
from schemaops.errors import SchemaopsError

State = TypeVar("State")
Batches = Iterator[pa.RecordBatch]
# The most states that one task merges, and that the driver receives.
FAN_IN = 16
MOST_COLLECTED = 4
STATES = "position long, state binary"


def fold(
    frame: Frame,
    partitions: int,
    scan: Callable[[Batches], Iterable[State]],
    merge: Callable[[State, State], State],
) -> State | None:
    """Merge what `scan` yields, in the order of the partitions, of which there are at most so many.

    As on one machine, the earliest `SchemaopsError` is raised.
    """
    states = frame.mapInArrow(partial(_scan_partition, scan, merge), STATES)
    return merge_tree(states, partitions, merge)


def merge_tree(
    states: Frame,
    positions: int,
    merge: Callable[[State, State], State],
    most_collected: int = MOST_COLLECTED,
) -> State | None:
    """Merge `packed` states in the order of their positions, which are below `positions`."""

    def merge_group(parent: tuple[pa.Scalar], group: pa.Table) -> pa.Table:
        ordered = _unpacked(state.as_py() for state in group.sort_by("position")["state"])
        return pa.table(packed(parent[0].as_py(), _merged_or_error(merge, ordered)))

    while positions > most_collected:
        grouped = states.selectExpr(f"position div {FAN_IN} as parent", "*").groupBy("parent")
        states = grouped.applyInArrow(merge_group, STATES)
        positions = ceil(positions / FAN_IN)
    return _merged(merge, _unpacked(state for _, state in sorted(collect(states))))


def packed(position: int, state: object) -> pa.RecordBatch:
    return pa.record_batch({"position": [position], "state": [pickle.dumps(state)]})


def _unpacked(pickled: Iterable[bytes]) -> Iterator[Any]:
    for state in map(pickle.loads, pickled):
        if isinstance(state, SchemaopsError):
            raise state
        yield state


def _scan_partition(
    scan: Callable[[Batches], Iterable[State]],
    merge: Callable[[State, State], State],
    batches: Batches,
) -> Batches:
    from pyspark import TaskContext

    yield packed(TaskContext.get().partitionId(), _merged_or_error(merge, scan(batches)))


def _merged_or_error(merge: Callable[[State, State], State], states: Iterable[State]) -> object:
    """An error travels as a state, since Spark would retry the task and garble the message."""
    try:
        return _merged(merge, states)
    except SchemaopsError as error:
        return error


def _merged(merge: Callable[[State, State], State], states: Iterable[State]) -> State | None:
    rest = (state for state in states if state is not None)
    first = next(rest, None)
    return None if first is None else reduce(merge, rest, first)
