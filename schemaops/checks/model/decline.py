"""Tell a sudden fall in a metric, and a slow one, from noise."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.model.chunks import Chunk, describe
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z
from schemaops.core.text import figure, quote
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Estimate, is_beyond_noise

# The test snapshot, which has no chunk, comes first.
Series = list[tuple[Chunk | None, Estimate]]
LEAST_TREND_POINTS = 4
# A step is free to choose its place, which is worth about this much misfit.
_STEP_ADVANTAGE = 2
# Keeps the weight of a point without noise finite.
_LEAST_VARIANCE = 1e-24


class _Fit(NamedTuple):
    """A shape fitted to a series in which more is better: a step, a dip or a straight line."""

    # The weighted sum of squared residuals.
    misfit: float
    before: float
    after: float
    # That of `fall`.
    variance: float
    # The point at which a step or dip begins; None for a line.
    start: int | None = None
    has_recovered: bool = False

    @property
    def fall(self) -> float:
        return self.before - self.after


class _Decline(NamedTuple):
    size: float
    metric: Metric
    fit: _Fit
    series: Series


def check_decline(scored: Scored, by_metric: dict[Metric, Series], is_estimated: bool) -> bool:
    """Report the worst decline of the model's own metrics, and that of each tracked column.

    Say whether the model's own metrics show one that lasts.
    """
    found = [_decline(scored, m, by_metric.get(m, [])) for m in scored.roles.watched]
    declines = sorted(filter(None, found), key=lambda d: (d.fit.has_recovered, -d.size))
    worst_own = [decline for decline in declines if not decline.metric.is_tracked][:1]
    for decline in worst_own + [decline for decline in declines if decline.metric.is_tracked]:
        _report(scored, decline, is_estimated)
    return any(not decline.fit.has_recovered for decline in worst_own)


def _decline(scored: Scored, metric: Metric, series: Series) -> _Decline | None:
    series = [(chunk, estimate) for chunk, estimate in series if estimate.support >= LEAST_SUPPORT]
    if len(series) < 2:
        return None
    values, errors, supports = np.array([estimate for _, estimate in series]).T
    # A chunk whose rows happen to agree is no more certain than the others.
    typical_variances = np.mean(errors**2 * supports) / supports
    variances = np.maximum(errors**2, typical_variances).clip(_LEAST_VARIANCE)
    fits = _fits(metric.sign * values, 1 / variances)
    z = critical_z(len(fits) * len(scored.roles.watched))
    falls = [
        fit
        for fit in fits
        if is_beyond_noise(fit.fall, fit.variance, z)
        and metric.size_of(fit.fall, fit.before) >= scored.roles.model.min_decline
    ]
    if not falls:
        return None
    # A fall that lasts matters more than a dip that has passed.
    best = min(falls, key=lambda fit: (fit.has_recovered, fit.misfit))
    return _Decline(metric.size_of(best.fall, best.before), metric, best, series)


def _fits(values: Floats, weights: Floats) -> list[_Fit]:
    count = len(values)
    steps = [_step(values, weights, start, count) for start in range(1, count)]
    dips = [_step(values, weights, start, start + 1) for start in range(1, count - 1)]
    return [*steps, *dips, *([_line(values, weights)] if count >= LEAST_TREND_POINTS else [])]


def _step(values: Floats, weights: Floats, start: int, end: int) -> _Fit:
    """Fit one level to the points from `start` up to `end`, and another to the rest."""
    inside = np.zeros(len(values), bool)
    inside[start:end] = True
    before, after = (np.average(values[side], weights=weights[side]) for side in (~inside, inside))
    misfit = (weights * np.square(values - np.where(inside, after, before))).sum()
    variance = 1 / weights[inside].sum() + 1 / weights[~inside].sum()
    return _Fit(misfit, before, after, variance, start, has_recovered=end < len(values))


def _line(values: Floats, weights: Floats) -> _Fit:
    count = len(values)
    times = np.arange(count) - np.average(np.arange(count), weights=weights)
    spread = (weights * np.square(times)).sum()
    slope = (weights * times * values).sum() / spread
    line = np.average(values, weights=weights) + slope * times
    misfit = (weights * np.square(values - line)).sum() - _STEP_ADVANTAGE
    return _Fit(misfit, line[0], line[-1], (count - 1) ** 2 / spread)


def _report(scored: Scored, decline: _Decline, is_estimated: bool) -> None:
    size, metric, fit, series = decline
    name = f"{'Estimated ' if is_estimated else ''}{quote(metric.name)}"
    before, after = figure(metric.sign * fit.before), figure(metric.sign * fit.after)
    snapshot = quote(scored.snapshot.name)
    if fit.start is None or (chunk := series[fit.start][0]) is None:
        rule = "slow-decline"
        message = f"{name} worsened gradually over {snapshot}, from {before} to {after}."
        hint = "The model is ageing: retrain it on recent data."
    else:
        rule = "sudden-decline"
        origin = " on the test snapshot" if series[fit.start - 1][0] is None else ""
        ending = ", and then recovered" if fit.has_recovered else ""
        message = (
            f"{name} worsened from {before}{origin} to {after} at {describe(scored, chunk)} of "
            f"{snapshot}{ending}."
        )
        hint = "Look for what changed then: a release, an upstream source or the traffic."
    scored.report(
        rule,
        "note" if fit.has_recovered else "warning",
        message,
        metric,
        hint=hint,
        size=size,
        subject="estimated" if is_estimated else None,
    )
