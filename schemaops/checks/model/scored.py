"""A snapshot that holds a model's outputs, and how to report on it."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.holding import HeldRows
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.roles import Roles
from schemaops.core.privacy import COMMON_ROWS
from schemaops.core.text import counted
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.estimate import Estimate
from schemaops.engine.stats.tails import normal_threshold
from schemaops.findings import Measurement, Severity
from schemaops.schema.model import MetricLimits

# The chance that one rule cries wolf on one snapshot, however many comparisons it makes.
FALSE_ALARMS = 0.005
# Fewer rows than this say too little of their own variance to be judged.
LEAST_SUPPORT = 20


def critical_z(comparisons: int) -> float:
    """How many standard errors count as beyond noise, among so many comparisons."""
    return normal_threshold(FALSE_ALARMS / max(comparisons, 1))


def subsample(rows: Integers, most: int) -> Integers:
    """Keep a seeded random sample, in order: a fixed stride could fall in step with the data."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


class Scored(NamedTuple):
    dataset: Dataset
    roles: Roles
    snapshot: Snapshot
    rows: HeldRows
    outcomes: Outcomes

    @property
    def hides_labels(self) -> bool:
        names = filter(None, [self.roles.label, *self.roles.outputs])
        return any(self.dataset.schema.columns[name].sensitive for name in names)

    @property
    def is_sampled(self) -> bool:
        return bool((self.rows.stands_for > 1).any())

    def counted_rows(self, count: int) -> str:
        return counted(count, "sampled row" if self.is_sampled else "row")

    def limits_on(self, metric: Metric) -> MetricLimits:
        """Return the metric's limits if they hold in this snapshot, and else none."""
        bounds, schema = self.roles.bounds_of(metric), self.dataset.schema
        kinds = set(map(schema.kind_of, [*schema.snapshots, *self.dataset.snapshots]))
        by_default = kinds if kinds == {"training"} else {"test", "serving"}
        where = bounds.snapshots or by_default
        applies = self.snapshot.name in where or self.snapshot.kind in where
        return bounds if applies else MetricLimits()

    async def fetch(self, rows: Integers, columns: list[str]) -> pa.Table:
        """Read more columns of some of the rows."""
        return (await self.snapshot.table.rows(self.rows.places[rows].tolist(), columns)).table

    def measurement(
        self, metric: Metric, estimate: Estimate, prefix: str = "", **fields: Any
    ) -> Measurement:
        low, high = estimate.interval(metric.is_share)
        if metric.sign < 0 and not metric.is_tracked:
            low = max(low, 0.0)
        if metric.name == "r2":
            high = min(high, 1.0)
        return Measurement(
            name=prefix + metric.name,
            dataset=self.dataset.name,
            snapshot=self.snapshot.name,
            columns=self.roles.columns_of(metric),
            value=estimate.value,
            interval=(low, high) if math.isfinite(high - low) else None,
            secondary=self.roles.is_secondary(metric),
            **fields,
        )

    def measured(self, name: str, value: float, **fields: Any) -> None:
        """Record a figure of the model's that is not one of its metrics."""
        self.dataset.measured(name, value, self.snapshot, self.roles.label_columns, **fields)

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
        defaults: dict[str, Any] = {"at": ("model",), "columns": self.roles.label_columns}
        if metric:
            keys, columns = self.roles.keys_of(metric), self.roles.columns_of(metric)
            defaults = {"at": keys, "columns": columns, "subject": metric.name}
        self.dataset.report(rule, severity, message, snapshot=self.snapshot, **defaults | fields)

    def skipped(self, message: str) -> None:
        self.dataset.skipped(message, self.snapshot.name, "model")
