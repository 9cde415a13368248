"""One column's cells: types, nulls, infinities and the constraints on values."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import holding, rows_of
from schemaops.constraints import CONSTRAINTS
from schemaops.constraints.base import Breach, Constraint
from schemaops.engine.layout import Layout
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.findings import Edit, Keys
from schemaops.readers.block import Block
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import InvalidError
from schemaops.schema.values import MISSING_MARKERS, typed_value
from schemaops.stats.tally import Tally
from schemaops.text import listing, percent, quote


def constraints_of(file: SchemaFile, column: Column, keys: Keys) -> tuple[Constraint, ...]:
    try:
        found = [kind.of(column) for kind in CONSTRAINTS]
    except InvalidError as error:
        raise file.error(str(error), *keys, *error.keys) from None
    return tuple(constraint for constraint in found if constraint is not None)


class Faults(NamedTuple):
    misfits: Tally
    nulls: Tally
    infinities: Tally
    broken: tuple[Tally, ...]
    # Rows that break at least one constraint: what `tolerance` is about.
    breaking: int
    # Rows in blocks that have the column.
    rows: int

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.misfits.merge(other.misfits),
            self.nulls.merge(other.nulls),
            self.infinities.merge(other.infinities),
            tuple(map(Tally.merge, self.broken, other.broken)),
            self.breaking + other.breaking,
            self.rows + other.rows,
        )


class FindFaults(ColumnMeasure[Faults], frozen=True):
    constraints: tuple[Constraint, ...]

    def scan(self, block: Block) -> Faults:
        values, misfits = block.cells(self.column)
        wrong = Tally() if misfits is None else tally(block, misfits.is_valid(), misfits)
        nulls = infinities = Tally()
        if values.null_count > wrong.rows:
            missing = values.is_null()
            nulls = tally(
                block, missing if misfits is None else pc.and_(missing, misfits.is_null())
            )
        # A sum is the cheapest way to learn that every value is finite.
        if pa.types.is_floating(values.type) and not math.isfinite(pc.sum(values).as_py() or 0):
            infinities = tally(block, pc.is_inf(values), values)
        masks = [_breaks(constraint, values) for constraint in self.constraints]
        broken = tuple(tally(block, mask, values) for mask in masks)
        found = [mask for mask in masks if mask is not None]
        breaking = reduce(pc.or_kleene, found).true_count if found else 0
        return Faults(wrong, nulls, infinities, broken, breaking, block.rows)


def _breaks(constraint: Constraint, values: pa.Array) -> pa.Array | None:
    if values.null_count == len(values):
        return None
    if not pa.types.is_dictionary(values.type):
        return constraint.breaks(values)
    mask = constraint.breaks(values.dictionary)
    return mask.take(values.indices) if mask is not None and mask.true_count else None


async def check_cells(
    dataset: Dataset, snapshot: Snapshot, name: str, constraints: tuple[Constraint, ...]
) -> None:
    asked = snapshot.table.measure(FindFaults(name, constraints))
    layout, faults = await snapshot.table.layout(), await asked
    judge_cells(dataset, snapshot, name, constraints, faults, layout)


def judge_cells(
    dataset: Dataset,
    snapshot: Snapshot,
    name: str,
    constraints: tuple[Constraint, ...],
    faults: Faults,
    layout: Layout,
) -> None:
    column, keys = dataset.schema.columns[name], ("columns", name)
    judge = _Judge(dataset, snapshot, name, column, keys, faults)
    judge.types()
    # Where a file lacks the column, `missing-column` has said so. A label that serving may
    # lack may as well be empty there.
    everywhere = all(name in names for names in layout.files.values() if names)
    if everywhere and layout.rows and not dataset.schema.may_lack(snapshot.name, name):
        judge.nulls()
    judge.infinities()
    for constraint, broken in zip(constraints, faults.broken, strict=True):
        if broken.rows:
            judge.constraint(constraint, broken)


class _Judge(NamedTuple):
    dataset: Dataset
    snapshot: Snapshot
    name: str
    column: Column
    keys: Keys
    faults: Faults

    def _report(self, rule: str, key: str, rows: Tally, message: str, **fields: object) -> None:
        self.dataset.report(
            rule,
            "note" if fields.pop("tolerated", False) else "error",
            f"{quote(self.name)} should {message}",
            snapshot=self.snapshot,
            columns=[self.name],
            at=(*self.keys, key),
            tally=rows,
            shown=self._shown(rows),
            **fields,
        )

    def _shown(self, rows: Tally) -> dict[object, int]:
        return self.dataset.shown(self.name, rows.counts(), self.snapshot)

    def _holding(self, rows: Tally, otherwise: str) -> str:
        return holding(rows, self.faults.rows, self._shown(rows), otherwise)

    def types(self) -> None:
        misfits, column = self.faults.misfits, self.column
        if not misfits.rows:
            return
        article = "an" if column.type == "integer" else "a"
        written = f" written as {quote(column.format)}" if column.format else ""
        self._report(
            "wrong-type",
            "type",
            misfits,
            f"be {article} {column.type}{written}, but {self._holding(misfits, 'something else')}.",
            hint="Correct the cells. If they stand for missing, list them under `missing_values`.",
            edits=list(self._type_edits(misfits)),
        )

    def _type_edits(self, misfits: Tally) -> Iterator[Edit]:
        name = quote(self.name)
        markers = [text for text in self._shown(misfits) if str(text).lower() in MISSING_MARKERS]
        if markers:
            summary = f"Read {listing(markers)} in {name} as missing"
            keys = (*self.keys, "missing_values")
            yield Edit("insert", keys, markers, summary, "the values may have been lost upstream")
            return
        numeric = self.column.type in ("integer", "decimal")
        wider = "number" if numeric and all(map(_is_number, misfits.values)) else "string"
        summary, risk = f"Change the type of {name} to {wider}", "code may count on the old type"
        yield Edit("set", (*self.keys, "type"), wider, summary, risk)
        for key in (
            ("minimum", "maximum", "format", "items", "columns") if wider == "string" else ()
        ):
            if getattr(self.column, key) is not None:
                yield Edit("remove", (*self.keys, key), None, summary, risk)

    def nulls(self) -> None:
        nulls, column, name = self.faults.nulls, self.column, quote(self.name)
        share, risk = nulls.rows / self.faults.rows, "the values may have been lost upstream"
        if nulls.rows and not column.allows_null:
            edit = Edit("set", (*self.keys, "nullable"), True, f"Make {name} nullable", risk)
            self._report(
                "null-value",
                "nullable",
                nulls,
                f"always be filled, but is missing in {rows_of(nulls, self.faults.rows)}.",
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
                f"but is missing in {rows_of(nulls, self.faults.rows)}.",
                hint="Find where the values were lost, or raise `max_null_share`.",
                edits=[Edit("set", (*self.keys, "max_null_share"), needed, summary, risk)],
            )

    def infinities(self) -> None:
        infinities = self.faults.infinities
        if infinities.rows:
            self._report(
                "infinite-value",
                "type",
                infinities,
                f"be finite, but {self._holding(infinities, 'infinity')}.",
                hint="Look for a division by zero or the logarithm of 0.",
            )

    def constraint(self, constraint: Constraint, broken: Tally) -> None:
        tolerance = self.column.tolerance
        tolerated = self.faults.breaking / self.faults.rows <= tolerance
        verdict = (
            f" That is {'within' if tolerated else 'over'} the tolerance of {percent(tolerance)}."
        )
        shown = self._shown(broken)
        edits = list(constraint.repair(Breach(self.name, self.column, self.keys, broken, shown)))
        hint = "Correct the data, or widen the schema."
        if edits:
            flag = " --all" if all(edit.risk for edit in edits) else ""
            hint = (
                f"Correct the data or, if it is right, run `schemaops propose{flag} | git apply`."
            )
        self._report(
            constraint.rule,
            constraint.broken_key(broken),
            broken,
            f"{constraint.expectation()}, but {self._holding(broken, 'something else')}."
            + (verdict if tolerance else ""),
            tolerated=tolerated,
            hint=None if tolerated else hint,
            edits=edits,
        )


def _is_number(text: object) -> bool:
    try:
        typed_value(text, "number")
    except ValueError:
        return False
    return True
