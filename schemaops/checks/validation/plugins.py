"""Check the rules of a team's plugins, which say of each row whether it passes."""

import os
import traceback
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.validation.unchecked import has_columns, report_unchecked
from schemaops.checks.validation.wording import rows_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import PluginRule, describe
from schemaops.core.rules import summary
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.tally import Tally


class FindFailing(Measure[Tally], frozen=True):
    rule: PluginRule
    # Whether an exception's text may be shown, since it may quote any cell.
    is_public: bool

    def reads(self) -> Collection[str]:
        return self.rule.columns

    def scan(self, block: Block) -> Tally:
        first, *others = map(block.column, self.rule.columns)
        return tally(block, self.mask(block), None if others else first)

    def mask(self, block: Block) -> pa.Array | None:
        """Return which rows fail, or None if the block has no rows or lacks a column."""
        rule, columns = self.rule, [block.column(name) for name in self.rule.columns]
        if any(name not in block.raw for name in rule.columns):
            return None
        # A required cell that is missing or mistyped has its own finding, and no rule expects it.
        complete = pa.repeat(True, block.rows)
        for name, cells in zip(rule.columns, columns, strict=True):
            if not block.declared[name].allows_null:
                complete = pc.and_(complete, cells.is_valid())
        if not (rows := complete.true_count):
            return None
        try:
            returned = rule.function(*(cells.filter(complete) for cells in columns))
        # A panic in polars is no Exception, and `sys.exit(0)` must not pass the run.
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            frames = traceback.extract_tb(error.__traceback__)[1:2]
            place = "".join(
                f" at {quote(f'{os.path.basename(f.filename)}:{f.lineno}')}" for f in frames
            )
            message = (
                f"The rule {quote(rule.name)} raised {describe(error, self.is_public)}{place}."
            )
            raise SchemaopsError(message, block.path) from None
        try:
            passes = pa.chunked_array([returned]).combine_chunks()
            if passes.type in (pa.bool_(), pa.null()) and len(passes) == rows:
                return pc.replace_with_mask(complete, complete, pc.invert(passes.cast(pa.bool_())))
            seen = f"{counted(len(passes), 'value')} of type {quote(passes.type)}"
        except (TypeError, ValueError, pa.ArrowException):
            seen = f"a {quote(type(returned).__name__)}"
        raise SchemaopsError(
            f"The rule {quote(rule.name)} must return a boolean for each row, but for "
            f"{counted(rows, 'row')} it returned {seen}.",
            block.path,
        )


def plugin_tasks(dataset: Dataset) -> Tasks:
    for number, waiver in enumerate(dataset.schema.waivers):
        try:
            line = dataset.file.location("waivers", number).line
            dataset.plugins.require(waiver.rule, dataset.file.path, line)
        except SchemaopsError as error:
            dataset.failed(error)
    for rule in dataset.plugins.rules:
        if rule.applies_to(dataset.name, dataset.schema.columns):
            yield from (_check(dataset, snapshot, rule) for snapshot in dataset.snapshots.values())


async def _check(dataset: Dataset, snapshot: Snapshot, rule: PluginRule) -> None:
    what = f"The rule {quote(rule.name)}"
    if not snapshot.table.has_rows:
        report_unchecked(dataset, snapshot, what, ("snapshots", snapshot.name))
        return
    is_public = all(dataset.disclosure(name, snapshot).allows("", 1) for name in rule.columns)
    asked = snapshot.table.measure(FindFailing(rule, is_public))
    layout, failing = await snapshot.table.layout(), await asked
    if has_columns(dataset, snapshot, layout, rule.columns, what) and failing.rows:
        shown = dataset.shown(rule.columns[0], failing.counts(), snapshot)
        examples = f", such as {listing(list(shown)[:3])}" if shown else ""
        dataset.report(
            rule.name,
            rule.severity,
            f"The rule says {quote(summary(rule.name).removesuffix('.'), 200)}, which is false in "
            f"{rows_of(failing, layout.rows)}{examples}.",
            snapshot=snapshot,
            columns=rule.columns,
            tally=failing,
            shown=shown,
            hint="Correct the rows, or the plugin.",
        )
