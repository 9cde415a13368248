"""Estimate how the reference's metrics would change under a chunk's P(label | inputs)."""

import math
from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.concept_drift.features import standardised
from schemaops.checks.model.concept_drift.learner import fit_predict, single_threaded
from schemaops.checks.model.metrics.definitions import Metric, Outcomes
from schemaops.checks.model.metrics.soft_labels import DRAWS, SoftLabels, quantile_levels
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.engine.stats.classification import probability_of
from schemaops.engine.stats.estimate import Estimate, effective_rows
from schemaops.engine.stats.hashing import subsample
from schemaops.schema.model import Task

# Inputs that are this many times rarer in the chunk than in the reference are not covered.
MAX_DENSITY_RATIO = 20
# Up to this share of the reference may be uncovered before its rows are set aside.
MAX_UNCOVERED = 0.1
MIN_COVERED = 0.2
# The importance weights affect only the bias correction, so a sample this large is enough.
MAX_REWEIGHTING_ROWS = 5000
# Keeps the log-odds of a score of 0 or 1 finite.
_MIN_PROBABILITY = 1e-4

# The labels predicted by a model fitted on a chunk: for the chunk (out of fold) and the reference.
_Labels = tuple[SoftLabels, SoftLabels]


class Sample(NamedTuple):
    """Rows with a label and every output of the model."""

    inputs: Floats
    outcomes: Outcomes

    def take(self, rows: Mask) -> Self:
        return type(self)(self.inputs[rows], self.outcomes.take(rows))


def _with_outputs(features: Floats, outcomes: Outcomes) -> Sample:
    """Append the monitored model's outputs to the features, as a summary of the old concept."""
    columns = [] if outcomes.prediction is None else [outcomes.prediction]
    if (score := outcomes.score) is not None:
        if score.ndim == 2:
            score = probability_of(columns[0], score)
        if outcomes.scores_are_probabilities:
            score = score.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            score = np.log(score / (1 - score))
        columns.append(score)
    return Sample(np.column_stack([features, *map(standardised, columns)]), outcomes)


@single_threaded()
def concept_impact(
    features: Floats, outcomes: Outcomes, start: int, task: Task | None, metrics: list[Metric]
) -> tuple[dict[str, Estimate], float]:
    """Return concept drift's impact on each metric, and the share of reference rows covered.

    The reference's rows come first, and the chunk's from `start`.
    """
    both, in_chunk = _with_outputs(features, outcomes), np.arange(len(features)) >= start
    reference, chunk = both.take(~in_chunk), both.take(in_chunk)
    reference_ratios, chunk_ratios = _density_ratios(features[:start], features[start:])
    uncovered, covered = reference_ratios > MAX_DENSITY_RATIO, 1.0
    if uncovered.mean() > MAX_UNCOVERED:
        covered = 1 - float(uncovered.mean())
        if covered < MIN_COVERED:
            return {}, covered
        reference = reference.take(~uncovered)
        chunk_ratios = np.where(chunk_ratios > MAX_DENSITY_RATIO, 0, chunk_ratios)
    # Importance weighting makes the chunk's input distribution match the reference's.
    weight = chunk.outcomes.weight * chunk_ratios.clip(0, MAX_DENSITY_RATIO)
    if not weight.any():
        return {}, 0.0
    chunk = chunk._replace(outcomes=chunk.outcomes._replace(weight=weight))
    classify = _learn_binary if task == "binary" else _learn_multiclass
    held_out, transferred = (_learn_regression if task == "regression" else classify)(
        chunk, reference
    )
    found = {}
    for metric in metrics:
        new, old = (
            transferred.linearise(metric, reference.outcomes),
            metric.linearise(reference.outcomes),
        )
        # The internal model's own error shows on the chunk's rows that it did not see.
        real, modelled = (
            metric.linearise(chunk.outcomes),
            held_out.linearise(metric, chunk.outcomes),
        )
        if new and old and real and modelled:
            found[metric.name] = Estimate(
                new.value - old.value + real.value - modelled.value,
                _standard_error(new.influence - old.influence, real.influence - modelled.influence),
                min(real.support, old.support),
            )
    return found, covered


