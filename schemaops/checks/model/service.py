"""Latency percentiles and queries per second, from a log of requests."""

from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset
from schemaops.checks.limits import check_limits
from schemaops.checks.model.files import named_at
from schemaops.checks.model.percentiles import Between, percentile
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.stats.arrays import Floats, to_floats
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
_MOST_SECONDS = 1e11


class _Misfits(ColumnMeasure[Tally], frozen=True):
    def scan(self, block: Block) -> Tally:
        misfits = block.cells(self.column).type_errors
        return tally(block, None if misfits is None else misfits.is_valid())


class _Traffic(NamedTuple):
    """The requests in each second that had any, in ascending order."""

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
            seconds = np.where(times > _MOST_SECONDS, times / 1000, times)
        return _Traffic.of(np.floor(seconds), np.ones(len(seconds)))


async def check_service(dataset: Dataset, log: ServingLog) -> None:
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
    table, _ = _open(dataset, log, {column: Column(type="number")})
    histogram = table.measure(Between(column))
    await _require_readable(table, log, column, "a number")
    await _tell_of_gaps(dataset, table, log, column, int((await histogram).counts.sum()))
    wanted = {*USUAL_PERCENTILES, *log.limits}.difference(RATES)
    percents = sorted((float(name.removeprefix("p")), name) for name in wanted)
    values = await gather(*(percentile(table, column, percent) for percent, _ in percents))
    return {name: value for (_, name), value in zip(percents, values, strict=True)}


async def _rates(dataset: Dataset, log: ServingLog, column: str) -> dict[str, float]:
    """Over the whole seconds from the first request's to the last's, and in the busiest one."""

    async def traffic_as(declared: Column) -> _Traffic:
        table, _ = _open(dataset, log, {column: declared})
        traffic = table.measure(_CountTraffic(column))
        await _require_readable(table, log, column, "a time")
        await _tell_of_gaps(dataset, table, log, column, int((await traffic).requests.sum()))
        return await traffic

    declared = dataset.schema.columns.get(column)
    if declared is None or declared.type not in (*NUMERIC, "timestamp"):
        declared = Column(type="timestamp")
    try:
        seconds, requests = await traffic_as(declared)
    except SchemaopsError as error:
        # What is no timestamp may count seconds since 1970.
        try:
            seconds, requests = await traffic_as(Column(type="number"))
        except SchemaopsError:
            raise error from None
    mean = requests.sum() / (seconds[-1] - seconds[0] + 1)
    return dict(zip(RATES, (float(mean), float(requests.max())), strict=True))


def _open(dataset: Dataset, log: ServingLog, declared: dict[str, Column]) -> tuple[Table, bool]:
    with named_at(dataset, log.path, ("model", "serving_log", "path")):
        return dataset.open(SnapshotSpec(path=log.path), declared)


async def _require_readable(table: Table, log: ServingLog, column: str, kind: str) -> None:
    misfits = table.measure(_Misfits(column))
    require_columns([column], (await table.layout()).columns, log.path)
    if places := (await misfits).positions:
        (location,) = table.locate(places[:1])
        raise SchemaopsError(f"{quote(column)} is not {kind} here.", location.path, location.line)


async def _tell_of_gaps(
    dataset: Dataset, table: Table, log: ServingLog, column: str, measured: int
) -> None:
    if not measured:
        raise SchemaopsError(f"{quote(column)} has no values to measure.", log.path)
    if left_out := (await table.layout()).rows - measured:
        requests = counted(left_out, "request")
        dataset.skipped(
            f"{requests} in {quote(log.path)} had no finite {quote(column)}.", check="model"
        )
