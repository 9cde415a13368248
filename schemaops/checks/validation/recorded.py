"""Store counts of invalid rows in a profile, so that it can be validated without the data."""

import hashlib
from collections.abc import Awaitable, Collection, Iterator
from typing import Any

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.assertions import evaluate, lacks_values, parse_assertions
from schemaops.checks.validation.cells import constraints_of
from schemaops.checks.validation.constraints.base import Constraint
from schemaops.checks.validation.unchecked import (
    has_columns,
    report_no_values,
    report_unchecked,
    report_unrecorded,
)
from schemaops.checks.validation.violations import CountViolations
from schemaops.core.text import counted, listing, quote
from schemaops.engine.expressions import Expression
from schemaops.engine.layout import Layout
from schemaops.engine.profile.model import WHOLE
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile


def _label(rule: str, *declaration: object) -> str:
    """Name a declaration by its content. Profiles store this, so it must not change."""
    return f"{rule} {hashlib.sha256(ascii(declaration).encode()).hexdigest()[:12]}"


def constraint_label(name: str, column: Column, constraint: Constraint) -> str:
    return _label(constraint.rule, name, *(str(getattr(column, key)) for key in constraint.keys))


def _assertion_label(text: str, expression: Expression) -> str:
    return (WHOLE if expression.totals else "") + _label("failed-assertion", text)


async def count_faults(
    file: SchemaFile | None, table: Table, present: Collection[str]
) -> dict[str, int]:
    """Count the rows that break each constraint, key and assertion of the `present` columns."""
    if file is None:
        return {}
    schema, faults = file.schema, {}

    async def count_cells(name: str, column: Column) -> None:
        if own := constraints_of(file, column, ("columns", name)):
            found = await table.measure(CountViolations(name, own))
            for constraint, tally in zip(own, found.broken, strict=True):
                faults[constraint_label(name, column, constraint)] = tally.rows

    async def count_repeats(key: list[str]) -> None:
        label = _label("duplicate-key", *sorted(key))
        faults[label] = faults[WHOLE + label] = (await table.repeats(key)).rows

    async def count_false(text: str, expression: Expression) -> None:
        given, totals, false = await evaluate(table, expression, None)
        rows = false.rows if false else int(given.verdict() is False)
        faults[_assertion_label(text, expression)] = rows
        if lacks_values(given, totals):
            faults[WHOLE + _label("no-values", text)] = 1

    def tasks() -> Iterator[Awaitable[None]]:
        yield from (count_cells(*each) for each in schema.columns.items() if each[0] in present)
        yield from (count_repeats(key) for key in schema.keys() if {*key} <= {*present})  # noqa: SIM118
        for name, expression in parse_assertions(file).items():
            if {*expression.columns} <= {*present} and not expression.needs_today:
                yield count_false(schema.assertions[name], expression)

    await gather(*tasks())
    return dict(sorted(faults.items()))


def check_recorded(
    dataset: Dataset, snapshot: Snapshot, faults: dict[str, int], layout: Layout
) -> None:
    """Check the keys and assertions whose columns the profile has."""
    schema = dataset.schema

    def report(rule: str, message: str, **fields: Any) -> None:
        hint = "Run `schemaops check --data` on the rows to find them."
        fields |= {"locations": snapshot.table.locate([]), "hint": hint}
        dataset.report(rule, fields.pop("severity", "error"), message, snapshot=snapshot, **fields)

    for key in (key for key in schema.keys() if {*key} <= {*layout.columns}):  # noqa: SIM118
        label, what = _label("duplicate-key", *sorted(key)), f"The uniqueness of {listing(key)}"
        declared = {*key} in map(set, schema.unique) or schema.columns[key[0]].unique
        if rows := faults.get(label):
            severity = "error" if declared or snapshot.kind != "serving" else "warning"
            message = f"{listing(key)} should be unique, but repeats in {counted(rows, 'row')}."
            report("duplicate-key", message, severity=severity, columns=key, count=rows)
        elif WHOLE + label not in faults:
            # No profile can tell whether the parts of a merge share a key.
            report_gap = report_unrecorded if declared and label not in faults else report_unchecked
            what += " across the merged parts" if label in faults else ""
            report_gap(dataset, snapshot, what, ("columns", key[0]))
    for name, expression in parse_assertions(dataset.file).items():
        text, what, at = (
            schema.assertions[name],
            f"The assertion {quote(name)}",
            ("assertions", name),
        )
        if not has_columns(dataset, snapshot, layout, expression.columns, what):
            continue
        if (rows := faults.get(_assertion_label(text, expression))) is None:
            report_unrecorded(dataset, snapshot, what, at)
        elif WHOLE + _label("no-values", text) in faults:
            report_no_values(dataset, snapshot, what, at, expression.columns)
        elif rows:
            count = None if expression.is_about_totals else rows
            where = f" in {counted(rows, 'row')}" if count else ""
            message = f"{quote(name)} says {quote(text)}, which is false{where}."
            columns = expression.columns
            report("failed-assertion", message, columns=columns, at=at, count=count, subject=name)
