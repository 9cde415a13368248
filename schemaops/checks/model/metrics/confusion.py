"""Record a classifier's confusion matrix, and compare its accuracy with the majority baseline."""

from itertools import product

import numpy as np

from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation
from schemaops.checks.model.metrics.definitions import Metric
from schemaops.checks.model.metrics.totals import Confusion
from schemaops.core.privacy import to_cell
from schemaops.core.text import figure, percent, quote
from schemaops.engine.stats.estimate import Z_95, Linearised

MAX_MATRIX_CLASSES = 50
# A majority this large makes accuracy a poor guide.
MIN_MAJORITY_SHARE = 0.6


def check_confusion(evaluation: Evaluation, confusion: Confusion) -> None:
    if not confusion.weight.any() or not evaluation.roles.label:
        return
    classes = evaluation.encoder.classes
    actual, predicted = confusion.actual.astype(int), confusion.predicted.astype(int)
    rows = np.maximum(*(np.bincount(s, confusion.rows, len(classes)) for s in (actual, predicted)))
    counts = {
        v: int(count) for v, count in zip(classes, rows, strict=True) if count and v is not None
    }
    allowed = evaluation.dataset.shown(evaluation.roles.label, counts, evaluation.snapshot)
    shown = {code: value for code, value in enumerate(classes) if value in allowed}
    if len(classes) <= MAX_MATRIX_CLASSES and not evaluation.hides_labels:
        matrix = np.zeros((len(classes), len(classes)))
        matrix[actual, predicted] = confusion.weight
        for row, column in product(shown, repeat=2):
            cell = {"actual": to_cell(shown[row]), "predicted": to_cell(shown[column])}
            evaluation.measured("confusion", matrix[row, column], slice=cell)
    shares = np.bincount(actual, confusion.weight) / confusion.weight.sum()
    majority, present = int(shares.argmax()), np.count_nonzero(shares)
    # Among many classes, twice an even share is already a large majority.
    is_imbalanced = present > 1 and shares[majority] >= min(MIN_MAJORITY_SHARE, 2 / present)
    if is_imbalanced and _is_no_better_than(majority, evaluation):
        accuracy = np.average(actual == predicted, weights=confusion.weight)
        guess = quote(shown[majority]) if majority in shown else "the most frequent class"
        evaluation.report(
            "misleading-accuracy",
            "warning" if Metric("accuracy") in evaluation.roles.monitored else "note",
            f"Accuracy on {quote(evaluation.snapshot.name)} is {figure(accuracy)}, no better than "
            f"always guessing {guess}, which is {percent(shares[majority])} of the labels.",
            hint="Judge the model by recall, F1 or PR AUC, and put the limits on those.",
        )


def _is_no_better_than(guess: int, evaluation: Evaluation) -> bool:
    """Whether the model fails to beat always predicting `guess`, by a paired z-test of accuracy."""
    outcomes = evaluation.outcomes.complete()
    if not outcomes.weight.any():
        return False
    gains = (outcomes.label == outcomes.prediction) * 1.0 - (outcomes.label == guess)
    gain = Linearised.mean(gains, outcomes.weight).estimate()
    return gain.support >= MIN_SUPPORT and gain.value <= Z_95 * gain.error
