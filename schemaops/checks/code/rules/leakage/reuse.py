"""`test-set-reuse`: find model selection or early stopping that is based on the test set.

Rows used for selection count as a validation set, whatever their name, if other held-out rows are
scored only afterwards.
"""

import ast
import re

from msgspec import Struct
from msgspec.structs import replace

from schemaops.checks.code import syntax
from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts import learners, outputs
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.partitions import Partition, Partitions
from schemaops.checks.code.rules.leakage.scores import Scores, without_scores
from schemaops.checks.code.values import ANY, Call, Value, derived_from

_GREATEST = words("max amax nanmax argmax nanargmax idxmax")
_EXTREMES = _GREATEST | words("min amin nanmin argmin nanargmin idxmin")
_SORTS = words("sort sorted sort_values nlargest nsmallest argsort")
_BEST = "the best of several models"
_AXIS = re.compile(r"^([xy]_?(lim|min|max)|(min|max)_?[xy])$")
_STOPS = re.compile(r"early_?stop|stopper", re.IGNORECASE)
_BEST_SO_FAR = re.compile(
    r"best|highest|lowest|(max|min)_?(\w+_)?(acc|loss|score|auc|f1)", re.IGNORECASE
)
_LOWER_IS_BETTER = re.compile(r"loss|err|mse|mae", re.IGNORECASE)
_HIGHER_IS_BETTER = re.compile(r"acc|auc|f1", re.IGNORECASE)
_CHOICE_HINT = "Make the choice on a validation set, and score the test set once, at the end."


class _Choice(Struct):
    candidate: Candidate
    test_set: Partition
    # How many scores had been computed when it was made.
    moment: int
    # Whether it is a fault only if the test set is scored afterwards.
    needs_score: bool


class _Sweep(Struct):
    """A manual hyperparameter sweep: a loop that builds a model from its loop variable."""

    loop: syntax.Loop
    choice: _Choice | None = None


