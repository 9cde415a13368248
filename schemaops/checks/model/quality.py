"""Run every check that rests on the model's predictions."""

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.bias import check_bias
from schemaops.checks.model.chunks import cut, in_time_order
from schemaops.checks.model.classes import encoding_of
from schemaops.checks.model.concept import check_concept
from schemaops.checks.model.confusion import check_confusion
from schemaops.checks.model.encoding import Encoding
from schemaops.checks.model.live import check_live
from schemaops.checks.model.loading import Loaded, load
from schemaops.checks.model.metric_limits import check_metric_limits, require_limits_measured
from schemaops.checks.model.metrics import Metric
from schemaops.checks.model.overall import Overall, measure_overall
from schemaops.checks.model.roles import Roles, roles_of
from schemaops.checks.model.scored import Scored
from schemaops.checks.model.search import search_slices
from schemaops.checks.model.slicing import check_declared_slices
from schemaops.checks.model.versions import check_versions
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.engine.tasks import gather
from schemaops.schema.model import Model


async def check_quality(dataset: Dataset, model: Model) -> None:
    roles = roles_of(dataset.file, model)
    if not roles.outputs and not model.track:
        dataset.skipped(
            "No column has `role: prediction` or `role: score` to measure.", check="model"
        )
        return
    loaded = await _load_all(dataset, roles)
    if dataset.snapshots and not loaded:
        dataset.skipped(
            "No snapshot has the model's outputs, so no metric was measured.", check="model"
        )
    encoding = encoding_of(dataset.file, roles, [each.census for each in loaded])
    measured = await gather(*(_measure(dataset, e, encoding, roles.every_metric) for e in loaded))
    at_base = await _measure_base(dataset, roles)
    for scored, overall in measured:
        if scored.is_sampled:
            scored.dataset.measured("sampled-rows", scored.outcomes.rows, scored.snapshot)
        check_metric_limits(scored, overall, at_base.get(scored.snapshot.name))
        if overall.totals.confusion:
            check_confusion(scored, overall.totals.confusion, encoding.classes)
    require_limits_measured(dataset, roles, measured)
    snapshots = [scored for scored, _ in measured]
    tests = [scored for scored in snapshots if scored.snapshot.kind == "test"]
    reference = min(tests, key=lambda scored: scored.snapshot.name != "test", default=None)
    # A model is flattered by the rows that it was trained on.
    unseen = [scored for scored in snapshots if scored.snapshot.kind != "training"]
    await gather(*(_check_parts(scored, reference) for scored in unseen or snapshots))


async def _load_all(dataset: Dataset, roles: Roles) -> list[Loaded]:
    async def attempt(snapshot: Snapshot) -> Loaded | None:
        try:
            return await load(dataset, snapshot, roles)
        except SchemaopsError as error:
            dataset.failed(error)
        except UnanswerableError as error:
            dataset.skipped(f"Metrics were not measured: {error}.", snapshot.name, check="model")
        return None

    return [*filter(None, await gather(*map(attempt, dataset.snapshots.values())))]


async def _measure(
    dataset: Dataset, loaded: Loaded, encoding: Encoding, metrics: list[Metric]
) -> tuple[Scored, Overall]:
    outcomes = encoding.outcomes(loaded.rows.table, loaded.census.scores_are_probabilities)
    outcomes = outcomes._replace(weight=outcomes.weight * loaded.rows.stands_for)
    scored = Scored(dataset, encoding.roles, loaded.snapshot, loaded.rows, outcomes)
    return scored, await measure_overall(loaded, outcomes, encoding, metrics)


async def _measure_base(dataset: Dataset, roles: Roles) -> dict[str, Overall]:
    """Return, by snapshot, the metrics that have a limit against the base."""
    metrics = [metric for metric in roles.watched if roles.bounds_of(metric).needs_base]
    if not dataset.earlier or not metrics:
        return {}
    # Ignored data has no earlier version, and comparing it with itself would always pass.
    loaded = [each for each in await _load_all(dataset.earlier, roles) if each.snapshot.in_git]
    try:
        encoding = encoding_of(dataset.file, roles, [each.census for each in loaded])
    except SchemaopsError:
        # Each limit that then lacks a value at the base says so.
        return {}
    measured = await gather(*(_measure(dataset.earlier, e, encoding, metrics) for e in loaded))
    return {scored.snapshot.name: overall for scored, overall in measured}


async def _check_parts(scored: Scored, reference: Scored | None) -> None:
    """Check the snapshot's chunks, versions and slices."""
    model, is_live = scored.roles.model, scored.snapshot.kind == "serving"
    order = in_time_order(scored) if is_live else np.arange(scored.outcomes.rows)
    chunks = cut(scored, order) if is_live else []
    is_pointwise = model.task not in (None, "ranking")
    if is_live:
        if is_pointwise and model.concept_drift:
            try:
                await check_concept(scored, chunks, reference)
            except SchemaopsError as error:
                scored.dataset.failed(error)
        check_live(scored, chunks, reference)
    if is_pointwise:
        check_bias(scored, chunks, reference)
    if model.version_column:
        check_versions(scored, model.version_column, order)
    reported_rows = check_declared_slices(scored)
    if is_pointwise:
        await search_slices(scored, reported_rows)
