"""The two snapshots that a skew or drift check compares, with their settings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.sample import sample_of
from schemaops.checks.skew.rows import Rows
from schemaops.checks.slices import declared_columns
from schemaops.core.privacy import Disclosure
from schemaops.core.text import quote
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.tasks import gather
from schemaops.findings import EARLIER, Finding, Severity
from schemaops.schema.column import SCALAR
from schemaops.schema.skew import SkewLimits

_NO_LIMITS = SkewLimits()


class Pair(NamedTuple):
    dataset: Dataset
    before: Snapshot
    after: Snapshot
    # Whether `before` is the same snapshot as of `--base`.
    is_version_comparison: bool = False

    @property
    def only_baseline_changed(self) -> bool:
        """Whether the change under review touched `before`, and left `after` as it was."""
        has_changed = self.dataset.has_changed
        return has_changed(self.before) and not has_changed(self.after)

    @property
    def by_time(self) -> bool:
        split = self.dataset.schema.split
        return split is not None and split.by == "time"

    @property
    def has_rows(self) -> bool:
        return self.before.table.has_rows and self.after.table.has_rows

    @property
    def baseline(self) -> str:
        """The name of the `before` snapshot, for messages."""
        return "its earlier version" if self.is_version_comparison else quote(self.before.name)

    def limits(self, name: str) -> SkewLimits:
        return self.dataset.schema.columns[name].skew or _NO_LIMITS

    def disclosure(self, name: str) -> Disclosure:
        return self.dataset.disclosure(name, self.before, self.after)

    def compared(self) -> list[str]:
        """The columns to compare, if both snapshots have them."""
        # Training is meant to hold shown rows alone, and serving every row that was scored.
        shown = self.dataset.schema.skew.shown if self.dataset.schema.skew else None
        return [
            name
            for name, column in self.dataset.schema.columns.items()
            if not column.deprecated
            and (column.skew or not self.is_version_comparison)
            and not self.limits(name).ignore
            and ((column.role != "metadata" and name != shown) or column.skew)
        ]

    async def contrasts(self) -> dict[str, Contrast]:
        columns = self.dataset.schema.columns
        names = [name for name in self.compared() if columns[name].type in (*SCALAR, "any")]
        tables = self.before.table, self.after.table
        asked = {name: [table.summary(name) for table in tables] for name in names}
        present = await self.shared_columns()
        return {
            name: Contrast(await before, await after)
            for name, (before, after) in asked.items()
            if name in present
        }

    async def shared_columns(self) -> set[str]:
        before, after = await gather(self.before.table.layout(), self.after.table.layout())
        return before.columns.keys() & after.columns.keys()

    async def rows(self) -> Rows | None:
        """Sample both snapshots' rows, or return None if either has none."""
        schema = self.dataset.schema
        extra = schema.with_role("group", "prediction", "score") + declared_columns(self.dataset)
        extra += schema.time_order
        if not self.has_rows or not (extra or schema.with_role("feature", "label")):
            return None
        before, after = await gather(
            sample_of(self.dataset, self.before, extra), sample_of(self.dataset, self.after, extra)
        )
        present = await self.shared_columns()
        kept = [
            name
            for name in before.table.column_names
            if name in present and _can_be_joined(before.table, after.table, name)
        ]
        if not kept or not len(before.table) or not len(after.table):
            return None
        return Rows(before.table.select(kept), after.table.select(kept))

    def skipped(self, message: str) -> None:
        self.dataset.skipped(message, self.after.name, "skew")

    def report(
        self,
        rule: str,
        severity: Severity,
        message: str,
        columns: Sequence[str] = (),
        **fields: Any,
    ) -> Finding:
        """Record a finding. Errors become warnings when comparing two versions of one snapshot."""
        if self.is_version_comparison:
            severity = "warning" if severity == "error" else severity
            fields["subject"] = EARLIER
        if rule in ("null-rate-skew", "distribution-skew", "slice-skew"):
            fields.setdefault("symptom", "missing" if rule == "null-rate-skew" else "changed")
        if severity != "note" and self.only_baseline_changed:
            changed, other = quote(self.before.name), quote(self.after.name)
            message = f"{changed} changed and {other} did not. In {other}: {message}"
            fields["hint"] = f"Check the change to {changed}. If it is meant, refresh {other} too."
            fields["changed_baseline"] = self.before.name
        return self.dataset.report(
            rule, severity, message, snapshot=self.after, columns=columns, **fields
        )


def _can_be_joined(before: pa.Table, after: pa.Table, name: str) -> bool:
    """Whether the column's types in the two tables are compatible enough to concatenate."""
    fields = before.field(name), after.field(name)
    if fields[0] == fields[1]:
        return True
    try:
        pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return False
    return True
