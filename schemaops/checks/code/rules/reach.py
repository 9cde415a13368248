"""Grade unseeded randomness by what it reaches: the data, a model, or only a plot or preview."""

import ast
import re
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts import outputs
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.values import Call, Value, derived_from

_EVALUATION_NAME = re.compile(r"(^|_)(test|val|valid|validation|eval)(_|loader|$)", re.IGNORECASE)
# What is known of some random numbers.
Tag = Literal[
    "tensor",  # They are a made-up tensor.
    "few",  # There are no more of them than one would read.
    "per sample",  # A dataset, a transform or a layer draws them.
    "selects",  # They choose rows or branches. Otherwise they are made-up numbers.
    "result",  # They reach a split, training or a file.
    "shown",  # They reach a plot, a preview or a user interface.
    "output",  # They are printed, or have some other effect.
    "passed",  # They are passed to a model, or to other code that does more than arithmetic.
    "calibration",  # They change only a classifier's probabilities.
    "probabilities",  # Those are asked for, or the classifier is saved.
]


class Reach:
    """A candidate starts as severe as its call allows. What becomes of its value may lower that."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_interface = not outputs.INTERFACES.isdisjoint(context.libraries)
        self._trains_or_saves = False
        self._tags: dict[Candidate, set[Tag]] = {}

    def watch(self, candidate: Candidate, call: Call) -> None:
        context = self._context
        holds: dict[Tag, bool] = {
            "tensor": call.name.startswith(("torch.", "tensorflow."))
            and outputs.is_synthetic(call),
            "few": outputs.draws_few(call) and (call.last == "sample" or not context.loops),
            "per sample": context.function_name
            in ("__getitem__", "__iter__", "__call__", "forward"),
            "selects": not outputs.is_synthetic(call),
            "result": candidate.category == "splitter" or "split" in call.last.lower(),
            "shown": self._has_interface or outputs.is_display_function(context.function_name),
            "calibration": call.last in outputs.CALIBRATED,
        }
        self._tags[candidate] = {tag for tag in holds if holds[tag]}

    def tag(self, value: Value, *tags: Tag) -> None:
        if value.taints:
            self._tag(value.taints, *tags)

    def on_call(self, call: Call, result: Value) -> Value:
        is_result = outputs.may_train_or_save(call.last) and (
            outputs.trains(call) or outputs.saves(call)
        )
        self._trains_or_saves |= is_result
        if not self._tags:
            return result
        last, receiver = call.last, call.receiver
        arguments = derived_from(call.values)
        reached = (
            arguments.taints | receiver.taints if receiver else arguments.taints
        ).intersection(self._tags)
        if not reached:
            return result
        if outputs.displays(call):
            self._tag(reached, "shown")
            # What is done to the figure afterwards is no other use of them.
            return replace(result, taints=result.taints - reached)
        statement = self._context.frames[-1].statement
        is_statement = isinstance(statement, ast.Expr) and statement.value is call.node
        if last in outputs.PRINTS or (is_statement and last in outputs.PREVIEWS):
            for tags in map(self._tags.__getitem__, reached):
                tags.add("shown" if {"few", "selects"} <= tags else "output")
            return result
        if last in outputs.PROBABILITIES or outputs.saves(call):
            self._tag(reached, "probabilities")
        if is_result or last.endswith("_split"):
            self._tag(reached, "result")
        elif is_statement and last not in outputs.IN_PLACE:
            self._tag(reached, "output")
        if outputs.saves(call) or (last in outputs.SELECTS and call.name.startswith("generator:")):
            self._tag(reached, "selects")
        if not call.name.startswith(outputs.ARITHMETIC):
            self.tag(arguments, "passed")
        # Other rules build some results anew, such as the output of a transformer.
        return replace(result, taints=result.taints | reached) if result.rows else result

    def on_condition(self, test: Value) -> None:
        # A model's loss depends on its made-up input too, but that input chooses nothing.
        direct = [taint for taint in test.taints if "passed" not in self._tags.get(taint, ())]
        self._tag(direct, "selects", "output")

    def on_unknown_use(self, function: str, value: Value) -> None:
        """The value goes into or out of a function that is not followed."""
        if value.taints:
            self.tag(value, "shown" if outputs.is_display_function(function) else "output")

    def on_named(self, name: str, value: Value) -> None:
        # A seed that is drawn can be logged, and the order of evaluation rows changes no score.
        if "seed" in name.lower():
            named = value.taints_of("draw", "scalar")
        else:
            named = value.taints_of("loader") if _EVALUATION_NAME.search(name) else []
        statement = self._context.frames[-1].statement
        for candidate in named:
            if statement and candidate.site.line >= statement.lineno:
                candidate.lower_to_warning()

    def finish(self) -> None:
        for candidate, tags in self._tags.items():
            if reason := self._why_harmless(tags):
                candidate.severity = "note"
                candidate.message += f" {reason}"
            elif self._is_doubtful(candidate, tags):
                candidate.lower_to_warning()
        self._tags = {}

    def _why_harmless(self, tags: set[Tag]) -> str | None:
        if "shown" in tags and tags.isdisjoint(("result", "output")):
            return "They reach only a plot or a preview."
        context = self._context
        if "tensor" in tags and context.is_executed and not self._trains_or_saves:
            defines = any(isinstance(s, ast.ClassDef | ast.FunctionDef) for s in context.body)
            if "passed" in tags or (defines and "output" not in tags):
                return "They are the input of a run that trains and saves nothing."
        return None

    def _is_doubtful(self, candidate: Candidate, tags: set[Tag]) -> bool:
        context = self._context
        if (candidate.category == "loader" or "per sample" in tags) and not self._trains_or_saves:
            return True
        if "calibration" in tags:
            return "probabilities" not in tags
        if candidate.category not in ("draw", "scalar", "generator"):
            return False
        if "selects" in tags:
            # Much of a notebook only explores the data.
            return context.is_notebook and "result" not in tags
        # Made-up numbers are an error only as a script's own result.
        is_in_script = context.is_executed and not (context.is_notebook or candidate.site.external)
        return "passed" in tags or not is_in_script

    def _tag(self, candidates: Iterable[Candidate], *tags: Tag) -> None:
        for candidate in candidates:
            if candidate in self._tags:
                self._tags[candidate].update(tags)
