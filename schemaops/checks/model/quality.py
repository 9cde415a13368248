"""Run every check that rests on the model's predictions."""

import numpy as np

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.model.bias import check_bias
from schemaops.checks.model.chunks import cut, in_time_order
from schemaops.checks.model.concept import check_concept
from schemaops.checks.model.encoding import Encoding
from schemaops.checks.model.live import check_live
from schemaops.checks.model.loading import Loaded, load
from schemaops.checks.model.metrics import Metric, Outcomes
from schemaops.checks.model.overall import check_classes, check_overall, limits_in, why_undefined
from schemaops.checks.model.roles import Roles, roles_of
from schemaops.checks.model.scored import Scored
from schemaops.checks.model.search import search_slices
from schemaops.checks.model.slicing import check_declared_slices
from schemaops.checks.model.versions import check_versions
from schemaops.engine.tasks import gather
from schemaops.errors import SchemaopsError, UnanswerableError
from schemaops.schema.model import Model
from schemaops.text import quote


async def check_quality(dataset: Dataset, model: Model) -> None:
    roles = roles_of(dataset.file, model)
    if not roles.outputs and not model.track:
        dataset.skipped("No column has `role: prediction` or `role: score` to measure.")
        return
    loaded = await _load_all(dataset, roles)
    encoding = Encoding(dataset.file, roles, [rows.table for _, rows in loaded])
    snapshots = [
        Scored(dataset, roles, snapshot, rows, encoding.outcomes(rows.table))
        for snapshot, rows in loaded
    ]
    earlier = await _earlier_outcomes(dataset, roles)
    held: set[Metric] = set()
    for scored in snapshots:
        held |= check_overall(scored, earlier.get(scored.snapshot.name))
        if roles.classifies:
            check_classes(scored, encoding.classes)
    if dataset.snapshots and not loaded:
        dataset.skipped("No snapshot has the model's outputs, so no metric was measured.")
    _insist_on_limits(dataset, roles, snapshots, held)
    tests = [scored for scored in snapshots if scored.snapshot.kind == "test"]
    reference = min(tests, key=lambda scored: scored.snapshot.name != "test", default=None)
    # A model is flattered by the rows that it was trained on.
    unseen = [scored for scored in snapshots if scored.snapshot.kind != "training"]
    await gather(*(_check_parts(scored, reference) for scored in unseen or snapshots))


async def _check_parts(scored: Scored, reference: Scored | None) -> None:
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
        check_versions(scored, order)
    explained = check_declared_slices(scored)
    if is_pointwise:
        await search_slices(scored, explained)


async def _load_all(dataset: Dataset, roles: Roles) -> list[Loaded]:
    async def attempt(snapshot: Snapshot) -> Loaded | None:
        try:
            return await load(dataset, snapshot, roles)
        except SchemaopsError as error:
            dataset.failed(error)
        except UnanswerableError as error:
            dataset.skipped(f"Metrics were not measured: {error}.", snapshot.name)
        return None

    return [*filter(None, await gather(*map(attempt, dataset.snapshots.values())))]


async def _earlier_outcomes(dataset: Dataset, roles: Roles) -> dict[str, Outcomes]:
    if not dataset.earlier or not any(roles.bounds_of(m).needs_base for m in roles.watched):
        return {}
    loaded = await _load_all(dataset.earlier, roles)
    try:
        encoding = Encoding(dataset.file, roles, [rows.table for _, rows in loaded])
    except SchemaopsError:
        # Each limit that then lacks a value at the base says so.
        return {}
    # Ignored data has no earlier version, and comparing it with itself would always pass.
    return {s.name: encoding.outcomes(rows.table) for s, rows in loaded if s.in_git}


def _insist_on_limits(
    dataset: Dataset, roles: Roles, snapshots: list[Scored], held: set[Metric]
) -> None:
    """A limit that no snapshot could be held to must not look like one that was met."""
    if any(item.cause != "skipped" for item in dataset.result.unchecked):
        return
    for metric in roles.watched:
        if roles.bounds_of(metric).is_set and metric not in held and dataset.snapshots:
            bound = [scored for scored in snapshots if limits_in(scored, metric).is_set]
            why = why_undefined(metric, bound[0].outcomes) if bound else "none has the columns"
            message = f"{quote(metric.name)} has a limit, but was measured on no snapshot: {why}."
            dataset.failed(dataset.file.error(message, *roles.keys_of(metric)))