class Reuse:
    def __init__(self, context: Context, partitions: Partitions, scores: Scores) -> None:
        self._context, self._partitions, self._scores = context, partitions, scores
        self._choices: list[_Choice] = []
        # By the model's class.
        self._sweeps: dict[str, _Sweep] = {}
        # The test set by whose scores each table of results was sorted.
        self._rankings: dict[Candidate, Partition] = {}
        # Whether the greatest or the least of each expression was taken, and the choices by it.
        self._extremes: dict[str, tuple[set[bool], list[_Choice]]] = {}

    def on_call(self, call: Call, result: Value) -> Value:
        last = call.last
        if result.kind == "model" and not call.receiver:
            self._on_model(call)
        if last in learners.STOPPERS or not learners.STOPPING_WORDS.isdisjoint(call.keywords):
            result = self._early_stopping(call, result)
        if last in _EXTREMES:
            self._on_extreme(call)
            is_score = last in ("max", "min") and "key" not in call.keywords
            return result if is_score else without_scores(result)
        if self._sweeps and (test_set := self._scores.test_set_of(result, repeated=True)):
            for sweep in self._sweeps.values():
                if not sweep.choice and sweep.loop in self._context.frames[-1].loops:
                    sweep.choice = self._choice(call.node, test_set, "a hyperparameter", True)
        if last in learners.OPTIMIZERS:
            self._choose(call.node, self._scores.test_set_of(result), "the hyperparameters")
        elif last in _SORTS and (test_set := self._scores.test_set_of(self._criterion(call))):
            ranking = Candidate("test-set-reuse", "", test_set.site, "", "")
            self._rankings[ranking], result = test_set, result.tainted(ranking)
            if call.receiver and (last == "sort" or call.is_true("inplace")):
                call.receiver.taints |= {ranking}
        elif last == "backward" and call.receiver:
            self._on_gradient(call, call.receiver)
        elif last == "evaluate" and call.receiver and not call.values:
            # A `Trainer` scores the rows that it watched.
            for choice in self._choices:
                choice.needs_score &= not call.receiver.taints_of("stopper")
        self.on_passed(call.node, call.values)
        return result

    def on_named(self, name: str, value: Value) -> None:
        """Flag a `best` that is taken from results which were sorted by a test score."""
        if self._rankings and "best" in name.lower() and (statement := self._context.statement):
            for ranking in value.taints & self._rankings.keys():
                self._choose(statement, self._rankings.pop(ranking), _BEST)

    def on_passed(self, node: ast.Call, arguments: list[Value]) -> None:
        """Flag a test score passed to a scheduler or early stopping, as in `step(test_loss)`."""
        if arguments and arguments[0].taints:
            name = syntax.last_name(node.func)
            # A plot's `step(x, y)` takes two arguments.
            if (name == "step" and len(node.args) == 1) or _STOPS.search(name):
                what = "the learning rate" if name == "step" else "when to stop"
                self._choose(node, self._scores.test_set_of(arguments[0]), what)

    def on_compared(self, node: ast.Compare, sides: list[Value]) -> None:
        """Flag a comparison that selects by a test score, as in `if accuracy > best:`."""
        statement = self._context.statement
        for side, bound in zip(sides, (*node.comparators, node.left), strict=True):
            if not (test_set := self._scores.test_set_of(side)):
                continue
            # Elsewhere, a comparison with a threshold only classifies rows.
            is_decision = isinstance(statement, ast.If | ast.While) or "best" in ast.unparse(node)
            is_record = _BEST_SO_FAR.search(text := ast.unparse(bound)) and "thre" not in text
            picks = all(map(self._scores.test_set_of, sides)) and _names_the_best(statement)
            if picks or (is_decision and (is_record or _assigns(statement, text))):
                self._choose(node, test_set, _BEST)

    def finish(self) -> None:
        history = self._scores.history
        chose = {choice.test_set for choice in self._choices}
        for choice in self._choices:
            before, after = set(history[: choice.moment]), set(history[choice.moment :])
            untouched = [
                partition
                for partition in after - before - chose
                if partition.purpose != "training" and self._is_other_set(partition, choice)
            ]
            is_reported = choice.test_set in after or not choice.needs_score
            choice.candidate.confirmed = is_reported and not untouched

    def _is_other_set(self, partition: Partition, choice: _Choice) -> bool:
        """Whether a partition is a separate holdout. A later re-split may hold the same rows."""
        is_resplit = partition.is_split and partition.site.line > choice.candidate.site.line
        return not is_resplit and not self._partitions.share_rows(partition, choice.test_set)

    def _choose(
        self, node: syntax.Node, test_set: Partition | None, what: str, needs_score: bool = False
    ) -> None:
        if test_set:
            self._choices.append(self._choice(node, test_set, what, needs_score))

    def _choice(self, node: syntax.Node, rows: Partition, what: str, needs_score: bool) -> _Choice:
        message = f"The test set chooses {what}, so its score is too good."
        candidate = self._context.add("test-set-reuse", "", node, message, _CHOICE_HINT)
        candidate.held_out_at = rows.site
        return _Choice(candidate, rows, len(self._scores.history), needs_score)

    def _criterion(self, call: Call) -> Value:
        """Return what a sort or a maximum goes by: its key, the column that it names, or all."""
        if (key := call.keywords.get("key")) and key.taints_of("score"):
            return key
        inputs = derived_from([call.receiver or ANY, *call.values])
        names = (part.const for value in call.values for part in value.with_parts())
        return self._scores.under(next((n for n in names if isinstance(n, str)), ""), inputs)

    def _on_extreme(self, call: Call) -> None:
        criterion, statement = self._criterion(call), self._context.statement
        # Along an axis, it picks each row's class.
        has_axis = call.keywords.keys() - {"key"} or any(
            isinstance(a.const, int) for a in call.args
        )
        if not criterion.taints or (has_axis and not call.name.startswith("builtins.")):
            return
        if not (test_set := self._scores.test_set_of(criterion, not _names_the_best(statement))):
            return
        text = ast.unparse(call.node)
        is_worst = (_LOWER_IS_BETTER if call.last in _GREATEST else _HIGHER_IS_BETTER).search(text)
        scores = call.node.args or [getattr(call.node.func, "value", call.node)]
        ends, choices = self._extremes.setdefault(ast.unparse(scores[0]), (set(), []))
        is_score = call.last in ("max", "min") and not _names_the_best(statement)
        if not is_worst and not _sets_a_scale(call.node, statement or call.node):
            self._choose(call.node, test_set, f"{_BEST} or thresholds")
            choices += self._choices[-1:] if is_score else []
        ends |= {call.last in _GREATEST} if is_score else set()
        for choice in choices:
            # The least and the greatest together describe a spread.
            choice.candidate.dismissed = len(ends) == 2

    def _early_stopping(self, call: Call, result: Value) -> Value:
        if learners.stops_early(call):
            stopper = Candidate("test-set-reuse", "stopper", self._context.here(), "", "")
            result = result.tainted(replace(stopper, about=call.last))
        watched = next(filter(None, map(call.keywords.get, learners.WATCHED_DATA)), None)
        if call.name == "xgboost.train":
            watched = call.given("evals", 3)
        stoppers = derived_from([result, call.receiver or ANY, *call.values]).taints_of("stopper")
        if watched and stoppers:
            # Of several sets, the last one stops the training.
            while watched.items:
                watched = watched.items[-1 if watched.kind == "list" else 0]
            if test_set := self._partitions.of(watched, "test"):
                what = "when to stop or which epoch to keep"
                # The log or the checkpoint reports a score. Rows that were split off only to stop
                # the training need more.
                saves = any(stopper.about == "ModelCheckpoint" for stopper in stoppers)
                self._choose(call.node, test_set, what, test_set.is_split and not saves)
        return result

    def _on_model(self, call: Call) -> None:
        loops = self._context.frames[-1].loops
        if loop := next((loop for loop in loops if _takes_variable(call.node, loop)), None):
            self._sweeps[call.last] = _Sweep(loop)
        elif (sweep := self._sweeps.pop(call.last, None)) and sweep.choice:
            # The model is rebuilt after the sweep, presumably with the best value hard-coded.
            self._choices.append(replace(sweep.choice, moment=len(self._scores.history)))

    def _on_gradient(self, call: Call, loss: Value) -> None:
        # Gradients on test rows are also taken to attack or explain a model, which takes no step.
        loop = self._context.frames[-1].loops[-1:]
        takes_step = loop and "step" in syntax.called_names(loop[0])
        # A condition inside the loop may hold only for the training rows.
        tests = self._context.tests_around(call.node)
        is_certain = takes_step and all(test.lineno < loop[0].lineno for test in tests)
        if is_certain and (test_set := self._scores.test_set_of(loss)):
            self._choose(call.node, test_set, "the model's weights")


def _sets_a_scale(extreme: ast.Call, statement: ast.AST) -> bool:
    """Whether a `min` or `max` only sets a plot axis or normalizes, as in `x / max(x)`."""
    for node in ast.walk(statement):
        name = syntax.last_name(node) if isinstance(node, ast.expr) else ""
        if outputs.is_display_function(name) or _AXIS.search(name):
            return True
        rescales = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.Sub)
        if rescales and extreme in ast.iter_child_nodes(node):
            return True
    return False


def _names_the_best(statement: ast.stmt | None) -> bool:
    return statement is not None and any("best" in n for n in syntax.assigned_names(statement))


def _assigns(statement: ast.stmt | None, target: str) -> bool:
    assignments = (s for s in getattr(statement, "body", ()) if isinstance(s, ast.Assign))
    return any(ast.unparse(s.targets[0]) == target for s in assignments)


def _takes_variable(call: ast.Call, loop: syntax.Loop) -> bool:
    if not isinstance(loop, ast.For):
        return False
    variables = syntax.assigned_names(loop.target)
    given = [*call.args, *(k.value for k in call.keywords if k.arg != "random_state")]
    return any(getattr(node, "id", "") in variables for value in given for node in ast.walk(value))
