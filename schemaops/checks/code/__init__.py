"""Static checks of Python, notebooks and SQL, for nondeterminism and for leakage.

| Module                   | Job                                                               |
|--------------------------|-------------------------------------------------------------------|
| `analyzer`               | Takes one file from its bytes to findings. Start reading here.    |
| `sources`                | Extracts the Python and SQL from a file or a notebook             |
| `python`                 | Decides how deeply a Python file needs to be analyzed             |
| `flow`                   | Data-flow analysis: interprets the code without running it        |
| `modules`                | Finds the repository's modules that a file imports                |
| `values`, `candidates`   | What is known of each value, and the possible findings it carries |
| `rules`                  | See each library call, and confirm or dismiss candidates          |
| `facts`                  | Tables of what each library's functions do                        |
| `sql`                    | The determinism rules for SQL, on tokens                          |
| `column_uses`            | Finds the lines that name a column of a schema                    |
| `fixes`                  | The text edits that `propose` makes                               |
| `ignores`, `add_ignores` | Read and write `ignore` comments                                  |
"""

import os
import sys
from collections.abc import Callable
from functools import partial

from schemaops.core.errors import SchemaopsError
from schemaops.findings import Finding, Result, Unchecked
from schemaops.git.cache import Inputs

# With fewer files than this, starting a worker process costs more than it saves.
_MIN_FILES_PER_PROCESS = 100


class _NotCachedError(Exception):
    pass


def check_sources(inputs: Inputs, paths: list[str]) -> Result:
    found: dict[str, Result] = {}
    uncached = []
    for path in paths:
        try:
            found[path] = _check(inputs, _cached_only, path)
        except _NotCachedError:
            uncached.append(path)
    if uncached:
        # A run that is wholly cached never imports the analysis.
        from schemaops.checks.code.analyzer import Analyzer

        check = partial(_check, inputs, Analyzer().analyze)
        found |= zip(uncached, _check_all(check, uncached), strict=True)
    result = Result()
    for path in paths:
        result.extend(found[path])
    return result


def _check(inputs: Inputs, analyze: Callable[[str, Inputs], list[Finding]], path: str) -> Result:
    try:
        findings = inputs.remembered(f"code {path}", list[Finding], partial(analyze, path))
    except SchemaopsError as error:
        return Result(unchecked=[Unchecked.of(error)])
    return Result(findings=findings, source_files=1)


def _cached_only(path: str, inputs: Inputs) -> list[Finding]:
    """Raise on a cache miss; the first pass uses this in place of the analysis."""
    raise _NotCachedError


def _check_all(check: Callable[[str], Result], paths: list[str]) -> list[Result]:
    # Linux only: without fork, a worker would import the caller's main module and rerun it.
    if sys.platform == "linux":
        processes = min(len(os.sched_getaffinity(0)), len(paths) // _MIN_FILES_PER_PROCESS)
        if processes > 1:
            from schemaops.checks.code.workers import in_processes

            return in_processes(check, paths, processes)
    return [check(path) for path in paths]
