"""Tell a slice in which the model is at fault from one that is merely hard.

A sound model errs most near its decision boundary, and by most where its predictions are large.
So a slice is compared with its peers: the other rows for which the model gave much the same output.
"""

from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.outcomes import Outcomes, probability_of
from schemaops.checks.model.scored import LEAST_SUPPORT, critical_z
from schemaops.engine.stats.arrays import Floats, Integers, Mask
from schemaops.engine.stats.estimate import Derived
from schemaops.findings import Severity

# Ratios of one mean loss to another: what is clearly worse, and what is far worse.
CLEARLY = 1.25
FAR = 2
OUTPUT_BINS = 20
MOST_COMPARED_CLASSES = 20


def losses_of(outcomes: Outcomes, classifies: bool) -> Floats:
    """1 for a wrong class and 0 for a right one or, in regression, the absolute error."""
    errors = np.abs(_residuals(outcomes))
    return (errors > 0).astype(float) if classifies else errors


def z_scores(values: Floats, codes: Integers, size: int) -> Floats:
    """How far the mean under each code stands above the others', in standard errors."""
    rows = np.bincount(codes, minlength=size)
    excess = np.bincount(codes, values - values.mean(), size)
    variance = values.var() * rows * (1 - rows / len(values))
    judged = (rows >= LEAST_SUPPORT) & (variance > 0)
    scores: Floats = excess / np.sqrt(np.where(judged, variance, np.inf))
    return scores


def severity_of(
    outcomes: Outcomes, classifies: bool, inside: Mask, cells: Integers, z: float
) -> Severity | None:
    """None if the rows are merely hard.

    `cells` divides all rows by the slice's columns, and `z` allows for the slices looked at.
    """
    losses, peers = losses_of(outcomes, classifies), _Peers.of(outcomes, inside)
    own = losses[inside]
    severity: Severity = "warning" if own.mean() >= FAR * losses[~inside].mean() else "note"
    if _is_easily_beaten(outcomes, classifies, peers, z):
        return severity
    if classifies and outcomes.score is None:
        # Without scores, the boundary may lie in any column that the predictions follow.
        return None if _predictions_follow(cells, outcomes) else severity
    expected = peers.means(losses, lacking=own)
    if outcomes.score is not None and outcomes.scores_are_probabilities:
        predicted = np.asarray(outcomes.prediction).astype(np.int64)
        admitted = 1 - probability_of(predicted, outcomes.score)[inside]
        expected = max(expected, admitted, key=np.mean)
    is_far_worse = own.mean() >= FAR * expected.mean() and _exceeds(own, CLEARLY * expected, z)
    return "warning" if is_far_worse and severity == "warning" else None


class _Peers(NamedTuple):
    inside: Mask
    # Every row's bin of the model's output.
    bins: Integers

    @classmethod
    def of(cls, outcomes: Outcomes, inside: Mask) -> Self:
        output = np.asarray(outcomes.prediction if outcomes.score is None else outcomes.score)
        if output.ndim == 2:
            output = output.max(1)
        # Cut by the slice's own outputs, which may crowd into one end of the others'.
        edges = np.unique(np.quantile(output[inside], np.linspace(0, 1, OUTPUT_BINS + 1)))
        return cls(inside, edges.searchsorted(output) + (output == edges[0]))

    def means(self, values: Floats, lacking: Floats | float) -> Floats:
        """For each row of the slice, its peers' mean value, or `lacking` if they are too few."""
        outside, own_bins = ~self.inside, self.bins[self.inside]
        rows = np.bincount(self.bins, outside)[own_bins]
        sums = np.bincount(self.bins, values * outside)[own_bins]
        return np.where(rows >= LEAST_SUPPORT, sums / rows.clip(1), lacking)


def _is_easily_beaten(outcomes: Outcomes, classifies: bool, peers: _Peers, z: float) -> bool:
    """Whether one answer for the whole slice, or one correction, would do clearly better."""
    label = outcomes.label[peers.inside]
    if classifies:
        losses = losses_of(outcomes, classifies)[peers.inside]
        rivals = [np.where(label == np.bincount(label.astype(np.int64)).argmax(), 0.0, 1.0)]
    else:
        # A bias that the peers share is the whole model's, and no fault of the slice.
        residuals = _residuals(outcomes)
        own = residuals[peers.inside]
        own = min(own, own - peers.means(residuals, lacking=0), key=lambda r: np.abs(r).mean())
        losses, rivals = np.abs(own), [np.abs(v - np.median(v)) for v in (label, own)]
    best = min(rivals, key=np.mean)
    return losses.mean() >= CLEARLY * best.mean() and _exceeds(losses, best, z)


def _residuals(outcomes: Outcomes) -> Floats:
    residuals: Floats = outcomes.label - np.asarray(outcomes.prediction)
    return residuals


def _exceeds(losses: Floats, others: Floats, z: float) -> bool:
    """Whether the losses are the larger, beyond noise."""
    excess = Derived.mean(losses - others, np.ones(len(losses))).estimate()
    return excess.value > z * excess.error


def _predictions_follow(cells: Integers, outcomes: Outcomes) -> bool:
    """Whether any common class is predicted more, or less, often in some cell."""
    predicted, size = np.asarray(outcomes.prediction).astype(np.int64), int(cells.max()) + 1
    classes = np.argsort(-np.bincount(predicted), kind="stable")[:MOST_COMPARED_CLASSES]
    scores = np.array([z_scores((predicted == code) * 1.0, cells, size) for code in classes])
    return bool(np.abs(scores).max() > critical_z(2 * scores.size))
