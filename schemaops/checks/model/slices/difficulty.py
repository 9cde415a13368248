"""Distinguish a slice in which the model is at fault from one whose rows are merely difficult.

A sound model errs most near its decision boundary, and by most where its predictions are large.
So a slice is compared with matched rows: the others for which the model gave much the same output.
"""

import numpy as np

from schemaops.checks.model.evaluation import MIN_SUPPORT, critical_z
from schemaops.checks.model.metrics.definitions import Outcomes
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.classification import probability_of
from schemaops.engine.stats.estimate import Linearised
from schemaops.findings import Severity

# Ratios of one mean loss to another.
CLEARLY_WORSE, FAR_WORSE = 1.25, 2
OUTPUT_BINS = 20
MAX_COMPARED_CLASSES = 20


def losses_of(outcomes: Outcomes, classifies: bool) -> Floats:
    """Return each row's loss: 0-1 loss for classification, absolute error for regression."""
    errors: Floats = np.abs(outcomes.label - outcomes.predicted)
    return (errors > 0).astype(float) if classifies else errors


def z_scores(values: Floats, codes: Integers, size: int) -> Floats:
    """Return a z-score for each group in `codes`: its mean against that of all other rows."""
    rows = np.bincount(codes, minlength=size)
    excess = np.bincount(codes, values - values.mean(), size)
    variance = values.var() * rows * (1 - rows / len(values))
    return excess / np.sqrt(np.where((rows >= MIN_SUPPORT) & (variance > 0), variance, np.inf))


def severity_of(
    outcomes: Outcomes, classifies: bool, inside: Mask, cells: Integers, z: float
) -> Severity | None:
    """Return a weak slice's severity, or None if its rows are just inherently hard to predict.

    `inside` masks the slice, and `cells` groups all rows by the slice's columns.
    """
    losses, label = losses_of(outcomes, classifies), outcomes.label[inside]
    own = losses[inside]
    severity: Severity = "warning" if own.mean() >= FAR_WORSE * losses[~inside].mean() else "note"
    # The baselines are one prediction for the whole slice and, in regression, one correction.
    if classifies:
        errors, baselines = own, [(label != np.bincount(label.astype(int)).argmax()) * 1.0]
    else:
        # A bias that matched rows share is the whole model's, and no fault of the slice.
        residuals = outcomes.label - outcomes.predicted
        adjusted = residuals[inside] - _matched_means(outcomes, inside, residuals, default=0)
        residuals = min(residuals[inside], adjusted, key=lambda values: np.abs(values).mean())
        errors, baselines = abs(residuals), [abs(v - np.median(v)) for v in (label, residuals)]
    baseline = min(baselines, key=np.mean)
    if errors.mean() >= CLEARLY_WORSE * baseline.mean() and _exceeds(errors, baseline, z):
        return severity
    if classifies and outcomes.score is None:
        # Without scores, the boundary may lie in any column that the predictions depend on.
        return None if _predictions_depend_on(cells, outcomes) else severity
    expected = _matched_means(outcomes, inside, losses, default=own)
    if outcomes.score is not None and outcomes.scores_are_probabilities:
        predicted_losses = 1 - probability_of(outcomes.predicted, outcomes.score)[inside]
        expected = max(expected, predicted_losses, key=np.mean)
    is_worse = own.mean() >= FAR_WORSE * expected.mean() and _exceeds(
        own, CLEARLY_WORSE * expected, z
    )
    return "warning" if is_worse and severity == "warning" else None


def _matched_means(
    outcomes: Outcomes, inside: Mask, values: Floats, default: Floats | float
) -> Floats:
    """For each slice row, return the mean of `values` over outside rows with a similar output."""
    output = outcomes.predicted if outcomes.score is None else outcomes.score
    output = output.max(1) if output.ndim == 2 else output
    # Bin by the slice's own quantiles, since its outputs may cover only a narrow range.
    edges = np.unique(np.quantile(output[inside], np.linspace(0, 1, OUTPUT_BINS + 1)))
    bins = edges.searchsorted(output) + (output == edges[0])
    rows, sums = (np.bincount(bins, terms)[bins[inside]] for terms in (~inside, values * ~inside))
    return np.where(rows >= MIN_SUPPORT, sums / rows.clip(1), default)


def _exceeds(losses: Floats, others: Floats, z: float) -> bool:
    """Whether `losses` are significantly larger than `others`, by a paired z-test."""
    excess = Linearised.mean(losses - others, np.ones(len(losses))).estimate()
    return excess.value > z * excess.error


def _predictions_depend_on(cells: Integers, outcomes: Outcomes) -> bool:
    """Whether the predicted rate of any common class differs significantly between the groups."""
    predicted, size = outcomes.predicted.astype(np.int64), int(cells.max()) + 1
    classes = np.argsort(-np.bincount(predicted), kind="stable")[:MAX_COMPARED_CLASSES]
    scores = np.array([z_scores((predicted == code) * 1.0, cells, size) for code in classes])
    return bool(np.abs(scores).max() > critical_z(2 * scores.size))
