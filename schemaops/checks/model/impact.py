"""What a metric would be on the reference's inputs, had their labels followed a chunk's concept."""

import math
from typing import NamedTuple, Self

import numpy as np

from schemaops.checks.model.features import standardised
from schemaops.checks.model.fractional import DRAWS, FractionalLabels, quantiles
from schemaops.checks.model.learner import fit_predict
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes, probability_of
from schemaops.checks.model.scored import subsample
from schemaops.schema.model import Task
from schemaops.stats.arrays import Floats, Integers, Mask
from schemaops.stats.estimate import Estimate, effective_rows

# Inputs that are this many times rarer in the chunk than in the reference are not covered.
RARITY = 20
# Up to this share of the reference may be uncovered before its rows are set aside.
UNCOVERED = 0.1
LEAST_COVERED = 0.2
# The weights only correct a correction, so this many rows of a chunk are enough to learn them.
MOST_LIKENESS_ROWS = 5000


class Sample(NamedTuple):
    """Rows with a label and every output of the model."""

    inputs: Floats
    outcomes: Outcomes

    def take(self, rows: Integers | Mask) -> Self:
        return type(self)(self.inputs[rows], self.outcomes.take(rows))


class Impact(NamedTuple):
    by_metric: dict[str, Estimate]
    # The share of the reference's rows that the estimates are about.
    covered: float


def _with_outputs(features: Floats, outcomes: Outcomes) -> Sample:
    """The monitored model's outputs are the best summary there is of the old concept."""
    columns = [] if outcomes.prediction is None else [outcomes.prediction]
    if (score := outcomes.score) is not None:
        if score.ndim == 2:
            score = probability_of(columns[0].astype(np.int64), score)
        if outcomes.scores_are_probabilities:
            score = score.clip(1e-4, 1 - 1e-4)
            score = np.log(score / (1 - score))
        columns.append(score)
    return Sample(np.column_stack([features, *map(standardised, columns)]), outcomes)


def concept_impact(
    features: Floats, outcomes: Outcomes, start: int, task: Task | None, metrics: list[Metric]
) -> Impact:
    """The reference's rows come first, and the chunk's from `start`."""
    both, in_chunk = _with_outputs(features, outcomes), np.arange(len(features)) >= start
    reference, chunk = both.take(~in_chunk), both.take(in_chunk)
    likeness, rare = _likeness(features[:start], features[start:])
    covered = 1.0
    if rare.mean() > UNCOVERED:
        covered = 1 - float(rare.mean())
        if covered < LEAST_COVERED:
            return Impact({}, covered)
        reference, likeness = reference.take(~rare), np.where(likeness > RARITY, 0, likeness)
    like_reference = chunk.outcomes._replace(
        weight=chunk.outcomes.weight * likeness.clip(0, RARITY)
    )
    if not like_reference.weight.any():
        return Impact({}, 0.0)
    held_out, transferred = _truths(chunk._replace(outcomes=like_reference), reference, task)
    found = {}
    for metric in metrics:
        new, old = transferred.derive(metric, reference.outcomes), metric.derive(reference.outcomes)
        # The internal model's own error shows on the chunk's rows that it did not see.
        real, modelled = metric.derive(like_reference), held_out.derive(metric, like_reference)
        if new and old and real and modelled:
            found[metric.name] = Estimate(
                new.value - old.value + real.value - modelled.value,
                _error(new.influence - old.influence, real.influence - modelled.influence),
                min(real.support, old.support),
            )
    return Impact(found, covered)


def _error(reference: Floats, chunk: Floats) -> float:
    """The standard error that the labels' own noise gives, from its influence on each side."""
    squares = np.square(np.concatenate([reference, chunk]))
    own = squares[: len(reference)].sum()
    # A chunk that happens to have no outliers is no more certain than one that has some.
    variance = max(squares.sum(), own * (1 + len(reference) / len(chunk) / 2))
    # Where a few rows make up the variance, it is itself uncertain: widen it as Student's t would.
    return math.sqrt(variance) * (1 + 4 / max(effective_rows(squares), 1))


def _likeness(reference: Floats, chunk: Floats) -> tuple[Floats, Mask]:
    """Return weights that make the chunk's inputs look like the reference's, and the rare rows."""
    inputs, start = np.concatenate([reference, chunk]), len(reference)
    ours = subsample(np.arange(start, len(inputs)), MOST_LIKENESS_ROWS)
    theirs = subsample(np.arange(start), 2 * len(ours))
    is_reference, used = np.arange(len(inputs)) < start, np.zeros(len(inputs), bool)
    used[ours] = used[theirs] = True
    chance = np.empty(len(inputs))
    chance[used], chance[~used] = fit_predict(
        inputs[used], is_reference[used].astype(float), inputs[~used], is_binary=True
    )
    odds = chance / np.maximum(1 - chance, 1e-9) * len(ours) / len(theirs)
    return odds[start:], odds[:start] > RARITY


def _truths(
    chunk: Sample, reference: Sample, task: Task | None
) -> tuple[FractionalLabels, FractionalLabels]:
    """Learn the chunk's concept. Return its labels for the chunk's rows and the reference's."""
    label, weight = chunk.outcomes.label, chunk.outcomes.weight
    if task == "binary":
        own, other = fit_predict(chunk.inputs, label, reference.inputs, is_binary=True)
        return FractionalLabels.binary(own), FractionalLabels.binary(other)
    predicted, predicted_there = (np.asarray(s.outcomes.prediction) for s in (chunk, reference))
    if task == "regression":
        own, other = fit_predict(chunk.inputs, label - predicted, reference.inputs, is_binary=False)
        noise = label - predicted - own
        return (
            FractionalLabels.drawn(predicted + own + _draws(noise, weight, len(own))),
            FractionalLabels.drawn(predicted_there + other + _draws(noise, weight, len(other))),
        )
    # One model, of whether the prediction is right, serves any number of classes.
    right = label == predicted
    own, other = fit_predict(chunk.inputs, right * 1.0, reference.inputs, is_binary=True)

    def truth(guesses: Floats, chance: Floats) -> FractionalLabels:
        wrong = np.tile(guesses, (DRAWS, 1))
        for guess in np.unique(predicted[~right]):
            confused, rows = ~right & (predicted == guess), guesses == guess
            wrong[:, rows] = _draws(label[confused], weight[confused], int(rows.sum()))
        chances = np.tile((1 - chance) / len(wrong), (len(wrong), 1))
        return FractionalLabels(np.vstack([guesses, wrong]), np.vstack([chance, chances]))

    return truth(predicted, own), truth(predicted_there, other)


def _draws(values: Floats, weights: Floats, rows: int) -> Floats:
    order = np.argsort(values, kind="stable")
    below = weights[order].cumsum()
    drawn: Floats = values[order][below[:-1].searchsorted(quantiles(rows) * below[-1])]
    return drawn
