"""Each metric over a whole snapshot, held to its limits."""

import numpy as np

from schemaops.checks.model.limits import hold
from schemaops.checks.model.metrics import Metric, Outcomes, estimates, figure
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored
from schemaops.privacy import to_cell
from schemaops.schema.model import MetricBounds
from schemaops.stats.estimate import Z_95, Derived
from schemaops.text import counted, percent, quote

MOST_CONFUSED_CLASSES = 50
# A majority this large makes accuracy a poor guide.
IMBALANCE = 0.6


def limits_in(scored: Scored, metric: Metric) -> MetricBounds:
    bounds, snapshot = scored.roles.bounds_of(metric), scored.snapshot
    where = bounds.snapshots or ("test", "serving")
    schema = scored.dataset.schema
    names = [*schema.snapshots, *scored.dataset.snapshots]
    if not bounds.snapshots and {*map(schema.kind_of, names)} == {"training"}:
        return bounds
    return bounds if snapshot.name in where or snapshot.kind in where else MetricBounds()


def check_overall(scored: Scored, earlier: Outcomes | None) -> set[Metric]:
    """Return the metrics that were held to a limit."""
    found = estimates(scored.roles.every_metric, scored.outcomes)
    for metric, estimate in found.items():
        bounds = limits_in(scored, metric)
        before = metric.of(earlier) if earlier and bounds.needs_base else None
        hold(
            scored.dataset,
            "metric-out-of-bounds",
            scored.measurement(metric, estimate, before=before.value if before else None),
            bounds,
            scored.roles.keys_of(metric),
            what=f"{quote(metric.name)} on {quote(scored.snapshot.name)}",
            hint="Improve the model or, if this level is acceptable, change the limit.",
            snapshot=scored.snapshot,
            columns=scored.roles.columns_of(metric),
        )
    _tell_of_gaps(scored, [m for m in scored.roles.watched if m not in found])
    return {metric for metric in found if limits_in(scored, metric).is_set}


def _tell_of_gaps(scored: Scored, undefined: list[Metric]) -> None:
    outcomes, name = scored.outcomes, quote(scored.snapshot.name)
    labelled = np.isfinite(outcomes.label)
    if left_out := int((labelled & ~outcomes.answered()).sum()):
        scored.skipped(
            f"Metrics on {name} leave out {counted(left_out, 'labelled row')} with no usable "
            "prediction, score or weight."
        )
    for metric in undefined:
        if labelled.any() or limits_in(scored, metric).is_set:
            why = why_undefined(metric, outcomes)
            scored.skipped(f"{quote(metric.name)} was not measured on {name}: {why}.")


def why_undefined(metric: Metric, outcomes: Outcomes) -> str:
    if metric.is_tracked:
        return "the column has no values"
    if not np.isfinite(outcomes.label).any():
        return "there are no labels"
    if metric.uses_scores and outcomes.score is None:
        return "it needs scores"
    if metric.name == "log_loss" and not outcomes.scores_are_chances:
        return "the scores are not between 0 and 1"
    if outcomes.prediction is None and not metric.uses_scores:
        return "it needs predictions, or scores and a `threshold`"
    return "it is not defined for these rows"


def check_classes(scored: Scored, classes: list[object]) -> None:
    """Record the confusion matrix, and see whether accuracy means anything."""
    outcomes = scored.outcomes.take(scored.outcomes.judgeable())
    if outcomes.prediction is None or not outcomes.weight.any() or not scored.roles.label:
        return
    label, size = scored.roles.label, len(classes)
    actual, predicted = outcomes.label.astype(np.int64), outcomes.prediction.astype(np.int64)
    rows = np.maximum(*(np.bincount(side, minlength=size) for side in (actual, predicted)))
    counts = {value: int(n) for value, n in zip(classes, rows, strict=True) if n}
    shown = scored.dataset.shown(label, counts, scored.snapshot)
    if size <= MOST_CONFUSED_CLASSES and not scored.hides_labels:
        cells = np.bincount(actual * size + predicted, outcomes.weight, size * size)
        for (row, column), weight in np.ndenumerate(cells.reshape(size, size)):
            pair = {"actual": classes[row], "predicted": classes[column]}
            if all(value is not None and value in shown for value in pair.values()):
                cell = {side: to_cell(value) for side, value in pair.items()}
                scored.dataset.measured(
                    "confusion", float(weight), scored.snapshot, [label], slice=cell
                )

    shares = np.bincount(actual, outcomes.weight) / outcomes.weight.sum()
    majority = int(shares.argmax())
    share = float(shares[majority])
    right = (actual == predicted).astype(float)
    gain = Derived.mean(right - (actual == majority), outcomes.weight).estimate()
    is_imbalanced = 1 > share >= min(IMBALANCE, 2 / np.count_nonzero(shares))
    if is_imbalanced and gain.support >= LEAST_SUPPORT and gain.value <= Z_95 * gain.error:
        guess = quote(classes[majority]) if classes[majority] in shown else "the commonest class"
        scored.report(
            "misleading-accuracy",
            "warning" if Metric("accuracy") in scored.roles.watched else "note",
            f"Accuracy on {quote(scored.snapshot.name)} is {figure(share + gain.value)}, no better "
            f"than always guessing {guess}, which is {percent(share)} of the labels.",
            None,
            hint="Judge the model by recall, F1 or PR AUC, and put the limits on those.",
        )
