"""Grade an unstable value by what it reaches.

An error needs evidence that the value decides a split, a numbering, training data, saved data, or
a model that is scored or saved. Without that it is a warning, or a note if it is only displayed.
"""

import ast
import re
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts import learners, outputs
from schemaops.checks.code.fixes.seeds import SEED_NAME
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.partitions import Partitions, purpose_in
from schemaops.checks.code.rules.leakage.scores import computes_score
from schemaops.checks.code.syntax import subject_name
from schemaops.checks.code.values import Call, Value, derived_from

# What is known of an unstable value.
Tag = Literal[
    "tensor",  # It is a made-up tensor.
    "few",  # It holds no more items than one would read.
    "indirect",  # A loader, a dataset or a global seed passes it to whatever the file trains.
    "order",  # It changes only the order in which files are read.
    "selects",  # It chooses rows or branches, or changes a table. Otherwise it is made-up data.
    "result",  # It reaches a split, a numbering, training, a model's score or a file.
    "shown",  # It reaches a plot, a preview or a user interface.
    "printed",  # More of it is printed than a preview shows.
    "output",  # It has some other effect.
    "passed",  # It is passed to a model, or to other code that does more than arithmetic.
    "calibration",  # It changes only a classifier's probabilities, which are not seen in use.
]
_PER_SAMPLE = ("__getitem__", "__iter__", "__call__", "forward")
_EVALUATION = ("validation", "test")
_TRIAL_RUN = re.compile("debug|dry_?run|smoke", re.IGNORECASE)


