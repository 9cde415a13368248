"""Find why an output differs, by running again with one condition changed at a time."""

from typing import NamedTuple

from schemaops.tools.replay.conditions import CONDITIONS, Condition
from schemaops.tools.replay.runs import Runs, Written, differences


class Cause(NamedTuple):
    sentence: str
    hint: str


_RANDOMNESS = Cause(
    "It changes even when nothing else does.",
    "Look for a generator without a seed, a fresh id, or threads that race. "
    "`schemaops check --only determinism` finds most.",
)
_NO_SINGLE_CAUSE = Cause(
    "No one condition changes it: it takes several, or chance.", _RANDOMNESS.hint
)


def find_causes(runs: Runs, first: Written, paths: set[str], varied: list[str]) -> dict[str, Cause]:
    """Find why each of `paths` differs, by rerunning with one `varied` condition at a time."""
    always_differ = _differing(first, runs.run(), paths)
    causes = dict.fromkeys(always_differ, _RANDOMNESS)
    if always_differ and "clock" in varied:
        # Time passes between any two runs, so a fake clock is needed to rule out randomness.
        one, other = runs.run(steady_clock=True), runs.run(steady_clock=True)
        for path in always_differ - _differing(one, other, always_differ):
            causes[path] = _depends_on([CONDITIONS["clock"]])
    if others := paths - always_differ:
        changed_by = {name: _differing(first, runs.run([name]), others) for name in varied}
        for path in others:
            conditions = [CONDITIONS[name] for name in varied if path in changed_by[name]]
            causes[path] = _depends_on(conditions) if conditions else _NO_SINGLE_CAUSE
    return causes


def _differing(one: Written, other: Written, paths: set[str]) -> set[str]:
    return {path for path, found in differences(one, other, paths).items() if found.is_fault}


def _depends_on(conditions: list[Condition]) -> Cause:
    nouns = " and on ".join(condition.noun for condition in conditions)
    return Cause(f"It depends on {nouns}.", " ".join(condition.hint for condition in conditions))
