"""One label's search: the sampled rows, what has been found, and how it is told."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.claims import Claim, Counts
from schemaops.checks.leakage.remedies import demotions, ways_out
from schemaops.checks.leakage.target import are_twins, target_of
from schemaops.checks.leakage.variables import Variable, correlation, unfitted_skill
from schemaops.core.text import counted, percent, quote
from schemaops.data.readers.kernels import from_numpy, whole
from schemaops.engine.measures import Rows
from schemaops.engine.stats.arrays import to_mask
from schemaops.engine.stats.hashing import hash_rows
from schemaops.findings import Severity

# Where a second column explains this much, the problem may simply be an easy one.
STRONG = 0.4
# More columns than this that say the same are measures of one real trait, such as size.
MOST_SUSPECTS = 3
# The R² from which a feature, with nothing fitted, is the label's like.
RESEMBLES = 0.8
# A table has few distinct rows up to this share of its rows, or this number.
_FEW_DISTINCT_SHARE, _FEW_DISTINCT = 0.2, 50


def independent_rows(sample: Rows, label: str) -> Rows:
    """Drop unlabelled rows, and copies, which would vouch for each other as held-out rows."""
    table = sample.table
    kept = np.flatnonzero(to_mask(whole(table[label]).is_valid()))
    hashes = hash_rows(map(whole, table.columns), len(table))
    _, first = np.unique(hashes[kept], return_index=True)
    # In a table of few distinct rows, how often each occurs is the information.
    if len(first) > max(_FEW_DISTINCT_SHARE * len(kept), _FEW_DISTINCT):
        kept = kept[np.sort(first)]
    if len(kept) == len(table):
        return sample
    return Rows(table.take(from_numpy(kept)), sample.places[kept])


class Search:
    def __init__(self, dataset: Dataset, snapshot: Snapshot, label: str, sample: Rows) -> None:
        self.dataset, self.snapshot, self.places = dataset, snapshot, sample.places
        self.label = Variable(label, sample.table[label])
        self.has_classes = self.label.has_classes
        self.target = target_of(self.label)
        # The rows that guessing the commonest label gets wrong. Only these are evidence.
        self.support = self.label.rows - int(self.label.counts.max())
        schema = dataset.schema
        # One that is declared to come with the outcome is reported for that.
        names = [n for n in schema.with_role("feature") if schema.columns[n].known_at != "outcome"]
        variables = (Variable(name, sample.table[name]) for name in names)
        # Those that no finding names yet, and those that one does.
        self.features = {variable.name: variable for variable in variables if variable.varies}
        self.named: list[Variable] = []
        # Features that hold an earlier row's label; and those with all that tell no more than they.
        self.lags: set[str] = set()
        self.excused: set[str] = set()

    @cached_property
    def position(self) -> Variable:
        return Variable("", from_numpy(self.places))

    @cached_property
    def trend(self) -> float:
        """How steadily the label rises or falls through the files, from 0 to 1."""
        return abs(correlation(self.position.ranks, self.label.ranks))

    @cached_property
    def scores(self) -> dict[str, float]:
        """The share of the label that each feature explains alone."""
        return {
            name: self.target.totals(feature.bins()).explained()
            for name, feature in self.features.items()
        }

    def explaining(self, share: float) -> list[Variable]:
        return [feature for name, feature in self.features.items() if self.scores[name] >= share]

    def is_easy(self, suspects: Collection[str]) -> bool:
        """Whether some feature that is unrelated to the suspects is strong too."""
        return any(
            not any(are_twins(self.features[suspect], feature) for suspect in suspects)
            for feature in self.explaining(STRONG)
        )

    def resembles_label(self, feature: Variable) -> bool:
        return unfitted_skill(feature.numbers, self.label.numbers) >= RESEMBLES

    def strength(self, name: str) -> str:
        share, label = percent(self.scores[name]), quote(self.label.name)
        return f"explains {share} of the variation in {label} on held-out rows"

    async def count(self, claim: Claim) -> Counts:
        return await self.snapshot.table.measure(claim)

    def spelt(self, variable: Variable, code: int) -> str | None:
        """Return one of the variable's values, quoted, if it may be shown."""
        value, rows = variable.value(code), int(variable.counts[code])
        allowed = self.dataset.shown(variable.name, {value: rows}, self.snapshot)
        return quote(value) if allowed else None

    def outcome(self, code: int) -> str:
        """Return "`survived` is `1`"."""
        value = self.spelt(self.label, code)
        return f"{quote(self.label.name)} {f'is {value}' if value else 'has one of its values'}"

    def report(self, severity: Severity, names: Sequence[str], message: str, size: float) -> None:
        names = [name for name in names if name not in self.excused]
        if not names:
            return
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
