"""Metrics of classifiers, defined as scikit-learn defines them. Classes are numbered from 0."""

from collections.abc import Callable

import numpy as np

from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.estimate import Linearised, effective_rows

# The coefficients of (true positives, predicted, actual, all rows) in each metric's numerator and
# denominator.
RATIOS = {
    "precision": ((1, 0, 0, 0), (0, 1, 0, 0)),
    "recall": ((1, 0, 0, 0), (0, 0, 1, 0)),
    "f1": ((2, 0, 0, 0), (0, 1, 1, 0)),
    "false_positive_rate": ((-1, 1, 0, 0), (0, 0, -1, 1)),
}
# A denominator below this share of the total weight is rounding error, and counts as zero.
_ROUNDING = 1e-13
_EPSILON = np.finfo(np.float64).eps


def ratio(
    name: str, average: str, actual: Integers, predicted: Integers, weights: Floats
) -> Linearised:
    """Compute precision, recall, F1 or the false positive rate. 0/0 counts as 0.

    `average` is `macro`, `weighted`, or empty for class 1 alone.
    """
    classes = max(actual.max(), predicted.max(), 1) + 1
    is_right, total = actual == predicted, weights.sum()
    hits = np.bincount(actual, weights * is_right, classes)
    predictions, actuals = (np.bincount(side, weights, classes) for side in (predicted, actual))
    counts = np.array([hits, predictions, actuals, np.full(classes, total)])
    numerator_terms, denominator_terms = (np.array(terms)[:, None] for terms in RATIOS[name])
    denominators = (denominator_terms * counts).sum(0)
    denominators[denominators < total * _ROUNDING] = np.inf
    ratios = (numerator_terms * counts).sum(0) / denominators

    support = effective_rows(weights)
    if average == "macro":
        seen = np.bincount(np.concatenate([actual, predicted]), minlength=classes) > 0
        shares = seen / seen.sum()
    elif average == "weighted":
        shares = actuals / total
    else:
        shares = (np.arange(classes) == 1).astype(float)
        support *= min(denominators[1] / total, 1) if np.isfinite(denominators[1]) else 0
    value = (shares * ratios).sum()

    # The quotient rule gives the slope of the value in each of a class's four counts.
    slopes = shares * (numerator_terms - ratios * denominator_terms) / denominators
    by_hit, by_prediction, by_actual, by_row = slopes
    slope = by_hit[actual] * is_right + by_prediction[predicted] + by_actual[actual] + by_row.sum()
    if average == "weighted":
        slope += (ratios[actual] - value) / total
    return Linearised(float(value), slope * weights, float(support))


def _by_score(positive: Mask, scores: Floats, weights: Floats) -> tuple[Integers, Floats, Floats]:
    """Return each row's rank among the distinct scores, and each rank's weight by class."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(ranks, weights * side) for side in (positive, ~positive))
    return ranks, positives.astype(float, copy=False), negatives.astype(float, copy=False)


def roc_auc(positive: Mask, scores: Floats, weights: Floats) -> Linearised | None:
    ranks, positives, negatives = _by_score(positive, scores, weights)
    all_positives, all_negatives = positives.sum(), negatives.sum()
    if not all_positives or not all_negatives:
        return None
    # By rank: the share of negatives that score lower, and of positives that score higher.
    beats = (negatives.cumsum() - negatives / 2) / all_negatives
    beaten_by = 1 - (positives.cumsum() - positives / 2) / all_positives
    value = (positives * beats).sum() / all_positives
    slope = np.where(
        positive,
        ((beats - value) / all_positives)[ranks],
        ((beaten_by - value) / all_negatives)[ranks],
    )
    support = min(effective_rows(weights[side]) for side in (positive, ~positive))
    return Linearised(float(value), slope * weights, support)


def pr_auc(positive: Mask, scores: Floats, weights: Floats) -> Linearised:
    """Compute the area under the precision-recall curve as average precision, uninterpolated."""
    ranks, positives, negatives = _by_score(positive, scores, weights)
    total = positives.sum()
    if not total:
        return Linearised(0.0, np.zeros(len(weights)), 0)
    flagged = np.maximum(_at_or_above(positives + negatives), np.finfo(float).tiny)
    precision = _at_or_above(positives) / flagged
    value = (positives * precision).sum() / total
    # Any row lowers the precision at each rank up to its own, and a positive one adds to it too.
    diluted = (positives * precision / flagged).cumsum()
    gained = precision - value + (positives / flagged).cumsum()
    slope = (gained[ranks] * positive - diluted[ranks]) / total
    return Linearised(float(value), slope * weights, effective_rows(weights[positive]))


def _at_or_above(by_rank: Floats) -> Floats:
    return by_rank[::-1].cumsum()[::-1]


def one_against_rest(
    curve: Callable[[Mask, Floats, Floats], Linearised | None],
    average: str,
    actual: Integers,
    scores: Floats,
    weights: Floats,
) -> Linearised | None:
    """Average a one-vs-rest AUC over the classes present. `scores` has a column per class."""
    totals = np.bincount(actual, weights)
    present = np.flatnonzero(totals)
    value, influence, areas = 0.0, np.zeros(len(weights)), np.zeros(len(totals))
    for code in present:
        area = curve(actual == code, scores[:, code], weights)
        if area is None:
            return None
        share = 1 / len(present) if average == "macro" else totals[code] / totals.sum()
        value, areas[code] = value + share * area.value, area.value
        influence += share * area.influence
    if average == "weighted":
        influence += weights * (areas[actual] - value) / totals.sum()
    return Linearised(float(value), influence, effective_rows(weights))


def probability_of(classes: Integers | Floats, scores: Floats) -> Floats:
    """Return the probability that the model gave to each row's class."""
    if scores.ndim == 1:
        return np.where(classes == 1, scores, 1 - scores)
    return scores[np.arange(len(classes)), classes.astype(np.int64)]


def log_losses(actual: Integers | Floats, scores: Floats) -> Floats:
    losses: Floats = -np.log(probability_of(actual, scores).clip(_EPSILON, 1 - _EPSILON))
    return losses
