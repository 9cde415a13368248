"""`fit-before-split`: a step that learns from rows which are later held out."""

import ast
import re

from msgspec.structs import replace

from schemaops.code.facts import learners
from schemaops.code.facts.draws import look_up
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import UNKNOWN, Call, Rows, Suspect, Value, sequence
from schemaops.text import quote

_HELD_OUT = re.compile(
    r"(^|_)x?(test|te|val|valid|validation|va|hold_?out|held_?out|eval|dev)(set|x|_|\d|$)", re.I
)
_TARGET = re.compile(r"^y($|_)|target|label", re.IGNORECASE)
_FITS = frozenset("fit fit_transform fit_resample fit_sample partial_fit".split())
_EVALUATES = frozenset("score predict predict_proba evaluate".split())
_FILLS = frozenset("fillna fill_null fill_nan nan_to_num where".split())
_HINTS = {
    "features": "Split first and learn from the training rows alone, or put the step in a `Pipeline`.",
    "labels": "Split first and apply it to the training rows alone, or put the step in a `Pipeline`.",
}


def _within(part: Rows, whole: Rows) -> bool:
    return part[: len(whole)] == whole


class Fitting:
    """A fit's topic is `statistic` or `fitted` until data is changed by it, and then `applied`."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._held_out: set[Rows] = set()
        self._split: set[Rows] = set()
        self._targets: set[str] = set()
        self._group_means: list[Suspect] = []

    def call(self, call: Call, result: Value) -> Value:
        last, receiver = call.last, call.receiver
        if learns := look_up(learners.LEARNERS, call.name):
            return replace(result, fields={"learns": Value(learns)})
        if last in learners.COMPOSITES:
            found = {learns for value in call.values for learns in _learning(value)}
            return replace(result, fields={"learns": Value(max(found))}) if found else result
        if last in learners.SEARCHES:
            return replace(result, fields={"searches": Value(True)})
        if (learns := look_up(learners.LEARNING_FUNCTIONS, call.name)) and not _by_row(call):
            return result.marked(self._fit(call, call.first, "applied", learns))
        if last in learners.SPLITS:
            return self._parts(call)
        if last in learners.VALIDATORS:
            self._note_target(call.given("y", 2))
            self.hold_out(call.given("X", 1) or Value(), call.node)
        elif last in learners.STATISTICS and (receiver or call.name.startswith("numpy.")):
            return self._statistic(call, receiver or call.first, result)
        elif last in _FILLS:
            for value in call.values:
                self.apply(value, result)
        elif call.name == "sklearn.utils.resample":
            return self._upsampled(call, result)
        elif receiver:
            return self._method(call, receiver, result)
        return result

    def apply(self, statistic: Value, data: Value) -> None:
        """Data is changed by a statistic, as in `X - X.mean()`."""
        for fit in statistic.suspects("statistic", "group mean"):
            if data.rows and data.kind != "statistic":
                fit.topic = "applied"
                fit.cleared = False
                self._check_transform(fit, data)

    def select(self, value: Value) -> Value:
        return replace(value, rows=self._watch.narrowed(value.rows), selected=True)

    def named(self, name: str, value: Value, node: ast.expr | ast.stmt) -> None:
        if value.column and _TARGET.search(name):
            self._targets.add(value.column)
        if value.rows and _HELD_OUT.search(name):
            if value.selected:
                self.hold_out(replace(value, rows=frozenset(r[:-1] for r in value.rows)), node)
                self._held_out |= value.rows
            elif all(len(rows) == 1 for rows in value.rows) and value.origin == "file":
                self._held_out |= value.rows

    def hold_out(self, data: Value, node: ast.expr | ast.stmt, searching: bool = False) -> None:
        for fit in data.suspects("applied"):
            # Scaling the training part before tuning on it leaves the test score honest.
            if searching and fit.severity != "error" and fit.rows <= self._split:
                continue
            if any(_within(rows, learned) for rows in data.rows for learned in fit.rows):
                fit.guilty = True

    def settle(self) -> None:
        for fit in self._group_means:
            if fit.about in self._targets or _TARGET.search(fit.about):
                fit.severity, fit.cleared = "error", False

    def _method(self, call: Call, receiver: Value, result: Value) -> Value:
        last, data, facts = call.last, call.first, receiver.fields or {}
        if last in _FITS:
            self._note_target(call.given("y", 1))
            if "searches" in facts:
                self.hold_out(data, call.node, searching=True)
            if "learns" in facts:
                return self._learn(call, receiver, facts["learns"].const)
            return replace(receiver, rows=frozenset()) if last == "fit" else _made_from(data)
        if last == "transform" and receiver.kind != "groups" and data.rows:
            fits = receiver.suspects("fitted", "applied") if "learns" in facts else []
            for fit in fits:
                fit.topic = "applied"
                self._check_transform(fit, data)
            return replace(_made_from(data), marks=data.marks.union(fits))
        if last == "split" and data.rows and receiver.kind == "model":
            self.hold_out(data, call.node)
            folds = (Value(kind="training index"), Value(kind="test index"))
            return Value(item=Value(items=folds))
        if last in _EVALUATES and data.selected:
            self.named("test", data, call.node)
        elif last in ("groupby", "group_by"):
            return replace(result, fields={"grouped": Value(True)})
        elif (
            last in ("transform", "agg")
            and "grouped" in facts
            and data.const in learners.STATISTICS
        ):
            return self._statistic(call, receiver, result)
        elif last in ("map", "merge", "join", "replace"):
            for fit in data.suspects("group mean"):
                fit.topic = "applied"
        elif last == "get_support":
            for fit in receiver.suspects("fitted"):
                fit.topic = "applied"
        elif last in learners.SELECTIONS or (last == "drop" and _drops_rows(call)):
            return self.select(result)
        return result

    def _learn(self, call: Call, step: Value, learns: str) -> Value:
        data = call.first
        fit = self._fit(call, data, "fitted" if call.last.endswith("fit") else "applied", learns)
        # Fitting again forgets the earlier fit.
        kept = frozenset(mark for mark in step.marks if mark.rule != fit.rule)
        step.marks = kept | {fit}
        if fit.topic == "fitted":
            return step
        output = _made_from(data).marked(fit)
        if "sample" in call.last:
            return sequence([output, _made_from(data)], "tuple")
        return output

    def _fit(self, call: Call, data: Value, topic: str, learns: str) -> Suspect:
        what = "the labels of rows" if learns == "labels" else "rows"
        message = f"{quote(spelled(call.node))} learns from {what} that are later held out, so the score on them is too good."
        fit = self._watch.suspect("fit-before-split", topic, call.node, message, _HINTS[learns])
        fit.severity, fit.rows = "error" if learns == "labels" else "warning", data.rows
        return fit

    def _statistic(self, call: Call, data: Value, result: Value) -> Value:
        if not data.rows or _by_row(call) or "window" in (data.fields or {}):
            return result
        if "grouped" not in (data.fields or {}):
            fit = self._fit(call, data, "statistic", "features")
            return replace(result.marked(fit), kind="statistic", fields=None)
        fit = self._fit(
            call, data, "applied" if call.last == "transform" else "group mean", "labels"
        )
        # A group's mean of a feature is often known in advance, so only the label's counts.
        fit.about, fit.cleared, fit.severity = data.column, True, "warning"
        self._group_means.append(fit)
        return replace(result.marked(fit), fields=None)

    def _upsampled(self, call: Call, result: Value) -> Value:
        if "n_samples" not in call.keywords or not call.first.selected:
            return result
        replaces = call.keywords.get("replace")
        if replaces and replaces.const is False:
            return result
        return result.marked(self._fit(call, call.first, "applied", "labels"))

    def _check_transform(self, fit: Suspect, data: Value) -> None:
        for held in self._held_out:
            if any(_within(rows, held) for rows in data.rows):
                wider = any(_within(held, rows) and held != rows for rows in fit.rows)
                joined = held in fit.rows and not fit.rows <= self._held_out
                fit.guilty |= wider or joined

    def _parts(self, call: Call) -> Value:
        arrays = (
            [call.receiver]
            if call.receiver
            else call.args[:1]
            if call.last != "train_test_split"
            else call.args
        )
        self._note_target(call.keywords.get("stratify"))
        self._note_target(arrays[1] if len(arrays) > 1 else None)
        parts = []
        for data in arrays:
            self.hold_out(data, call.node)
            training, test = (
                replace(self.select(_made_from(data)), selected=False) for _ in range(2)
            )
            self._held_out |= test.rows
            self._split |= training.rows
            parts += [training, test]
        result = sequence(parts, "tuple")
        return replace(result, kind=call.receiver.kind) if call.receiver else result

    def _note_target(self, labels: Value | None) -> None:
        if labels and labels.column:
            self._targets.add(labels.column)


def _made_from(data: Value) -> Value:
    return Value(kind=data.kind, marks=data.marks, rows=data.rows, column=data.column)


def _learning(value: Value) -> list[str]:
    own = [value.fields["learns"].const] if value.fields and "learns" in value.fields else []
    return own + [learns for part in value.items or () for learns in _learning(part)]


def _by_row(call: Call) -> bool:
    axis = call.keywords.get("axis") or call.keywords.get("dim")
    if axis is None and call.receiver and call.last in ("mean", "std", "max", "min") and call.args:
        axis = call.args[0]
    if axis and axis.items:
        return all(part.const != 0 for part in axis.items)
    return axis is not None and axis.const not in (0, None, "index")


def _drops_rows(call: Call) -> bool:
    by_column = "columns" in call.keywords or "axis" in call.keywords
    return not by_column and call.first.const is UNKNOWN and call.first.items is None
