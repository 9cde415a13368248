"""Tell a sudden fall in a metric, and a slow one, from noise."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.model.chunks import Chunk, describe
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z
from schemaops.stats.arrays import Floats
from schemaops.stats.estimate import Estimate, is_beyond_noise
from schemaops.text import figure, quote

# The test snapshot, which has no chunk, comes first.
Series = list[tuple[Chunk | None, Estimate]]
LEAST_TREND_POINTS = 4


class _Fall(NamedTuple):
    """One account of a series: a step down at `start`, or with no start a straight line."""

    misfit: float
    before: float
    after: float
    variance: float
    start: int | None = None
    has_passed: bool = False


class _Decline(NamedTuple):
    size: float
    metric: Metric
    fall: _Fall
    series: Series


def check_decline(scored: Scored, by_metric: dict[Metric, Series], is_estimated: bool) -> bool:
    """Report the worst decline of the model's own metrics, and that of each tracked column.

    Say whether the model's own metrics show one that lasts.
    """
    found = [_decline(scored, m, by_metric.get(m, [])) for m in scored.roles.watched]
    declines = sorted(filter(None, found), key=lambda d: (d.fall.has_passed, -d.size))
    own = [decline for decline in declines if not decline.metric.is_tracked][:1]
    for decline in own + [decline for decline in declines if decline.metric.is_tracked]:
        _report(scored, decline, is_estimated)
    return any(not decline.fall.has_passed for decline in own)


def _decline(scored: Scored, metric: Metric, series: Series) -> _Decline | None:
    series = [point for point in series if point[1].support >= LEAST_SUPPORT]
    if len(series) < 2:
        return None
    found = [estimate for _, estimate in series]
    values = metric.sign * np.array([estimate.value for estimate in found])
    typical = np.mean([estimate.error**2 * estimate.support for estimate in found])
    variances = np.array([max(e.error**2, typical / e.support, 1e-24) for e in found])
    accounts = _accounts(values, variances)
    z = critical_z(len(accounts) * len(scored.roles.watched))
    falls = [
        fall
        for fall in accounts
        if is_beyond_noise(gap := fall.before - fall.after, fall.variance, z)
        and metric.size_of(gap, fall.before) >= scored.roles.model.min_decline
    ]
    if not falls:
        return None
    # A fall that lasts matters more than a dip that has passed.
    fall = min(falls, key=lambda fall: (fall.has_passed, fall.misfit))
    return _Decline(metric.size_of(fall.before - fall.after, fall.before), metric, fall, series)


def _report(scored: Scored, decline: _Decline, is_estimated: bool) -> None:
    size, metric, fall, series = decline
    name = f"{'Estimated ' if is_estimated else ''}{quote(metric.name)}"
    change = f"from {figure(metric.sign * fall.before)} to {figure(metric.sign * fall.after)}"
    snapshot = quote(scored.snapshot.name)
    if fall.start is None or (chunk := series[fall.start][0]) is None:
        rule, message = "slow-decline", f"{name} worsened gradually over {snapshot}, {change}."
        hint = "The model is ageing: retrain it on recent data."
    else:
        rule = "sudden-decline"
        origin = " on the test snapshot" if series[fall.start - 1][0] is None else ""
        change = change.replace(" to ", f"{origin} to ")
        ending = ", and then recovered" if fall.has_passed else ""
        message = f"{name} worsened {change} at {describe(scored, chunk)} of {snapshot}{ending}."
        hint = "Look for what changed then: a release, an upstream source or the traffic."
    scored.report(
        rule,
        "note" if fall.has_passed else "warning",
        message,
        metric,
        hint=hint,
        size=size,
        subject="estimated" if is_estimated else None,
    )


def _accounts(values: Floats, variances: Floats) -> list[_Fall]:
    count, weights = len(values), 1 / variances

    def step(start: int, end: int) -> _Fall:
        inside = (np.arange(count) >= start) & (np.arange(count) < end)
        before, after = (np.average(values[s], weights=weights[s]) for s in (~inside, inside))
        misfit = (weights * np.square(values - np.where(inside, after, before))).sum()
        variance = 1 / weights[inside].sum() + 1 / weights[~inside].sum()
        return _Fall(misfit, before, after, variance, start, has_passed=end < count)

    accounts = [step(start, count) for start in range(1, count)]
    accounts += [step(start, start + 1) for start in range(1, count - 1)]
    if count >= LEAST_TREND_POINTS:
        times = np.arange(count) - np.average(np.arange(count), weights=weights)
        spread = (weights * np.square(times)).sum()
        line = (
            np.average(values, weights=weights) + times * (weights * times * values).sum() / spread
        )
        # A step is free to choose its place, which is worth about 2 in misfit.
        misfit = (weights * np.square(values - line)).sum() - 2
        accounts.append(_Fall(misfit, line[0], line[-1], (count - 1) ** 2 / spread))
    return accounts
