"""One label's search: the sampled rows, what has been found, and how it is told."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.claims import Claim, Counts
from schemaops.checks.leakage.remedies import demotions, ways_out
from schemaops.checks.leakage.target import are_twins, has_classes, target_of
from schemaops.checks.leakage.variables import Variable
from schemaops.engine.measures import Rows
from schemaops.findings import Severity
from schemaops.stats.arrays import to_mask
from schemaops.stats.hashing import hash_rows
from schemaops.text import counted, percent, quote

# Where a second column explains this much, the problem may simply be an easy one.
STRONG = 0.4
# More columns than this that say the same are measures of one real trait, such as size.
MOST_SUSPECTS = 3


def independent_rows(sample: Rows, label: str) -> Rows:
    """Drop unlabelled rows, and copies, which would vouch for each other as held-out rows."""
    table = sample.table
    columns = [column.combine_chunks() for column in table.columns]
    kept = np.flatnonzero(to_mask(table[label].combine_chunks().is_valid()))
    _, first = np.unique(hash_rows(columns, len(table))[kept], return_index=True)
    # In a table of few distinct rows, how often each occurs is the information.
    if len(first) > max(len(kept) // 5, 50):
        kept = kept[np.sort(first)]
    if len(kept) == len(table):
        return sample
    return Rows(table.take(pa.array(kept)), sample.places[kept])


class Search:
    def __init__(self, dataset: Dataset, snapshot: Snapshot, label: str, sample: Rows) -> None:
        self.dataset, self.snapshot, self.places = dataset, snapshot, sample.places
        self.label = Variable(label, sample.table[label])
        self.has_classes = has_classes(self.label)
        self.target = target_of(self.label)
        schema = dataset.schema
        # One that is declared to come with the outcome is reported for that.
        names = [n for n in schema.with_role("feature") if schema.columns[n].known_at != "outcome"]
        variables = (Variable(name, sample.table[name]) for name in names)
        # Those that no finding names yet, and those that one does.
        self.features = {variable.name: variable for variable in variables if variable.varies}
        self.named: list[Variable] = []

    @cached_property
    def scores(self) -> dict[str, float]:
        return {n: self.target.totals(v.bins).explained() for n, v in self.features.items()}

    @property
    def support(self) -> int:
        """The rows that guessing the commonest label gets wrong. Only these are evidence."""
        return self.label.rows - int(self.label.counts.max())

    def is_easy(self, suspects: Collection[str]) -> bool:
        """Whether some feature that is unrelated to the suspects is strong too."""
        return any(
            self.scores[name] >= STRONG
            and not any(are_twins(self.features[suspect], feature) for suspect in suspects)
            for name, feature in self.features.items()
        )

    def strength(self, name: str) -> str:
        share, label = percent(self.scores[name]), quote(self.label.name)
        return f"explains {share} of the variation in {label} on held-out rows"

    async def count(self, claim: Claim) -> Counts:
        return await self.snapshot.table.measure(claim)

    def spelt(self, column: str, value: object, rows: int, otherwise: str) -> str:
        allowed = self.dataset.shown(column, {value: rows}, self.snapshot)
        return quote(value) if allowed else otherwise

    def outcome(self, code: int) -> str:
        """Return "`survived` is `1`"."""
        label = self.label
        value = self.spelt(label.name, label.value(code), int(label.counts[code]), "")
        return f"{quote(label.name)} {f'is {value}' if value else 'has one of its values'}"

    def report(self, severity: Severity, names: Sequence[str], message: str, size: float) -> None:
        self.named += [self.features.pop(name) for name in names if name in self.features]
        self.dataset.report(
            "label-leak",
            severity,
            message,
            snapshot=self.snapshot,
            columns=[*names, self.label.name],
            size=round(size, 2),
            hint=ways_out(names),
            edits=demotions(names),
        )


def extent(counts: Counts) -> str:
    """Return "all 1,250 rows" or "1,248 of 1,250 rows (99.84%)"."""
    rows = counted(counts.rows, "row")
    if counts.holds == counts.rows:
        return f"all {rows}"
    return f"{counts.holds:,} of {rows} ({percent(counts.share)})"
