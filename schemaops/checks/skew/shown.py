"""Scoring/serving skew: of the rows that were scored, only some were shown."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.sample import MOST_ROWS
from schemaops.checks.skew.columns import column_signals
from schemaops.checks.skew.features import MOST_PAIRS
from schemaops.checks.skew.nature import nature_of
from schemaops.checks.skew.rows import contrast_of
from schemaops.checks.skew.signals import significant
from schemaops.checks.skew.wording import account_of
from schemaops.engine.measures import Measure, tally
from schemaops.readers.block import Block
from schemaops.schema.column import SCALAR
from schemaops.schema.values import FALSE_WORDS, TRUE_WORDS
from schemaops.stats.arrays import to_mask
from schemaops.stats.contrast import Contrast
from schemaops.stats.summary import Summary
from schemaops.stats.tally import Tally
from schemaops.text import counted, percent, quote

_MOST_DESCRIBED = 3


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
    """Where training does not say what was shown, the serving logs say it by id."""
    asked = snapshot.table.measure(FindUnshown(shown, label))
    found, key, more = await asked, dataset.schema.with_role("id"), ""
    if key and shown not in (await snapshot.table.layout()).columns:
        for log in dataset.of_kind("serving"):
            joined = await snapshot.table.join(key, log.table, [shown, label], MOST_PAIRS)
            unshown = to_mask(_says(joined.theirs.table.column(0).combine_chunks(), FALSE_WORDS))
            labelled = to_mask(joined.ours.table.column(1).combine_chunks().is_valid())
            own = Tally.of(np.sort(joined.ours.places[unshown & labelled]))
            if own.rows > found.rows:
                found, more = own, "At least " * (joined.pairs > MOST_PAIRS)
    if found.rows:
        dataset.report(
            "unshown-label",
            "error",
            f"{more}{counted(found.rows, 'row')} had no chance of an outcome, since {quote(shown)} "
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
    table = (await snapshot.table.sample([shown, *names], MOST_ROWS)).table
    is_shown = to_mask(_says(table.column(0).combine_chunks(), TRUE_WORDS))
    if is_shown.all() or not is_shown.any():
        return
    dataset.measured("shown-share", is_shown.mean(), snapshot, [shown])
    clauses = {}
    for name in names:
        values, column = table.column(name).combine_chunks(), schema.columns[name]
        # Tested against the rows that were not shown, which are independent; told against all.
        apart = contrast_of(values, is_shown)
        nature = nature_of(name, column, apart, by_time=False)
        if found := significant(column_signals(name, apart, nature), len(names)):
            contrast = Contrast(Summary.of(values), apart.after)
            if signals := sorted(column_signals(name, contrast, nature), key=lambda s: -s.z):
                account = account_of(signals, contrast, dataset.disclosure(name, snapshot))
                dataset.measured("shown-change", account.size, snapshot, [name])
                clauses[name] = found[0].z, account
    if clauses:
        order = sorted(clauses, key=lambda name: -clauses[name][0])
        told = [f"in {quote(name)}, {clauses[name][1].words}" for name in order[:_MOST_DESCRIBED]]
        dataset.report(
            "selection-skew",
            "note",
            f"The {percent(is_shown.mean())} of scored rows that were shown differ from them all "
            f"in {counted(len(order), 'column')}: {'; '.join(told)}.",
            snapshot=snapshot,
            columns=order,
            at=("skew", "shown"),
            size=clauses[order[0]][1].size,
            hint="The next model will be asked about the others too: show a few rows at random.",
        )
