"""Hold one number to its limits, fixed and against the base ref."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from schemaops.checks.context import Dataset
from schemaops.findings import Keys, Measurement
from schemaops.schema.bounds import Bounds, allowance
from schemaops.text import quote

# A value that is exactly at its limit must not fail on the rounding of a sum.
_ROUNDING = 1e-12


class Breach(NamedTuple):
    key: str
    size: float
    # Such as "0.72, below the minimum of 0.8".
    account: str


def breaches(value: float, bounds: Bounds, before: float | None = None) -> Iterator[Breach]:
    for key, limit, sign in (("minimum", bounds.minimum, -1), ("maximum", bounds.maximum, 1)):
        if limit is not None and (size := sign * (value - limit)) > _ROUNDING * abs(limit):
            now, allowed = _told_apart(value, limit)
            side = "above" if sign > 0 else "below"
            yield Breach(key, size, f"{now}, {side} the {key} of {allowed}")
    for key, way, sign in (("max_decrease", "down", -1), ("max_increase", "up", 1)):
        if before is not None and (written := getattr(bounds, key)) is not None:
            size = sign * (value - before) - allowance(written, before)
            if size > _ROUNDING * abs(before):
                now, then = _told_apart(value, before)
                account = f"{now}, {way} from {then} at the base; `{key}` is {quote(written)}"
                yield Breach(key, size, account)


def hold(
    dataset: Dataset,
    rule: str,
    measurement: Measurement,
    bounds: Bounds,
    at: Keys,
    *,
    what: str,
    hint: str,
    **fields: Any,
) -> None:
    """Record the measurement with its limits, and report each that it breaks."""
    measurement.minimum, measurement.maximum = bounds.minimum, bounds.maximum
    dataset.result.measurements.append(measurement)
    if bounds.needs_base and dataset.earlier and measurement.before is None:
        dataset.skipped(f"{what} has no value at the base to compare with.", measurement.snapshot)
    for breach in breaches(measurement.value, bounds, measurement.before):
        dataset.report(
            rule,
            "error",
            f"{what} is {breach.account}.",
            hint=hint,
            at=(*at, breach.key),
            size=breach.size,
            subject=" ".join(
                filter(None, [measurement.name, breach.key, str(measurement.culprit or "")])
            ),
            **fields,
        )


def _told_apart(first: float, second: float) -> tuple[str, str]:
    for digits in range(3, 18):
        one, other = (f"{float(f'{x:.{digits}g}'):,}".removesuffix(".0") for x in (first, second))
        if one != other and float(f"{second:.{digits}g}") == float(f"{second:.{max(digits, 4)}g}"):
            break
    return one, other
