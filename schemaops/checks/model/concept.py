"""Has the relation between inputs and label changed, and what does that cost?"""

from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from schemaops.checks.model.chunks import Chunk, describe, span
from schemaops.checks.model.features import matrix
from schemaops.checks.model.metrics import Metric, figure
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z, thinned
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC
from schemaops.stats.estimate import Estimate
from schemaops.text import percent, quote

LEAST_ROWS = 100
MOST_REFERENCE_ROWS = 30_000
MOST_CHUNK_ROWS = 15_000
# Dates are left out: they would tell any two periods apart, and so make every chunk uncovered.
_INPUT_TYPES = (*NUMERIC, "boolean", "string")
_MISSING_EXTRA = (
    "Concept drift needs scikit-learn. Run `pip install scikit-learn` or, for the pre-commit hook, "
    'add `additional_dependencies: [".[model]"]` to its entry. To go without, set '
    "`concept_drift: false` under `model`."
)


_Impacts = dict[Metric, list[tuple[Chunk, Estimate]]]


async def check_concept(scored: Scored, chunks: list[Chunk], reference: Scored | None) -> None:
    judgeable = scored.outcomes.judgeable()
    if not judgeable.any():
        return
    not_checked = f"Concept drift in {quote(scored.snapshot.name)} was not checked"
    if reference is None or reference.outcomes.judgeable().sum() < LEAST_ROWS:
        needed = f"a test snapshot with {LEAST_ROWS} rows that have labels and predictions"
        scored.skipped(f"{not_checked}: it needs {needed}.")
        return
    chunks = [Chunk(c.number, thinned(c.rows[judgeable[c.rows]], MOST_CHUNK_ROWS)) for c in chunks]
    if small := [chunk.number for chunk in chunks if len(chunk.rows) < LEAST_ROWS]:
        scored.skipped(f"{not_checked} in {span(small)}: a chunk needs {LEAST_ROWS} labelled rows.")
    chunks = [chunk for chunk in chunks if chunk.number not in small]
    shared = [reference.outcomes, scored.outcomes]
    metrics = [m for m in scored.roles.watched if not m.is_tracked and all(map(m.of, shared))]
    if not chunks or not metrics:
        return
    if not (names := await _shared_features(scored, reference)):
        scored.skipped(f"{not_checked}: it shares no feature with the test snapshot.")
        return
    if not find_spec("sklearn"):
        raise scored.dataset.file.error(_MISSING_EXTRA, "model")
    impacts, covered = await _estimate(scored, reference, chunks, names, metrics)
    _report(scored, reference, impacts)
    _tell_of_coverage(scored, {number: share for number, share in covered.items() if share < 1})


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
    from schemaops.checks.model.impact import concept_impact
    from schemaops.checks.model.learner import repeatably

    known = thinned(np.flatnonzero(reference.outcomes.judgeable()), MOST_REFERENCE_ROWS)
    chosen = np.concatenate([chunk.rows for chunk in chunks])
    old, new = await gather(reference.fetch(known, names), scored.fetch(chosen, names))
    before, task = reference.outcomes.take(known), scored.roles.model.task
    impacts: _Impacts = {metric: [] for metric in metrics}
    covered = {}
    with repeatably():
        for chunk in chunks:
            own, new = new.slice(0, len(chunk.rows)), new.slice(len(chunk.rows))
            outcomes = before.followed_by(scored.outcomes.take(chunk.rows))
            features = matrix(pa.concat_tables([old, own]))
            found, covered[chunk.number] = concept_impact(
                features, outcomes, len(old), task, metrics
            )
            for metric, estimate in found.items():
                impacts[metric].append((chunk, estimate))
    return impacts, covered


def _report(scored: Scored, reference: Scored, series: _Impacts) -> None:
    z = critical_z(2 * sum(map(len, series.values())))
    for metric, impacts in series.items():
        usual = metric.of(reference.outcomes)
        drifted = []
        for chunk, impact in impacts:
            scored.dataset.measured(
                f"concept-impact.{metric.name}",
                impact.value,
                scored.snapshot,
                scored.roles.columns_of(metric),
                chunk=chunk.number,
                interval=impact.interval(is_share=False),
            )
            size = metric.size_of(abs(impact.value), usual.value if usual else 0)
            is_real = impact.support >= LEAST_SUPPORT and abs(impact.value) > z * impact.error
            if is_real and size >= scored.roles.model.min_impact:
                drifted.append((size, chunk, impact.value))
        if drifted:
            size, worst, change = max(drifted, key=lambda entry: entry[0])
            where = span([chunk.number for _, chunk, _ in drifted])
            most = f", in {describe(scored, worst)}" if len(drifted) > 1 else ""
            scored.report(
                "concept-drift",
                "warning",
                f"The label follows the inputs differently in {where} of "
                f"{quote(scored.snapshot.name)} than in {quote(reference.snapshot.name)}. That "
                f"alone {'raises' if change > 0 else 'lowers'} {quote(metric.name)} by "
                f"{'up to ' if most else ''}{figure(abs(change))}{most}.",
                metric,
                hint="Check whether labelling changed. If it did not, retrain on recent rows.",
                size=size,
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
