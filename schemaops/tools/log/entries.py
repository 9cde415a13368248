"""Compute one commit's log entry: its statistics, and what the hook would have reported."""

import math
import posixpath
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial

from msgspec import Struct

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.history.past import Past, VersionReader
from schemaops.checks.history.verdict import unusual_changes
from schemaops.checks.history.versions import Revision, Version
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.engine.local import LocalEngine
from schemaops.git.cache import Inputs
from schemaops.tools.log import Break
from schemaops.tools.log.figures import Figure, measure_figures


class Entry(Struct):
    figures: list[Figure] = []
    breaks: list[Break] = []
    # Violated fixed limits, by metric and key. Each is reported where it is first violated.
    past_limits: dict[str, Break] = {}
    unchecked: list[str] = []


def snapshot_entry(
    reader: VersionReader,
    name: str,
    version: Version,
    revision: Revision | None,
    earlier: Iterator[Revision],
    inputs: Inputs,
) -> Entry:
    """Measure one version of a snapshot, and check it for unusual changes.

    `revision` produced this version (None for the first); `earlier` are the revisions before it.
    """
    entry, engine = Entry(), LocalEngine()

    def open_at(version: Version) -> Dataset:
        then = reader.dataset_at(version, engine)
        table, in_git = reader.open(version, engine)
        then.snapshots[name] = Snapshot(name, then.schema.kind_of(name), table, in_git)
        return then

    dataset = open_at(version)
    entry.figures = engine.run(measure_figures(dataset, dataset.snapshots[name]))
    if revision:
        table = dataset.snapshots[name].table
        past = Past(reader, earlier, table)
        try:
            dataset.earlier = open_at(revision.before)
            unusual = engine.run(unusual_changes(reader.step(revision), past, engine))
        except SchemaopsError:
            unusual = []
            entry.unchecked.append("The version before it cannot be read, so it was not judged.")
        entry.breaks = [
            Break(
                rule="unusual-change",
                message=found.message,
                statistic=found.worst.statistic,
                columns=found.columns,
                accepted=revision.was_accepted,
            )
            for found in unusual
        ]
        entry.unchecked += [past.lack] if past.lack else []
    if entry.unchecked:
        # Do not cache this entry: fetching more history would not invalidate it.
        inputs.forget()
    model = dataset.schema.model
    if model and (model.task or model.track):
        from schemaops.checks.model.predictions.roles import roles_of
        from schemaops.checks.model.quality import check_metrics

        _add_metrics(entry, dataset, lambda: check_metrics(dataset, roles_of(dataset.file, model)))
    return entry


def metrics_file_entry(
    reader: VersionReader,
    number: int,
    version: Version,
    revision: Revision | None,
    earlier: Iterator[Revision],
    inputs: Inputs,
) -> Entry:
    """Check one version of a metrics file against the model's budget at index `number`."""
    from schemaops.checks.model.operations.budgets import check_budget

    entry, dataset = Entry(), reader.dataset_at(version, LocalEngine())
    dataset.earlier = reader.dataset_at(revision.before, dataset.engine) if revision else None
    assert dataset.schema.model
    # The file may have had another name.
    written = posixpath.relpath(version.spec.path, posixpath.dirname(dataset.file.path) or ".")
    budget = replace(dataset.schema.model.budgets[number], file=written)
    _add_metrics(entry, dataset, partial(check_budget, dataset, number, budget))
    if entry.unchecked:
        inputs.forget()
    return entry


def _add_metrics(entry: Entry, dataset: Dataset, check: Callable[[], Awaitable[object]]) -> None:
    try:
        dataset.engine.run(check())
    except (SchemaopsError, UnanswerableError) as error:
        entry.unchecked.append(f"Metrics were not measured: {error}")
    measured = dataset.result.measurements
    entry.figures += [
        Figure(m.name, None, m.value, is_metric=True)
        for m in measured
        if math.isfinite(m.value) and (m.broken_limits or not m.secondary)
    ]
    # Each broken limit is reported once, in this order.
    broken = [(m.name, key) for m in measured for key in m.broken_limits]
    for (metric, key), finding in zip(broken, dataset.result.findings, strict=True):
        found = Break(rule=finding.rule, message=finding.message, statistic=metric)
        if finding.severity == "error" and key in ("minimum", "maximum"):
            entry.past_limits[f"{metric} {key}"] = found
        elif finding.severity == "error":
            entry.breaks.append(found)
