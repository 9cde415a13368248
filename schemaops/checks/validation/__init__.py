"""Validate each snapshot against its schema.

The checks that few schemas ask for are imported only then, since most of a small run is imports.
"""

from schemaops.checks.column_patterns import check_patterns
from schemaops.checks.context import Dataset, Tasks
from schemaops.checks.validation.cells import check_cells, constraints_of
from schemaops.checks.validation.duplicates import check_duplicates
from schemaops.checks.validation.extremes import check_extremes
from schemaops.checks.validation.keys import check_keys, check_references
from schemaops.checks.validation.layout import check_layout


def tasks(dataset: Dataset) -> Tasks:
    # Built first, so that an invalid pattern or assertion is reported even without data.
    constraints = {
        name: constraints_of(dataset.file, column, ("columns", name))
        for name, column in dataset.schema.columns.items()
        if not column.deprecated
    }
    assertions = {}
    if dataset.schema.assertions:
        from schemaops.checks.validation.assertions import check_assertions, parse_assertions

        assertions = parse_assertions(dataset.file)
    yield check_patterns(dataset)
    for snapshot in dataset.snapshots.values():
        yield check_layout(dataset, snapshot)
        if not snapshot.table.has_rows:
            from schemaops.checks.validation.profiles import check_profile

            yield check_profile(dataset, snapshot, constraints)
            continue
        for name, own in constraints.items():
            yield check_cells(dataset, snapshot, name, own)
            yield check_extremes(dataset, snapshot, name)
            if dataset.schema.columns[name].files_in:
                from schemaops.checks.files import check_files

                yield check_files(dataset, snapshot, name)
        yield check_keys(dataset, snapshot)
        yield check_duplicates(dataset, snapshot)
        if assertions:
            yield check_assertions(dataset, snapshot, assertions)
    for name, column in dataset.schema.columns.items():
        if column.references and not column.deprecated:
            yield check_references(dataset, name, column.references)
        if (column.frequency or column.max_age) and not column.deprecated:
            from schemaops.checks.validation.timeliness import time_tasks

            yield from time_tasks(dataset, name)
    if dataset.plugins.rules or dataset.schema.waivers:
        from schemaops.checks.validation.plugins import plugin_tasks

        yield from plugin_tasks(dataset)
    columns = dataset.schema.columns.values()
    if dataset.schema.one_hot or any(c.stats or c.standardised or c.one_hot for c in columns):
        from schemaops.checks.validation.statistics import statistics_tasks

        yield from statistics_tasks(dataset)
