"""Leakage checks: find what a model could learn in training but will not have in production.

Each part is imported only for a schema that calls for it, since start-up is most of a small run.
"""

from schemaops.checks.context import Dataset, Tasks
from schemaops.checks.leakage.known_at import declared_tasks


def tasks(dataset: Dataset) -> Tasks:
    schema, baseline = dataset.schema, dataset.baseline
    yield from declared_tasks(dataset)
    if schema.split:
        from schemaops.checks import split

        yield from split.tasks(dataset)
    if baseline and (labels := schema.with_role("label")):
        from schemaops.checks.leakage.label import check_label

        yield from (check_label(dataset, baseline, label) for label in labels)
    if baseline and (servings := dataset.of_kind("serving")):
        from schemaops.checks.leakage.availability import check_serving

        yield from (check_serving(dataset, baseline, serving) for serving in servings)
    if dataset.snapshots or dataset.held_out:
        from schemaops.checks.leakage.duplicates import duplicate_tasks
        from schemaops.checks.leakage.overlap import overlap_tasks

        yield from duplicate_tasks(dataset)
        yield from overlap_tasks(dataset)