class Reach:
    """A candidate starts as severe as its call allows. What becomes of its value may lower that."""

    def __init__(self, context: Context, partitions: Partitions) -> None:
        self._context, self._partitions = context, partitions
        self._has_interface = not outputs.INTERFACES.isdisjoint(context.libraries)
        self._has_result = False
        self._tags: dict[Candidate, set[Tag]] = {}
        # The loaders that each loop goes through.
        self._loaders: dict[ast.AST, list[Candidate]] = {}

    def watch(self, candidate: Candidate, *tags: Tag) -> None:
        self._tags.setdefault(candidate, set()).update(tags)

    def watch_draw(self, candidate: Candidate, call: Call) -> None:
        context, is_synthetic = self._context, outputs.is_synthetic(call)
        is_for_display = outputs.is_display_function(context.function_name)
        holds: dict[Tag, bool] = {
            "tensor": is_synthetic and call.name.startswith(("torch.", "tensorflow.")),
            "few": outputs.draws_few(call) and (call.last == "sample" or not context.loops),
            "indirect": candidate.category == "loader" or context.function_name in _PER_SAMPLE,
            "order": "_from_directory" in call.last and "validation_split" not in call.keywords,
            "selects": not is_synthetic,
            "result": candidate.category == "splitter" or "split" in call.last.lower(),
            "shown": self._has_interface or is_for_display,
            "calibration": call.last in outputs.CALIBRATED,
        }
        self.watch(candidate, *filter(holds.__getitem__, holds))
        # The order of evaluation rows changes no score.
        rows = [getattr(call.node.func, "value", call.node)] if call.receiver else call.node.args
        purpose = purpose_in(subject_name(rows[0])) if call.last == "shuffle" and rows else None
        is_trial = any(_TRIAL_RUN.search(subject_name(t)) for t in context.tests_around(call.node))
        if purpose in _EVALUATION or is_trial or is_for_display:
            candidate.lower_to_warning()

    def tag(self, value: Value, *tags: Tag) -> None:
        if value.taints:
            self._tag(value.taints, *tags)

    def is_passed_on(self, candidate: Candidate) -> bool:
        return not self._tags.get(candidate, set()).isdisjoint(("passed", "output", "result"))

    def on_iterated(self, source: Value) -> None:
        """A loader whose loop is seen is judged by that loop, and not by the rest of the file."""
        if isinstance(loop := self._context.statement, ast.For):
            self._loaders[loop] = source.taints_of("loader")
            for loader in self._loaders[loop]:
                self._tags.get(loader, set()).discard("indirect")

    def on_call(self, call: Call, result: Value) -> Value:
        last, receiver = call.last, call.receiver
        self._has_result |= (is_result := outputs.is_result(call))
        if not self._tags:
            return result
        for loop in self._context.open_loops if is_result else ():
            self._tag(self._loaders.get(loop, ()), "result")
        arguments = derived_from(call.values)
        taints = arguments.taints | receiver.taints if receiver else arguments.taints
        if not (reached := taints.intersection(self._tags)):
            return result
        if outputs.displays(call):
            self._tag(reached, "shown")
            # What is done to the figure afterwards is no other use of them.
            return replace(result, taints=result.taints - reached)
        statement = self._context.statement
        is_statement = isinstance(statement, ast.Expr) and statement.value is call.node
        if outputs.prints(call) or (is_statement and last in outputs.PREVIEWS):
            self._tag(reached, "printed")
            return result
        if last in outputs.PROBABILITIES or outputs.saves(call):
            for candidate in reached:
                self._tags[candidate].discard("calibration")
        # Fitting a model is no result yet: it may only be plotted.
        is_fit = receiver and last == "fit" and receiver.role != "search"
        if is_result:
            self._tag(arguments.taints if is_fit else reached, "result")
        if self._scores(call):
            for tags in map(self._tags.__getitem__, reached):
                # The score of a few rows or of one batch is a spot check.
                tags.add("output" if "few" in tags else "result")
        elif is_result or (is_statement and last not in outputs.IN_PLACE):
            self._tag(reached, "passed" if is_fit else "output")
        if last in outputs.SELECTS and call.name.startswith("generator:"):
            self._tag(reached, "selects")
        if not call.name.startswith(outputs.ARITHMETIC):
            self.tag(arguments, "passed")
        # Other rules build some results anew, such as the output of a transformer.
        return replace(result, taints=result.taints | reached) if result.rows else result

    def on_choice(self, value: Value, branch: ast.AST | None = None) -> None:
        """The value is an index, is stored in a table, or is the condition of this branch."""
        # A model's output depends on its made-up input too, but that input chooses nothing.
        direct = [t for t in value.taints if t in self._tags and "passed" not in self._tags[t]]
        self._tag(direct, "selects")
        if direct and branch:
            self._tag(direct, "result" if _chooses_a_side(branch) else "output")

    def on_unknown_use(self, function: str, value: Value) -> None:
        """The value goes into or out of a function that is not followed."""
        self.tag(value, "shown" if outputs.is_display_function(function) else "output")

    def on_named(self, name: str, value: Value) -> None:
        purpose, statement = purpose_in(name), self._context.statement
        for candidate in value.taints.intersection(self._tags):
            path, line = candidate.site.external or (self._context.path, candidate.site.line)
            is_in_file = statement is not None and path == self._context.frames[-1].path
            is_made_here = is_in_file and line >= getattr(statement, "lineno", 0)
            tags = self._tags[candidate]
            is_sample = (value.selected or is_made_here) and tags.isdisjoint(("few", "indirect"))
            # Shuffling rows that were training rows already decides no split.
            if purpose == "training" and is_sample and not self._partitions.of(value, "training"):
                tags.add("result")
            # A seed that is drawn can be logged, and the order of evaluation rows changes no score.
            is_seed = candidate.category in ("draw", "scalar") and SEED_NAME.search(name)
            is_order = candidate.category == "loader" or "order" in tags
            if is_made_here and is_seed and candidate.site.external:
                # A library may draw a seed for a step that it never builds. `Seeding` decides.
                candidate.confirmed = False
            if is_made_here and (is_seed or (is_order and purpose in _EVALUATION)):
                candidate.lower_to_warning()

    def finish(self) -> None:
        prints_data = not (self._has_result or self._context.is_notebook)
        for candidate, tags in self._tags.items():
            if {"few", "selects", "printed"} <= tags:
                tags = (tags - {"printed"}) | {"shown"}
            why = self._why_harmless(tags, is_model=candidate.category == "estimator")
            if why and candidate.rule == "unseeded-random":
                candidate.severity = "note"
                candidate.message += f" {why}"
            # What a script prints is its data if it makes nothing else, as in `split.py > ids`.
            # What torch draws and prints is a model's sample, which is meant to vary.
            is_data = candidate.category == "draw" and candidate.about != "torch"
            if prints_data and "printed" in tags and is_data:
                tags.add("result")
            is_direct = {"selects", "result"} <= tags and "calibration" not in tags
            if not (self._has_result if "indirect" in tags else is_direct):
                candidate.lower_to_warning()
        self._tags = {}

    def _scores(self, call: Call) -> bool:
        """Whether the call computes a metric, or predicts rows that were held out."""
        if call.last in learners.PREDICTIONS:
            return self._partitions.of(call.first, "validation", "test") is not None
        # A clustering's `score(X)` is its inertia, which is plotted to choose their number.
        is_unlabelled = call.last.startswith("score") and len(call.values) == 1
        return computes_score(call.last) and not is_unlabelled

    def _why_harmless(self, tags: set[Tag], is_model: bool) -> str | None:
        context = self._context
        if "shown" in tags and tags.isdisjoint(("result", "output", "printed")):
            return "They reach only a plot or a preview."
        if context.is_notebook and context.is_executed and tags == {"selects"} and is_model:
            return "Nothing uses the result."
        if "tensor" in tags and context.is_executed and not self._has_result:
            defines = any(isinstance(s, ast.ClassDef | ast.FunctionDef) for s in context.body)
            if "passed" in tags or (defines and tags.isdisjoint(("output", "printed"))):
                return "They are the input of a run that trains and saves nothing."
        return None

    def _tag(self, candidates: Iterable[Candidate], *tags: Tag) -> None:
        for candidate in candidates:
            if candidate in self._tags:
                self._tags[candidate].update(tags)


def _chooses_a_side(branch: ast.AST) -> bool:
    """Whether the branch names both training and held-out rows, as a hand-made split does."""
    parts = (part for part in ast.walk(branch) if isinstance(part, ast.expr))
    names = (str(p.value) if isinstance(p, ast.Constant) else subject_name(p) for p in parts)
    return len(set(filter(None, map(purpose_in, names)))) > 1
