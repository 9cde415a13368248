"""Split a serving snapshot into equal-sized chunks in time order."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from schemaops.checks.model.evaluation import Evaluation
from schemaops.core.text import quote
from schemaops.engine.stats.arrays import Integers
from schemaops.schema.column import ORDERED


class Chunk(NamedTuple):
    # From 1.
    number: int
    rows: Integers


def time_order(evaluation: Evaluation) -> Integers:
    """Return row indices in time order (file order with no time column), omitting null times."""
    table, time = evaluation.table, evaluation.roles.time
    if time is None or time not in table.column_names:
        return np.arange(len(table))
    if evaluation.dataset.schema.columns[time].type not in ORDERED:
        evaluation.skipped(
            f"Chunks follow the files: {quote(time)} is not a date, timestamp or number."
        )
        return np.arange(len(table))
    untimed = table[time].null_count
    if untimed:
        evaluation.skipped(
            f"Chunks leave out {evaluation.counted_rows(untimed)} with no {quote(time)}."
        )
    order: Integers = pc.sort_indices(table[time]).to_numpy().astype(np.int64)
    return order[: len(order) - untimed]


def chunks_of(evaluation: Evaluation, order: Integers) -> list[Chunk]:
    count = evaluation.model.chunks
    if evaluation.outcomes.query is None:
        rows_so_far = evaluation.predictions.sampling_weights[order].cumsum()
        size, larger_chunks = divmod(round(rows_so_far.max(initial=0)), count)
        ends = [number * size + min(number, larger_chunks) for number in range(1, count)]
        parts = np.split(order, rows_so_far.searchsorted(ends, "right"))
    else:
        # A query stays whole, in the chunk of its first row.
        _, first_rows, query_of = np.unique(
            evaluation.outcomes.query[order], return_index=True, return_inverse=True
        )
        query_ranks = first_rows.argsort().argsort()
        chunk_of = query_ranks[query_of] * count // max(len(first_rows), 1)
        parts = [order[chunk_of == number] for number in range(count)]
    return [Chunk(number, rows) for number, rows in enumerate(filter(len, parts), 1)]


def describe_chunk(evaluation: Evaluation, chunk: Chunk) -> str:
    """Return "chunk 3 (from `2026-01-05`)", or with no time to show, just "chunk 3"."""
    time = evaluation.roles.time
    if time and time in evaluation.table.column_names:
        start = evaluation.table[time][int(chunk.rows[0])].as_py()
        if evaluation.dataset.shown(time, {start: 1}, evaluation.snapshot):
            start = start.replace(microsecond=0) if hasattr(start, "microsecond") else start
            return f"chunk {chunk.number} (from {quote(start)})"
    return f"chunk {chunk.number}"


def chunk_ranges(numbers: list[int]) -> str:
    """Format chunk numbers as text, such as "chunk 3" or "chunks 1, 4 to 6"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    words = ", ".join(" to ".join(map(str, run)) for run in runs)
    return f"chunk{'s' if len(numbers) > 1 else ''} {words}"
