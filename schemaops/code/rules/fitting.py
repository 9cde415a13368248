"""`fit-before-split`: a step that learns from rows which are later held out."""

import re
from pathlib import PurePosixPath

from msgspec.structs import replace

from schemaops.code.facts import learners
from schemaops.code.facts.tables import look_up, words
from schemaops.code.rules.watch import Watch, spelled
from schemaops.code.values import EXPRESSION, ONE_ROW, UNKNOWN, Call, Rows, Suspect, Value, sequence
from schemaops.text import quote

_HELD_OUT = re.compile(
    r"(^|_)x?(test|te|val|valid|validation|va|hold_?out|held_?out|eval|dev)(set|x|_|\d|$)",
    re.IGNORECASE,
)
_TARGET = re.compile(r"^y($|_)|target|label", re.IGNORECASE)
_FITS = words("fit fit_transform fit_resample fit_sample partial_fit")
_EVALUATES = words("score predict predict_proba evaluate")
_HINTS = {
    "features": "Split first and learn from the training rows alone, or use a `Pipeline`.",
    "labels": "Split first and apply it to the training rows alone, or use a `Pipeline`.",
}


def _within(part: Rows, whole: Rows) -> bool:
    return part[: len(whole)] == whole


class Fitting:
    """A fit's topic is `statistic` or `fitted` until data is changed by it, and then `applied`."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._held_out: set[Rows] = set()
        self._split: set[Rows] = set()
        self._trained_on: set[Rows] = set()
        self._targets: set[str] = set()
        # Fits that count only if their column turns out to be the label.
        self._if_label: list[Suspect] = []

    def call(self, call: Call, result: Value) -> Value:
        last, receiver = call.last, call.receiver
        if learns := look_up(learners.LEARNERS, call.name):
            return replace(result, fields={"learns": Value(learns)})
        if last in learners.COMPOSITES:
            found = {learns for value in call.values for learns in _learning(value)}
            return replace(result, fields={"learns": Value(max(found))}) if found else result
        if last in learners.SEARCHES:
            return replace(result, fields={"searches": Value(True)})
        if (learns := look_up(learners.LEARNING_FUNCTIONS, call.name)) and not learners.by_row(
            call
        ):
            return result.marked(self._fit(call, call.first, "applied", learns))
        if last in learners.SPLITS:
            return self._parts(call)
        if last in learners.VALIDATORS or call.name in learners.BOOSTER_VALIDATORS:
            self._note_target(call.given("y", 2))
            self.hold_out(call.given("X", 1) or Value())
        elif last in learners.STATISTICS and (receiver or call.name.startswith("numpy.")):
            return self._statistic(call, receiver or call.first, result)
        elif last in learners.FILLS:
            for value in call.values:
                for fit in value.suspects("applied") if last.startswith("fill") else ():
                    fit.cleared = False
                self.fill(value, result)
        elif call.name == "numpy.split" and not learners.by_row(call):
            return replace(result, item=self.select(_made_from(call.first)))
        elif last in learners.RANKINGS:
            fit = self._fit(call, receiver or call.first, "ranking", "labels")
            if last == "corr":
                fit.cleared = True
                self._if_label.append(fit)
            return result.marked(fit)
        elif call.name in ("sklearn.utils.resample", "pandas:sample"):
            return self._upsampled(call, result)
        elif receiver:
            return self._method(call, receiver, result)
        return result

    def apply(self, statistic: Value, data: Value, shifts: bool = False) -> None:
        """Data is changed by a statistic, as in `X - X.mean()`."""
        for fit in statistic.suspects("statistic", "group mean"):
            # Counting from the first date only names an origin.
            if data.kind in ("statistic", "number") or (shifts and fit.about in ("min", "max")):
                continue
            # The distance of held-out labels from a mean is part of a score.
            if data.column in self._targets and data.rows <= self._held_out:
                continue
            if any(rows[0] == learned[0] for rows in data.rows for learned in fit.rows):
                fit.topic, fit.cleared = "applied", False
                self._check_transform(fit, data)

    def fill(self, statistic: Value, data: Value) -> None:
        # The least or greatest value is a bound or a sentinel there, and not an estimate.
        self.apply(statistic, data, shifts=True)

    def columns_of(self, table: Value, key: Value) -> frozenset[Suspect]:
        """Return the marks that stay with the columns that `key` picks."""
        for fit in table.suspects("ranking"):
            if isinstance(key.const, str) and fit.cleared:
                fit.about = key.const
        for fit in key.suspects("ranking"):
            if fit not in table.marks:
                fit.topic = "applied"
        picked = _names(key)
        changed = (
            m
            for m in table.marks
            if not (
                picked and m.columns and m.columns.isdisjoint(picked) and UNKNOWN not in m.columns
            )
        )
        return key.marks.union(changed)

    def written(self, table: Value, key: Value, value: Value) -> None:
        for fit in value.suspects("applied"):
            if fit.columns or fit not in table.marks:
                fit.columns |= _names(key) or {UNKNOWN}

    def select(self, value: Value) -> Value:
        return replace(value, rows=self._watch.narrowed(value.rows), selected=True)

    def named(self, name: str, value: Value) -> None:
        if value.column and _TARGET.search(name):
            self._targets.add(value.column)
        if value.rows and _HELD_OUT.search(name):
            if value.selected:
                self.hold_out(replace(value, rows=frozenset(r[:-1] for r in value.rows)))
                self._held_out |= value.rows
            elif all(len(rows) == 1 for rows in value.rows) and value.origin == "file":
                self._held_out |= value.rows

    def hold_out(self, data: Value, searching: bool = False) -> None:
        for fit in data.suspects("applied"):
            # Scaling the training part before tuning on it leaves the test score honest.
            if searching and fit.severity != "error" and fit.rows <= self._split:
                continue
            if data.rows and all(any(_within(r, seen) for seen in fit.rows) for r in data.rows):
                fit.guilty = True

    def settle(self) -> None:
        for fit in self._if_label:
            if fit.about in self._targets or _TARGET.search(fit.about):
                fit.severity, fit.cleared = "error", False

    def _method(self, call: Call, receiver: Value, result: Value) -> Value:
        last, data, facts = call.last, call.first, receiver.fields or {}
        if last in _FITS:
            self._note_target(call.given("y", 1))
            if "searches" in facts or "validation_split" in call.keywords:
                self.hold_out(data, searching=True)
            if "learns" in facts:
                return self._learn(call, receiver, facts["learns"].const)
            self._trained_on |= data.rows
            return replace(receiver, rows=frozenset()) if last == "fit" else _made_from(data)
        if last == "transform" and receiver.kind != "groups" and data.rows:
            fits = receiver.suspects("fitted", "applied") if "learns" in facts else []
            for fit in fits:
                fit.topic = "applied"
                self._check_transform(fit, data)
            return replace(_made_from(data), marks=data.marks.union(fits))
        if last == "split" and data.rows and receiver.kind in ("model", ""):
            self.hold_out(data)
            folds = (Value(kind="training index"), Value(kind="test index"))
            return Value(item=Value(items=folds))
        if last in _EVALUATES:
            self._evaluated(data)
        elif last.startswith("set_") and receiver.kind == "model":
            return receiver
        elif last in ("groupby", "group_by"):
            return replace(result, fields={"grouped": Value(True)})
        elif (
            last in ("transform", "agg")
            and "grouped" in facts
            and data.const in learners.STATISTICS
        ):
            return self._statistic(call, receiver, result)
        elif last == "agg" and "grouped" in facts and len(pair := data.items or ()) == 2:
            # As in `agg(rate=("label", "mean"))`.
            if pair[1].const in learners.STATISTICS and isinstance(pair[0].const, str):
                return self._statistic(call, replace(receiver, column=pair[0].const), result)
        elif last in ("to_csv", "to_parquet") and isinstance(data.const, str):
            self.named(PurePosixPath(data.const).stem, receiver)
        elif last in ("map", "merge", "join"):
            for fit in data.suspects("group mean"):
                fit.topic = "applied"
        elif call.name == "polars:with_columns":
            # An expression learns from the frame that it is given to.
            for fit in result.suspects("applied"):
                fit.rows = receiver.rows if fit.rows == EXPRESSION else fit.rows
        elif last == "get_support":
            for fit in receiver.suspects("fitted"):
                fit.topic = "applied"
        elif last in learners.SELECTIONS or (last == "drop" and learners.drops_rows(call)):
            return self.select(result)
        return result

    def _evaluated(self, data: Value) -> None:
        """A model that was trained on one part of what a step learned from is scored on another."""
        for fit in data.suspects("applied"):
            for whole in fit.rows:
                trained = [r for r in self._trained_on if r != whole and _within(r, whole)]
                scored = [r for r in data.rows if r != whole and _within(r, whole)]
                apart = (not _within(s, t) and not _within(t, s) for s in scored for t in trained)
                fit.guilty |= bool(scored and trained) and all(apart)

    def _learn(self, call: Call, step: Value, learns: str) -> Value:
        data = call.first
        fit = self._fit(call, data, "applied" if "fit_" in call.last else "fitted", learns)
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
        step = quote(spelled(call.node))
        message = f"{step} learns from {what} that are later held out, so their score is too good."
        fit = self._watch.suspect("fit-before-split", topic, call.node, message, _HINTS[learns])
        fit.severity, fit.rows = "error" if learns == "labels" else "warning", data.rows
        return fit

    def _statistic(self, call: Call, data: Value, result: Value) -> Value:
        if (
            all(rows[-1] == ONE_ROW for rows in data.rows)
            or learners.by_row(call)
            or "window" in (data.fields or {})
        ):
            return result
        if "grouped" not in (data.fields or {}):
            fit = self._fit(call, data, "statistic", "features")
            fit.about = call.last
            return replace(result.marked(fit), kind="statistic", fields=None)
        fit = self._fit(
            call, data, "applied" if call.last == "transform" else "group mean", "labels"
        )
        # A group's mean of a feature is often known in advance, so only the label's counts.
        fit.about, fit.cleared, fit.severity = data.column, True, "warning"
        self._if_label.append(fit)
        return replace(result.marked(fit), fields=None)

    def _upsampled(self, call: Call, result: Value) -> Value:
        """Copies of some rows, as of the rarer class, land on both sides of a later split."""
        data = call.receiver or call.first
        replaces = call.keywords.get("replace", Value(not call.receiver)).const
        result = self.select(result) if call.receiver else result
        sized = call.receiver or "n_samples" in call.keywords
        if replaces is not True or not sized or all(len(rows) == 1 for rows in data.rows):
            return result
        whole = replace(data, rows=frozenset(rows[:-1] or rows for rows in data.rows))
        return result.marked(self._fit(call, whole, "applied", "labels"))

    def _check_transform(self, fit: Suspect, data: Value) -> None:
        for held in self._held_out | self._split:
            if any(_within(rows, held) for rows in data.rows):
                wider = any(_within(held, rows) and held != rows for rows in fit.rows)
                joined = held in fit.rows & self._held_out and not fit.rows <= self._held_out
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
            self.hold_out(data)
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


def _names(key: Value) -> frozenset[object]:
    """Return the columns that a subscript names, if all are known."""
    names = [part.const for part in key.items or [key]]
    return frozenset(names) if all(isinstance(name, str) for name in names) else frozenset()


def _made_from(data: Value) -> Value:
    return Value(kind=data.kind, marks=data.marks, rows=data.rows, column=data.column)


def _learning(value: Value) -> list[str]:
    own = [value.fields["learns"].const] if value.fields and "learns" in value.fields else []
    return own + [learns for part in value.items or () for learns in _learning(part)]
