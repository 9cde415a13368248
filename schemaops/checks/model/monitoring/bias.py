"""Check prediction bias (the mean prediction less the mean label) and calibration."""

import math

from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import Outcomes
from schemaops.checks.model.monitoring.chunks import Chunk, chunk_ranges
from schemaops.core.text import figure, quote
from schemaops.engine.stats.calibration import calibration_error
from schemaops.engine.stats.estimate import Estimate, Linearised

# By chunk number, with None for the whole snapshot.
_Values = dict[int | None, float]


def check_bias(evaluation: Evaluation, chunks: list[Chunk], reference: Evaluation | None) -> None:
    """Measure prediction bias and calibration error, and report them for serving snapshots."""
    model, z = evaluation.model, critical_z(2 * (len(chunks) + 1))
    are_probabilities = evaluation.outcomes.scores_are_probabilities
    baselines = [Estimate(0, 0, 0)]
    if reference and model.task == "binary" and not are_probabilities:
        # Even good hard predictions under-predict the rare class, so compare with the reference.
        known = reference.outcomes.complete()._replace(scores_are_probabilities=False)
        baselines += filter(None, [_bias(known)])
    biases: _Values = {}
    sizes, errors = biases.copy(), biases.copy()
    parts = ((chunk.number, evaluation.outcomes.take(chunk.rows)) for chunk in chunks)
    for number, part in ((None, evaluation.outcomes), *parts):
        outcomes = part.complete()
        if outcomes.rows < MIN_SUPPORT or not outcomes.weight.any():
            continue
        if model.task != "multiclass" and (bias := _bias(outcomes)):
            interval = bias.interval(is_share=False)
            evaluation.measured("prediction-bias", bias.value, chunk=number, interval=interval)
            unit = 1 if evaluation.roles.classifies else float(outcomes.label.std()) or math.inf
            if all(_differs(bias, other, model.max_bias * unit, z) for other in baselines):
                biases[number], sizes[number] = bias.value, abs(bias.value) / unit
        if are_probabilities and outcomes.score is not None:
            error, expected, noise = calibration_error(
                outcomes.score, outcomes.label, outcomes.weight
            )
            evaluation.measured("calibration-error", error, chunk=number)
            if error - expected > max(model.max_calibration_error, z * noise):
                errors[number] = error
    # Biased scores are miscalibrated too, and one cause is one finding.
    if chunks and biases:
        worst = max(sizes, key=sizes.__getitem__)
        evaluation.report(
            "prediction-bias",
            "warning",
            f"The mean {'score' if are_probabilities else 'prediction'} is "
            f"{'up to ' if len(biases) > 1 else ''}{figure(abs(biases[worst]))} "
            f"{'above' if biases[worst] > 0 else 'below'} the mean label in "
            f"{_where(evaluation, biases)}.",
            hint="Retrain or recalibrate, and check that the labels are complete.",
            at=("model", "max_bias"),
            size=sizes[worst],
        )
    elif chunks and errors:
        size = max(errors.values())
        evaluation.report(
            "miscalibrated-scores",
            "warning",
            f"The calibration error is {'up to ' if len(errors) > 1 else ''}{figure(size)} "
            f"in {_where(evaluation, errors)}: the scores do not match the observed rates.",
            hint="Recalibrate, or raise `max_calibration_error` if the scores are only ranked.",
            at=("model", "max_calibration_error"),
            size=size,
        )


def _bias(outcomes: Outcomes) -> Estimate | None:
    output = outcomes.score if outcomes.scores_are_probabilities else outcomes.prediction
    if output is None or outcomes.rows < MIN_SUPPORT or not outcomes.weight.any():
        return None
    return Linearised.mean(output - outcomes.label, outcomes.weight).estimate()


def _differs(bias: Estimate, other: Estimate, floor: float, z: float) -> bool:
    return abs(bias.value - other.value) > max(floor, z * math.hypot(bias.error, other.error))


def _where(evaluation: Evaluation, values: _Values) -> str:
    name = quote(evaluation.snapshot.name)
    return name if None in values else f"{chunk_ranges([*filter(None, values)])} of {name}"
