"""Tell a slice in which the model is at fault from one that is merely hard.

A sound model errs most near its decision boundary, and by most where its predictions are large.
"""

import numpy as np

from schemaops.checks.model.metrics import Outcomes, chance_of
from schemaops.checks.model.scored import LEAST_SUPPORT, critical_z
from schemaops.findings import Severity
from schemaops.stats.arrays import Floats, Integers, Mask
from schemaops.stats.estimate import Derived

# A slice is news from this many times the errors expected of it, and a warning from the second.
NOTE_RATIO = 1.25
WARNING_RATIO = 2
OUTPUT_BINS = 20
MOST_STEERED_CLASSES = 20


def losses_of(outcomes: Outcomes, classifies: bool) -> Floats:
    gaps: Floats = np.abs(outcomes.label - np.asarray(outcomes.prediction))
    return (gaps > 0).astype(float) if classifies else gaps


def standings(values: Floats, codes: Integers, size: int) -> Floats:
    """How far the mean under each code stands above the others', in standard errors."""
    rows = np.bincount(codes, minlength=size)
    excess = np.bincount(codes, values - values.mean(), size)
    variance = values.var() * rows * (1 - rows / len(values))
    judged = (rows >= LEAST_SUPPORT) & (variance > 0)
    scores: Floats = excess / np.sqrt(np.where(judged, variance, np.inf))
    return scores


def severity_of(
    outcomes: Outcomes, classifies: bool, inside: Mask, cells: Integers
) -> Severity | None:
    """None if the rows are merely hard. `cells` divides all rows by the slice's columns."""
    losses = losses_of(outcomes, classifies)
    own = losses[inside]
    is_large = own.mean() >= WARNING_RATIO * losses[~inside].mean()
    if _exceeds(own, _naive_losses(outcomes.take(inside), classifies), NOTE_RATIO):
        return "warning" if is_large else "note"
    if classifies and outcomes.score is None:
        # Without scores, the boundary may lie in any column that the predictions follow.
        return "warning" if is_large and not _steers(cells, outcomes) else "note"
    expected = _expected_losses(outcomes, losses, inside)
    if not _exceeds(own, expected, NOTE_RATIO):
        return None
    is_grave = _exceeds(own, NOTE_RATIO * expected, WARNING_RATIO / NOTE_RATIO)
    return "warning" if is_large and is_grave else "note"


def _exceeds(losses: Floats, others: Floats, ratio: float) -> bool:
    excess = Derived.mean(losses - others, np.ones(len(losses))).estimate()
    return bool(
        losses.mean() >= ratio * others.mean() and excess.value > critical_z(1) * excess.error
    )


def _naive_losses(outcomes: Outcomes, classifies: bool) -> Floats:
    """The losses of one answer for every row, or of predictions all moved by one amount."""
    label = outcomes.label
    if classifies:
        return np.where(label == np.bincount(label.astype(np.int64)).argmax(), 0.0, 1.0)
    residuals = label - np.asarray(outcomes.prediction)
    options: list[Floats] = [np.abs(values - np.median(values)) for values in (label, residuals)]
    return options[int(np.argmin([losses.mean() for losses in options]))]


def _expected_losses(outcomes: Outcomes, losses: Floats, inside: Mask) -> Floats:
    """For each row inside, the loss of other rows with much the same output from the model."""
    predicted, score = np.asarray(outcomes.prediction), outcomes.score
    output = predicted if score is None else score if score.ndim == 1 else score.max(1)
    # Cut by the slice's own outputs, which may crowd into one end of the others'.
    edges = np.unique(np.quantile(output[inside], np.linspace(0, 1, OUTPUT_BINS + 1)))
    bins = edges.searchsorted(output) + (output == edges[0])
    size = len(edges) + 1
    # Where the other rows have too few such outputs, nothing shows the slice's to be worse.
    peers = ~inside | (np.bincount(bins[~inside], minlength=size) < LEAST_SUPPORT)[bins]
    rows = np.bincount(bins, peers, size).clip(1)
    expected: Floats = (np.bincount(bins, losses * peers, size) / rows)[bins[inside]]
    if score is not None and outcomes.scores_are_chances:
        promised = 1 - chance_of(predicted.astype(np.int64), score)[inside]
        return max(expected, promised, key=np.mean)
    return expected


def _steers(cells: Integers, outcomes: Outcomes) -> bool:
    predicted, size = np.asarray(outcomes.prediction).astype(np.int64), int(cells.max()) + 1
    classes = np.argsort(-np.bincount(predicted), kind="stable")[:MOST_STEERED_CLASSES]
    z = critical_z(2 * size * len(classes))
    return any(np.abs(standings((predicted == c) * 1.0, cells, size)).max() > z for c in classes)
