"""The data leakage rules, which all work by tracking which rows each value came from."""

import ast

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage import columns
from schemaops.checks.code.rules.leakage.copies import Copies
from schemaops.checks.code.rules.leakage.fitting import Fitting
from schemaops.checks.code.rules.leakage.leaks import Leaks
from schemaops.checks.code.rules.leakage.lookahead import Lookahead
from schemaops.checks.code.rules.leakage.partitions import Partitions, purpose_in
from schemaops.checks.code.rules.leakage.reuse import Reuse
from schemaops.checks.code.rules.leakage.scores import Scores
from schemaops.checks.code.rules.leakage.training import Training
from schemaops.checks.code.syntax import Node
from schemaops.checks.code.values import Call, Value

# Common calls that never handle data rows, which are skipped for speed.
_HANDLES_NO_ROWS = ("builtins.", "text:", "os.", "logging.", "matplotlib.", "parser:")


class Leakage:
    def __init__(self, context: Context) -> None:
        self.partitions = Partitions(context)
        self.leaks = Leaks(context, self.partitions)
        self.scores = Scores(context, self.partitions)
        self.reuse = Reuse(context, self.partitions, self.scores)
        self.copies = Copies(context, self.leaks)
        self._fitting = Fitting(self.leaks)
        self._training = Training(context, self.partitions)
        self._lookahead = Lookahead(context, self.partitions)

    def on_call(self, call: Call, result: Value) -> Value:
        if call.name.startswith(_HANDLES_NO_ROWS) and call.last not in ("max", "min", "sorted"):
            return result
        result = self._fitting.on_call(call, result)
        result = self.copies.on_call(call, result)
        result = self._lookahead.on_call(call, result)
        result = self.partitions.on_call(call, result)
        result = self._training.on_call(call, result)
        result = self.scores.on_call(call, result)
        return self.reuse.on_call(call, result)

    def named(self, name: str, value: Value) -> Value:
        """Tag an assigned value with what its variable's name implies, such as `X_test`."""
        if value.rows and (value.column or purpose_in(name)):
            self.leaks.on_named(name, value)
            value = self.partitions.named(name, value)
        self.reuse.on_named(name, value)
        return self.scores.named(name, self.copies.named(name, value))

    def member(self, name: str, value: Value) -> Value:
        """Tag a library object's attribute with what its name implies, as for `data.test`."""
        if value.taints:
            value.taints = columns.taints_of_attribute(value, name)
        if name.endswith("_"):
            return self.scores.of_attribute(name, self.leaks.of_attribute(name, value))
        return self.partitions.named(name, value) if value.rows else value

    def entry(self, key: str, value: Value) -> Value:
        """Tag a dict entry with what its key implies, as for `data["test"]`. Frames are exempt."""
        if value.kind == "datasets" and (side := self.partitions.side_of_split(key, value)):
            return side
        is_data = value.rows and value.kind not in ("pandas", "polars")
        return self.scores.under(key, self.partitions.named(key, value) if is_data else value)

    def repeated(self, node: Node, item: Value, result: Value) -> Value:
        """Tag `[item] * n` as oversampling if the item is a filtered table, such as one class."""
        if item.trait != "frame" or all(len(rows) == 1 for rows in item.rows):
            return result
        fit = self.leaks.copies(node, "This repetition", item)
        fit.severity = "warning"
        return result.tainted(fit)

    def compared(self, node: ast.Compare, sides: list[Value]) -> Value:
        """Return a comparison's boolean mask, and check whether it compares test scores."""
        taints = [taint for side in sides for taint in side.taints]
        mask = Value(kind="mask", taints=frozenset(filter(_shows_in_mask, taints)))
        if isinstance(node.ops[0], ast.Eq | ast.NotEq):
            # As in `predicted == labels`.
            has_rows = sides[0].rows and sides[1].rows
            return self.scores.computed("correct", sides, mask) if has_rows else mask
        if taints and len(sides) == 2:
            self.reuse.on_compared(node, sides)
        return mask

    def finish(self) -> None:
        self.leaks.finish(any(side.purpose == "test" for side in self.scores.history))
        self.reuse.finish()


def _shows_in_mask(taint: Candidate) -> bool:
    """Whether a possible leak carries over to a boolean mask computed from the value.

    Comparing with a statistic changes which rows are selected, but merely scaling does not.
    """
    if taint.category == "statistic" or taint.about == "zscore":
        return taint.about not in ("min", "max")
    return taint.category in ("ranking", "seen") or not taint.rule.startswith(("fit-", "test-"))
