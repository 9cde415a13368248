"""A snapshot that holds a model's outputs, and how to report on it."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.metrics import Metric, Outcomes
from schemaops.checks.model.roles import Roles
from schemaops.engine.measures import Rows
from schemaops.findings import Measurement, Severity
from schemaops.privacy import COMMON_ROWS
from schemaops.stats.arrays import Integers
from schemaops.stats.estimate import Estimate
from schemaops.stats.tails import normal_threshold

# The chance that one rule cries wolf on one snapshot, however many comparisons it makes.
FALSE_ALARMS = 0.005
# Fewer rows than this say too little of their own variance to be judged.
LEAST_SUPPORT = 20


def critical_z(comparisons: int) -> float:
    return normal_threshold(FALSE_ALARMS / max(comparisons, 1))


def thinned(rows: Integers, most: int) -> Integers:
    """Keep a seeded random sample, in order: a fixed stride could fall in step with the data."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


class Scored(NamedTuple):
    dataset: Dataset
    roles: Roles
    snapshot: Snapshot
    rows: Rows
    outcomes: Outcomes

    @property
    def hides_labels(self) -> bool:
        names = filter(None, [self.roles.label, *self.roles.outputs])
        return any(self.dataset.schema.columns[name].sensitive for name in names)

    async def fetch(self, rows: Integers, columns: list[str]) -> pa.Table:
        """Read more columns of some of the rows."""
        return (await self.snapshot.table.rows(self.rows.places[rows].tolist(), columns)).table

    def measurement(
        self, metric: Metric, estimate: Estimate, prefix: str = "", **fields: Any
    ) -> Measurement:
        low, high = estimate.interval(metric.is_share)
        is_loss = metric.sign < 0 and not metric.is_tracked
        interval = (
            (max(low, 0.0) if is_loss else low),
            (min(high, 1.0) if metric.name == "r2" else high),
        )
        return Measurement(
            name=prefix + metric.name,
            dataset=self.dataset.name,
            snapshot=self.snapshot.name,
            columns=self.roles.columns_of(metric),
            value=estimate.value,
            interval=interval if high - low < float("inf") else None,
            **fields,
        )

    def measure_part(
        self, found: dict[Metric, Estimate], rows: int, prefix: str = "", **fields: Any
    ) -> None:
        """Record the metrics of a slice or chunk, unless so few rows would give a label away."""
        if rows >= COMMON_ROWS or not self.hides_labels:
            self.dataset.result.measurements += [
                self.measurement(metric, estimate, prefix, **fields)
                for metric, estimate in found.items()
            ]

    def report(
        self, rule: str, severity: Severity, message: str, metric: Metric | None, **fields: Any
    ) -> None:
        if metric:
            about = {"at": self.roles.keys_of(metric), "subject": metric.name}
            fields = about | {"columns": self.roles.columns_of(metric)} | fields
        fields = {"at": ("model",), "columns": [*filter(None, [self.roles.label])]} | fields
        self.dataset.report(rule, severity, message, snapshot=self.snapshot, **fields)

    def skipped(self, message: str) -> None:
        self.dataset.skipped(message, self.snapshot.name, "model")
