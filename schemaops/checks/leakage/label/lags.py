"""Recognise lagged copies of the label, which predict a smooth time series well but are no leak."""

from collections.abc import Collection

import numpy as np

from schemaops.checks.leakage.label.columns import (
    SampledColumn,
    are_redundant,
    correlation,
    unfitted_r2,
)
from schemaops.checks.leakage.label.rule import Rule
from schemaops.checks.leakage.label.search import STRONG_SCORE, Search
from schemaops.data.readers.block import Block
from schemaops.engine.stats.arrays import Floats, Mask, as_numbers
from schemaops.engine.tasks import gather
from schemaops.schema.column import ORDERED

# The rows of a block from which the lag's offset is estimated.
_OFFSET_ROWS = 32
# A split takes rows out of a series, so a lag does not match in every row.
_MIN_SHARE, _MIN_ROWS = 0.5, 10
# A feature with this many times less error than the best lag may still be a leak.
_MAX_ERROR_RATIO = 4


class Lag(Rule, frozen=True):
    """The rule that a feature equals the label from a fixed number of rows earlier."""

    # Earlier means higher in the file, unless this column gives the time.
    time: str | None
    # The most common label, which rows share by chance.
    mode: float

    def reads(self) -> Collection[str]:
        return [*super().reads(), *filter(None, [self.time])]

    def evaluate(self, block: Block) -> tuple[Mask, Mask]:
        labels, values = (as_numbers(block.column(n)) for n in (self.label, *self.features))
        applies = ~np.isnan(values) & (values != labels) & (values != self.mode)
        rows = np.arange(block.rows)
        sources = np.clip(rows - _likeliest_offset(values, labels, applies), 0, block.rows - 1)
        times = as_numbers(block.column(self.time)) if self.time else rows
        return applies, (labels[sources] == values) & (times[sources] < times)


def _likeliest_offset(values: Floats, labels: Floats, applies: Mask) -> int:
    """Estimate the lag in rows: the commonest distance from a value up to an equal label."""
    rows = np.flatnonzero(applies)
    matches = np.zeros(2 * len(labels) + 1, np.int64)
    for row in rows[:: len(rows) // _OFFSET_ROWS + 1]:
        matches[row - np.flatnonzero(labels == values[row]) + len(labels)] += 1
    return int(matches.argmax()) - len(labels)


async def find_lags(search: Search) -> None:
    """Record the label's lags, and features no more predictive, such as their moving average."""
    label, schema = search.label, search.dataset.schema
    if label.is_categorical:
        return
    strong = [f for f in search.scoring_at_least(STRONG_SCORE) if not f.is_text]
    candidates = [f for f in strong if unfitted_r2(f.numbers, label.numbers) > 0]
    time = next((n for n in schema.with_role("time") if schema.columns[n].type in ORDERED), None)
    mode = float(as_numbers(label.levels)[label.counts.argmax()])
    verified = await gather(
        *(search.verify(Lag(label.name, (f.name,), time, mode)) for f in candidates)
    )
    lags = [
        feature
        for feature, counts in zip(candidates, verified, strict=True)
        if counts.share >= _MIN_SHARE and counts.holds >= _MIN_ROWS
    ]
    if lags:
        best = min(lags, key=lambda lag: _unexplained(lag, label)[0])
        limits = _unexplained(best, label) / _MAX_ERROR_RATIO
        search.lags = {lag.name for lag in lags}
        search.like_lags = search.lags | {
            feature.name
            for feature in strong
            if are_redundant(best, feature) and (_unexplained(feature, label) >= limits).all()
        }


def _unexplained(feature: SampledColumn, label: SampledColumn) -> Floats:
    """Return 1 - r² between a feature and the label, for both Pearson and Spearman correlation."""
    usable = ~np.isnan(feature.numbers) & ~np.isnan(label.numbers)
    if not usable.any():
        return np.ones(2)
    values = [column.numbers[usable] for column in (feature, label)]
    ranks = [np.sort(side).searchsorted(side).astype(np.float64) for side in values]
    with np.errstate(all="ignore"):
        return np.round([1 - correlation(*sides) ** 2 for sides in (values, ranks)], 12)
