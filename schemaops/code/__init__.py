"""Rules about source code: Python, notebooks and SQL.

| Module                 | Job                                                              |
|------------------------|------------------------------------------------------------------|
| `review`               | Takes one file from its bytes to findings. Start reading here.   |
| `sources`              | Cuts a file or a notebook into Python and SQL                    |
| `python`               | Decides how deeply a Python file needs to be followed            |
| `flow`                 | Follows it in the order it would run, without running it         |
| `modules`              | Finds the repository's modules that it imports                   |
| `values`, `candidates` | What is known of each value, and the possible faults it carries  |
| `rules`                | See each library call, and confirm or dismiss candidates         |
| `facts`                | What libraries do, as tables                                     |
| `sql`                  | The same rules for SQL, on tokens                                |
| `ignores`, `suppress`  | Read and write `ignore` comments                                 |
"""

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
        from schemaops.code.review import Reviewer

        check = partial(_check, inputs, Reviewer().review)
        found |= zip(waiting, _check_all(check, waiting), strict=True)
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
    """Stands in for the analysis, to get only what the cache holds."""
    raise _NotCachedError


def _check_all(check: Callable[[str], Result], paths: list[str]) -> list[Result]:
    # Elsewhere a new process would import the caller's main module again, and so run it.
    if sys.platform == "linux":
        processes = min(len(os.sched_getaffinity(0)), len(paths) // _FILES_PER_PROCESS)
        if processes > 1:
            from schemaops.code.workers import in_processes

            return in_processes(check, paths, processes)
    return [check(path) for path in paths]
