"""Report a column's type errors, nulls, infinities and constraint violations."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.constraints import CONSTRAINTS
from schemaops.checks.validation.constraints.base import Breach, Constraint
from schemaops.checks.validation.type_errors import explain_type_errors
from schemaops.checks.validation.violations import CountViolations, Steps, Violations
from schemaops.checks.validation.wording import (
    LOST_UPSTREAM,
    describe_rows,
    first_item,
    other_accents,
    rows_of,
)
from schemaops.core.privacy import Disclosure, disclosure_of, looks_personal
from schemaops.core.rules import has_trait
from schemaops.core.text import listing, percent, quote
from schemaops.engine.layout import Layout
from schemaops.engine.stats.tally import Tally
from schemaops.engine.tasks import gather
from schemaops.findings import Edit, Keys, Severity
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import InvalidError

# A cell of the wrong type is a null to the other checks.


class _Field(NamedTuple):
    """A column, or a list item or struct field nested in it."""

    name: str
    column: Column
    keys: Keys
    steps: Steps = ()
    # Whether an enclosing list or struct is sensitive.
    private: bool = False

    @property
    def label(self) -> str:
        return self.name + "".join("[]" if step is None else f".{step}" for step in self.steps)

    def within(self) -> Iterator["_Field"]:
        for step, child in self.column.children.items():
            keys = (*self.keys, *(["items"] if step is None else ["columns", step]))
            private = self.private or self.column.sensitive
            if not child.deprecated:
                field = _Field(self.name, child, keys, (*self.steps, step), private)
                yield field
                yield from field.within()


def constraints_of(file: SchemaFile, column: Column, keys: Keys) -> tuple[Constraint, ...]:
    """Return the column's constraints. Raise if they, or any nested field's, are invalid."""
    for field in _Field("", column, keys).within():
        _own_constraints(file, field.column, field.keys)
    return _own_constraints(file, column, keys)


def _own_constraints(file: SchemaFile, column: Column, keys: Keys) -> tuple[Constraint, ...]:
    try:
        found = [kind.of(column) for kind in CONSTRAINTS]
    except InvalidError as error:
        raise file.error(str(error), *keys, *error.keys) from None
    return tuple(constraint for constraint in found if constraint is not None)


async def check_cells(
    dataset: Dataset, snapshot: Snapshot, name: str, constraints: tuple[Constraint, ...]
) -> None:
    top = _Field(name, dataset.schema.columns[name], ("columns", name))
    fields = [(top, constraints)]
    for inner in top.within():
        fields.append((inner, _own_constraints(dataset.file, inner.column, inner.keys)))
    asked = [
        snapshot.table.measure(CountViolations(name, own, field.steps)) for field, own in fields
    ]
    layout = await snapshot.table.layout()
    for (field, own), violations in zip(fields, await gather(*asked), strict=True):
        _ColumnCheck(dataset, snapshot, field, violations, layout).check(own)


def report_violations(
    dataset: Dataset,
    snapshot: Snapshot,
    name: str,
    constraints: tuple[Constraint, ...],
    violations: Violations,
    layout: Layout,
) -> None:
    """Report a column's violations, whether they were counted in rows or in a profile."""
    field = _Field(name, dataset.schema.columns[name], ("columns", name))
    _ColumnCheck(dataset, snapshot, field, violations, layout).check(constraints)


