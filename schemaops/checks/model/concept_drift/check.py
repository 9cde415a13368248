"""Estimate the impact of concept drift on each chunk of a serving snapshot, and report it."""

import hashlib
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from schemaops.checks.model.concept_drift.features import feature_matrix
from schemaops.checks.model.evaluation import MIN_SUPPORT, Evaluation, critical_z
from schemaops.checks.model.metrics.definitions import Metric, Outcomes
from schemaops.checks.model.monitoring.chunks import Chunk, chunk_ranges, describe_chunk
from schemaops.core.errors import UnanswerableError
from schemaops.core.text import figure, percent, quote
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Estimate
from schemaops.engine.stats.hashing import subsample
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC

MIN_ROWS = 100
MAX_REFERENCE_ROWS, MAX_CHUNK_ROWS = 30_000, 15_000
# Dates are left out: they separate any two periods, so no chunk would overlap the reference.
_INPUT_TYPES = (*NUMERIC, "boolean", "string")
_MISSING_EXTRA = (
    "Concept drift needs scikit-learn: install it, add "
    '`additional_dependencies: [".[model]"]` to the hook, or set `concept_drift: false`.'
)
# The impact by metric, and the share of the reference's rows that a chunk's inputs cover.
_Impact = tuple[dict[str, Estimate], float]


async def check_concept_drift(
    evaluation: Evaluation, chunks: list[Chunk], reference: Evaluation | None
) -> None:
    dataset, complete = evaluation.dataset, evaluation.outcomes.is_complete()
    if not complete.any():
        return
    unchecked = f"Concept drift in {quote(evaluation.snapshot.name)} was not checked"
    if reference is None or reference.outcomes.is_complete().sum() < MIN_ROWS:
        needed = f"a test snapshot with {MIN_ROWS} rows that have labels and predictions"
        evaluation.skipped(f"{unchecked}: it needs {needed}.")
        return
    if small := [chunk.number for chunk in chunks if complete[chunk.rows].sum() < MIN_ROWS]:
        needed = f"a chunk needs {MIN_ROWS} labelled rows"
        evaluation.skipped(f"{unchecked} in {chunk_ranges(small)}: {needed}.")
    chunks = [chunk for chunk in chunks if chunk.number not in small]
    metrics = [m for m in evaluation.roles.monitored if not m.is_tracked]
    metrics = [
        m for m in metrics if m.estimate(reference.outcomes) and m.estimate(evaluation.outcomes)
    ]
    if not chunks or not metrics:
        return
    ours, theirs = await evaluation.inputs("feature"), await reference.inputs("feature")
    names = [n for n in ours if n in theirs and dataset.schema.columns[n].type in _INPUT_TYPES]
    if not names:
        evaluation.skipped(f"{unchecked}: it shares no feature with the test snapshot.")
        return
    if not find_spec("sklearn"):
        # The check is on by default, so only the schema's text tells whether somebody chose it.
        written = dataset.file.document.root.child("model")
        if written and any(map(written.child, ("concept_drift", "min_impact"))):
            dataset.failed(dataset.file.error(_MISSING_EXTRA, "model", "concept_drift"))
        else:
            dataset.skipped(_MISSING_EXTRA, check="model")
        return
    known = subsample(np.flatnonzero(reference.outcomes.is_complete()), MAX_REFERENCE_ROWS)
    chosen = [subsample(chunk.rows[complete[chunk.rows]], MAX_CHUNK_ROWS) for chunk in chunks]
    old, *new = await gather(
        reference.fetch(known, names), *(evaluation.fetch(rows, names) for rows in chosen)
    )
    before, impacts = reference.outcomes.take(known), []
    for chunk, rows, table in zip(chunks, chosen, new, strict=True):
        features = feature_matrix(pa.concat_tables([old, table]))
        outcomes = before.concatenate(evaluation.outcomes.take(rows))
        impacts.append((chunk, _impact(evaluation, chunk, features, outcomes, len(old), metrics)))
    _report_drift(evaluation, reference, metrics, impacts)
    if uncovered := {chunk.number: 1 - share for chunk, (_, share) in impacts if share < 1}:
        size = max(uncovered.values())
        evaluation.report(
            "uncovered-inputs",
            "note",
            f"In {chunk_ranges([*uncovered])} of {quote(evaluation.snapshot.name)}, up to "
            f"{percent(size)} of the test snapshot's inputs are rare or absent. The impact of "
            "concept drift is estimated for the rest, if enough remain.",
            hint="The skew check says which inputs moved. A newer test snapshot would be covered.",
            size=size,
        )


def _impact(
    evaluation: Evaluation,
    chunk: Chunk,
    features: Floats,
    outcomes: Outcomes,
    start: int,
    metrics: list[Metric],
) -> _Impact:
    """Return one chunk's concept drift impact, cached by its data to avoid refitting."""
    task = evaluation.model.task

    def compute(_: object = None) -> _Impact:
        # This imports scikit-learn, which is optional and slow to load.
        from schemaops.checks.model.concept_drift.impact import concept_impact

        return concept_impact(features, outcomes, start, task, metrics)

    try:
        inputs = evaluation.dataset.inputs
    except UnanswerableError:
        return compute()
    digest = hashlib.sha256(repr((task, metrics, start, features.shape)).encode())
    for part in (features, *outcomes):
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    key = f"concept {evaluation.dataset.file.path} {evaluation.snapshot.name} {chunk.number}"
    return inputs.remembered(key, tuple[dict[str, Estimate], float], compute, digest.hexdigest())


def _report_drift(
    evaluation: Evaluation,
    reference: Evaluation,
    metrics: list[Metric],
    impacts: list[tuple[Chunk, _Impact]],
) -> None:
    """Record the drift's impact on every metric, and report the metric that changes most."""
    z = critical_z(2 * sum(len(found) for _, (found, _) in impacts))
    drifts = []
    for metric in metrics:
        usual = metric.estimate(reference.outcomes)
        for chunk, (found, _) in impacts:
            if not (impact := found.get(metric.name)):
                continue
            is_significant = impact.support >= MIN_SUPPORT and abs(impact.value) > z * impact.error
            change = impact.value if is_significant else impact.shrunk()
            name, interval = f"concept-impact.{metric.name}", impact.interval(is_share=False)
            evaluation.measured(name, change, chunk=chunk.number, interval=interval)
            size = metric.effect_size(abs(change), usual.value if usual else 0)
            if is_significant and size >= evaluation.model.min_impact:
                drifts.append((size, metric, chunk, change))
    if not drifts:
        return
    size, metric, worst, change = max(drifts, key=lambda drift: drift[0])
    numbers = sorted({chunk.number for _, _, chunk, _ in drifts})
    peak = f", in {describe_chunk(evaluation, worst)}" if len(numbers) > 1 else ""
    evaluation.report(
        "concept-drift",
        "warning",
        f"The label follows the inputs differently in {chunk_ranges(numbers)} of "
        f"{quote(evaluation.snapshot.name)} than in {quote(reference.snapshot.name)}. That alone "
        f"{'raises' if change > 0 else 'lowers'} {quote(metric.name)} by "
        f"{'up to ' if peak else ''}{figure(abs(change))}{peak}.",
        metric,
        hint="Check whether labelling changed. If it did not, retrain on recent rows.",
        size=size,
        subject=None,
    )
