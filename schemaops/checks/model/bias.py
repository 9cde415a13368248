"""Are the predictions right on average, and do the scores mean what they say?"""

import math
from typing import NamedTuple

import numpy as np

from schemaops.checks.model.chunks import Chunk, span
from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z
from schemaops.core.text import figure, quote
from schemaops.engine.stats.calibration import Miscalibration, miscalibration
from schemaops.engine.stats.estimate import Derived, Estimate


class _Fault(NamedTuple):
    size: float
    value: float
    # None for the whole snapshot.
    chunk: int | None


def check_bias(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    """Measure the whole snapshot and each chunk. Only serving snapshots have chunks to judge."""
    model, z = scored.roles.model, critical_z(2 * (len(chunks) + 1))
    usual = _usual_bias(scored, reference)
    biased, miscalibrated = [], []
    for chunk in (None, *chunks):
        number = chunk.number if chunk else None
        outcomes = _judgeable(scored.outcomes.take(chunk.rows) if chunk else scored.outcomes)
        if outcomes is None:
            continue
        if model.task != "multiclass" and (bias := _bias(outcomes)):
            interval = bias.interval(is_share=False)
            scored.measured("prediction-bias", bias.value, chunk=number, interval=interval)
            unit = 1 if scored.roles.classifies else float(outcomes.label.std())
            size = abs(bias.value) / unit if unit else 0
            is_real = size > model.max_bias and abs(bias.value) > z * bias.error
            if is_real and (usual is None or _differs(bias, usual, model.max_bias, z)):
                biased.append(_Fault(size, bias.value, number))
        if found := _miscalibration(outcomes):
            scored.measured("calibration-error", found.error, chunk=number)
            beyond_noise = found.error - found.noise
            if beyond_noise > max(model.max_calibration_error, z * found.noise_deviation):
                miscalibrated.append(_Fault(found.error, found.error, number))
    # Biased scores are miscalibrated too, and one cause is one finding.
    if chunks and biased:
        _report_bias(scored, biased)
    elif chunks and miscalibrated:
        _report_miscalibration(scored, miscalibrated)


def _judgeable(outcomes: Outcomes) -> Outcomes | None:
    """Return the rows that have a label and every output, if there are enough."""
    outcomes = outcomes.take(outcomes.judgeable())
    return outcomes if outcomes.rows >= LEAST_SUPPORT and outcomes.weight.any() else None


def _bias(outcomes: Outcomes) -> Estimate | None:
    output = outcomes.score if outcomes.scores_are_probabilities else outcomes.prediction
    if output is None:
        return None
    return Derived.mean(output - outcomes.label, outcomes.weight).estimate()


def _usual_bias(scored: Scored, reference: Scored | None) -> Estimate | None:
    """Sound yes-or-no predictions name the rarer class too seldom, so only a change is news."""
    if scored.roles.model.task != "binary" or scored.outcomes.scores_are_probabilities:
        return None
    known = _judgeable(reference.outcomes) if reference else None
    return _bias(known._replace(scores_are_probabilities=False)) if known else None


def _differs(bias: Estimate, usual: Estimate, least: float, z: float) -> bool:
    return abs(bias.value - usual.value) > max(least, z * math.hypot(bias.error, usual.error))


def _miscalibration(outcomes: Outcomes) -> Miscalibration | None:
    score = outcomes.score
    if score is None or not outcomes.scores_are_probabilities:
        return None
    if score.ndim == 1:
        return miscalibration(score, outcomes.label, outcomes.weight)
    is_right = (score.argmax(1) == outcomes.label).astype(np.float64)
    return miscalibration(score.max(1), is_right, outcomes.weight)


def _report_bias(scored: Scored, faults: list[_Fault]) -> None:
    worst = max(faults, key=lambda fault: fault.size)
    output = "score" if scored.outcomes.scores_are_probabilities else "prediction"
    scored.report(
        "prediction-bias",
        "warning",
        f"The mean {output} is {'up to ' if len(faults) > 1 else ''}{figure(abs(worst.value))} "
        f"{'above' if worst.value > 0 else 'below'} the mean label in {_where(scored, faults)}.",
        None,
        hint="Retrain or recalibrate, and check that the labels are complete.",
        at=("model", "max_bias"),
        size=worst.size,
    )


def _report_miscalibration(scored: Scored, faults: list[_Fault]) -> None:
    size = max(fault.size for fault in faults)
    scored.report(
        "miscalibrated-scores",
        "warning",
        f"The calibration error is {'up to ' if len(faults) > 1 else ''}{figure(size)} "
        f"in {_where(scored, faults)}: scores miss the rates that they promise.",
        None,
        hint="Recalibrate, or raise `max_calibration_error` if the scores are only ranked.",
        at=("model", "max_calibration_error"),
        size=size,
    )


def _where(scored: Scored, faults: list[_Fault]) -> str:
    name, numbers = quote(scored.snapshot.name), [fault.chunk for fault in faults]
    return name if None in numbers else f"{span([*filter(None, numbers)])} of {name}"
