"""Check the schema's `assertions`: expressions that must be true in every row."""

from collections.abc import Collection

import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import rows_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, quote
from schemaops.data.readers.block import Block
from schemaops.engine.expressions import Expression, ExpressionError
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.tally import Tally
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


class FindFalse(Measure[Tally], frozen=True):
    expression: Expression

    def reads(self) -> Collection[str]:
        return self.expression.columns

    def scan(self, block: Block) -> Tally:
        try:
            return tally(block, pc.invert(self.expression.evaluate(block)))
        except ExpressionError as error:
            raise SchemaopsError(
                f"An assertion cannot be checked here. {error}", block.path
            ) from None


async def check_assertions(
    dataset: Dataset, snapshot: Snapshot, assertions: dict[str, Expression]
) -> None:
    schema = dataset.schema
    asked = {name: snapshot.table.measure(FindFalse(e)) for name, e in assertions.items()}
    layout = await snapshot.table.layout()
    present = layout.columns
    for name, expression in assertions.items():
        absent = [column for column in expression.columns if column not in present]
        if absent:
            # A column that the snapshot is allowed to lack is not worth a message on every run.
            if not all(schema.may_lack(snapshot.name, column) for column in absent):
                message = (
                    f"The assertion {quote(name)} was not checked: it needs {listing(absent)}."
                )
                dataset.skipped(message, snapshot.name, check="validation")
        elif (false := await asked[name]).rows:
            dataset.report(
                "failed-assertion",
                "error",
                f"{quote(name)} says {quote(schema.assertions[name])}, which is false in "
                f"{rows_of(false, layout.rows)}.",
                snapshot=snapshot,
                columns=expression.columns,
                at=("assertions", name),
                tally=false,
                subject=name,
                hint="Correct the rows, or the assertion.",
            )
