"""`test-set-reuse`: a model or a step is fitted on test rows, which are then scored."""

import ast
import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts import learners
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.partitions import Partition, Partitions, overlap
from schemaops.checks.code.rules.leakage.scores import computes_score
from schemaops.checks.code.syntax import Loop, called_names, callee_text
from schemaops.checks.code.values import ANY, Call, Value
from schemaops.core.text import quote

_RESETS = re.compile(r"(set|load|init\w*|shuffle)_weights|reset|reinit")


class Training:
    def __init__(self, context: Context, partitions: Partitions) -> None:
        self._context, self._partitions = context, partitions
        # The loops over folds, and those that were open when each Keras model was compiled.
        self._fold_loops: set[ast.AST | None] = set()
        self._compiled_in: dict[Value, list[Loop]] = {}

    def on_call(self, call: Call, result: Value) -> Value:
        model = call.receiver or ANY
        if call.last.endswith(("KFold", "ShuffleSplit", "LeaveOneOut", "LeaveOneGroupOut")):
            return replace(result, trait="folds")
        if call.last == "split" and model.trait == "folds":
            self._fold_loops.add(self._context.statement)
        elif call.last == "compile" and model.rows:
            self._compiled_in[model] = self._context.open_loops
        elif call.last == "fit" and model in self._compiled_in:
            self._on_continued_fit(call, model)
        if call.last == "fit" and (model.kind == "model" or model.rows):
            return self._on_fit(call, model, result)
        if call.last.startswith("fit_") and model.role in ("features", "labels"):
            return self._on_step(call, result)
        if result.taints and (call.last in learners.PREDICTIONS or computes_score(call.last)):
            return self._on_evaluation(call, model, result)
        return result

    def _on_fit(self, call: Call, model: Value, result: Value) -> Value:
        """Record on the model which rows it was last trained on."""
        taints = model.taints.difference(model.taints_of("trained"))
        # A search over all rows is a `fit-before-split`.
        is_search = model.role == "search" and not self._partitions.of(call.first, "test")
        if call.given("y", 1) and call.first.rows and not is_search:
            message = "The model is trained on test rows, so its score on them is too good."
            hint = "Fit it on the training rows alone. Refit on all rows only after the last score."
            trained = self._context.add("test-set-reuse", "trained", call.node, message, hint)
            trained.rows = call.first.rows
            taints |= {trained}
        model.taints = taints
        return replace(
            result, taints=taints | result.taints.difference(result.taints_of("trained"))
        )

    def _on_continued_fit(self, call: Call, model: Value) -> None:
        """Report a Keras model that all folds share, since each `fit` goes on from the last."""
        for loop in self._context.open_loops:
            is_shared = loop in self._fold_loops and loop not in self._compiled_in[model]
            if is_shared and not any(map(_RESETS.search, called_names(loop))):
                message = "The model keeps its weights from fold to fold, so it is scored on rows "
                message += "that an earlier fold trained it on."
                hint = "Build a new model inside the loop."
                self._context.add("test-set-reuse", "", call.node, message, hint).confirmed = True

    def _on_step(self, call: Call, result: Value) -> Value:
        if not (test_set := self._partitions.of(call.first, "test")):
            return result
        message = f"{quote(callee_text(call.node))} learns from the test set, which is then not "
        message += "prepared as new data will be."
        hint = "Fit it on the training rows, and only `transform` these."
        fit = self._context.add("test-set-reuse", "seen", call.node, message, hint)
        fit.held_out_at = test_set.site
        items = result.items and tuple(item.tainted(fit) for item in result.items)
        return replace(result.tainted(fit), items=items)

    def _on_evaluation(self, call: Call, model: Value, result: Value) -> Value:
        data = call.first
        test_set = self._partitions.of(data, "test")
        seen = [
            replace(fit, category="seen", linked=(fit,), held_out_at=test_set.site)
            for fit in model.taints_of("trained")
            if test_set and self._has_seen(fit, data, test_set)
        ]
        fits = result.taints_of("trained")
        result = replace(result, taints=result.taints.difference(fits).union(seen))
        if call.last not in learners.PREDICTIONS:
            for taint in result.taints_of("seen"):
                fit = taint.linked[0] if taint.linked else taint
                fit.confirmed, fit.held_out_at = True, taint.held_out_at
        return result

    def _has_seen(self, fit: Candidate, data: Value, test_set: Partition) -> bool:
        # Only a library's split is sure to take its rows from what it is given.
        return any(
            test_set.is_split or self._partitions.of_rows(seen) is test_set
            for rows in data.rows
            for seen in fit.rows
            if overlap(rows, seen)
        )
