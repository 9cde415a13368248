"""Shared state of the search for label leaks: the sample, each feature's score and the findings."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.leakage.label.columns import SampledColumn, Scorer, are_redundant, unfitted_r2
from schemaops.checks.leakage.label.rule import Counts, Rule
from schemaops.checks.leakage.remedies import demotion_hint, demotions
from schemaops.checks.sample import sample_of
from schemaops.core.text import quote
from schemaops.data.readers.kernels import from_numpy, whole
from schemaops.engine.measures import Rows
from schemaops.engine.stats.arrays import first_occurrences, to_mask
from schemaops.engine.stats.hashing import hash_rows

# The score from which a feature is a strong predictor.
STRONG_SCORE = 0.4
# More features than this that predict equally well measure one real trait, such as size.
MAX_SUSPECTS = 3
# A feature counts as a prediction of a continuous label from this R², without fitting.
MIN_ESTIMATE_R2 = 0.8
# Repeated rows are dropped only if at least this share of the rows, and this many, are distinct.
_MIN_DISTINCT_SHARE, _MIN_DISTINCT_ROWS = 0.2, 50


# It becomes the finding's `subject`, so that a waiver of one kind does not cover another.
Kind = Literal[
    "recoding", "monotone", "formula", "comparison", "missingness", "default value", "estimate",
    "predictive power", "target encoding", "quoted answer",
]  # fmt: skip


class Leak(NamedTuple):
    kind: Kind
    features: Sequence[str]
    message: str
    size: float
    is_certain: bool = False


async def labelled_sample(dataset: Dataset, snapshot: Snapshot, label: str) -> Rows | None:
    """Sample labelled rows without duplicates, which would predict each other out of fold."""
    table, positions = await sample_of(dataset, snapshot)
    layout = await snapshot.table.layout()
    # Validation reports an empty snapshot and a missing column.
    if not layout.rows or label not in layout.columns:
        return None
    kept = np.flatnonzero(to_mask(whole(table[label]).is_valid()))
    hashes = hash_rows(map(whole, table.columns), len(table))
    first = first_occurrences(hashes[kept])
    # With few distinct rows, keep the duplicates, since their frequencies are the signal.
    if len(first) > max(_MIN_DISTINCT_SHARE * len(kept), _MIN_DISTINCT_ROWS):
        kept = kept[np.sort(first)]
    return Rows(table if len(kept) == len(table) else table.take(from_numpy(kept)), positions[kept])


class Search:
    def __init__(self, dataset: Dataset, snapshot: Snapshot, label: str, sample: Rows) -> None:
        self.dataset, self.snapshot, self.positions = dataset, snapshot, sample.positions
        self.label = SampledColumn(label, sample.table[label])
        self.scorer = Scorer(self.label)
        # The rows that the majority baseline gets wrong. Only these are evidence of a leak.
        self.support = self.label.rows - int(self.label.counts.max())
        schema = dataset.schema
        # A feature declared `known_at: outcome` is reported for that.
        names = [n for n in schema.with_role("feature") if schema.columns[n].known_at != "outcome"]
        columns = (SampledColumn(name, sample.table[name]) for name in names)
        # The features that vary and are not yet reported.
        self.features = {c.name: c for c in columns if c.counts.max() < c.rows}
        # The lagged copies of the label; and those plus similar features, such as moving averages.
        self.lags: set[str] = set()
        self.like_lags: set[str] = set()

    @cached_property
    def row_order(self) -> SampledColumn:
        return SampledColumn("", from_numpy(self.positions))

    @cached_property
    def scores(self) -> dict[str, float]:
        """The share of the label's variation that each feature explains alone, out of fold."""
        return {name: self.scorer.score(column.groups()) for name, column in self.features.items()}

    def scoring_at_least(self, score: float) -> list[SampledColumn]:
        return [column for name, column in self.features.items() if self.scores[name] >= score]

    def is_easy_without(self, suspects: Collection[str]) -> bool:
        """Whether a feature unrelated to `suspects` also predicts well, so the task may be easy."""
        strongest = sorted(suspects, key=lambda name: -self.scores[name])[:MAX_SUSPECTS]
        return any(
            feature.name not in suspects
            and not any(are_redundant(feature, self.features[name]) for name in strongest)
            for feature in self.scoring_at_least(STRONG_SCORE)
        )

    def resembles_label(self, feature: SampledColumn) -> bool:
        return unfitted_r2(feature.numbers, self.label.numbers) >= MIN_ESTIMATE_R2

    async def verify(self, rule: Rule) -> Counts:
        return await self.snapshot.table.measure(rule)

    def quoted_value(self, column: SampledColumn, code: int) -> str | None:
        """Format one of the column's values for a message, or return None if it is private."""
        value, rows = column.value(code), int(column.counts[code])
        allowed = self.dataset.shown(column.name, {value: rows}, self.snapshot)
        return quote(value) if allowed else None

    def report(self, leaks: Iterable[Leak]) -> None:
        """Report each feature once, by its most severe leak."""
        for leak in sorted(leaks, key=lambda leak: not leak.is_certain):
            names = [n for n in leak.features if n in self.features and n not in self.like_lags]
            if names:
                self._report(leak, names)

    def _report(self, leak: Leak, names: list[str]) -> None:
        for name in names:
            del self.features[name]
        # A prompt cannot be dropped as a feature, so suggest no schema edit.
        is_quote = leak.kind == "quoted answer"
        self.dataset.report(
            "label-leak",
            "error" if leak.is_certain else "warning",
            leak.message,
            snapshot=self.snapshot,
            columns=[*names, self.label.name],
            subject=leak.kind,
            size=round(leak.size, 2),
            hint="Remove the answer from the text." if is_quote else demotion_hint(names),
            edits=[] if is_quote else demotions(names),
        )