def _standard_error(reference: Floats, chunk: Floats) -> float:
    """Return the impact's standard error, from the influence values of both sets of rows."""
    squares = np.square(np.concatenate([reference, chunk]))
    of_reference = squares[: len(reference)].sum()
    # A chunk that happens to have no outliers is no more certain than one that has some.
    variance = max(squares.sum(), of_reference * (1 + len(reference) / len(chunk) / 2))
    # Where a few rows make up the variance, it is itself uncertain: widen it as Student's t would.
    return math.sqrt(variance) * (1 + 4 / max(effective_rows(squares), 1))


def _density_ratios(reference: Floats, chunk: Floats) -> tuple[Floats, Floats]:
    """Estimate p(x | reference) / p(x | chunk) for the rows of each, with a domain classifier."""
    inputs, start = np.concatenate([reference, chunk]), len(reference)
    of_chunk = subsample(np.arange(start, len(inputs)), MAX_REWEIGHTING_ROWS)
    of_reference = subsample(np.arange(start), 2 * len(of_chunk))
    is_reference, used = np.arange(len(inputs)) < start, np.zeros(len(inputs), bool)
    used[of_chunk] = used[of_reference] = True
    probability = np.empty(len(inputs))
    probability[used], probability[~used] = fit_predict(
        inputs[used], is_reference[used].astype(float), inputs[~used], is_binary=True
    )
    ratios = probability / np.maximum(1 - probability, 1e-9) * len(of_chunk) / len(of_reference)
    return ratios[:start], ratios[start:]


def _learn_binary(chunk: Sample, reference: Sample) -> _Labels:
    own, other = fit_predict(chunk.inputs, chunk.outcomes.label, reference.inputs, is_binary=True)
    return SoftLabels.binary(own), SoftLabels.binary(other)


def _learn_regression(chunk: Sample, reference: Sample) -> _Labels:
    """Predict soft regression labels: fit the chunk's residuals, then add resampled noise."""
    residuals = chunk.outcomes.label - chunk.outcomes.predicted
    own, other = fit_predict(chunk.inputs, residuals, reference.inputs, is_binary=False)

    def labels(expected: Floats) -> SoftLabels:
        noise = _draws(residuals - own, chunk.outcomes.weight, len(expected))
        return SoftLabels.drawn(expected + noise)

    return labels(chunk.outcomes.predicted + own), labels(reference.outcomes.predicted + other)


def _learn_multiclass(chunk: Sample, reference: Sample) -> _Labels:
    """Predict soft class labels, from one binary model of whether each prediction is correct."""
    label, weight = chunk.outcomes.label, chunk.outcomes.weight
    is_right = label == chunk.outcomes.predicted
    own, other = fit_predict(chunk.inputs, is_right.astype(float), reference.inputs, is_binary=True)

    def labels(predicted: Floats, accuracy: Floats) -> SoftLabels:
        # A wrong prediction's label is drawn from those that the chunk has for the same mistake.
        otherwise = np.tile(predicted, (DRAWS, 1))
        for class_ in np.unique(chunk.outcomes.predicted[~is_right]):
            mistaken, rows = ~is_right & (chunk.outcomes.predicted == class_), predicted == class_
            otherwise[:, rows] = _draws(label[mistaken], weight[mistaken], int(rows.sum()))
        probabilities = np.vstack([accuracy, np.tile((1 - accuracy) / DRAWS, (DRAWS, 1))])
        return SoftLabels(np.vstack([predicted, otherwise]), probabilities)

    return labels(chunk.outcomes.predicted, own), labels(reference.outcomes.predicted, other)


def _draws(values: Floats, weights: Floats, rows: int) -> Floats:
    """Return `DRAWS` values per row, at evenly spaced quantiles of the weighted distribution."""
    order = np.argsort(values, kind="stable")
    below = weights[order].cumsum()
    drawn: Floats = values[order][below[:-1].searchsorted(quantile_levels(rows) * below[-1])]
    return drawn
