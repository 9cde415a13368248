"""Detect scoring/serving skew: selection bias from showing only some of the scored rows."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.sample import sample_of
from schemaops.checks.skew.column_kinds import kind_of
from schemaops.checks.skew.columns import column_shifts
from schemaops.checks.skew.features import MAX_PAIRS
from schemaops.checks.skew.rows import contrast_of
from schemaops.checks.skew.shifts import ALPHA, ShareTest, strongest_first
from schemaops.checks.skew.wording import describe
from schemaops.core.text import counted, percent, quote
from schemaops.data.readers.block import Block
from schemaops.data.readers.kernels import whole
from schemaops.engine.measures import Measure, tally
from schemaops.engine.stats.arrays import to_mask
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tally
from schemaops.schema.column import SCALAR
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS

_MAX_DESCRIBED = 3


def _says(values: pa.Array, words: tuple[str, ...]) -> pa.Array:
    return pc.is_in(pc.ascii_lower(values.cast(pa.string())), pa.array(words))


class FindUnshown(Measure[Tally], frozen=True):
    shown: str
    label: str

    def reads(self) -> Collection[str]:
        return self.shown, self.label

    def scan(self, block: Block) -> Tally:
        unshown = _says(block.column(self.shown), FALSE_WORDS)
        return tally(block, pc.and_(unshown, block.column(self.label).is_valid()))


async def check_labels(dataset: Dataset, snapshot: Snapshot, shown: str, label: str) -> None:
    """Report labelled training rows that were never shown, joining serving logs if needed."""
    asked = snapshot.table.measure(FindUnshown(shown, label))
    found, key, is_sampled = await asked, dataset.schema.with_role("id"), False
    if key and shown not in (await snapshot.table.layout()).columns:
        for log in dataset.of_kind("serving"):
            joined = await snapshot.table.join(key, log.table, [shown, label], MAX_PAIRS)
            unshown = to_mask(_says(whole(joined.theirs.table.column(0)), FALSE_WORDS))
            labelled = to_mask(whole(joined.ours.table.column(1)).is_valid())
            own = Tally.of(np.sort(joined.ours.positions[unshown & labelled]))
            if own.rows > found.rows:
                found, is_sampled = own, joined.pairs > MAX_PAIRS
    if found.rows:
        rows = f"{'At least ' if is_sampled else ''}{counted(found.rows, 'row')}"
        dataset.report(
            "unshown-label",
            "error",
            f"{rows} had no chance of an outcome, since {quote(shown)} "
            f"says they were never shown, yet {quote(label)} has a value there.",
            snapshot=snapshot,
            columns=[label, shown],
            tally=found,
            hint="Leave these rows out of training, or leave their label null.",
        )


async def describe_selection(dataset: Dataset, snapshot: Snapshot, shown: str) -> None:
    schema = dataset.schema
    roles = schema.with_role("feature", "score", "prediction")
    names = [name for name in roles if name != shown and schema.columns[name].type in SCALAR]
    table = (await sample_of(dataset, snapshot, [shown, *names])).table
    is_shown = to_mask(_says(whole(table.column(shown)), TRUE_WORDS))
    if is_shown.all() or not is_shown.any():
        return
    dataset.measured("shown-share", is_shown.mean(), snapshot, [shown])
    strengths, descriptions = {}, {}
    for name in names:
        values, column = whole(table.column(name)), schema.columns[name]
        # Test against the unshown rows, which are independent, but describe against all rows.
        tested = contrast_of(values, (~is_shown, is_shown))
        kind = kind_of(column, tested)
        if found := column_shifts(name, tested, kind, ShareTest(ALPHA / len(names))):
            told = Contrast(Summary.of(values), tested.after)
            if shifts := strongest_first(column_shifts(name, told, kind, ShareTest(0.5))):
                strengths[name] = max(shift.z for shift in found)
                descriptions[name] = describe(shifts, told, dataset.disclosure(name, snapshot))
                dataset.measured("shown-change", descriptions[name].size, snapshot, [name])
    if order := sorted(strengths, key=lambda name: -strengths[name]):
        clauses = [f"in {quote(n)}, {descriptions[n].words}" for n in order[:_MAX_DESCRIBED]]
        dataset.report(
            "selection-skew",
            "note",
            f"The {percent(is_shown.mean())} of scored rows that were shown differ from them all "
            f"in {counted(len(order), 'column')}: {'; '.join(clauses)}.",
            snapshot=snapshot,
            columns=order,
            at=("skew", "shown"),
            size=descriptions[order[0]].size,
            hint="The next model will be asked about the others too: show a few rows at random.",
        )
