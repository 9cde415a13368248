"""Exact percentiles in bounded memory: each scan narrows the search to one bin of a histogram."""

import math

import numpy as np

from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import to_floats
from schemaops.engine.stats.summary import Histogram
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather


class Between(ColumnMeasure[Histogram], frozen=True):
    """The histogram of the finite values in a closed range."""

    low: float = -math.inf
    high: float = math.inf

    def scan(self, block: Block) -> Histogram:
        values = to_floats(block.column(self.column))
        inside = np.isfinite(values) & (values >= self.low) & (values <= self.high)
        # Adding zero turns -0.0 into 0.0.
        return Histogram.of(np.sort(values[inside]) + 0.0)


async def percentile(table: Table, column: str, percent: float) -> float:
    """Interpolate as numpy does. The column has at least one finite value."""
    count = int((await table.measure(Between(column))).counts.sum())
    position = (count - 1) * percent / 100
    ranks = math.floor(position), math.ceil(position)
    below, above = await gather(*(_value_at(table, column, rank) for rank in ranks))
    return below + (above - below) * (position % 1)


async def _value_at(table: Table, column: str, rank: int) -> float:
    """Ranks count from 0."""
    between = Between(column)
    while True:
        histogram = await table.measure(between)
        bin_ = int(histogram.counts.cumsum().searchsorted(rank, "right"))
        low, high = (float(edges[bin_]) for edges in histogram.edges())
        if low == high:
            return low
        between, rank = Between(column, low, high), rank - int(histogram.counts[:bin_].sum())
