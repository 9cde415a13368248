"""Run every check that uses the model's predictions."""

from contextlib import suppress

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.concept_drift.check import check_concept_drift
from schemaops.checks.model.evaluation import Evaluation
from schemaops.checks.model.metrics.confusion import check_confusion
from schemaops.checks.model.metrics.definitions import Metric
from schemaops.checks.model.metrics.overall import (
    Overall,
    check_metric_limits,
    measure_overall,
    require_limits_measured,
)
from schemaops.checks.model.monitoring.bias import check_bias
from schemaops.checks.model.monitoring.chunks import chunks_of, time_order
from schemaops.checks.model.monitoring.series import check_series
from schemaops.checks.model.predictions.classes import Encoder
from schemaops.checks.model.predictions.loading import Predictions, load_predictions
from schemaops.checks.model.predictions.roles import Roles, roles_of
from schemaops.checks.model.slices.declared import check_declared_slices
from schemaops.checks.model.slices.search import search_slices
from schemaops.checks.model.slices.versions import check_versions
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.core.paths import beside
from schemaops.data.readers.dvc import has_own_version
from schemaops.engine.tasks import gather
from schemaops.schema.model import Model


async def check_quality(dataset: Dataset, model: Model) -> None:
    roles = roles_of(dataset.file, model)
    if not roles.outputs and not model.track:
        message = "No column has `role: prediction` or `role: score` to measure."
        dataset.skipped(message, check="model")
        return
    measured = await check_metrics(dataset, roles)
    for overall in measured.values():
        evaluation = overall.evaluation
        if evaluation.is_sampled:
            dataset.measured("sampled-rows", evaluation.outcomes.rows, evaluation.snapshot)
        if overall.totals.confusion:
            check_confusion(evaluation, overall.totals.confusion)
    require_limits_measured(dataset, roles, list(measured.values()))
    tests = (measured[test.name] for test in dataset.of_kind("test") if test.name in measured)
    reference = next((overall.evaluation for overall in tests), None)
    evaluations = [overall.evaluation for overall in measured.values()]
    # Metrics on the rows that a model was trained on are too optimistic.
    held_out = [each for each in evaluations if each.snapshot.kind != "training"]
    await gather(*(_check_parts(each, reference) for each in held_out or evaluations))


async def check_metrics(dataset: Dataset, roles: Roles) -> dict[str, Overall]:
    """Compute each snapshot's overall metrics, and check them against their limits."""
    measured = await _measure(dataset, roles, roles.all_metrics)
    if not measured and any(snapshot.table.has_rows for snapshot in dataset.snapshots.values()):
        message = "No snapshot has the model's outputs, so no metric was measured."
        dataset.skipped(message, check="model")
    at_base: dict[str, Overall] = {}
    if dataset.earlier and (
        limited := [m for m in roles.monitored if roles.limits_of(m).needs_base]
    ):
        # If the base cannot be measured, each limit that needs it reports that itself.
        with suppress(SchemaopsError):
            at_base = await _measure(dataset.earlier, roles, limited)
        base = dataset.earlier
        at_base = {name: each for name, each in at_base.items() if _is_versioned(base, name, roles)}
    for name, overall in measured.items():
        check_metric_limits(overall, at_base.get(name))
    return measured


def _is_versioned(base: Dataset, snapshot: str, roles: Roles) -> bool:
    """Whether the snapshot's files have their own version at the base; git-ignored ones do not."""
    file, late = base.base_file or base.file, roles.model.late_labels
    patterns = [beside(file.path, file.schema.snapshot(snapshot).path)]
    if late and file.schema.kind_of(snapshot) == "serving":
        patterns.append(beside(base.file.path, late.path))
    return all(has_own_version(base.inputs, pattern) for pattern in patterns)


async def _measure(dataset: Dataset, roles: Roles, metrics: list[Metric]) -> dict[str, Overall]:
    """Return the metrics of each snapshot that has predictions, by its name."""

    async def load(snapshot: Snapshot) -> Predictions | None:
        try:
            return await load_predictions(dataset, snapshot, roles)
        except SchemaopsError as error:
            dataset.failed(error)
        except UnanswerableError as error:
            dataset.skipped(f"Metrics were not measured: {error}.", snapshot.name, "model")
        return None

    loaded = [*filter(None, await gather(*map(load, dataset.snapshots.values())))]
    encoder = Encoder(dataset.file, roles, [each.classes for each in loaded])
    found = await gather(
        *(measure_overall(Evaluation(dataset, p, encoder), metrics) for p in loaded)
    )
    return {overall.evaluation.snapshot.name: overall for overall in found}


async def _check_parts(evaluation: Evaluation, reference: Evaluation | None) -> None:
    """Check a snapshot's chunks, versions and slices. `reference` is the test snapshot."""
    model, is_serving = evaluation.model, evaluation.snapshot.kind == "serving"
    order = time_order(evaluation) if is_serving else np.arange(evaluation.outcomes.rows)
    chunks = chunks_of(evaluation, order) if is_serving else []
    is_pointwise = model.task not in (None, "ranking")
    if is_serving:
        if is_pointwise and model.concept_drift:
            await check_concept_drift(evaluation, chunks, reference)
        check_series(evaluation, chunks, reference)
    if is_pointwise:
        check_bias(evaluation, chunks, reference)
    if model.version_column:
        check_versions(evaluation, model.version_column, order)
    reported_rows = check_declared_slices(evaluation)
    if is_pointwise:
        await search_slices(evaluation, reported_rows)
