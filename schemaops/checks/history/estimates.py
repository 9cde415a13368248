"""One column's statistics in one set of rows, each with its confidence interval."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple, Self

import numpy as np

from schemaops.checks.history.contents import Contents, SummariseContents, with_contents
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.dataset import Schema

Z_SCORE = 3.0
# Fewer values than this have no distribution to speak of.
MIN_VALUES = 10


class Estimate(NamedTuple):
    low: float
    value: float
    high: float

    @classmethod
    def of_share(cls, hits: int, rows: int) -> Self | None:
        """Estimate a proportion with Wilson's interval. Up to two hits get a lower bound of 0."""
        if not rows:
            return None
        squared = Z_SCORE**2
        centre = (hits + squared / 2) / (rows + squared)
        margin = Z_SCORE * math.sqrt(hits * (1 - hits / rows) + squared / 4) / (rows + squared)
        return cls(centre - margin if hits > 2 else 0, hits / rows, centre + margin)


class Values:
    def __init__(self, summary: Summary, contents: Contents | None = None) -> None:
        """Wrap a column's summary and, for text or lists, the summary of their contents."""
        self.summary = summary
        self.lengths = Values(contents.lengths) if contents else None
        self._garbled_rows = contents.garbled_rows if contents else 0
        # Text that is mostly money or percentages is judged by those amounts too.
        self._amount_count = contents.amounts.filled if contents else 0
        self.has_amounts = self._amount_count > summary.filled / 2
        self.numbers = contents.amounts if contents and self.has_amounts else summary

    @cached_property
    def counts(self) -> dict[Any, int]:
        return self.summary.frequent.as_dict()

    @property
    def distinct(self) -> float:
        return math.inf if self.summary.frequent.error else len(self.summary.frequent.counts)

    @property
    def is_measurement(self) -> bool:
        """Whether it holds quantities, as opposed to text, times, flags or a few codes."""
        return bool(len(self._bins[0])) and self.distinct >= MIN_VALUES

    @cached_property
    def is_mostly_zero(self) -> bool:
        return bool(self.numbers.frequent.as_dict().get(0, 0) >= self.numbers.filled / 2)

    @cached_property
    def _bins(self) -> tuple[Floats, Integers]:
        histogram = self.numbers.histogram
        # A profile withholds the minimum of a sensitive column, and its histogram too.
        if histogram is None or not isinstance(self.numbers.minimum, Number):
            return np.zeros(0), np.zeros(0, np.int64)
        low, high = histogram.edges()
        return np.where(low < 0, high, low), histogram.counts

    def null_share(self) -> Estimate | None:
        return Estimate.of_share(self.summary.nulls, self.summary.rows)

    def non_amount_share(self) -> Estimate | None:
        return Estimate.of_share(self.summary.filled - self._amount_count, self.summary.filled)

    def garbled_share(self) -> Estimate | None:
        return Estimate.of_share(self._garbled_rows, self.summary.rows)

    def mode_share(self) -> Estimate | None:
        hits = int(self.summary.frequent.counts.max(initial=0))
        return Estimate.of_share(hits, self.summary.filled)

    def share_among(self, values: Collection[Any]) -> Estimate | None:
        hits = sum(self.counts.get(value, 0) for value in values)
        return Estimate.of_share(hits, self.summary.filled)

    def share_where(self, test: Callable[[Floats], Mask]) -> Estimate | None:
        numbers, counts = self._bins
        return Estimate.of_share(int(counts[test(numbers)].sum()), int(counts.sum()))

    def extremes(self) -> tuple[float, float]:
        return float(self.numbers.minimum), float(self.numbers.maximum)

    def log_quantile(self, quantile: float) -> Estimate | None:
        """Estimate the log of a quantile of the non-zero absolute values, with its interval."""
        numbers, counts = self._bins
        order = np.argsort(np.abs(numbers))
        order = order[numbers[order] != 0]
        sizes, ranks = np.abs(numbers[order]), counts[order].cumsum()
        if not len(ranks) or ranks[-1] < MIN_VALUES:
            return None
        margin = Z_SCORE * math.sqrt(quantile * (1 - quantile) / ranks[-1])
        shares = np.clip([quantile - margin, quantile, quantile + margin], 0, 1)
        low, value, high = sizes[ranks.searchsorted(shares * ranks[-1])]
        if (sizes == sizes.round()).all():
            # Whole numbers cannot move by less than 1, so a step from 1 to 2 is no doubling.
            low, high = max(low - 1, 1), high + 1
        return Estimate(math.log(low), math.log(value), math.log(high))


async def summarise(
    schema: Schema, table: Table, names: Sequence[str], has_rows: bool
) -> dict[str, Values]:
    """Summarise some columns and, if `has_rows`, the contents of those with text or lists."""
    inside = with_contents(schema, names) if has_rows else []
    contents = {name: table.measure(SummariseContents(name)) for name in inside}
    summaries = await gather(*map(table.summary, names))
    return {
        name: Values(summary, await contents[name] if name in contents else None)
        for name, summary in zip(names, summaries, strict=True)
    }
