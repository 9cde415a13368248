"""Hold one number to its limits, fixed and against the base ref."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemaops.checks.context import Dataset
from schemaops.findings import Keys, Measurement, Severity
from schemaops.reports.metrics import figure_beside, limit_figure
from schemaops.schema.bounds import Bounds, allowance
from schemaops.text import figure, quote

# A value that is exactly at its limit must not fail on the rounding of a sum.
_ROUNDING = 1e-12
_NO_BASE = "`max_decrease` and `max_increase` need `check --base`, and a base that has the dataset."


class Comparison(NamedTuple):
    """A value set against one of its limits."""

    key: str
    # How far the value is past the limit; negative while it is within.
    excess: float
    is_broken: bool
    # Such as "0.72, below the minimum of 0.8". It is true only of a broken limit.
    breach: str


def compare(value: float, bounds: Bounds, before: float | None = None) -> Iterator[Comparison]:
    now = figure_beside(value, bounds.minimum, bounds.maximum, before)
    for key, side, sign in (("minimum", "below", -1), ("maximum", "above", 1)):
        if (limit := getattr(bounds, key)) is not None:
            excess = sign * (value - limit)
            breach = f"{now}, {side} the {key} of {limit_figure(limit)}"
            yield Comparison(key, excess, excess > _ROUNDING * abs(limit), breach)
    for key, way, sign in (("max_decrease", "down", -1), ("max_increase", "up", 1)):
        if before is not None and (written := getattr(bounds, key)) is not None:
            excess = sign * (value - before) - allowance(written, before)
            then = figure_beside(before, value)
            breach = f"{now}, {way} from {then} at the base; `{key}` is {quote(written)}"
            yield Comparison(key, excess, excess > _ROUNDING * abs(before), breach)


def check_limits(
    dataset: Dataset,
    rule: str,
    measurement: Measurement,
    bounds: Bounds,
    at: Keys,
    *,
    what: str,
    hint: str,
    subject_of: Callable[[str], str] | None = None,
    margin: float = 0.0,
    change_margin: float = 0.0,
    **fields: Any,
) -> None:
    """Record the measurement with its limits, and report each that it breaks.

    `subject_of` gives a finding's subject from the key of its limit. The margins say how far
    sampling may have moved the value, and its change from the base.
    """
    measurement.minimum, measurement.maximum = bounds.minimum, bounds.maximum
    measurement.max_decrease, measurement.max_increase = bounds.max_decrease, bounds.max_increase
    dataset.result.measurements.append(measurement)
    if bounds.needs_base and not dataset.earlier:
        dataset.skipped(_NO_BASE, check="model")
    elif bounds.needs_base and measurement.before is None:
        dataset.skipped(
            f"{what} has no value at the base to compare with.", measurement.snapshot, check="model"
        )
    for key, excess, is_broken, breach in compare(measurement.value, bounds, measurement.before):
        reach = margin if key in ("minimum", "maximum") else change_margin
        is_in_doubt = abs(excess) < reach
        doubt = f"It comes from a sample, and may be off by {figure(reach, 2)}."
        settle = "Raise `sample_rows` to settle it."
        if is_broken:
            measurement.breaks_limit = True
            severity: Severity = "warning" if is_in_doubt else "error"
            dataset.report(
                rule,
                severity,
                f"{what} is {breach}. {doubt}" if is_in_doubt else f"{what} is {breach}.",
                hint=settle if is_in_doubt else hint,
                at=(*at, key),
                size=excess,
                subject=subject_of(key) if subject_of else f"{measurement.name} {key}",
                **fields,
            )
        elif is_in_doubt:
            message = f"{what} is too near its `{key}` to tell. {doubt} {settle}"
            dataset.skipped(message, measurement.snapshot, check="model")
