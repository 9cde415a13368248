"""Hold the numbers that a run recorded to their limits, and say what the run was made from."""

import hashlib
import math
from contextlib import suppress

from schemaops.checks.context import Dataset
from schemaops.checks.model.limits import hold
from schemaops.checks.model.records import Record, read_record
from schemaops.errors import SchemaopsError
from schemaops.findings import Measurement, Version
from schemaops.repo.paths import beside
from schemaops.schema.operations import PARTS, Budget
from schemaops.text import printable, quote

# Where runs commonly record a version, when the schema does not say.
_VERSION_KEYS = {
    "code": ("code_version", "git_commit", "git_sha", "commit"),
    "data": ("data_version", "dataset_version"),
    "model": ("model_version",),
}
LONGEST_VERSION = 64


async def check_budget(dataset: Dataset, number: int, budget: Budget) -> None:
    record, earlier = read_record(dataset, budget.file), None
    # An ignored file has no earlier version, and comparing it with itself would always pass.
    if dataset.earlier and dataset.earlier.inputs.in_git(record.path):
        with suppress(SchemaopsError):
            earlier = read_record(dataset.earlier, budget.file)
    for key, bounds in budget.limits.items():
        try:
            value, before = _number(record, key), None
        except SchemaopsError as error:
            dataset.failed(error)
            continue
        with suppress(SchemaopsError):
            before = _number(earlier, key) if earlier else None
        hold(
            dataset,
            "over-budget",
            Measurement(
                name=f"run.{key}",
                dataset=dataset.name,
                value=value,
                culprit=record.path,
                before=before,
            ),
            bounds,
            ("model", "budgets", number, "limits", key),
            what=f"{quote(key)} in {quote(record.path)}",
            hint="Find the change that costs this or, if it is worth it, change the limit.",
            locations=[record.entry(key).location],
        )
    for part in PARTS:
        if value_now := _version(dataset, budget, record, part):
            then = None
            with suppress(SchemaopsError):
                then = (
                    dataset.earlier and earlier and _version(dataset.earlier, budget, earlier, part)
                )
            version = Version(dataset=dataset.name, part=part, value=value_now, before=then or None)
            if version not in dataset.result.versions:
                dataset.result.versions.append(version)


def _number(record: Record, key: str) -> float:
    entry = record.entry(key)
    with suppress(ValueError):
        if math.isfinite(value := float(entry.text)):
            return value
    raise entry.error(f"{quote(key)} is {quote(entry.text)}, but a limit needs a finite number.")


def _version(dataset: Dataset, budget: Budget, record: Record, part: str) -> str | None:
    """What the run recorded or, failing that, a digest of the training data or the weights."""
    usual = next((key for key in _VERSION_KEYS[part] if key in record.entries), None)
    if key := budget.versions.get(part, usual):
        return printable(record.entry(key).text[:LONGEST_VERSION])
    schema, inputs, baseline = dataset.schema, dataset.inputs, dataset.baseline
    written = schema.model.weights if part == "model" and schema.model else []
    if part == "data" and baseline and baseline.name in schema.snapshots:
        written = [schema.snapshot(baseline.name).path]
    paths = [
        path for pattern in written for path in inputs.expand(beside(dataset.file.path, pattern))
    ]
    if not paths or (dataset.inputs.tree.label == "ref" and not all(map(inputs.in_git, paths))):
        return None
    digests = "".join(inputs.cache.file_digest(inputs.local(path)) for path in paths)
    return hashlib.sha256(digests.encode()).hexdigest()[:12]
