"""Validate a snapshot from its stored profile, and say what the profile cannot decide."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.cells import report_violations
from schemaops.checks.validation.constraints.base import Constraint
from schemaops.checks.validation.constraints.enum import Enum
from schemaops.checks.validation.constraints.range import Range
from schemaops.checks.validation.recorded import check_recorded, constraint_label
from schemaops.checks.validation.unchecked import report_unchecked, report_unrecorded
from schemaops.checks.validation.violations import Violations
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing, percent, quote
from schemaops.engine.layout import Layout
from schemaops.engine.profile.model import ColumnProfile
from schemaops.engine.profile.restore import as_array
from schemaops.engine.profile.shape import field_names
from schemaops.engine.profile.table import ProfileTable
from schemaops.engine.stats.arrays import Mask, to_floats, to_mask
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tallied, Tally
from schemaops.schema.column import Column

_NEED_ROWS = ("items", "columns", "references", "frequency", "files_in", "one_hot")


async def check_profile(
    dataset: Dataset,
    snapshot: Snapshot,
    constraints: Mapping[str, tuple[Constraint, ...]],
) -> None:
    table = snapshot.table
    assert isinstance(table, ProfileTable)
    layout, schema = await table.layout(), dataset.schema
    for name, own in constraints.items():
        column = _ProfiledColumn(dataset, snapshot, name, table.stored(name), table.restored(name))
        if not column.check(own, layout, table.profile.faults):
            what = f"The validity of {quote(name)}"
            report_unrecorded(dataset, snapshot, what, ("columns", name))
        for key in _NEED_ROWS:
            if column.summary.filled and getattr(column.column, key):
                what = f"The `{key}` key of {quote(name)}"
                report_unchecked(dataset, snapshot, what, ("columns", name, key))
    for name in schema.one_hot:
        report_unchecked(dataset, snapshot, f"The one-hot group {quote(name)}", ("one_hot", name))
    check_recorded(dataset, snapshot, table.profile.faults, layout)
    exposed = [
        name
        for name, column in schema.columns.items()
        if _holds_sensitive_values(table.stored(name), column)
    ]
    if exposed:
        message = (
            f"The profile holds values of {listing(exposed)}, which the schema calls sensitive. "
            "Take them out with `schemaops profile FILE -o FILE`."
        )
        dataset.failed(SchemaopsError(message, table.path))


class _ProfiledColumn(NamedTuple):
    dataset: Dataset
    snapshot: Snapshot
    name: str
    stored: ColumnProfile
    summary: Summary

    @property
    def column(self) -> Column:
        return self.dataset.schema.columns[self.name]

    def check(
        self, constraints: tuple[Constraint, ...], layout: Layout, faults: dict[str, int]
    ) -> bool:
        """Report the violations that the profile proves. Return whether all could be checked."""
        lists_every_value = not self.summary.frequent.error
        self._check_counts(constraints if lists_every_value else (), layout)
        return lists_every_value or self._check_bounds(constraints, faults)

    def _check_counts(self, constraints: tuple[Constraint, ...], layout: Layout) -> None:
        """Report violations from the profile's exact counts, as a scan of the rows would."""
        summary, findings = self.summary, self.dataset.result.findings
        masks = [_breaks(constraint, summary.frequent.values) for constraint in constraints]
        violations = Violations(
            type_errors=Tally(self.stored.wrong_type, complete=False),
            nulls=Tally(self.stored.missing),
            infinities=Tally(self.stored.infinite),
            broken=tuple(_tally(summary, mask) for mask in masks),
            breaking=_tally(summary, np.logical_or.reduce(masks)).rows if masks else 0,
            rows=summary.rows,
        )
        earlier = len(findings)
        report_violations(self.dataset, self.snapshot, self.name, constraints, violations, layout)
        for finding in findings[earlier:]:
            if finding.rule == "wrong-type":
                # Without the cells, there is no telling which type would fit them.
                finding.edits = []

    def _check_bounds(self, constraints: tuple[Constraint, ...], faults: dict[str, int]) -> bool:
        """Report constraints certainly over the tolerance. Return whether the others pass."""
        summary = self.summary
        allowed = self.column.tolerance * summary.rows
        unlisted = summary.filled - int(summary.frequent.counts.sum())
        extremes = [] if summary.minimum is None else [summary.minimum, summary.maximum]
        known: dict[Any, int] = dict.fromkeys(extremes, 1) | summary.frequent.as_dict()
        possible = 0
        for constraint in constraints:
            mask = _breaks(constraint, as_array(list(known), self.column.type))
            violating = dict(compress(known.items(), mask))
            min_rows = sum(violating.values())
            max_rows = min_rows + unlisted
            if (label := constraint_label(self.name, self.column, constraint)) in faults:
                min_rows = max_rows = faults[label]
            elif isinstance(constraint, Range) and extremes:
                surely, perhaps = self._rows_beyond(constraint)
                min_rows, max_rows = max(min_rows, surely), min(max_rows, perhaps)
            elif isinstance(constraint, Enum):
                min_rows = max(min_rows, self._rows_left_over(constraint))
            if min_rows > allowed:
                self._report(constraint, min_rows, violating)
            else:
                possible += max_rows
        return possible <= allowed

    def _rows_left_over(self, enum: Enum) -> int:
        """Return a lower bound on the number of rows whose value is not in the enum."""
        frequent, stored = self.summary.frequent, self.stored
        listed = frequent.counts[~_breaks(enum, frequent.values)]
        uncertain = len(enum.allowed) - (len(listed) if stored.listed_exactly else 0)
        accounted_for = stored.infinite + int(listed.sum()) + uncertain * stored.values_error
        return self.summary.filled - accounted_for

    def _rows_beyond(self, bounds: Range) -> tuple[int, int]:
        """Return lower and upper bounds on the rows outside the range."""
        summary, type_ = self.summary, self.column.type
        assert summary.histogram
        (low, high), counts = summary.histogram.edges(), summary.histogram.counts
        surely, perhaps = np.zeros((2, len(counts)), np.bool_)
        # A bound far beyond the values may not fit their Arrow type, so it is clipped to them.
        if bounds.minimum is not None and summary.minimum < bounds.minimum:
            (limit,) = to_floats(as_array([min(bounds.minimum, summary.maximum)], type_))
            surely, perhaps = high < limit, low <= limit
        if bounds.maximum is not None and summary.maximum > bounds.maximum:
            (limit,) = to_floats(as_array([max(bounds.maximum, summary.minimum)], type_))
            surely, perhaps = surely | (low > limit), perhaps | (high >= limit)
        # A merged profile may count a few rows that are in no bin.
        unbinned = summary.filled - self.stored.infinite - int(counts.sum())
        return int(counts[surely].sum()), int(counts[perhaps].sum()) + unbinned

    def _report(self, constraint: Constraint, min_rows: int, violating: Mapping[Any, int]) -> None:
        shown = self.dataset.shown(self.name, violating, self.snapshot)
        examples = f", such as {listing(list(shown), 3)}" if shown else ""
        self.dataset.report(
            constraint.rule,
            "error",
            f"{quote(self.name)} should {constraint.expectation()}, but the profile shows at least "
            f"{counted(min_rows, 'row')} ({percent(min_rows / self.summary.rows)}) with other "
            f"values{examples}.",
            snapshot=self.snapshot,
            columns=[self.name],
            at=("columns", self.name, constraint.keys[0]),
            symptom="changed",
            size=min_rows,
            shown=shown,
            more_values=True,
            locations=self.snapshot.table.locate([]),
            hint="Run `schemaops check --data` on the rows to count and find them.",
        )


def _holds_sensitive_values(stored: ColumnProfile, column: Column) -> bool:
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
