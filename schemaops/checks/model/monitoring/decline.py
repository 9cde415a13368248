"""Detect a sudden or a slow decline in a metric, by fitting a step and a line to its series."""

from typing import NamedTuple

import numpy as np

from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import Metric
from schemaops.checks.model.monitoring.chunks import Chunk, describe_chunk
from schemaops.core.text import figure, quote
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Estimate

# Metric estimates by chunk, in time order. The test snapshot comes first, with a chunk of None.
Series = list[tuple[Chunk | None, dict[Metric, Estimate]]]
MIN_TREND_POINTS = 4
# A step has one more parameter than a line, for which AIC charges this much.
_STEP_PENALTY = 2
# Keeps the weight of a point without noise finite.
_MIN_VARIANCE = 1e-24


class _Fit(NamedTuple):
    """A step, dip or line fitted to a metric's time series, signed so that higher is better."""

    chi_square: float
    before: float
    after: float
    # The variance of `fall`.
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
    chunks: list[Chunk | None]


def check_decline(evaluation: Evaluation, series: Series, is_estimated: bool) -> bool:
    """Report the worst decline among the model's metrics, and any in each tracked column.

    Return whether a model metric declined without recovering.
    """
    found = [_decline(evaluation, metric, series) for metric in evaluation.roles.monitored]
    declines = sorted(filter(None, found), key=lambda d: (d.fit.has_recovered, -d.size))
    worst_own = [decline for decline in declines if not decline.metric.is_tracked][:1]
    for decline in worst_own + [decline for decline in declines if decline.metric.is_tracked]:
        _report(evaluation, decline, is_estimated)
    return any(not decline.fit.has_recovered for decline in worst_own)


def _decline(evaluation: Evaluation, metric: Metric, series: Series) -> _Decline | None:
    series = [(c, found) for c, found in series if metric in found]
    series = [(c, found) for c, found in series if found[metric].support >= MIN_SUPPORT]
    if len(series) < 2:
        return None
    values, errors, supports = np.array([found[metric] for _, found in series]).T
    # Floor each variance at the typical one, since a chunk's can be low by chance.
    typical_variances = np.mean(errors**2 * supports) / supports
    variances = np.maximum(errors**2, typical_variances).clip(_MIN_VARIANCE)
    fits = _fits(metric.sign * values, 1 / variances)
    z = critical_z(len(fits) * len(evaluation.roles.monitored))
    falls = [
        fit
        for fit in fits
        if fit.fall > z * fit.variance**0.5
        and metric.effect_size(fit.fall, fit.before) >= evaluation.model.min_decline
    ]
    if not falls:
        return None
    # A fall that lasts matters more than a dip that has passed.
    best = min(falls, key=lambda fit: (fit.has_recovered, fit.chi_square))
    return _Decline(
        metric.effect_size(best.fall, best.before), metric, best, [c for c, _ in series]
    )


def _fits(values: Floats, weights: Floats) -> list[_Fit]:
    count = len(values)
    steps = [_step(values, weights, start, count) for start in range(1, count)]
    dips = [_step(values, weights, start, start + 1) for start in range(1, count - 1)]
    return [*steps, *dips, *([_line(values, weights)] if count >= MIN_TREND_POINTS else [])]


def _step(values: Floats, weights: Floats, start: int, end: int) -> _Fit:
    """Fit a step function: one mean for the points in `start:end`, and another for the rest."""
    inside = np.zeros(len(values), bool)
    inside[start:end] = True
    before, after = (np.average(values[side], weights=weights[side]) for side in (~inside, inside))
    chi_square = (weights * np.square(values - np.where(inside, after, before))).sum()
    variance = 1 / weights[inside].sum() + 1 / weights[~inside].sum()
    return _Fit(chi_square, before, after, variance, start, has_recovered=end < len(values))


def _line(values: Floats, weights: Floats) -> _Fit:
    count = len(values)
    times = np.arange(count) - np.average(np.arange(count), weights=weights)
    spread = (weights * np.square(times)).sum()
    slope = (weights * times * values).sum() / spread
    line = np.average(values, weights=weights) + slope * times
    chi_square = (weights * np.square(values - line)).sum() - _STEP_PENALTY
    return _Fit(chi_square, line[0], line[-1], (count - 1) ** 2 / spread)


def _report(evaluation: Evaluation, decline: _Decline, is_estimated: bool) -> None:
    size, metric, fit, chunks = decline
    name = f"{'Estimated ' if is_estimated else ''}{quote(metric.name)}"
    before, after = figure(metric.sign * fit.before), figure(metric.sign * fit.after)
    snapshot = quote(evaluation.snapshot.name)
    if fit.start is None or (chunk := chunks[fit.start]) is None:
        rule = "slow-decline"
        message = f"{name} worsened gradually over {snapshot}, from {before} to {after}."
        hint = "The model is ageing: retrain it on recent data."
    else:
        rule = "sudden-decline"
        origin = " on the test snapshot" if chunks[fit.start - 1] is None else ""
        ending = ", and then recovered" if fit.has_recovered else ""
        where = f"{describe_chunk(evaluation, chunk)} of {snapshot}"
        message = f"{name} worsened from {before}{origin} to {after} at {where}{ending}."
        hint = "Look for what changed then: a release, an upstream source or the traffic."
    evaluation.report(
        rule,
        "note" if fit.has_recovered else "warning",
        message,
        metric,
        hint=hint,
        size=size,
        subject="estimated" if is_estimated else None,
    )
