"""Compare a number with the limits that the schema sets on it, and report those that it breaks."""

from typing import Any, NamedTuple

from schemaops.checks.context import Dataset
from schemaops.core.text import distinct_figure, exact_figure, figure, quote
from schemaops.findings import Keys, Measurement
from schemaops.schema.bounds import Bounds, Limits, allowed_change

# A value that is exactly at its limit must not fail on the rounding of a sum.
_TOLERANCE = 1e-12
_NO_BASE = (
    "`max_decrease` and `max_increase` need an earlier commit of the dataset, as `--base` gives."
)


class Limit(NamedTuple):
    key: str
    threshold: float
    # 1 for an upper limit, -1 for a lower one.
    sign: int

    def excess(self, value: float) -> float:
        """How far the value is past the limit; negative while it is within."""
        return self.sign * (value - self.threshold)

    def is_broken_by(self, value: float) -> bool:
        return self.excess(value) > _TOLERANCE * abs(self.threshold)

    def is_between(self, low: float, high: float) -> bool:
        """Whether the limit lies inside this interval, so that the result is uncertain."""
        return self.is_broken_by(low) != self.is_broken_by(high)


def limits_of(bounds: Bounds, before: float | None = None) -> list[Limit]:
    """Return the limits that are set. Those on a change need `before`, the value at the base."""
    fixed = ("minimum", bounds.minimum, -1), ("maximum", bounds.maximum, 1)
    limits = [Limit(key, bound, sign) for key, bound, sign in fixed if bound is not None]
    for key, sign in (("max_decrease", -1), ("max_increase", 1)):
        if before is not None and (written := getattr(bounds, key)) is not None:
            limits.append(Limit(key, before + sign * allowed_change(written, before), sign))
    return limits


def describe_breach(limit: Limit, value: float, bounds: Bounds, before: float | None = None) -> str:
    """Describe a broken limit, as in "0.72, below the minimum of 0.8"."""
    now, key = distinct_figure(value, bounds.minimum, bounds.maximum, before), limit.key
    if before is None or key in ("minimum", "maximum"):
        side = "above" if limit.sign > 0 else "below"
        return f"{now}, {side} the {key} of {exact_figure(limit.threshold)}"
    direction, then = "up" if limit.sign > 0 else "down", distinct_figure(before, value)
    return f"{now}, {direction} from {then} at the base; `{key}` is {quote(getattr(bounds, key))}"


def check_limits(
    dataset: Dataset,
    rule: str,
    measurement: Measurement,
    limits: Limits,
    at: Keys,
    *,
    what: str,
    hint: str,
    file: str | None = None,
    margin: float = 0.0,
    change_margin: float = 0.0,
    **fields: Any,
) -> None:
    """Record the measurement with its limits, and report each that it breaks.

    `file` is the metrics file that it was read from. The margins are the sampling errors of the
    value and of its change from the base.
    """
    name, value, before = measurement.name, measurement.value, measurement.before
    measurement.minimum, measurement.maximum = limits.minimum, limits.maximum
    measurement.max_decrease, measurement.max_increase = limits.max_decrease, limits.max_increase
    dataset.result.measurements.append(measurement)
    if limits.needs_base and not dataset.earlier:
        dataset.skipped(_NO_BASE, check="model")
    elif limits.needs_base and before is None:
        message = f"{what} has no value at the base to compare with."
        dataset.skipped(message, measurement.snapshot, "model")
    for limit in limits_of(limits, before):
        error = margin if limit.key in ("minimum", "maximum") else change_margin
        is_uncertain = limit.is_between(value - error, value + error)
        caveat = f" It comes from a sample, and may be off by {figure(error, 2)}." * is_uncertain
        advice = "Raise `sample_rows` to settle it." if is_uncertain else hint
        if limit.is_broken_by(value):
            measurement.breaks_limit = True
            measurement.broken_limits.append(limit.key)
            dataset.report(
                rule,
                "warning" if is_uncertain else "error",
                f"{what} is {describe_breach(limit, value, limits, before)}.{caveat}",
                hint=advice,
                at=(*at, limit.key),
                size=limit.excess(value),
                subject=f"run.{name} {limit.key} {file}" if file else f"{name} {limit.key}",
                **fields,
            )
        elif is_uncertain:
            message = f"{what} is too near its `{limit.key}` to tell.{caveat} {advice}"
            dataset.skipped(message, measurement.snapshot, "model")
