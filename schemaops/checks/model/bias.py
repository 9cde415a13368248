"""Are the predictions right on average, and do the scores mean what they say?"""

import math
from typing import Any

import numpy as np

from schemaops.checks.model.chunks import Chunk, span
from schemaops.checks.model.metrics import Outcomes, figure
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z
from schemaops.stats.calibration import Miscalibration, miscalibration
from schemaops.stats.estimate import Derived, Estimate
from schemaops.text import quote


def check_bias(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    """Measure the whole snapshot and each chunk. Only serving snapshots have chunks to judge."""
    model, z = scored.roles.model, critical_z(2 * len(chunks) + 2)
    biased: dict[int | None, tuple[float, float]] = {}
    miscalibrated: dict[int | None, float] = {}
    usual = _usual_bias(scored, reference)
    for number, outcomes in [
        (None, scored.outcomes),
        *((chunk.number, scored.outcomes.take(chunk.rows)) for chunk in chunks),
    ]:
        outcomes = outcomes.take(outcomes.judgeable())
        if outcomes.rows < LEAST_SUPPORT or not outcomes.weight.any():
            continue
        if bias := _bias(outcomes, model.task):
            _measured(
                scored, "prediction-bias", bias.value, chunk=number, interval=bias.interval(False)
            )
            unit = 1 if scored.roles.classifies else outcomes.label.std()
            size = abs(bias.value) / unit if unit else 0
            is_usual = usual and abs(bias.value - usual.value) <= max(
                model.max_bias, z * math.hypot(bias.error, usual.error)
            )
            if size > model.max_bias and abs(bias.value) > z * bias.error and not is_usual:
                biased[number] = float(size), bias.value
        if found := _miscalibration(outcomes):
            _measured(scored, "calibration-error", found.error, chunk=number)
            beyond = found.error - found.noise
            if beyond > max(model.max_calibration_error, z * found.noise_deviation):
                miscalibrated[number] = found.error
    if biased and chunks:
        size, value = max(biased.values())
        output = "score" if scored.outcomes.scores_are_chances else "prediction"
        scored.report(
            "prediction-bias",
            "warning",
            f"The mean {output} is {'up to ' if len(biased) > 1 else ''}{figure(abs(value))} "
            f"{'above' if value > 0 else 'below'} the mean label in {_where(scored, [*biased])}.",
            None,
            hint="Retrain or recalibrate, and check that the labels are complete.",
            at=("model", "max_bias"),
            size=size,
        )
    # Biased scores are miscalibrated too, and one cause is one finding.
    elif miscalibrated and chunks:
        size = max(miscalibrated.values())
        scored.report(
            "miscalibrated-scores",
            "warning",
            f"The calibration error is {'up to ' if len(miscalibrated) > 1 else ''}{figure(size)} "
            f"in {_where(scored, [*miscalibrated])}: scores miss the rates that they promise.",
            None,
            hint="Recalibrate, or raise `max_calibration_error` if the scores are only ranked.",
            at=("model", "max_calibration_error"),
            size=size,
        )


def _measured(scored: Scored, name: str, value: float, **fields: Any) -> None:
    columns = [*filter(None, [scored.roles.label])]
    scored.dataset.measured(name, value, scored.snapshot, columns, **fields)


def _where(scored: Scored, parts: list[int | None]) -> str:
    name = quote(scored.snapshot.name)
    return name if None in parts else f"{span([*filter(None, parts)])} of {name}"


def _bias(outcomes: Outcomes, task: str | None) -> Estimate | None:
    output = outcomes.score if outcomes.scores_are_chances else outcomes.prediction
    if output is None or task == "multiclass":
        return None
    return Derived.mean(output - outcomes.label, outcomes.weight).estimate()


def _usual_bias(scored: Scored, reference: Scored | None) -> Estimate | None:
    """Sound yes-or-no predictions name the rarer class too seldom, so only a change is news."""
    if reference is None or not scored.roles.classifies or scored.outcomes.scores_are_chances:
        return None
    known = reference.outcomes.take(reference.outcomes.judgeable())
    if known.rows < LEAST_SUPPORT or not known.weight.any():
        return None
    return _bias(known._replace(scores_are_chances=False), scored.roles.model.task)


def _miscalibration(outcomes: Outcomes) -> Miscalibration | None:
    score = outcomes.score
    if score is None or not outcomes.scores_are_chances:
        return None
    if score.ndim == 1:
        return miscalibration(score, outcomes.label, outcomes.weight)
    right = (score.argmax(1) == outcomes.label).astype(np.float64)
    return miscalibration(score.max(1), right, outcomes.weight)
