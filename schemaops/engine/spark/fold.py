"""Reduce a distributed table to one state: one for each partition, then merged in a tree."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import pyarrow as pa

from schemaops.engine.spark.session import Frame, collect
from schemaops.errors import SchemaopsError

State = TypeVar("State")
Batches = Iterator[pa.RecordBatch]
# The most states that one task merges, and that the driver receives.
FAN_IN = 16
MOST_COLLECTED = 4
_STATES = "position long, state binary"


def fold(
    frame: Frame,
    partitions: int,
    scan: Callable[[Batches], Iterable[State]],
    merge: Callable[[State, State], State],
) -> State | None:
    """Merge what `scan` yields, in the order of the partitions, of which there are at most so many.

    As on one machine, the earliest `SchemaopsError` is raised.
    """
    states = frame.mapInArrow(partial(_scan_partition, scan, merge), _STATES)

    def merge_group(key: tuple[pa.Scalar], group: pa.Table) -> pa.Table:
        ordered = (state.as_py() for state in group.sort_by("position")["state"])
        return pa.table(_outcome(key[0].as_py(), merge, _unpickled(ordered)))

    while partitions > MOST_COLLECTED:
        grouped = states.selectExpr(f"position div {FAN_IN} as parent", "*").groupBy("parent")
        states = grouped.applyInArrow(merge_group, _STATES)
        partitions = -(-partitions // FAN_IN)
    return _merged(merge, _unpickled(state for _, state in sorted(collect(states))))


def _scan_partition(
    scan: Callable[[Batches], Iterable[State]],
    merge: Callable[[State, State], State],
    batches: Batches,
) -> Batches:
    from pyspark import TaskContext

    yield _outcome(TaskContext.get().partitionId(), merge, scan(batches))


def _outcome(
    position: int, merge: Callable[[State, State], State], states: Iterable[State]
) -> pa.RecordBatch:
    outcome: Any
    try:
        outcome = _merged(merge, states)
    except SchemaopsError as error:
        outcome = error
    return pa.record_batch({"position": [position], "state": [pickle.dumps(outcome)]})


def _merged(merge: Callable[[State, State], State], states: Iterable[State]) -> State | None:
    rest = (state for state in states if state is not None)
    first = next(rest, None)
    return None if first is None else reduce(merge, rest, first)


def _unpickled(outcomes: Iterable[bytes]) -> Iterator[Any]:
    for outcome in map(pickle.loads, outcomes):
        if isinstance(outcome, SchemaopsError):
            raise outcome
        yield outcome
