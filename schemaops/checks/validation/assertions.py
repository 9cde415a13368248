"""Check the schema's `assertions`: expressions that must hold in every row, or of the totals."""

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import pairwise
from typing import Any

import pyarrow.compute as pc
from msgspec.structs import astuple

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.unchecked import has_columns, report_no_values
from schemaops.checks.validation.wording import first_item, rows_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, quote, significant
from schemaops.data.readers.block import Block
from schemaops.engine.expressions import Expression, ExpressionError
from schemaops.engine.expressions.totals import Total
from schemaops.engine.measures import Measure, State, tally
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.load import SchemaFile


def parse_assertions(file: SchemaFile) -> dict[str, Expression]:
    parsed = {}
    for name, text in file.schema.assertions.items():
        try:
            parsed[name] = Expression(text, file.schema.columns)
        except ExpressionError as error:
            message = f"The assertion {quote(name)} cannot be checked. {error}"
            raise file.error(message, "assertions", name) from None
    return parsed


@contextmanager
def _evaluating(block: Block) -> Iterator[None]:
    try:
        yield
    except ExpressionError as error:
        raise SchemaopsError(f"An assertion cannot be checked here. {error}", block.path) from None


class _Evaluate(Measure[State], frozen=True):
    expression: Expression

    def reads(self) -> Collection[str]:
        return self.expression.columns

    def cache_key(self, scan_key: object) -> object:
        # The expression itself holds the whole schema, which is slow to hash for each assertion.
        return type(self), self.expression.identity, astuple(self)[1:], scan_key


class FindFalse(_Evaluate[Tally], frozen=True):
    def scan(self, block: Block) -> Tally:
        with _evaluating(block):
            false = tally(block, pc.invert(self.expression.evaluate(block)))
            if not false.rows:
                return false
            row = false.positions[0] - block.first_position
            return false._replace(first_item=self.expression.first_false_item(block, row))


class ComputeTotal(_Evaluate[Total], frozen=True):
    call: ast.Call

    def scan(self, block: Block) -> Total:
        with _evaluating(block):
            return self.expression.total(self.call, block)


async def check_assertions(
    dataset: Dataset, snapshot: Snapshot, assertions: dict[str, Expression]
) -> None:
    await gather(*(_check(dataset, snapshot, *each) for each in assertions.items()))


async def evaluate(
    table: Table, expression: Expression, today: date | None
) -> tuple[Expression, dict[ast.Call, Total], Tally | None]:
    """Return the expression given its totals, those, and its false rows if it is about rows."""
    totals: dict[ast.Call, Total] = {}
    expression = expression.given(today, totals)
    while calls := expression.next_totals():
        found = await gather(*(table.measure(ComputeTotal(expression, call)) for call in calls))
        totals |= zip(calls, found, strict=True)
        expression = expression.given(today, totals)
    false = None if expression.is_about_totals else await table.measure(FindFalse(expression))
    return expression, totals, false


async def _check(dataset: Dataset, snapshot: Snapshot, name: str, expression: Expression) -> None:
    what = f"The assertion {quote(name)}"
    asked_layout = snapshot.table.layout()
    # Calling `today()` makes the cached result expire at the end of the day.
    today = dataset.today() if expression.needs_today else None
    expression, totals, false = await evaluate(snapshot.table, expression, today)
    if not has_columns(dataset, snapshot, layout := await asked_layout, expression.columns, what):
        return
    holds = not false.rows if false else expression.verdict()
    empty = [ast.unparse(call) for call, total in totals.items() if total.value is None]
    if holds is False:
        where = f" in {rows_of(false, layout.rows)}" if false else ""
        shown = _shown_totals(dataset, snapshot, expression, totals)
        facts = ", ".join(dict.fromkeys(shown))
        # A size would give away a total that is withheld.
        has_size = expression.is_about_totals and len(shown) == len(totals)
        dataset.report(
            "failed-assertion",
            "error",
            f"{quote(name)} says {quote(dataset.schema.assertions[name])}, which is false{where}"
            f"{facts and ': '}{facts}.{first_item(false)}",
            snapshot=snapshot,
            columns=expression.columns,
            at=("assertions", name),
            tally=false,
            size=expression.shortfall() if has_size else None,
            subject=name,
            hint="Correct the rows, or the assertion.",
        )
    elif layout.rows and lacks_values(expression, totals):
        report_no_values(dataset, snapshot, what, ("assertions", name), expression.columns)
    elif empty and (holds is None or false):
        message = f"{what} was not checked: there are no values for {listing(empty)}."
        dataset.skipped(message, snapshot.name, check="validation")


def lacks_values(expression: Expression, totals: dict[ast.Call, Total]) -> bool:
    """Whether an assertion about totals is undecided for want of values that it needs.

    `max(x) < 9` and `min(x) > 0` need none, since they only say that no value is out of range.
    """
    if not expression.is_about_totals or expression.verdict() is not None:
        return False
    empty = {call: total.function for call, total in totals.items() if total.value is None}
    lesser, greater = set(), set()
    for node in (n for n in ast.walk(expression.root) if isinstance(n, ast.Compare)):
        for sides, operator in zip(pairwise([node.left, *node.comparators]), node.ops, strict=True):
            if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                low, high = sides if isinstance(operator, ast.Lt | ast.LtE) else sides[::-1]
                lesser.add(low)
                greater.add(high)
    needless = {"max": lesser - greater, "min": greater - lesser}
    return any(call not in needless.get(function, ()) for call, function in empty.items())


def _shown_totals(
    dataset: Dataset, snapshot: Snapshot, expression: Expression, totals: dict[ast.Call, Total]
) -> list[str]:
    """Format the aggregates that reveal no private value, as in "`mean(fare)` is `12.5`"."""
    disclosures = [dataset.disclosure(column, snapshot) for column in expression.columns]

    def may_show(total: Total) -> bool:
        # The minimum and maximum are the values of single cells.
        rows = 1 if total.function in ("min", "max") else total.cells
        return total.function == "count" or all(d.allows(total.value, rows) for d in disclosures)

    def rounded(value: Any) -> Any:
        return significant(value, 10) if isinstance(value, float) else value

    return [
        f"{quote(ast.unparse(call))} is {quote(rounded(total.value))}"
        for call, total in totals.items()
        if total.value is not None and may_show(total)
    ]
