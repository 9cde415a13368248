"""Run a pipeline twice in different conditions, compare what it writes, and name the cause."""

import os
import shutil
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import shown_paths
from schemaops.core.rules import check_of
from schemaops.core.text import quote
from schemaops.findings import Finding, Location, Measurement, Result, Unchecked
from schemaops.tools.replay.causes import Cause, find_causes
from schemaops.tools.replay.conditions import CONDITIONS
from schemaops.tools.replay.difference import Difference
from schemaops.tools.replay.outputs import Outputs, digest_of
from schemaops.tools.replay.process import interrupting_on_signals
from schemaops.tools.replay.runs import Runs, differences


def replay(
    command: Sequence[str],
    paths: Sequence[str],
    *,
    hold: Collection[str] = (),
    explain: bool = True,
    keep: str | None = None,
    base: dict[str, str] | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> Result:
    """Run `command` in varied conditions, and report the outputs in `paths` that differ.

    `paths` are always restored afterwards. `base` holds the command's environment variables.
    """
    varied = [name for name in CONDITIONS if name not in hold]
    if keep and os.path.lexists(keep):
        raise SchemaopsError("This exists already. Give `--keep` a new folder.", keep)
    with (
        interrupting_on_signals(),
        TemporaryDirectory() as scratch,
        Outputs(paths, keep, warn) as outputs,
    ):
        runs = Runs(command, outputs, Path(scratch), dict(os.environ) if base is None else base)
        try:
            result = _compare_runs(runs, outputs, varied, explain)
        except SchemaopsError as error:
            result = Result(unchecked=[Unchecked.of(error)])
        if keep:
            for run in Path(scratch).glob("run-[12]"):
                shutil.copytree(run, Path(keep, run.name), symlinks=True)
    return result


def _compare_runs(runs: Runs, outputs: Outputs, varied: list[str], explain: bool) -> Result:
    first = runs.run()
    outputs.require(first)
    second = runs.run(varied)
    paths = {*first, *second}
    found = differences(first, second, paths)
    faults = {path for path, difference in found.items() if difference.is_fault}
    # Files that differ only in their encoding or by noise are both the command's.
    alike = (path for path, difference in found.items() if difference.severity != "error")
    outputs.reproduced |= {digest_of(run[path]) for path in alike for run in (first, second)}
    result, causes = Result(unchecked=[] if faults else runs.unreached(varied)), {}
    if explain and faults:
        try:
            causes = find_causes(runs, first, faults, varied)
        except SchemaopsError as error:
            message = f"The cause was not found. {error.message}"
            result.unchecked.append(Unchecked(message=message, cause="skipped"))
    shown = dict(zip(found, shown_paths([*found], {}, in_git=False), strict=True))
    result.findings = [_finding(shown[path], found[path], causes.get(path)) for path in found]
    result.measurements = [Measurement(name="outputs-compared", dataset="", value=len(paths))]
    return result


def _finding(path: str, difference: Difference, cause: Cause | None) -> Finding:
    sentence, hint = cause or ("", None)
    return Finding(
        rule=difference.rule,
        check=check_of(difference.rule),
        severity=difference.severity,
        message=f"{quote(path)} {difference.words}. {sentence}".rstrip(),
        hint=hint,
        columns=list(difference.columns),
        count=difference.rows,
        locations=[Location(path)],
    )
