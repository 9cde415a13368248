"""`fit-before-split`: augmented copies and overlapping windows that a split then separates."""

import ast
import re
from functools import cache

from msgspec.structs import replace

from schemaops.checks.code.candidates import ONE_ROW, Candidate, Site
from schemaops.checks.code.facts import learners
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.leaks import Leaks
from schemaops.checks.code.rules.leakage.partitions import overlap
from schemaops.checks.code.syntax import Loop, Node
from schemaops.checks.code.values import Call, Value

_ALTERS = re.compile(
    r"(^|_)(aug(ment\w*)?|noisy|flip(ped|lr|ud)?|rot(ated?|90)|time_stretch|pitch_shift)(_|$)"
    r"|^(add|apply|inject)_?\w*noise"
)
_ALTERED = Candidate("fit-before-split", "", Site.of_line(0), "", "")


class Copies:
    def __init__(self, context: Context, leaks: Leaks) -> None:
        self._context, self._leaks = context, leaks
        # The loop that cuts each series of windows.
        self._windows: dict[Candidate, Loop] = {}

    def named(self, name: str, value: Value) -> Value:
        """Mark rows as altered if the function or variable is named for an augmentation."""
        return value.tainted(_ALTERED) if value.rows and _alters(name) else value

    def on_call(self, call: Call, result: Value) -> Value:
        if call.last in ("concat", "concatenate", "vstack") and not learners.is_by_row(call):
            return self.joined(call.node, [*(call.first.items or ())], result)
        return self.named(call.last, result)

    def joined(self, node: Node, parts: list[Value], result: Value) -> Value:
        """Suspect rows that are put together with altered copies of themselves."""
        altered = {rows for part in parts if _ALTERED in part.taints for rows in part.rows}
        plain = {rows for part in parts if _ALTERED not in part.taints for rows in part.rows}
        if not any(overlap(one, other) for one in altered for other in plain):
            return result
        fit = self._leaks.add(node, "", result, "applied", "features")
        fit.message = "Augmented copies are added before the split, so the model trains on copies "
        fit.message += "of the rows that it is scored on."
        fit.hint = "Split first, and augment the training rows alone."
        return result.tainted(fit)

    def window(self, node: ast.Subscript, loop: Loop, window: Value) -> Value:
        """Suspect a window of rows that overlaps the one which the loop cuts next."""
        if not window.rows or any(rows[-1] == ONE_ROW for rows in window.rows):
            return window
        message = "These windows overlap and are split at random, so the model trains on parts of "
        message += "the windows that it is scored on."
        hint = "Split the series or its subjects first, and cut windows from each side."
        candidate = self._context.add("lookahead", "windows", node, message, hint)
        self._windows[candidate] = loop
        return window.tainted(candidate)

    def as_one_row(self, item: Value) -> Value:
        """Return an array that becomes a row of a table, less the steps that saw nothing else."""
        own = [fit for fit in item.taints_of("applied") if fit.rows == item.rows]
        # All the windows of a row stay on one side of a split.
        own += [
            w for w in item.taints_of("windows") if self._windows[w] not in self._context.open_loops
        ]
        return replace(item, taints=item.taints.difference(own)) if item.kind != "pandas" else item


@cache
def _alters(name: str) -> bool:
    return _ALTERS.search(name.lower()) is not None
