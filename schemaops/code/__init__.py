"""Rules about source code: Python, notebooks and SQL."""

import os
import sys
from collections.abc import Callable
from functools import partial

from schemaops.cache import Inputs
from schemaops.errors import SchemaopsError
from schemaops.findings import Finding, Result, Unchecked

# Fewer files than this are checked before another process would have paid for itself.
_FILES_PER_PROCESS = 100


class _NotCachedError(Exception):
    pass


def check_sources(inputs: Inputs, paths: list[str]) -> Result:
    found: dict[str, Result] = {}
    waiting = []
    for path in paths:
        try:
            found[path] = _check(inputs, _refuse, path)
        except _NotCachedError:
            waiting.append(path)
    if waiting:
        # A run that is wholly cached never imports the analysis.
        from schemaops.code.review import review

        found |= zip(waiting, _check_all(partial(_check, inputs, review), waiting), strict=True)
    result = Result()
    for path in paths:
        result.extend(found[path])
    return result


def _check(inputs: Inputs, review: Callable[[str, Inputs], list[Finding]], path: str) -> Result:
    try:
        findings = inputs.remembered(f"code {path}", list[Finding], partial(review, path))
    except SchemaopsError as error:
        return Result(unchecked=[Unchecked.of(error)])
    return Result(findings=findings, source_files=1)


def _refuse(path: str, inputs: Inputs) -> list[Finding]:
    raise _NotCachedError


def _check_all(check: Callable[[str], Result], paths: list[str]) -> list[Result]:
    # Elsewhere a new process would import the caller's main module again, and so run it.
    if sys.platform == "linux":
        processes = min(len(os.sched_getaffinity(0)), len(paths) // _FILES_PER_PROCESS)
        if processes > 1:
            from schemaops.code.workers import in_processes

            return in_processes(check, paths, processes)
    return [check(path) for path in paths]
