"""Rules about source code: Python, notebooks and SQL."""

from functools import partial

from schemaops.cache import Inputs
from schemaops.errors import SchemaopsError
from schemaops.findings import Finding, Result, Unchecked


def check_sources(inputs: Inputs, paths: list[str]) -> Result:
    result = Result()
    for path in paths:
        result.extend(_check(inputs, path))
    return result


def _check(inputs: Inputs, path: str) -> Result:
    try:
        findings = inputs.remembered(f"code {path}", list[Finding], partial(_review, path))
    except SchemaopsError as error:
        return Result(unchecked=[Unchecked.of(error)])
    return Result(findings=findings, source_files=1)


def _review(path: str, inputs: Inputs) -> list[Finding]:
    # A run that is wholly cached never gets here.
    from schemaops.code.review import review

    return review(path, inputs)
