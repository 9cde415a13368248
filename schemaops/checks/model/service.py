"""Latency percentiles and queries per second, from a log of requests."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset
from schemaops.checks.model.limits import hold
from schemaops.checks.model.loading import collect_required
from schemaops.engine.measures import ColumnMeasure, tally
from schemaops.engine.table import Table
from schemaops.errors import SchemaopsError
from schemaops.findings import Measurement
from schemaops.readers.block import Block
from schemaops.schema.bounds import Bounds
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.operations import RATES, ServingLog
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.stats.arrays import Floats, to_floats
from schemaops.stats.tally import Tally
from schemaops.text import counted, quote

USUAL_PERCENTILES = ("p50", "p95", "p99")
# As seconds since 1970 this is past the year 5000, so a larger time counts milliseconds.
_MOST_SECONDS = 1e11


class _Misfits(ColumnMeasure[Tally], frozen=True):
    def scan(self, block: Block) -> Tally:
        misfits = block.cells(self.column).misfits
        return tally(block, None if misfits is None else misfits.is_valid())


async def check_service(dataset: Dataset, log: ServingLog) -> None:
    found, before = await _figures(dataset, log), {}
    if dataset.earlier and any(bounds.needs_base for bounds in log.limits.values()):
        with suppress(SchemaopsError):
            before = await _figures(dataset.earlier, log, only_in_git=True)
    for name, value in found.items():
        hold(
            dataset,
            "over-budget",
            Measurement(
                name=name if name in RATES else f"latency.{name}",
                dataset=dataset.name,
                value=value,
                before=before.get(name),
            ),
            log.limits.get(name, Bounds()),
            ("model", "serving_log", "limits", name),
            what=quote(name) if name in RATES else f"{quote(name)} of {quote(log.latency)}",
            hint="See what changed in the model or the traffic. If it is expected, move the limit.",
        )


async def _figures(
    dataset: Dataset, log: ServingLog, only_in_git: bool = False
) -> dict[str, float]:
    declared = {log.latency: Column(type="number")} if log.latency else {}
    if log.time:
        own = dataset.schema.columns.get(log.time)
        is_time = own and own.type in (*NUMERIC, "timestamp")
        declared[log.time] = own if own and is_time else Column(type="timestamp")
    table, in_git = dataset.open(SnapshotSpec(path=log.path), declared)
    if only_in_git and not in_git:
        return {}
    figures = {}
    if log.latency:
        latencies = await _numbers(dataset, table, log.latency, "a number", log.path)
        names = {*USUAL_PERCENTILES, *log.limits}.difference(RATES)
        for name in sorted(names, key=lambda name: (float(name[1:]), name)):
            figures[name] = float(np.percentile(latencies, float(name[1:])))
    if log.time:
        try:
            times = await _numbers(dataset, table, log.time, "a time", log.path)
        except SchemaopsError as error:
            table, _ = dataset.open(SnapshotSpec(path=log.path), {log.time: Column(type="number")})
            try:
                times = await _numbers(dataset, table, log.time, "a time", log.path)
            except SchemaopsError:
                raise error from None
        figures |= _rates(times / 1000 if times.max() > _MOST_SECONDS else times)
    return figures


def _rates(seconds: Floats) -> dict[str, float]:
    """Over the whole seconds from the first request's to the last's, and in the busiest one."""
    whole, counts = np.unique(np.floor(seconds), return_counts=True)
    mean = len(seconds) / (whole[-1] - whole[0] + 1)
    return dict(zip(RATES, (float(mean), float(counts.max())), strict=True))


async def _numbers(dataset: Dataset, table: Table, name: str, kind: str, path: str) -> Floats:
    """Times come back as seconds."""
    misfits = table.measure(_Misfits(name))
    values = (await collect_required(table, [name], path)).table[name].combine_chunks()
    if places := (await misfits).places:
        (location,) = table.locate(places[:1])
        raise SchemaopsError(f"{quote(name)} is not {kind} here.", location.path, location.line)
    numbers = to_floats(values) / (1e6 if pa.types.is_timestamp(values.type) else 1)
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        raise SchemaopsError(f"{quote(name)} has no values to measure.", path)
    if left_out := len(numbers) - len(finite):
        dataset.skipped(
            f"{counted(left_out, 'request')} in {quote(path)} had no finite {quote(name)}."
        )
    return finite
