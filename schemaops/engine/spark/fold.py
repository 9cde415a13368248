"""Tree aggregation: compute a state for each partition, and merge the states in order."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from math import ceil
from typing import Any, TypeVar

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.engine.spark.session import Frame, collect

State = TypeVar("State")
Batches = Iterator[pa.RecordBatch]
# The most states that one task merges, and that the driver receives.
FAN_IN = 16
MAX_COLLECTED = 4
STATES = "position long, state binary"


def fold(
    frame: Frame,
    partitions: int,
    scan: Callable[[Batches], Iterable[State]],
    merge: Callable[[State, State], State],
) -> State | None:
    """Merge the states that `scan` yields, in partition order. `partitions` is an upper bound.

    As on one machine, the earliest `SchemaopsError` is raised.
    """
    states = frame.mapInArrow(partial(_scan_partition, scan, merge), STATES)
    return merge_tree(states, partitions, merge)


def merge_tree(
    states: Frame,
    positions: int,
    merge: Callable[[State, State], State],
    max_collected: int = MAX_COLLECTED,
) -> State | None:
    """Merge packed states in order of position. Every position is below `positions`."""

    def merge_group(parent: tuple[pa.Scalar], group: pa.Table) -> pa.Table:
        ordered = _unpack_states(state.as_py() for state in group.sort_by("position")["state"])
        return pa.table(pack_state(parent[0].as_py(), _merged_or_error(merge, ordered)))

    while positions > max_collected:
        grouped = states.selectExpr(f"position div {FAN_IN} as parent", "*").groupBy("parent")
        states = grouped.applyInArrow(merge_group, STATES)
        positions = ceil(positions / FAN_IN)
    return _merged(merge, _unpack_states(state for _, state in sorted(collect(states))))


def pack_state(position: int, state: object) -> pa.RecordBatch:
    return pa.record_batch({"position": [position], "state": [pickle.dumps(state)]})


def _unpack_states(pickled: Iterable[bytes]) -> Iterator[Any]:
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

    yield pack_state(TaskContext.get().partitionId(), _merged_or_error(merge, scan(batches)))


def _merged_or_error(merge: Callable[[State, State], State], states: Iterable[State]) -> object:
    """Merge the states, returning any error, since Spark retries a task that raises."""
    try:
        return _merged(merge, states)
    except SchemaopsError as error:
        return error


def _merged(merge: Callable[[State, State], State], states: Iterable[State]) -> State | None:
    rest = (state for state in states if state is not None)
    first = next(rest, None)
    return None if first is None else reduce(merge, rest, first)
