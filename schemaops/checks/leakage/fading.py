"""Features that predict the training rows and not the test rows."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.context import Snapshot
from schemaops.checks.leakage.search import Search, independent_rows
from schemaops.checks.leakage.target import SCORED_CLASSES, Classes, Quantity, Totals
from schemaops.checks.leakage.values import as_numbers, as_scalars
from schemaops.checks.leakage.variables import Variable
from schemaops.checks.sample import sample_of
from schemaops.core.text import percent, quote
from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Floats

_FEWEST_ROWS = 40
_MOST_FADED = 3
# A feature has an effect to lose from this score, or that which so many rows would give by luck.
_LEAST_SCORE, _LUCKY_ROWS = 0.05, 10
# It has faded if less than this share of the effect is left, by so many standard errors.
_FADED, _STANDARD_ERRORS = 0.6, 3
# With fewer values each has too many rows for an encoding to overfit; seasons fade by nature.
_FEWEST_VALUES = 12


async def find_fading(search: Search, test: Snapshot) -> None:
    """A target encoding fitted on its own rows predicts them, and no others."""
    label = search.label
    strong = search.explaining(max(_LEAST_SCORE, _LUCKY_ROWS / search.support))
    suspects = [
        f for f in strong if not f.is_text and not f.is_time and f.distinct > _FEWEST_VALUES
    ]
    if not suspects:
        return
    table = independent_rows(await sample_of(search.dataset, test), label.name).table
    outcomes = as_scalars(whole(table[label.name]))
    if len(outcomes) < _FEWEST_ROWS:
        return
    before, after = _targets(search, outcomes)
    # These cannot overfit, so they fade only if something else is wrong.
    controls = [f for f in strong if not f.is_time and 0 < f.distinct <= _FEWEST_VALUES]
    kept = {
        feature.name: _kept_if_faded(feature, whole(table[feature.name]), before, after)
        for feature in suspects + controls
        if feature.name in table.column_names
    }
    faded = {name: share for name, share in kept.items() if share is not None}
    # When most features fade, the labels or the world have changed.
    if len(faded) > max(len(strong) / 2, _MOST_FADED):
        return
    for name in (suspect.name for suspect in suspects if suspect.name in faded):
        search.report(
            "warning",
            [name],
            f"{quote(name)} explains {percent(search.scores[name])} of the variation in "
            f"{quote(label.name)} in {quote(search.snapshot.name)}, but only "
            f"{percent(round(faded[name], 2))} of that effect is left in {quote(test.name)}. "
            "A target encoding fitted on its own rows looks like this: fit it out of fold.",
            1 - faded[name],
        )


def _kept_if_faded(
    feature: Variable, values: pa.Array, before: Quantity | Classes, after: Quantity | Classes
) -> float | None:
    """Return the share of the feature's effect that is left in test, if that is surely little."""
    if feature.is_text:
        bins = (
            pc.index_in(as_scalars(values), feature.levels).fill_null(feature.distinct).to_numpy()
        )
        size, is_known = feature.distinct + 1, bins < feature.distinct
    else:
        numbers = as_numbers(values)
        levels, quantiles = as_numbers(feature.levels), feature.quantile_of_code()
        codes = np.minimum(levels.searchsorted(numbers), feature.distinct - 1)
        bins = quantiles[np.where(np.isnan(numbers), feature.distinct, codes)]
        size, is_known = int(quantiles[-1]) + 1, (numbers >= levels[0]) & (numbers <= levels[-1])
    kept, error = _kept(before.totals(feature.bins(), size), after.totals(bins, size))
    # Beyond the range of training, as a clock or a counter is, nothing was learnt.
    has_faded = is_known.mean() >= 0.5 and kept + _STANDARD_ERRORS * error < _FADED
    return max(kept, 0.0) if has_faded else None


def _targets(search: Search, outcomes: pa.Array) -> tuple[Quantity | Classes, Quantity | Classes]:
    """The label in training and in test, on one scale."""
    label = search.label
    if search.has_classes:
        count = min(label.distinct, SCORED_CLASSES) + 1
        codes = pc.index_in(outcomes, label.levels).fill_null(label.distinct).to_numpy()
        ours, theirs = (np.minimum(c, count - 1).astype(np.int64) for c in (label.codes, codes))
        return Classes(ours, count), Classes(theirs, count)
    return search.target, Quantity(Variable(label.name, outcomes).ranks)


def _kept(training: Totals, test: Totals) -> tuple[float, float]:
    """The slope of test labels on training's predictions, 1 if they hold, and its error."""
    predicted: Floats = training.predictions()
    predicted = predicted - (test.rows[:, None] * predicted).sum(axis=0) / test.rows.sum()
    sizes = (predicted**2).sum(axis=1)
    spread = float((test.rows * sizes).sum())
    if spread < 1e-12:
        return 1.0, math.inf
    error = math.sqrt(float((test.squares * sizes).sum())) / spread
    return float((predicted * test.sums).sum()) / spread, error
