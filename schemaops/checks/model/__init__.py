"""Check a model's quality, weights, age and budgets from files alone, without loading it."""

from schemaops.checks.context import Dataset, Tasks
from schemaops.checks.model.operations.age import check_age
from schemaops.checks.model.operations.budgets import check_budget
from schemaops.checks.model.operations.serving_log import check_serving_log
from schemaops.checks.model.operations.weights import check_arrays
from schemaops.checks.model.quality import check_quality


def tasks(dataset: Dataset) -> Tasks:
    model = dataset.schema.model
    if model is None:
        return
    for number, path in enumerate(model.weights):
        yield check_arrays(dataset, path, ("model", "weights", number), None)
    for number, path in enumerate(model.layer_outputs):
        at = ("model", "layer_outputs", number)
        yield check_arrays(dataset, path, at, model.min_nonzero_share)
    for stage, age in model.age.items():
        yield check_age(dataset, stage, age)
    if model.task or model.track:
        yield check_quality(dataset, model)
    for number, budget in enumerate(model.budgets):
        yield check_budget(dataset, number, budget)
    if model.serving_log:
        yield check_serving_log(dataset, model.serving_log)
