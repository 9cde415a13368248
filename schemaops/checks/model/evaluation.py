"""Hold a model's encoded predictions on one snapshot, and record its metrics and findings."""

import math
from typing import Any

import pyarrow as pa

from schemaops.checks.context import Dataset
from schemaops.checks.model.metrics.definitions import Metric
from schemaops.checks.model.predictions.classes import Encoder
from schemaops.checks.model.predictions.loading import Predictions
from schemaops.core.privacy import COMMON_ROWS
from schemaops.core.text import counted
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.estimate import Estimate
from schemaops.engine.stats.tails import normal_threshold
from schemaops.findings import Measurement, Severity
from schemaops.schema.column import SCALAR, Role
from schemaops.schema.model import MetricLimits

# For one rule on one snapshot, however many comparisons it makes.
FALSE_ALARM_RATE = 0.005
# Fewer rows than this give too poor an estimate of their own variance to be judged.
MIN_SUPPORT = 20


def critical_z(comparisons: int) -> float:
    """Return the z-score threshold for significance, Bonferroni-corrected for `comparisons`."""
    return normal_threshold(FALSE_ALARM_RATE / max(comparisons, 1))


class Evaluation:
    def __init__(self, dataset: Dataset, predictions: Predictions, encoder: Encoder) -> None:
        self.dataset, self.predictions, self.encoder = dataset, predictions, encoder
        self.snapshot, self.table = predictions.snapshot, predictions.table
        self.roles, self.model = encoder.roles, encoder.roles.model
        outcomes = encoder.encode(predictions.table)
        self.outcomes = outcomes._replace(weight=outcomes.weight * predictions.sampling_weights)
        self.is_sampled = bool((predictions.sampling_weights > 1).any())
        answers = [*self.roles.label_columns, *self.roles.outputs]
        self.hides_labels = any(dataset.schema.columns[name].sensitive for name in answers)

    def counted_rows(self, count: int) -> str:
        return counted(count, "sampled row" if self.is_sampled else "row")

    def limits_on(self, metric: Metric) -> MetricLimits:
        """Return the metric's limits if they apply to this snapshot, or else empty limits."""
        limits = self.roles.limits_of(metric)
        return limits if self.dataset.applies_to(limits, self.snapshot) else MetricLimits()

    async def inputs(self, *roles: Role) -> list[str]:
        """Return the snapshot's scalar columns with these roles, except version and tracked."""
        schema, present = self.dataset.schema, (await self.snapshot.table.layout()).columns
        return [
            name
            for name in schema.with_role(*roles)
            if name in present
            and schema.columns[name].type in SCALAR
            and name not in (*self.model.track, self.model.version_column)
        ]

    async def fetch(self, rows: Integers, columns: list[str]) -> pa.Table:
        """Read additional columns from the snapshot for the given prediction rows."""
        return (await self.snapshot.table.rows(self.predictions.positions[rows], columns)).table

    def measurement(
        self, metric: Metric, estimate: Estimate, prefix: str = "", **fields: Any
    ) -> Measurement:
        low, high = metric.interval(estimate)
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
        """Record a measurement other than a metric, such as prediction bias."""
        self.dataset.measured(name, value, self.snapshot, self.roles.label_columns, **fields)

    def record(
        self, found: dict[Metric, Estimate], rows: int, prefix: str = "", **fields: Any
    ) -> None:
        """Record a slice's or chunk's metrics, unless so few rows could reveal sensitive labels."""
        if rows >= COMMON_ROWS or not self.hides_labels:
            self.dataset.result.measurements += [
                self.measurement(metric, estimate, prefix, **fields)
                for metric, estimate in found.items()
            ]

    def report(
        self,
        rule: str,
        severity: Severity,
        message: str,
        metric: Metric | None = None,
        **fields: Any,
    ) -> None:
        defaults: dict[str, Any] = {"at": ("model",), "columns": self.roles.label_columns}
        if metric:
            keys, columns = self.roles.keys_of(metric), self.roles.columns_of(metric)
            defaults = {"at": keys, "columns": columns, "subject": metric.name}
        self.dataset.report(rule, severity, message, snapshot=self.snapshot, **defaults | fields)

    def skipped(self, message: str) -> None:
        self.dataset.skipped(message, self.snapshot.name, "model")
