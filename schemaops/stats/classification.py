"""Metrics of classifiers, defined as scikit-learn defines them. Classes are numbered from 0."""

from collections.abc import Callable

import numpy as np

from schemaops.stats.arrays import Floats, Integers, Mask
from schemaops.stats.estimate import Derived, effective_rows

# Numerator and denominator, in a class's (hits, predicted, actual, all rows).
RATIOS = {
    "precision": ((1, 0, 0, 0), (0, 1, 0, 0)),
    "recall": ((1, 0, 0, 0), (0, 0, 1, 0)),
    "f1": ((2, 0, 0, 0), (0, 1, 1, 0)),
    "false_positive_rate": ((-1, 1, 0, 0), (0, 0, -1, 1)),
}
_EPSILON = np.finfo(np.float64).eps


def ratio(
    name: str, average: str, actual: Integers, predicted: Integers, weights: Floats
) -> Derived:
    """`average` is `macro`, `weighted`, or empty for class 1 alone. Nothing over nothing is 0."""
    size = max(actual.max(), predicted.max(), 1) + 1
    right, total = actual == predicted, weights.sum()
    counts = np.array(
        [
            np.bincount(actual, weights * right, size),
            np.bincount(predicted, weights, size),
            np.bincount(actual, weights, size),
            np.full(size, total),
        ]
    )
    top, bottom = (np.array(terms)[:, None] for terms in RATIOS[name])
    below = (bottom * counts).sum(0)
    below[below < total * 1e-13] = np.inf
    ratios = (top * counts).sum(0) / below
    if average == "macro":
        seen = np.bincount(actual, minlength=size) + np.bincount(predicted, minlength=size) > 0
        shares = seen / seen.sum()
    else:
        shares = counts[2] / total if average else (np.arange(size) == 1).astype(float)
    value = (shares * ratios).sum()
    slopes = shares * (top - ratios * bottom) / below
    slope = slopes[0][actual] * right + slopes[1][predicted] + slopes[2][actual] + slopes[3].sum()
    if average == "weighted":
        slope += (ratios[actual] - value) / total
    counted = 1.0 if average else min(below[1] / total, 1) if np.isfinite(below[1]) else 0.0
    return Derived(float(value), slope * weights, float(effective_rows(weights) * counted))


def _by_score(positive: Mask, scores: Floats, weights: Floats) -> tuple[Integers, Floats, Floats]:
    """Return each row's rank among the distinct scores, and each rank's weight by class."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(ranks, weights * side) for side in (positive, ~positive))
    return ranks, positives.astype(float, copy=False), negatives.astype(float, copy=False)


def roc_auc(positive: Mask, scores: Floats, weights: Floats) -> Derived | None:
    ranks, positives, negatives = _by_score(positive, scores, weights)
    all_positives, all_negatives = positives.sum(), negatives.sum()
    if not all_positives or not all_negatives:
        return None
    beats = (negatives.cumsum() - negatives / 2) / all_negatives
    beaten_by = 1 - (positives.cumsum() - positives / 2) / all_positives
    value = (positives * beats).sum() / all_positives
    slope = np.where(
        positive,
        ((beats - value) / all_positives)[ranks],
        ((beaten_by - value) / all_negatives)[ranks],
    )
    support = min(effective_rows(weights[side]) for side in (positive, ~positive))
    return Derived(float(value), slope * weights, support)


def pr_auc(positive: Mask, scores: Floats, weights: Floats) -> Derived:
    """Average precision, which does not flatter the curve by interpolating it."""
    ranks, positives, negatives = _by_score(positive, scores, weights)
    total = positives.sum()
    if not total:
        return Derived(0.0, np.zeros(len(weights)), 0)
    flagged = np.maximum((positives + negatives)[::-1].cumsum()[::-1], 1e-300)
    precision = positives[::-1].cumsum()[::-1] / flagged
    value = (positives * precision).sum() / total
    diluted = (positives * precision / flagged).cumsum()
    gained = precision - value + (positives / flagged).cumsum()
    slope = (gained[ranks] * positive - diluted[ranks]) / total
    return Derived(float(value), slope * weights, effective_rows(weights[positive]))


def one_against_rest(
    curve: Callable[[Mask, Floats, Floats], Derived | None],
    average: str,
    actual: Integers,
    scores: Floats,
    weights: Floats,
) -> Derived | None:
    """Average a curve's area over the classes that occur. `scores` has a column per class."""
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
    return Derived(float(value), influence, effective_rows(weights))


def log_losses(probability_of_actual: Floats) -> Floats:
    losses: Floats = -np.log(probability_of_actual.clip(_EPSILON, 1 - _EPSILON))
    return losses
