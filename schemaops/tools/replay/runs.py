"""Run the user's command in chosen conditions, and compare what two runs wrote."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from schemaops.core.errors import SchemaopsError
from schemaops.findings import Unchecked
from schemaops.tools.replay.compare import compare
from schemaops.tools.replay.conditions import CONDITIONS, environment
from schemaops.tools.replay.difference import Difference
from schemaops.tools.replay.outputs import Outputs
from schemaops.tools.replay.process import run_command

# The files that one run wrote: their names as shown, and where they are now.
Written = dict[str, Path]
_PYTHON = r"\bpython[\d.]*(?=\s)"
_ISOLATED = re.compile(rf"{_PYTHON}(\s+-[XW]\s*\S+|\s+-[bBdiOPqsuv]+)*\s+-[bBdiOPqsuv]*[IES]")


class Runs:
    def __init__(
        self, command: Sequence[str], outputs: Outputs, scratch: Path, base: dict[str, str]
    ) -> None:
        self._command, self._outputs, self._scratch = command, outputs, scratch
        self._mark = scratch / "reached"
        self._base = base | {"SCHEMAOPS_REPLAY_MARK": str(self._mark)}
        self._count = 0

    def run(self, varied: Collection[str] = (), steady_clock: bool = False) -> Written:
        """Run the command once, and return the files it wrote, copied to `run-N` in `scratch`."""
        self._count += 1
        self._outputs.prepare()
        if code := run_command(self._command, environment(self._base, varied, steady_clock)):
            failure = f"The command exited with {code} in run {self._count}"
            raise SchemaopsError(f"{failure}{self._likely_reason(varied)}.")
        return self._outputs.collect(self._scratch / f"run-{self._count}")

    def unreached(self, varied: Collection[str]) -> list[Unchecked]:
        """Report the conditions that may not have reached the command. That fails for Python."""
        nouns = [CONDITIONS[name].noun for name in varied if name != "time-zone"]
        line, is_reached = " ".join(self._command), self._mark.exists()
        if not nouns or (is_reached and not _ISOLATED.search(line)):
            return []
        scripts = (Path(word) for word in line.split() if word.endswith(".sh") or word[:2] == "./")
        line += "".join(f" {_head(script)}" for script in scripts if os.path.isfile(script))
        message = f"Replay could not vary {', '.join(nouns)}: "
        if not re.search(_PYTHON, line):
            return [Unchecked(message=f"{message}no Python saw its settings.", cause="skipped")]
        message += "Python ignores them under `-I`, `-E` or `-S`, or in another environment. "
        return [Unchecked(message=f"{message}Run it without that, or `--hold` each condition.")]

    def _likely_reason(self, varied: Collection[str]) -> str:
        if varied:
            nouns = ", ".join(CONDITIONS[name].noun for name in varied)
            return f", with {nouns} changed. `--hold` keeps a condition as it is"
        if self._count == 1 and self._outputs.existed:
            return ". It ran without what was in `--output`, which must hold no inputs"
        return ""


def _head(script: Path) -> str:
    with script.open(errors="replace") as file:
        return file.read(2**16)


def differences(first: Written, second: Written, paths: Collection[str]) -> dict[str, Difference]:
    found = {path: compare(path, first.get(path), second.get(path)) for path in sorted(paths)}
    return {path: difference for path, difference in found.items() if difference}