class _ColumnCheck(NamedTuple):
    dataset: Dataset
    snapshot: Snapshot
    field: _Field
    violations: Violations
    layout: Layout

    def check(self, constraints: tuple[Constraint, ...]) -> None:
        self.check_types()
        self.check_nulls()
        self.check_infinities()
        self.check_undeclared_fields()
        for constraint, broken in zip(constraints, self.violations.broken, strict=True):
            if broken.rows:
                self.report_broken(constraint, broken)

    def _missing_cells(self) -> tuple[Tally, int]:
        """Return the tally of nulls to report, and the number of rows it is out of."""
        name, nulls, rows = self.field.name, self.violations.nulls, self.violations.rows
        for path, lacking in self.violations.lacking.items():
            if name in self.layout.files[path]:
                nulls = nulls.merge(lacking)
            else:
                # `missing-column` has said that this file lacks it, or that is allowed.
                rows -= lacking.rows
        if self.field.steps or not nulls.rows:
            return nulls, rows
        # A profile gives a column that it lacks as all missing.
        if not any(name in names for names in self.layout.files.values()):
            return Tally(), rows
        # Labels reach serving row by row. Any other column is either there or wholly empty.
        absent = nulls.rows == rows and self.dataset.schema.may_lack(self.snapshot.name, name)
        excused = absent or self.field.column.excused_by_role(self.snapshot.kind)
        return Tally() if excused else nulls, rows

    def _report(
        self,
        rule: str,
        key: str,
        rows: Tally,
        message: str,
        severity: Severity = "error",
        shown: dict[object, int] | None = None,
        **details: Any,
    ) -> None:
        self.dataset.report(
            rule,
            severity,
            f"{quote(self.field.label)} should {message}{first_item(rows)}",
            snapshot=self.snapshot,
            columns=[self.field.name],
            subject=self.field.label if self.field.steps else None,
            symptom="missing" if has_trait(rule, "missing-values") else "changed",
            at=(*self.field.keys, key),
            tally=rows,
            shown=self._shown(rows) if shown is None else shown,
            **details,
        )

    def _disclosure(self) -> Disclosure:
        field = self.field
        disclosure = (
            disclosure_of(field.column, self.snapshot.in_git)
            if field.steps
            else self.dataset.disclosure(field.name, self.snapshot)
        )
        private = field.private or field.column.holds_sensitive or self._may_hold_shifted_cells()
        return disclosure._replace(sensitive=True) if private else disclosure

    def _shown(self, rows: Tally) -> dict[object, int]:
        disclosure = self._disclosure()
        return {value: n for value, n in rows.counts().items() if disclosure.allows(value, n)}

    def _may_hold_shifted_cells(self) -> bool:
        """Whether a short row may have shifted a sensitive column's value into this one."""
        if "short" not in self.layout.irregularities:
            return False
        names, declared = list(self.layout.columns), self.dataset.schema.columns
        later = names[names.index(self.field.name) :] if self.field.name in names else []
        return any(declared[name].holds_sensitive for name in later if name in declared)

    def _describe_rows(self, rows: Tally, otherwise: str) -> str:
        return describe_rows(rows, self.violations.rows, self._shown(rows), otherwise)

    def check_types(self) -> None:
        type_errors, as_text, column = (
            self.violations.type_errors,
            self.violations.as_text,
            self.field.column,
        )
        kind = {"integer": "an integer", "binary": "binary"}.get(column.type, f"a {column.type}")
        if type_errors.rows:
            written = f" written as {quote(column.format)}" if column.format else ""
            cause, hint, edits = explain_type_errors(
                self.field.label, column, self.field.keys, type_errors, self._shown(type_errors)
            )
            found = self._describe_rows(type_errors, "something else")
            message = f"be {kind}{written}, but {found}.{cause}"
            self._report("wrong-type", "type", type_errors, message, hint=hint, edits=list(edits))
        if as_text.rows:
            self._report(
                "stored-as-text",
                "type",
                as_text,
                f"be {kind}, but is stored as text in {rows_of(as_text, self.violations.rows)}.",
                "warning",
                hint="Convert it before the file is written: code that loads it gets strings.",
            )

    def check_undeclared_fields(self) -> None:
        field, undeclared_fields = self.field, self.violations.undeclared_fields
        if not undeclared_fields:
            return
        # Where objects are used as maps, their keys are data.
        counts = {name: rows.rows for name, rows in undeclared_fields.items()}
        disclosure = disclosure_of(Column(type="string", enum=[]), self.snapshot.in_git)
        private = field.private or field.column.sensitive
        names = [name for name, n in counts.items() if not private and disclosure.allows(name, n)]
        names = [name for name in names if not looks_personal("", [name], False)]
        self._report(
            "unexpected-column",
            "columns",
            max(undeclared_fields.values(), key=lambda rows: rows.rows),
            f"have only the schema's fields, but also has {listing(names) or 'others'}.",
            hint="If they belong there, add them under `columns`.",
        )

    def check_nulls(self) -> None:
        nulls, rows = self._missing_cells()
        if not nulls.rows:
            return
        column, name = self.field.column, quote(self.field.label)
        share, risk = nulls.rows / rows, LOST_UPSTREAM
        if not column.allows_null:
            edit = Edit("set", (*self.field.keys, "nullable"), True, f"Make {name} nullable", risk)
            self._report(
                "null-value",
                "nullable",
                nulls,
                f"always be filled, but is missing in {rows_of(nulls, rows)}.",
                hint="Fill the cells, or set `nullable: true`.",
                edits=[edit],
            )
        elif column.max_null_share is not None and share > column.max_null_share:
            needed = math.ceil(share * 100) / 100
            summary = f"Raise `max_null_share` of {name} to {needed}"
            self._report(
                "too-many-nulls",
                "max_null_share",
                nulls,
                f"be missing in at most {percent(column.max_null_share)} of rows, "
                f"but is missing in {rows_of(nulls, rows)}.",
                hint="Find where the values were lost, or raise `max_null_share`.",
                edits=[Edit("set", (*self.field.keys, "max_null_share"), needed, summary, risk)],
            )

    def check_infinities(self) -> None:
        infinities = self.violations.infinities
        if infinities.rows:
            self._report(
                "infinite-value",
                "type",
                infinities,
                f"be finite, but {self._describe_rows(infinities, 'infinity')}.",
                hint="Look for a division by zero or the logarithm of 0.",
            )

    def report_broken(self, constraint: Constraint, broken: Tally) -> None:
        tolerance = self.field.column.tolerance
        tolerated = self.violations.breaking / self.violations.rows <= tolerance
        verdict = (
            f" That is {'within' if tolerated else 'over'} the tolerance of {percent(tolerance)}."
        )
        public = {value: n for value, n in broken.counts().items() if constraint.is_public(value)}
        shown, distance = public | self._shown(broken), constraint.distance(broken)
        found = constraint.found(broken)
        rows = describe_rows(
            broken, self.violations.rows, {} if found else shown, found or "something else"
        )
        breach = Breach(
            self.field.label, self.field.column, self.field.keys, broken, shown, self._disclosure()
        )
        edits = list(constraint.repair(breach))
        hint = "Correct the data, or widen the schema."
        if edits:
            flag = " --all" if any(edit.risk for edit in edits) else ""
            hint = f"Correct the data or, if it is right, run `schemaops propose{flag} --write`."
        self._report(
            constraint.rule,
            constraint.broken_key(broken),
            broken,
            f"{constraint.expectation()}, but {rows}."
            + other_accents(shown, self.field.column.enum)
            + (verdict if tolerance else ""),
            "note" if tolerated else "error",
            # A list's length is not one of its values.
            {} if found and self.field.column.type == "list" else shown,
            hint=None if tolerated else hint,
            edits=edits,
            distance=distance and self._disclosure().amount(distance),
        )
