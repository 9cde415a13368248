"""Is the model sound?"""

from schemaops.checks.context import Dataset, Tasks
from schemaops.errors import SchemaopsError


def tasks(dataset: Dataset) -> Tasks:
    raise SchemaopsError("Model checks are not available.", dataset.file.path)
