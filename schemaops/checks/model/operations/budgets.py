"""Check the numbers in a run's metrics file against their limits, and record its versions."""

import hashlib
import math
from contextlib import suppress

from schemaops.checks.context import Dataset
from schemaops.checks.limits import check_limits
from schemaops.checks.model.files import RunFile, read_run_file
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import beside
from schemaops.core.text import printable, quote
from schemaops.data.readers.dvc import has_own_version
from schemaops.data.readers.files import files_in_repository
from schemaops.findings import Keys, Measurement, Version
from schemaops.schema.bounds import Limits
from schemaops.schema.operations import VERSIONED_PARTS, Budget

# Where runs commonly record a version, when the schema does not say.
_VERSION_KEYS = {
    "code": ("code_version", "git_commit", "git_sha", "commit"),
    "data": ("data_version", "dataset_version"),
    "model": ("model_version",),
}
MAX_VERSION_LENGTH = 64
DIGEST_LENGTH = 12


async def check_budget(dataset: Dataset, number: int, budget: Budget) -> None:
    at = ("model", "budgets", number)
    record = read_run_file(dataset, budget.file, (*at, "file"))
    base, base_record = dataset.earlier, None
    # An ignored file has no earlier version, and comparing it with itself would always pass.
    if base and has_own_version(base.inputs, record.path):
        with suppress(SchemaopsError):
            base_record = read_run_file(base, budget.file, (*at, "file"))
    for key, bounds in budget.limits.items():
        try:
            _check_number(dataset, record, base_record, key, bounds, (*at, "limits", key))
        except SchemaopsError as error:
            dataset.failed(error)
    for part in VERSIONED_PARTS:
        if value := _version(dataset, budget, record, part):
            version = Version(dataset=dataset.name, part=part, value=value)
            if base and base_record:
                with suppress(SchemaopsError):
                    version.before = _version(base, budget, base_record, part) or None
            if version not in dataset.result.versions:
                dataset.result.versions.append(version)


def _check_number(
    dataset: Dataset,
    record: RunFile,
    base_record: RunFile | None,
    key: str,
    bounds: Limits,
    at: Keys,
) -> None:
    value = _number(record, key)
    measurement = Measurement(name=key, dataset=dataset.name, value=value, culprit=record.path)
    if base_record:
        with suppress(SchemaopsError):
            measurement.before = _number(base_record, key)
    check_limits(
        dataset,
        "over-budget",
        measurement,
        bounds,
        at,
        what=f"{quote(key)} in {quote(record.path)}",
        hint="Find the change that costs this or, if it is worth it, change the limit.",
        file=record.path,
        locations=[record.entry(key).location],
    )


def _number(record: RunFile, key: str) -> float:
    entry = record.entry(key)
    with suppress(ValueError):
        if math.isfinite(value := float(entry.text)):
            return value
    raise entry.error(f"{quote(key)} is {quote(entry.text)}, but a limit needs a finite number.")


def _version(dataset: Dataset, budget: Budget, record: RunFile, part: str) -> str | None:
    """Return the code, data or model version that the run recorded, or else a hash of the files."""
    usual = next((key for key in _VERSION_KEYS[part] if key in record.entries), None)
    if key := budget.versions.get(part, usual):
        return printable(record.entry(key).text[:MAX_VERSION_LENGTH])
    schema, inputs, baseline = dataset.schema, dataset.inputs, dataset.baseline
    written = schema.model.weights if part == "model" and schema.model else []
    if part == "data" and baseline and baseline.name in schema.snapshots:
        written = [schema.snapshot(baseline.name).path]
    patterns = [beside(dataset.file.path, pattern) for pattern in written]
    try:
        files = [file for pattern in patterns for file in files_in_repository(inputs, pattern)]
    except SchemaopsError:
        # The checks that read these files report it.
        return None
    is_base = inputs.tree.label == "ref"
    if not files or (is_base and not all(has_own_version(inputs, pattern) for pattern in patterns)):
        return None
    digests = "".join(inputs.cache.file_digest(file.local) for file in files)
    return hashlib.sha256(digests.encode()).hexdigest()[:DIGEST_LENGTH]
