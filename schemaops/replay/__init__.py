"""Run a pipeline twice in different conditions, compare what it writes, and name the cause."""

import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from schemaops.errors import SchemaopsError
from schemaops.findings import Finding, Location, Measurement, Result, Unchecked
from schemaops.replay.compare import compare
from schemaops.replay.conditions import CONDITIONS, environment
from schemaops.replay.difference import Difference
from schemaops.replay.outputs import Outputs
from schemaops.replay.process import ending_on_signals, run_command
from schemaops.rules import check_of
from schemaops.text import quote

# The files that one run wrote: their names as shown, and where they are now.
Written = dict[str, Path]
_CHANCE = (
    "It changes even when nothing else does.",
    "Look for a generator without a seed, a fresh id, or threads that race. "
    "`schemaops check --only determinism` finds most.",
)


class _Runs:
    def __init__(
        self, command: Sequence[str], outputs: Outputs, scratch: Path, base: dict[str, str]
    ) -> None:
        self._command, self._outputs, self._scratch, self._base = command, outputs, scratch, base
        self.count = 0

    def run(self, varied: Collection[str], steady_clock: bool = False) -> Written:
        self.count += 1
        self._outputs.prepare()
        code = run_command(self._command, environment(self._base, varied, steady_clock))
        if code:
            names = ", ".join(CONDITIONS[name].noun for name in varied)
            advice = ""
            if varied:
                advice = f", with {names} changed. `--hold` keeps a condition as it is"
            elif self.count == 1 and self._outputs.existed:
                advice = ". It ran without what was in `--output`, which must hold no inputs"
            raise SchemaopsError(f"The command exited with {code} in run {self.count}{advice}.")
        return self._outputs.collect(self._scratch / f"run-{self.count}")


def replay(
    command: Sequence[str],
    paths: Sequence[str],
    *,
    hold: Collection[str] = (),
    explain: bool = True,
    keep: str | None = None,
    base: dict[str, str] | None = None,
) -> Result:
    """Whatever happens, `paths` are left as they were. `base` is the command's environment."""
    varied = [name for name in CONDITIONS if name not in hold]
    if keep and os.path.lexists(keep):
        raise SchemaopsError("This exists already. Give `--keep` a new folder.", keep)
    result = Result()
    with ending_on_signals(), TemporaryDirectory() as scratch, Outputs(paths, keep) as outputs:
        runs = _Runs(command, outputs, Path(scratch), dict(os.environ) if base is None else base)
        try:
            first = runs.run(())
            outputs.require(first)
            second = runs.run(varied)
            differences = _differences(first, second, {*first, *second})
            causes = {}
            faults = {path for path, found in differences.items() if found.severity != "note"}
            try:
                causes = _causes(runs, first, faults, varied) if explain and faults else {}
            except SchemaopsError as error:
                message = f"The cause was not found. {error.message}"
                result.unchecked.append(Unchecked(message=message, cause="skipped"))
            result.findings = [_finding(p, d, causes.get(p)) for p, d in differences.items()]
            compared = len({*first, *second})
            result.measurements = [Measurement(name="outputs-compared", dataset="", value=compared)]
        except SchemaopsError as error:
            result.unchecked.append(Unchecked.of(error))
        for run in sorted(Path(scratch).glob("run-[12]")) if keep else ():
            shutil.copytree(run, Path(keep or "", run.name), symlinks=True)
    return result


def _differences(first: Written, second: Written, paths: Collection[str]) -> dict[str, Difference]:
    found = {path: compare(path, first.get(path), second.get(path)) for path in sorted(paths)}
    return {path: difference for path, difference in found.items() if difference}


def _causes(
    runs: _Runs, first: Written, paths: set[str], varied: list[str]
) -> dict[str, tuple[str, str]]:
    """Return a sentence and a hint for each path."""

    def differing(one: Written, other: Written, among: set[str]) -> set[str]:
        return {
            p for p, found in _differences(one, other, among).items() if found.severity != "note"
        }

    causes = {}
    restless = differing(first, runs.run(()), paths)
    if restless:
        # Time passes between any two runs, so only a clock that repeats tells it from chance.
        by_chance = restless
        if "clock" in varied:
            by_chance = differing(runs.run((), True), runs.run((), True), restless)
        clock = f"It depends on {CONDITIONS['clock'].noun}.", CONDITIONS["clock"].hint
        causes = {path: _CHANCE if path in by_chance else clock for path in restless}
    steady = paths - restless
    moved = {name: differing(first, runs.run([name]), steady) for name in varied if steady}
    for path in steady:
        guilty = [CONDITIONS[name] for name in varied if path in moved[name]]
        nouns = " and on ".join(condition.noun for condition in guilty)
        causes[path] = (
            (f"It depends on {nouns}.", " ".join(condition.hint for condition in guilty))
            if guilty
            else ("No one condition changes it: it takes several, or chance.", _CHANCE[1])
        )
    return causes


def _finding(path: str, difference: Difference, cause: tuple[str, str] | None) -> Finding:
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
