"""Can the model learn something that it will not have in production?"""

from schemaops.checks.context import Dataset, Tasks
from schemaops.checks.leakage.availability import check_serving
from schemaops.checks.leakage.copies import check_copies
from schemaops.checks.leakage.known_at import declared_tasks
from schemaops.checks.leakage.label import check_label
from schemaops.checks.leakage.overlap import check_group, check_time, is_split_by_time


def tasks(dataset: Dataset) -> Tasks:
    schema, baseline = dataset.schema, dataset.baseline
    yield from declared_tasks(dataset)
    if schema.split:
        from schemaops.checks import split

        yield from split.tasks(dataset)
    if baseline:
        for label in schema.with_role("label"):
            yield check_label(dataset, baseline, label)
        for serving in dataset.of_kind("serving"):
            yield check_serving(dataset, baseline, serving)
    for training in dataset.of_kind("training"):
        for test in dataset.of_kind("test"):
            yield check_copies(dataset, training, test)
            for group in schema.with_role("group"):
                yield check_group(dataset, training, test, group)
            if is_split_by_time(dataset):
                yield check_time(dataset, training, test)
