"""What a profile proves about a snapshot's cells. What it leaves open is told once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.cells import judge_cells
from schemaops.checks.validation.faults import Faults
from schemaops.constraints.base import Constraint
from schemaops.constraints.enum import Enum
from schemaops.constraints.range import Range
from schemaops.engine.profile.model import ColumnProfile
from schemaops.engine.profile.restore import as_array
from schemaops.engine.profile.shape import field_names
from schemaops.engine.profile.table import ProfileTable
from schemaops.errors import SchemaopsError
from schemaops.schema.column import Column, ColumnType
from schemaops.stats.arrays import Mask, to_floats, to_mask
from schemaops.stats.summary import Summary
from schemaops.stats.tally import Tallied, Tally
from schemaops.text import counted, listing, percent, quote


async def check_profile(
    dataset: Dataset,
    snapshot: Snapshot,
    constraints: Mapping[str, tuple[Constraint, ...]],
) -> None:
    table = snapshot.table
    assert isinstance(table, ProfileTable)
    layout, schema = await table.layout(), dataset.schema
    undecided = []
    for name, own in constraints.items():
        stored, summary = table.stored(name), table.restored(name)
        exact = () if summary.frequent.error else own
        masks = [_breaks(constraint, summary.frequent.values) for constraint in exact]
        faults = Faults(
            Tally(stored.wrong_type, complete=False),
            Tally(stored.missing),
            Tally(stored.infinite),
            tuple(_tally(summary, mask) for mask in masks),
            _tally(summary, np.logical_or.reduce(masks)).rows if masks else 0,
            summary.rows,
        )
        known = len(dataset.result.findings)
        judge_cells(dataset, snapshot, name, exact, faults, layout)
        for finding in dataset.result.findings[known:]:
            if finding.rule == "wrong-type":
                # Without the cells, there is no telling which type would fit them.
                finding.edits = []
        column = schema.columns[name]
        inexact = summary.frequent.error and not _judge_bounds(
            dataset, snapshot, name, own, summary, stored
        )
        if inexact or (summary.filled and (column.items or column.columns)):
            undecided.append(name)
    keyed = [n for n in constraints if (c := schema.columns[n]).unique or c.role == "id"]
    left = [f"the uniqueness of {listing(keyed)}"] if keyed else []
    left += [counted(len(schema.assertions), "assertion")] if schema.assertions else []
    left += [f"the values that it leaves out of {listing(undecided)}"] if undecided else []
    if left:
        message = f"A profile holds no rows, so validation skipped {'; '.join(left)}."
        dataset.skipped(message, snapshot.name)
    exposed = [n for n, c in schema.columns.items() if _exposes(table.stored(n), c)]
    if exposed:
        message = (
            f"The profile holds values of {listing(exposed)}, which the schema calls sensitive. "
            "Take them out with `schemaops profile FILE -o FILE`."
        )
        dataset.failed(SchemaopsError(message, table.path))


def _exposes(stored: ColumnProfile, column: Column) -> bool:
    """Whether the profile holds something that the schema has since marked as sensitive."""
    if not column.holds_sensitive:
        return False
    names_to_hide = field_names(stored) - field_names(stored.marked_like(column))
    return stored.has_values or bool(names_to_hide - field_names(column))


def _breaks(constraint: Constraint, values: pa.Array) -> Mask:
    mask = constraint.breaks(values) if len(values) else None
    return np.zeros(len(values), np.bool_) if mask is None else to_mask(mask)


def _tally(summary: Summary, mask: Mask) -> Tally:
    values, counts = summary.frequent.values.filter(mask).to_pylist(), summary.frequent.counts[mask]
    tallied = {value: Tallied(i, int(counts[i])) for i, value in enumerate(values)}
    return Tally(int(counts.sum()), values=tallied, greatest=max(values, default=None))


def _judge_bounds(
    dataset: Dataset,
    snapshot: Snapshot,
    name: str,
    constraints: tuple[Constraint, ...],
    summary: Summary,
    stored: ColumnProfile,
) -> bool:
    """Report what is surely over the tolerance. Return whether that settles the column."""
    column = dataset.schema.columns[name]
    allowed = column.tolerance * summary.rows
    unlisted = summary.filled - int(summary.frequent.counts.sum())
    extremes = [] if summary.minimum is None else [summary.minimum, summary.maximum]
    possible = 0
    for constraint in constraints:
        seen: dict[Any, int] = dict.fromkeys(extremes, 1) | summary.frequent.as_dict()
        broken = _breaks(constraint, as_array(list(seen), column.type))
        seen = {value: seen[value] for value, bad in zip(seen, broken, strict=True) if bad}
        fewest = sum(seen.values())
        most = fewest + unlisted
        if isinstance(constraint, Range) and extremes:
            surely, perhaps = _beyond(constraint, summary, stored.infinite, column.type)
            fewest, most = max(fewest, surely), min(most, perhaps)
        elif isinstance(constraint, Enum):
            fewest = max(fewest, _unknown_rows(constraint, len(column.enum or ()), summary, stored))
        if fewest <= allowed:
            possible += most
            continue
        shown = dataset.shown(name, seen, snapshot)
        dataset.report(
            constraint.rule,
            "error",
            f"{quote(name)} should {constraint.expectation()}, but the profile shows at least "
            f"{counted(fewest, 'row')} ({percent(fewest / summary.rows)}) with other values"
            f"{f', such as {listing(list(shown), 3)}' if shown else ''}.",
            snapshot=snapshot,
            columns=[name],
            at=("columns", name, constraint.keys[0]),
            size=fewest,
            shown=shown,
            more_values=True,
            locations=snapshot.table.locate([]),
            hint="Run `schemaops check --data` on the rows to count and find them.",
        )
    return possible <= allowed


def _unknown_rows(enum: Constraint, choices: int, summary: Summary, stored: ColumnProfile) -> int:
    """Return the rows left over when each allowed value has as many as it possibly can."""
    known = summary.frequent.counts[~_breaks(enum, summary.frequent.values)]
    uncertain = choices - len(known) if stored.listed_exactly else choices
    return summary.filled - stored.infinite - int(known.sum()) - uncertain * stored.values_error


def _beyond(bounds: Range, summary: Summary, infinite: int, type_: ColumnType) -> tuple[int, int]:
    """Return the fewest and the most rows that can lie outside the range."""
    assert summary.histogram
    (low, high), counts = summary.histogram.edges(), summary.histogram.counts
    surely, perhaps = np.zeros((2, len(counts)), np.bool_)
    if bounds.minimum is not None and summary.minimum < bounds.minimum:
        (limit,) = to_floats(as_array([min(bounds.minimum, summary.maximum)], type_))
        surely, perhaps = high < limit, low <= limit
    if bounds.maximum is not None and summary.maximum > bounds.maximum:
        (limit,) = to_floats(as_array([max(bounds.maximum, summary.minimum)], type_))
        surely, perhaps = surely | (low > limit), perhaps | (high >= limit)
    # A merged profile may count a few rows that are in no bin.
    unbinned = summary.filled - infinite - int(counts.sum())
    return int(counts[surely].sum()), int(counts[perhaps].sum()) + unbinned
