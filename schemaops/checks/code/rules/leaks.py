"""`fit-before-split`: decide whether a fitted step learned from rows that are held out.

A fit is a candidate that knows the rows it learned from. It taints the data that it changes, and
is confirmed when such data is split, or when it changes rows that were held out before.
"""

import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Lineage
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.values import UNKNOWN, Value

_HELD_OUT_NAME = re.compile(
    r"(^|_)x?(test|te|val|valid|validation|va|hold_?out|held_?out|eval|dev)(set|x|_|\d|$)",
    re.IGNORECASE,
)
_LABEL_NAME = re.compile(r"^y($|_)|target|label", re.IGNORECASE)


class Leaks:
    def __init__(self, context: Context) -> None:
        self._context = context
        # The two sides of the splits so far, and the rows that models were fitted on.
        self._held_out: set[Lineage] = set()
        self._training: set[Lineage] = set()
        self._trained_on: set[Lineage] = set()
        self._label_columns: set[str] = set()
        self._only_if_label: list[Candidate] = []

    def select(self, value: Value) -> Value:
        """Return some of the value's rows."""
        return replace(value, rows=self._context.part_of(value.rows), selected=True)

    def split(self, data: Value) -> list[Value]:
        """Return the training part and the test part."""
        self.on_split(data)
        training, test = (
            replace(same_rows(data), rows=self._context.part_of(data.rows)) for _ in range(2)
        )
        self._training |= training.rows
        self._held_out |= test.rows
        return [training, test]

    def on_split(self, data: Value, for_tuning: bool = False) -> None:
        """Some of these rows are held out."""
        for fit in data.taints_of("applied") if data.rows else ():
            # Scaling the training part before tuning on it leaves the test score honest.
            if for_tuning and fit.severity != "error" and fit.rows <= self._training:
                continue
            if not fit.confirmed:
                fit.confirmed = all(any(_within(r, seen) for seen in fit.rows) for r in data.rows)

    def on_named(self, name: str, value: Value) -> None:
        """A name such as `y` or `X_test` says what the value is for."""
        if value.column and _LABEL_NAME.search(name):
            self._label_columns.add(value.column)
        if (value.selected or value.trait == "loaded") and _HELD_OUT_NAME.search(name):
            self.on_held_out(value)

    def on_held_out(self, value: Value) -> None:
        if value.selected:
            self.on_split(replace(value, rows=frozenset(rows[:-1] for rows in value.rows)))
            self._held_out |= value.rows
        elif all(len(rows) == 1 for rows in value.rows):
            self._held_out |= value.rows

    def on_labels(self, labels: Value | None) -> None:
        if labels and labels.column:
            self._label_columns.add(labels.column)

    def on_trained(self, data: Value) -> None:
        self._trained_on |= data.rows

    def on_scored(self, data: Value) -> None:
        """A model that was trained on one part of what a step learned from is scored on another."""
        for fit in data.taints_of("applied"):
            for whole in fit.rows:
                scored = [rows for rows in data.rows if _is_part(rows, whole)]
                trained = scored and [rows for rows in self._trained_on if _is_part(rows, whole)]
                if trained and not any(_overlap(s, t) for s in scored for t in trained):
                    fit.confirmed = True

    def on_transformed(self, fit: Candidate, data: Value) -> None:
        """The fit changes the data, which may be one side of an earlier split."""
        fit.category = "applied"
        ancestors = (rows[:end] for rows in data.rows for end in range(1, len(rows) + 1))
        for side in ancestors:
            if side in self._held_out or side in self._training:
                saw_both_sides = any(_is_part(side, seen) for seen in fit.rows)
                # As after `fit(concat([train, test]))`.
                saw_it_among_others = side in self._held_out and side in fit.rows
                if saw_both_sides or (saw_it_among_others and not fit.rows <= self._held_out):
                    fit.confirmed = True

    def on_adjusted(self, data: Value, statistic: Value, bounds_count: bool = False) -> None:
        """Data is changed by a statistic, as in `X - X.mean()` or `X.fillna(X.median())`.

        The least or greatest value counts only as a scale. Otherwise it is an origin or a sentinel.
        """
        # The distance of held-out labels from a mean is part of a score.
        is_score = data.column in self._label_columns and data.rows <= self._held_out
        if is_score or data.kind in ("statistic", "number"):
            return
        for fit in statistic.taints_of("statistic", "group mean"):
            same_source = any(rows[0] == seen[0] for rows in data.rows for seen in fit.rows)
            if same_source and (bounds_count or fit.about not in ("min", "max")):
                fit.dismissed = False
                self.on_transformed(fit, data)

    def only_if_label(self, fit: Candidate) -> None:
        """The fit counts only if the column that it is about turns out to be the label."""
        fit.dismissed = True
        self._only_if_label.append(fit)

    def finish(self) -> None:
        for fit in self._only_if_label:
            if fit.about in self._label_columns or _LABEL_NAME.search(fit.about):
                fit.severity, fit.dismissed = "error", False


def taints_of_columns(table: Value, key: Value) -> frozenset[Candidate]:
    """Return the taints of `table[key]`, which leave out the fits that changed other columns."""
    if not (table.taints or key.taints):
        return table.taints
    if isinstance(key.const, str):
        # As in `df.corr()["label"]`.
        for fit in table.taints_of("ranking"):
            if fit.dismissed:
                fit.about = key.const
    for fit in key.taints_of("ranking"):
        if fit not in table.taints:
            fit.category = "applied"
    picked = _column_names(key)
    if not picked:
        return table.taints | key.taints
    picked |= {UNKNOWN}
    return key.taints.union(
        [fit for fit in table.taints if not fit.columns or not fit.columns.isdisjoint(picked)]
    )


def on_columns_written(table: Value, key: Value, value: Value) -> None:
    """Note which columns `table[key] = value` changes."""
    for fit in value.taints_of("applied"):
        if fit.columns or fit not in table.taints:
            fit.columns |= _column_names(key) or {UNKNOWN}


def same_rows(data: Value) -> Value:
    """Return other data about the same rows."""
    return Value(kind=data.kind, taints=data.taints, rows=data.rows, column=data.column)


def _column_names(key: Value) -> frozenset[object]:
    """Return the columns that a subscript names, if all are known."""
    names = [part.const for part in key.items or [key]]
    return frozenset(names) if all(isinstance(name, str) for name in names) else frozenset()


def _within(rows: Lineage, whole: Lineage) -> bool:
    return rows[: len(whole)] == whole


def _is_part(rows: Lineage, whole: Lineage) -> bool:
    return len(rows) > len(whole) and _within(rows, whole)


def _overlap(one: Lineage, other: Lineage) -> bool:
    return _within(one, other) or _within(other, one)
