"""Latency percentiles and queries per second, from a log of requests."""

import math
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset
from schemaops.checks.limits import check_limits
from schemaops.checks.model.files import schema_errors
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.engine.stats.summary import Histogram
from schemaops.engine.stats.tally import Tally
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.findings import Measurement
from schemaops.schema.bounds import Limits
from schemaops.schema.column import NUMERIC, Column, require_columns
from schemaops.schema.operations import RATES, ServingLog
from schemaops.schema.snapshot import SnapshotSpec

USUAL_PERCENTILES = ("p50", "p95", "p99")
# As seconds since 1970 this is past the year 5000, so a larger time counts milliseconds.
_MAX_SECONDS = 1e11


class _TypeErrors(ColumnMeasure[Tally], frozen=True):
    def scan(self, block: Block) -> Tally:
        errors = block.cells(self.column).type_errors
        return tally(block, None if errors is None else errors.is_valid())


class _Traffic(NamedTuple):
    """Request counts per second, in time order, omitting seconds with no requests."""

    seconds: Floats
    requests: Floats

    @classmethod
    def of(cls, seconds: Floats, requests: Floats) -> Self:
        distinct, positions = np.unique(seconds, return_inverse=True)
        return cls(distinct, np.bincount(positions, requests).astype(float))

    def merge(self, other: Self) -> Self:
        # In a log that is in order, only the last few seconds need adding up again.
        start = self.seconds.searchsorted(other.seconds.min(initial=np.inf))
        tail = self.of(
            np.append(self.seconds[start:], other.seconds),
            np.append(self.requests[start:], other.requests),
        )
        return type(self)(
            np.append(self.seconds[:start], tail.seconds),
            np.append(self.requests[:start], tail.requests),
        )


class _CountTraffic(ColumnMeasure[_Traffic], frozen=True):
    def scan(self, block: Block) -> _Traffic:
        column = block.column(self.column)
        times = to_floats(column)
        times = times[np.isfinite(times)]
        if pa.types.is_timestamp(column.type):
            seconds = times / 1e6
        else:
            seconds = np.where(times > _MAX_SECONDS, times / 1000, times)
        return _Traffic.of(np.floor(seconds), np.ones(len(seconds)))


class _Between(ColumnMeasure[Histogram], frozen=True):
    """The histogram of the finite values in a closed range."""

    low: float = -math.inf
    high: float = math.inf

    def scan(self, block: Block) -> Histogram:
        values = to_floats(block.column(self.column))
        inside = np.isfinite(values) & (values >= self.low) & (values <= self.high)
        # Adding zero turns -0.0 into 0.0.
        return Histogram.of(np.sort(values[inside]) + 0.0)


async def check_serving_log(dataset: Dataset, log: ServingLog) -> None:
    figures, before = await _figures(dataset, log), {}
    if dataset.earlier and any(bounds.needs_base for bounds in log.limits.values()):
        with suppress(SchemaopsError):
            # An ignored log has no earlier version, and comparing it with itself would always pass.
            if _open(dataset.earlier, log, {})[1]:
                before = await _figures(dataset.earlier, log)
    for name, value in figures.items():
        measurement = Measurement(
            name=name if name in RATES else f"latency.{name}",
            dataset=dataset.name,
            value=value,
            culprit=log.path,
            before=before.get(name),
        )
        check_limits(
            dataset,
            "over-budget",
            measurement,
            log.limits.get(name, Limits()),
            ("model", "serving_log", "limits", name),
            what=quote(name) if name in RATES else f"{quote(name)} of {quote(log.latency)}",
            hint="See what changed in the model or the traffic. If it is expected, move the limit.",
        )


async def _figures(dataset: Dataset, log: ServingLog) -> dict[str, float]:
    latencies = await _latencies(dataset, log, log.latency) if log.latency else {}
    return latencies | (await _rates(dataset, log, log.time) if log.time else {})


async def _latencies(dataset: Dataset, log: ServingLog, column: str) -> dict[str, float]:
    """Return the latency percentiles, linearly interpolated as in numpy."""
    table = await _open_column(dataset, log, column, Column(type="number"), "a number")
    count = int((await table.measure(_Between(column))).counts.sum())
    await _check_count(dataset, table, log, column, count)

    async def percentile(name: str) -> float:
        rank = (count - 1) * float(name[1:]) / 100
        ranks = math.floor(rank), math.ceil(rank)
        below, above = await gather(*(_value_at(table, column, each) for each in ranks))
        return below + (above - below) * (rank % 1)

    names = sorted({*USUAL_PERCENTILES, *log.limits} - {*RATES}, key=lambda n: (float(n[1:]), n))
    return dict(zip(names, await gather(*map(percentile, names)), strict=True))


async def _value_at(table: Table, column: str, rank: int) -> float:
    """Return the column's value at a sorted rank, in bounded memory, by narrowing histograms."""
    low, high = -math.inf, math.inf
    while low < high:
        histogram = await table.measure(_Between(column, low, high))
        bin_ = int(histogram.counts.cumsum().searchsorted(rank, "right"))
        low, high = (float(edges[bin_]) for edges in histogram.edges())
        rank -= int(histogram.counts[:bin_].sum())
    return low


async def _rates(dataset: Dataset, log: ServingLog, column: str) -> dict[str, float]:
    """Return the mean and the peak number of requests per second."""
    declared = dataset.schema.columns.get(column)
    if declared is None or declared.type not in (*NUMERIC, "timestamp"):
        declared = Column(type="timestamp")
    try:
        table = await _open_column(dataset, log, column, declared, "a time")
    except SchemaopsError as error:
        # If the column does not parse as timestamps, try it as Unix time.
        try:
            table = await _open_column(dataset, log, column, Column(type="number"), "a time")
        except SchemaopsError:
            raise error from None
    seconds, requests = await table.measure(_CountTraffic(column))
    await _check_count(dataset, table, log, column, int(requests.sum()))
    mean = requests.sum() / (seconds[-1] - seconds[0] + 1)
    return dict(zip(RATES, (float(mean), float(requests.max())), strict=True))


def _open(dataset: Dataset, log: ServingLog, declared: dict[str, Column]) -> tuple[Table, bool]:
    with schema_errors(dataset, log.path, ("model", "serving_log", "path")):
        return dataset.open(SnapshotSpec(path=log.path), declared)


async def _open_column(
    dataset: Dataset, log: ServingLog, column: str, declared: Column, expected: str
) -> Table:
    """Open the log, raising an error if the column is missing or has a value of the wrong type."""
    table, _ = _open(dataset, log, {column: declared})
    errors = table.measure(_TypeErrors(column))
    require_columns([column], (await table.layout()).columns, log.path)
    for location in table.locate((await errors).positions[:1]):
        message = f"{quote(column)} is not {expected} here."
        raise SchemaopsError(message, location.path, location.line)
    return table


async def _check_count(
    dataset: Dataset, table: Table, log: ServingLog, column: str, measured: int
) -> None:
    if not measured:
        raise SchemaopsError(f"{quote(column)} has no values to measure.", log.path)
    if left_out := (await table.layout()).rows - measured:
        where = f"{counted(left_out, 'request')} in {quote(log.path)}"
        dataset.skipped(f"{where} had no finite {quote(column)}.", check="model")
