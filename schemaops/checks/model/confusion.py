"""A classifier's confusion matrix, and whether its accuracy means anything."""

import math
from itertools import product

import numpy as np

from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored
from schemaops.checks.model.totals import Confusion
from schemaops.core.privacy import to_cell
from schemaops.core.text import figure, percent, quote
from schemaops.engine.stats.estimate import Z_95, Estimate

MOST_MATRIX_CLASSES = 50
# A majority this large makes accuracy a poor guide.
IMBALANCE = 0.6


def check_confusion(scored: Scored, confusion: Confusion, classes: list[object]) -> None:
    if not confusion.weight.any() or not scored.roles.label:
        return
    sides = confusion.actual, confusion.predicted
    rows = np.maximum(*(np.bincount(side, confusion.rows, len(classes)) for side in sides))
    counts = {value: int(count) for value, count in zip(classes, rows, strict=True) if count}
    allowed = scored.dataset.shown(scored.roles.label, counts, scored.snapshot)
    allowed.pop(None, None)
    shown = {code: value for code, value in enumerate(classes) if value in allowed}
    if len(classes) <= MOST_MATRIX_CLASSES and not scored.hides_labels:
        weights = dict(zip(zip(*sides, strict=True), confusion.weight, strict=True))
        for actual, predicted in product(shown, repeat=2):
            cell = {"actual": to_cell(shown[actual]), "predicted": to_cell(shown[predicted])}
            scored.measured("confusion", weights.get((actual, predicted), 0), slice=cell)
    _check_accuracy(scored, confusion, shown)


def _check_accuracy(scored: Scored, confusion: Confusion, shown: dict[int, object]) -> None:
    shares = np.bincount(confusion.actual, confusion.weight) / confusion.weight.sum()
    majority, classes = int(shares.argmax()), np.count_nonzero(shares)
    share, gain = float(shares[majority]), _gain_over_guessing(confusion, majority)
    # Among many classes, twice an even share is already a large majority.
    is_imbalanced = classes > 1 and share >= min(IMBALANCE, 2 / classes)
    if is_imbalanced and gain.support >= LEAST_SUPPORT and gain.value <= Z_95 * gain.error:
        guess = quote(shown[majority]) if majority in shown else "the commonest class"
        scored.report(
            "misleading-accuracy",
            "warning" if Metric("accuracy") in scored.roles.watched else "note",
            f"Accuracy on {quote(scored.snapshot.name)} is {figure(share + gain.value)}, no better "
            f"than always guessing {guess}, which is {percent(share)} of the labels.",
            None,
            hint="Judge the model by recall, F1 or PR AUC, and put the limits on those.",
        )


def _gain_over_guessing(confusion: Confusion, guess: int) -> Estimate:
    """Return the model's accuracy less that of always giving this class."""
    gains = (confusion.actual == confusion.predicted) * 1.0 - (confusion.actual == guess)
    total, squares = confusion.weight.sum(), confusion.squared_weight
    gain = float((gains * confusion.weight).sum() / total)
    error = math.sqrt((np.square(gains - gain) * squares).sum()) / total
    return Estimate(gain, error, total**2 / squares.sum())
