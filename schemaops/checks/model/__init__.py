"""Is the model sound? It is judged from files alone: nothing here loads or runs one."""

from schemaops.checks.context import Dataset, Tasks
from schemaops.checks.model.age import check_age
from schemaops.checks.model.budgets import check_budget
from schemaops.checks.model.quality import check_quality
from schemaops.checks.model.service import check_service
from schemaops.checks.model.stability import check_stability


def tasks(dataset: Dataset) -> Tasks:
    model = dataset.schema.model
    if model is None:
        return
    for number, path in enumerate(model.weights):
        yield check_stability(dataset, path, ("model", "weights", number), None)
    for number, path in enumerate(model.layer_outputs):
        at = ("model", "layer_outputs", number)
        yield check_stability(dataset, path, at, model.min_nonzero_share)
    for stage, age in model.age.items():
        yield check_age(dataset, stage, age)
    if model.task or model.track:
        yield check_quality(dataset, model)
    for number, budget in enumerate(model.budgets):
        yield check_budget(dataset, number, budget)
    if model.serving_log:
        yield check_service(dataset, model.serving_log)
