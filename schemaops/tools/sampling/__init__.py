"""Choose rows by the salted hash of their key, in one pass over a source of any size."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from schemaops.checks.column_patterns import column_names
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.files import with_shown_paths
from schemaops.data.readers.reader import DataFile
from schemaops.engine.stats.split_hash import Purpose, parts_at
from schemaops.git.overwrite import guarding
from schemaops.schema.column import require_columns
from schemaops.tools.sampling.batches import RawBatch
from schemaops.tools.sampling.hashing import HashedBatch, hashed_rows
from schemaops.tools.sampling.output import OutputWriter
from schemaops.tools.sampling.plan import Plan
from schemaops.tools.sampling.stdin import files_of


class RowCounts(NamedTuple):
    read: int
    # Rows by output.
    written: dict[str, int]
    warnings: list[str]


# Batches, each with the number of the output that it goes to.
_Selected = Iterator[tuple[int, RawBatch]]


def sample_share(plan: Plan, share: float) -> RowCounts:
    def select(source: Iterator[HashedBatch]) -> _Selected:
        for hashed in source:
            yield 0, hashed.batch.where(hashed.positions < share)

    return _run(plan, "sample", select)


def sample_rows(plan: Plan, max_rows: int) -> RowCounts:
    """Sample up to `max_rows` rows, keeping whole keys in order of their hash."""

    def select(source: Iterator[HashedBatch]) -> _Selected:
        kept: list[HashedBatch] = []
        limit, held = 1.0, 0
        for hashed in source:
            kept += _below([hashed], limit)
            held += int((hashed.positions < limit).sum())
            if held > 2 * max_rows:
                limit = _limit_for(kept, max_rows, limit)
                kept, held = _below(kept, limit), max_rows
        kept = _below(kept, _limit_for(kept, max_rows, limit))
        if not kept:
            message = f"The first key alone has more than {counted(max_rows, 'row')}."
            raise SchemaopsError(f"{message} Ask for more, or choose a key that repeats less.")
        return ((0, hashed.batch) for hashed in kept)

    return _run(plan, "sample", select)


def _limit_for(kept: list[HashedBatch], max_rows: int, limit: float) -> float:
    """Return a hash threshold that keeps at most `max_rows` rows."""
    if sum(len(hashed.positions) for hashed in kept) <= max_rows:
        return limit
    return float(
        np.partition(np.concatenate([hashed.positions for hashed in kept]), max_rows)[max_rows]
    )


def _below(batches: list[HashedBatch], limit: float) -> list[HashedBatch]:
    return [each.where(mask) for each in batches if (mask := each.positions < limit).any()]


def split(plan: Plan, shares: Mapping[str, float]) -> RowCounts:
    """Split the rows by the hash of their key. `plan.outputs` must be sorted by share name."""

    def select(source: Iterator[HashedBatch]) -> _Selected:
        for hashed in source:
            parts = parts_at(hashed.positions, shares)
            yield from ((part, hashed.batch.where(parts == part)) for part in range(len(shares)))

    return _run(plan, "split", select)


def _run(
    plan: Plan, purpose: Purpose, select: Callable[[Iterator[HashedBatch]], _Selected]
) -> RowCounts:
    with ExitStack() as stack:
        files = files_of(plan.options.source, plan.options.chosen)
        if any(each.schema.column_patterns for each in plan.schemas):
            plan = plan.with_matches(column_names(with_shown_paths(files, {}, False), plan.spec))
        files = with_shown_paths(files, plan.declared, in_git=False)
        refuse_source_as_output(plan, files)
        stack.enter_context(guarding(plan.outputs, [purpose, plan.source], plan.options.force))
        output_writer = stack.enter_context(OutputWriter(plan, files))
        read = empty_keys = 0

        def source() -> Iterator[HashedBatch]:
            nonlocal read, empty_keys
            for hashed in hashed_rows(plan, files, purpose):
                read, empty_keys = read + len(hashed.positions), empty_keys + hashed.empty_keys
                output_writer.check_columns(hashed.batch)
                yield hashed
            if not read:
                raise SchemaopsError("There are no rows, so nothing was written.", plan.source)
            require_columns(plan.key, output_writer.names, plan.source)
            if empty_keys == read:
                message = f"The key {listing(plan.key)} is empty in every row."
                raise SchemaopsError(message, plan.source)

        for output, batch in select(source()):
            output_writer.add(output, batch)
        if not any(output_writer.rows):
            message = f"None of {counted(read, 'row')} was chosen, so nothing was written."
            raise SchemaopsError(f"{message} Ask for a larger share.", plan.source)
        written, warnings = output_writer.finish()
    if empty_keys:
        warnings.append(f"The key is empty in {counted(empty_keys, 'row')}, which all go one way.")
    warnings += [f"No row went to {quote(path)}." for path, rows in written.items() if not rows]
    return RowCounts(read, written, warnings)


def refuse_source_as_output(plan: Plan, files: Sequence[DataFile]) -> None:
    read = [os.fstat(0)] if plan.source == "-" else [os.stat(f.local) for f in files if not f.store]
    for output in plan.outputs:
        if os.path.exists(output) and any(os.path.samestat(os.stat(output), stat) for stat in read):
            raise SchemaopsError("This is the source. Write the rows somewhere else.", output)
