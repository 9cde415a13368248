"""Has the relation between inputs and label changed, and what does that cost?"""

import hashlib
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schemaops.checks.context import Dataset
from schemaops.checks.model.chunks import Chunk, describe, span
from schemaops.checks.model.features import feature_matrix
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.outcomes import Outcomes
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z, subsample
from schemaops.core.errors import UnanswerableError
from schemaops.core.text import figure, percent, quote
from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.estimate import Estimate
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC

LEAST_ROWS = 100
MOST_REFERENCE_ROWS = 30_000
MOST_CHUNK_ROWS = 15_000
# Dates are left out: they would tell any two periods apart, and so make every chunk uncovered.
_INPUT_TYPES = (*NUMERIC, "boolean", "string")
_MISSING_EXTRA = (
    "Concept drift needs scikit-learn: install it, add "
    '`additional_dependencies: [".[model]"]` to the hook, or set `concept_drift: false`.'
)
_Impacts = dict[Metric, list[tuple[Chunk, Estimate]]]


class _Drift(NamedTuple):
    size: float
    metric: Metric
    chunk: Chunk
    change: float


async def check_concept(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    judgeable = scored.outcomes.judgeable()
    if not judgeable.any():
        return
    not_checked = f"Concept drift in {quote(scored.snapshot.name)} was not checked"
    if reference is None or reference.outcomes.judgeable().sum() < LEAST_ROWS:
        needed = f"a test snapshot with {LEAST_ROWS} rows that have labels and predictions"
        scored.skipped(f"{not_checked}: it needs {needed}.")
        return
    if small := [chunk.number for chunk in chunks if judgeable[chunk.rows].sum() < LEAST_ROWS]:
        scored.skipped(f"{not_checked} in {span(small)}: a chunk needs {LEAST_ROWS} labelled rows.")
    chunks = [chunk for chunk in chunks if chunk.number not in small]
    metrics = [
        metric
        for metric in scored.roles.watched
        if not metric.is_tracked and metric.of(reference.outcomes) and metric.of(scored.outcomes)
    ]
    if not chunks or not metrics:
        return
    if not (names := await _shared_features(scored, reference)):
        scored.skipped(f"{not_checked}: it shares no feature with the test snapshot.")
        return
    if not find_spec("sklearn"):
        if _was_asked_for(scored.dataset):
            raise scored.dataset.file.error(_MISSING_EXTRA, "model", "concept_drift")
        scored.dataset.skipped(_MISSING_EXTRA, check="model")
        return
    impacts, covered = await _estimate(scored, reference, chunks, names, metrics)
    _report(scored, reference, impacts)
    _tell_of_coverage(scored, {number: share for number, share in covered.items() if share < 1})


def _was_asked_for(dataset: Dataset) -> bool:
    """It is on by default, so only the schema's text tells whether somebody chose it."""
    written = dataset.file.document.root.child("model")
    return bool(written and any(map(written.child, ("concept_drift", "min_impact"))))


async def _shared_features(scored: Scored, reference: Scored) -> list[str]:
    schema, model = scored.dataset.schema, scored.roles.model
    layouts = await gather(*(side.snapshot.table.layout() for side in (reference, scored)))
    return [
        name
        for name in schema.with_role("feature")
        if schema.columns[name].type in _INPUT_TYPES
        and name not in (*model.track, model.version_column)
        and all(name in layout.columns for layout in layouts)
    ]


async def _estimate(
    scored: Scored, reference: Scored, chunks: list[Chunk], names: list[str], metrics: list[Metric]
) -> tuple[_Impacts, dict[int, float]]:
    """Return the impacts, and the share of the reference that each chunk covers."""
    known = subsample(np.flatnonzero(reference.outcomes.judgeable()), MOST_REFERENCE_ROWS)
    judgeable = scored.outcomes.judgeable()
    chosen = [subsample(chunk.rows[judgeable[chunk.rows]], MOST_CHUNK_ROWS) for chunk in chunks]
    old, new = await gather(
        reference.fetch(known, names), scored.fetch(np.concatenate(chosen), names)
    )
    before = reference.outcomes.take(known)
    impacts: _Impacts = {metric: [] for metric in metrics}
    covered = {}
    for chunk, rows in zip(chunks, chosen, strict=True):
        own, new = new.slice(0, len(rows)), new.slice(len(rows))
        features = feature_matrix(pa.concat_tables([old, own]))
        outcomes = before.followed_by(scored.outcomes.take(rows))
        found, covered[chunk.number] = _cached_impact(
            scored, chunk, features, outcomes, len(old), metrics
        )
        for name, estimate in found.items():
            impacts[Metric.named(name)].append((chunk, estimate))
    return impacts, covered


def _cached_impact(
    scored: Scored,
    chunk: Chunk,
    features: Floats,
    outcomes: Outcomes,
    start: int,
    metrics: list[Metric],
) -> tuple[dict[str, Estimate], float]:
    """Remembered by its numbers, so that a new day or an edited limit does not repeat the fits."""
    task = scored.roles.model.task

    def compute(_: object = None) -> tuple[dict[str, Estimate], float]:
        # These import scikit-learn, which is optional and slow to load.
        from schemaops.checks.model.impact import concept_impact
        from schemaops.checks.model.learner import repeatably

        with repeatably():
            return concept_impact(features, outcomes, start, task, metrics)

    try:
        inputs = scored.dataset.inputs
    except UnanswerableError:
        return compute()
    digest = hashlib.sha256(repr((task, metrics, start, features.shape)).encode())
    for part in (features, *outcomes):
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    key = f"concept {scored.dataset.file.path} {scored.snapshot.name} {chunk.number}"
    return inputs.remembered(key, tuple[dict[str, Estimate], float], compute, digest.hexdigest())


def _report(scored: Scored, reference: Scored, series: _Impacts) -> None:
    """Record every impact, and give one finding: for the metric that moves most."""
    z = critical_z(2 * sum(map(len, series.values())))
    drifted = []
    for metric, impacts in series.items():
        usual = metric.of(reference.outcomes)
        for chunk, impact in impacts:
            is_real = impact.support >= LEAST_SUPPORT and abs(impact.value) > z * impact.error
            change = impact.value if is_real else impact.shrunk()
            scored.dataset.measured(
                f"concept-impact.{metric.name}",
                change,
                scored.snapshot,
                scored.roles.columns_of(metric),
                chunk=chunk.number,
                interval=impact.interval(is_share=False),
            )
            size = metric.size_of(abs(change), usual.value if usual else 0)
            if is_real and size >= scored.roles.model.min_impact:
                drifted.append(_Drift(size, metric, chunk, change))
    if not drifted:
        return
    size, metric, worst, change = max(drifted, key=lambda drift: drift.size)
    numbers = sorted({drift.chunk.number for drift in drifted})
    most = f", in {describe(scored, worst)}" if len(numbers) > 1 else ""
    scored.report(
        "concept-drift",
        "warning",
        f"The label follows the inputs differently in {span(numbers)} of "
        f"{quote(scored.snapshot.name)} than in {quote(reference.snapshot.name)}. That alone "
        f"{'raises' if change > 0 else 'lowers'} {quote(metric.name)} by "
        f"{'up to ' if most else ''}{figure(abs(change))}{most}.",
        metric,
        hint="Check whether labelling changed. If it did not, retrain on recent rows.",
        size=size,
        subject=None,
    )


def _tell_of_coverage(scored: Scored, covered: dict[int, float]) -> None:
    if covered:
        least = min(covered.values())
        scored.report(
            "uncovered-inputs",
            "note",
            f"In {span([*covered])} of {quote(scored.snapshot.name)}, up to {percent(1 - least)} "
            "of the test snapshot's inputs are rare or absent. The impact of concept drift is "
            "estimated for the rest, if enough remain.",
            None,
            hint="The skew check says which inputs moved. A newer test snapshot would be covered.",
            size=1 - least,
        )
