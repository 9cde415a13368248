"""`fit-before-split`: decide whether a fitted step learned from rows that are held out.

A fit is a candidate that knows the rows it learned from. It taints the data that it changes, and
is confirmed when such data is split, or when it changes rows that were held out before.
"""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Category, Lineage, Site
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.partitions import (
    Partitions,
    is_part,
    overlap,
    purpose_in,
    share_a_source,
    within,
)
from schemaops.checks.code.syntax import Node
from schemaops.checks.code.values import UNKNOWN, Learns, Value

_LABEL_NAME = re.compile(r"^y($|_)|target|label", re.IGNORECASE)
_HINTS = {
    "features": "Split first and learn from the training rows alone, or use a `Pipeline`.",
    "labels": "Split first and apply it to the training rows alone, or use a `Pipeline`.",
}
_FROM_ROWS, _FROM_LABELS = "learns from rows", "learns from the labels of rows"
# The attributes by which a fitted model or selector ranks features.
_RANKS = words("scores_ pvalues_ support_ ranking_ feature_importances_ k_feature_names_")
# What the held-out side of a split is for.
_Use = Literal["test", "tuning", "cross-validation"]


class Leaks:
    def __init__(self, context: Context, partitions: Partitions) -> None:
        self._context, self._partitions = context, partitions
        # The two sides of the splits so far, and the rows that models were fitted on.
        self._held_out: dict[Lineage, Site] = {}
        self._training: set[Lineage] = set()
        self._named_training: set[Lineage] = set()
        self._trained_on: set[Lineage] = set()
        # The steps that prepared any of those rows.
        self._trained_after: set[Candidate] = set()
        self._label_columns: set[str] = set()
        # Fits whose severity depends on whether their column turns out to be the label.
        self._of_column: list[Candidate] = []
        self._searches: list[Candidate] = []
        self._rankings_read: list[Candidate] = []
        # Each row filter, by the rows that it keeps.
        self._filters: dict[frozenset[Lineage], Candidate] = {}
        # Rows that count as held out only by their variable's name, and the searches before them.
        self._named: list[tuple[Value, Site, list[Candidate]]] = []
        # Fits that are harmless if a test set follows, and those that were applied to unseen rows.
        self._before_tuning: list[tuple[Candidate, Site, _Use]] = []
        self._applied_to_new_rows: set[Candidate] = set()
        self._predicts_test_rows = False
        # The fits that certainly inflate a held-out score.
        self._certain: set[Candidate] = set()

    def add(self, node: Node, step: str, data: Value, kind: Category, learns: Learns) -> Candidate:
        what = _FROM_LABELS if learns == "labels" else _FROM_ROWS
        message = f"{step} {what} that are later held out, so their score is too good."
        fit = self._context.add("fit-before-split", kind, node, message, _HINTS[learns])
        fit.rows, fit.severity = data.rows, "error" if learns == "labels" else "warning"
        if kind == "search":
            self._searches.append(fit)
        return fit

    def select(self, value: Value) -> Value:
        """Return the value, marked as a new subset of its rows."""
        return replace(value, rows=self._context.part_of(value.rows), selected=True)

    def _selected_from(self, part: Value) -> Value:
        """Return the rows that a subset was taken from, staying on its side of any split."""
        wholes = (rows if rows in self._training else rows[:-1] or rows for rows in part.rows)
        return replace(part, rows=frozenset(wholes))

    def filtered(self, node: Node, table: Value, picked: Value, mask: Value) -> Value:
        """Return the filtered rows, flagged as a possible leak if the mask uses statistics."""
        statistics = [s for s in mask.taints_of("statistic") if share_a_source(s.rows, table.rows)]
        if not statistics:
            return picked
        fit = self.add(node, "This row filter", table, "applied", "features")
        fit.linked, fit.hint = tuple(statistics), "Split first, and filter the training rows alone."
        self._filters[picked.rows] = fit
        return picked.tainted(fit)

    def copies(self, node: Node, step: str, part: Value) -> Candidate:
        """Suspect the oversampling of a subset, as copies can land on both sides of a split."""
        fit = self.add(node, step, self._selected_from(part), "applied", "labels")
        fit.message = fit.message.replace(_FROM_LABELS, "copies rows")
        return fit

    def split(self, tables: list[Value]) -> list[Value]:
        """Interpret a train/test split: return the training and the test part of each table."""
        parts, partitions = [], self._partitions
        sides = partitions.new("training"), partitions.new("test")
        for table in tables:
            self.on_split(table)
            training, test = (partitions.part(same_rows(table), side) for side in sides)
            self._training |= training.rows
            self._held_out |= dict.fromkeys(test.rows, sides[1].site)
            parts += [training, test]
        return parts

    def on_split(self, data: Value, use: _Use = "test") -> None:
        """Report the steps that were fitted on this data before it was split."""
        for fit in self._having_seen(data):
            # Scaling the training part before splitting it again leaves the test score honest.
            if self._is_mild(fit) and _inside(fit.rows, self._training):
                continue
            if self._is_mild(fit) and use != "test":
                self._before_tuning.append((fit, self._context.here(), use))
            else:
                self._confirm(fit, self._context.here(), is_certain=not self._is_inner(fit))

    def on_folded(self, data: Value) -> None:
        """Report steps fitted on the training rows, if folds are cut from both sides together."""
        if not data.rows.isdisjoint(self._held_out):
            for fit in data.taints_of("applied"):
                if fit.rows <= data.rows & self._training:
                    self._confirm(fit, self._context.here())

    def on_cross_validated(self, model: Value, data: Value) -> None:
        """Report a search whose winner is cross-validated on rows that the search has seen."""
        # A search that is itself cross-validated is run anew in each fold.
        if model.role == "search" or self._partitions.of(data):
            return
        for search in model.taints_of("search"):
            if any(within(seen, rows) for seen in search.rows for rows in data.rows):
                search.hint = "Cross-validate the search itself, or score rows that it never saw."
                self._confirm(search, self._context.here())

    def on_shuffled(self, data: Value) -> None:
        """Report statistics of some of the rows, such as one class, as any may now be held out."""
        for fit in data.taints_of("applied"):
            is_apart = any(map(self._partitions.of_rows, fit.rows))
            if share_a_source(fit.rows, data.rows) and not is_apart:
                self._confirm(fit, self._context.here())

    def on_saved(self, table: Value, file: str) -> None:
        """Suspect the steps that saw all the saved rows, as another script may split them."""
        for fit in self._having_seen(table):
            if not (fit.confirmed or (self._is_inner(fit) and self._is_mild(fit))):
                fit.saved_as = file

    def on_named(self, name: str, value: Value) -> None:
        """Record a value as labels, training or held-out rows, from a name like `y` or `X_test`."""
        if value.column and _LABEL_NAME.search(name):
            self._label_columns.add(value.column)
        purpose, is_new = purpose_in(name), value.selected or value.trait == "loaded"
        if purpose == "training" and value.kind != "number" and not value.items:
            self.on_trained(value)
            self._named_training |= value.rows if is_new else set()
        elif purpose and (is_new or (purpose == "test" and not self._partitions.of(value))):
            self._on_held_out(value, is_new)

    def _on_held_out(self, value: Value, is_new: bool) -> None:
        self._named.append((value, site := self._context.here(), list(self._searches)))
        if split := self._filters.get(value.rows):
            # A statistic that only sets the split point, such as a date quantile, is no leak.
            for fit in self._filters.values():
                fit.dismissed |= not set(fit.linked).isdisjoint(split.linked)
        if value.selected or (is_new and all(len(rows) == 1 for rows in value.rows)):
            self._held_out |= dict.fromkeys(value.rows, site)

    def on_labels(self, labels: Value | None) -> None:
        if labels and labels.column:
            self._label_columns.add(labels.column)

    def on_trained(self, data: Value) -> None:
        self._trained_on |= data.rows
        self._trained_after.update(data.taints_of("applied"))

    def on_scored(self, data: Value) -> None:
        self._predicts_test_rows |= self._partitions.of(data, "test") is not None
        self._check_held_out(data, None, self._searches)

    def _check_held_out(
        self, data: Value, named_at: Site | None, searches: list[Candidate]
    ) -> None:
        """Report the steps that were fitted on both these scored rows and the training rows."""
        for fit in [*(data.taints & self._trained_after), *searches]:
            # The first test windows may start in the last training rows.
            for whole in fit.rows if _has_seen(fit, data) else ():
                scored = [rows for rows in data.rows if is_part(rows, whole)]
                trained = scored and [rows for rows in self._trained_on if is_part(rows, whole)]
                if trained and not any(overlap(s, t) for s in scored for t in trained):
                    side = self._partitions.of(data)
                    site = named_at or (side.site if side else self._context.here())
                    is_certain = side and side.is_split and not self._is_inner(fit)
                    self._confirm(fit, site, bool(is_certain))

    def on_transformed(self, fit: Candidate, data: Value) -> None:
        """Mark a fitted step as applied, and report it if it was fitted across an earlier split."""
        fit.category = "applied"
        if not any(overlap(rows, seen) for rows in data.rows for seen in fit.rows):
            self._applied_to_new_rows.add(fit)
        for side, site in self._held_out.items():
            # It saw the rows before the split, or rejoined, as in `fit(concat([train, test]))`.
            saw_it = any(is_part(side, seen) for seen in fit.rows) or (
                side in fit.rows and not fit.rows <= self._held_out.keys()
            )
            sides = [side, *(rows for rows in self._training if rows[:-1] == side[:-1])]
            if saw_it and any(within(rows, one) for rows in data.rows for one in sides):
                self._confirm(fit, site)

    def on_adjusted(self, data: Value, statistic: Value, bounds_count: bool = False) -> None:
        """Check for a leak when a statistic changes data, as in `X.fillna(X.median())`.

        A minimum or maximum counts only as a divisor; otherwise it is an offset or a sentinel.
        """
        # The distance of held-out labels from a mean is part of a score.
        is_score = data.column in self._label_columns and data.rows <= self._held_out.keys()
        if is_score or data.kind in ("statistic", "number") or statistic.kind == "mask":
            return
        for fit in statistic.taints_of("statistic", "group mean"):
            is_bound = fit.about in ("min", "max") and not bounds_count
            if share_a_source(data.rows, fit.rows) and not is_bound:
                fit.dismissed = False
                self.on_transformed(fit, data)

    def of_attribute(self, name: str, value: Value) -> Value:
        """Flag a model attribute that ranks features, such as `scores_`, as a possible leak."""
        if name not in _RANKS:
            return value
        for fit in value.taints_of("fitted"):
            fit.category = "ranking"
            self._rankings_read.append(fit)
        for model in value.taints_of("trained") if name == "feature_importances_" else ():
            if statement := self._context.statement:
                rows = Value(rows=model.rows)
                fit = self.add(statement, "This ranking of features", rows, "ranking", "labels")
                fit.severity = "warning"
                value = value.tainted(fit)
        return value

    def with_columns_picked(self, table: Value) -> Value:
        """Flag a hard-coded column list as a possible leak if it follows a feature ranking."""
        for fit in self._rankings_read:
            if share_a_source(fit.rows, table.rows):
                fit.category, fit.severity = "applied", "warning"
                table = table.tainted(fit)
        return table

    def depends_on_column(self, fit: Candidate) -> None:
        self._of_column.append(fit)

    def finish(self, scores_test_rows: bool) -> None:
        for named in self._named:
            self._check_held_out(*named)
        # Test rows that are predicted but never scored have no labels, as in a competition.
        is_unlabelled = self._predicts_test_rows and not scores_test_rows
        for fit, site, use in self._before_tuning:
            if use == "cross-validation":
                has_test_set = self._is_inner(fit) and not is_unlabelled
            else:
                has_test_set = self._is_inner(fit) or fit in self._applied_to_new_rows
            if not has_test_set:
                self._confirm(fit, site, is_certain=not self._is_inner(fit))
        for fit in self._of_column:
            if fit.about not in self._label_columns:
                fit.severity = "warning"
            if fit.about in self._label_columns or _LABEL_NAME.search(fit.about):
                fit.dismissed = False
            else:
                fit.message = fit.message.replace(_FROM_LABELS, _FROM_ROWS)
                fit.hint = _HINTS["features"]
        for fit in self._context.candidates:
            if fit.rule == "fit-before-split" and fit not in self._certain:
                fit.severity = "warning"

    def _is_inner(self, fit: Candidate) -> bool:
        """Whether the step was fitted only on the training side of an earlier split."""
        sides = self._training | (self._named_training if self._held_out else set())
        return _inside(fit.rows, sides)

    def _is_mild(self, fit: Candidate) -> bool:
        """Whether the step is not known to pass labels from row to row."""
        return fit.severity != "error" or fit in self._of_column

    def _having_seen(self, data: Value) -> Iterable[Candidate]:
        return [fit for fit in data.taints_of("applied") if _has_seen(fit, data)]

    def _confirm(self, fit: Candidate, held_out_at: Site, is_certain: bool = False) -> None:
        fit.confirmed, fit.held_out_at = True, fit.held_out_at or held_out_at
        if is_certain and UNKNOWN not in fit.columns:
            if fit.severity == "error" and fit not in self._certain:
                fit.held_out_at = held_out_at
            self._certain.add(fit)


def _inside(parts: Iterable[Lineage], wholes: Collection[Lineage]) -> bool:
    return all(any(within(rows, whole) for whole in wholes) for rows in parts)


def _has_seen(fit: Candidate, data: Value) -> bool:
    """Whether the step saw all the rows from its sources. Another branch may load other data."""
    sources = {rows[0] for rows in fit.rows}
    own = [rows for rows in data.rows if rows[0] in sources]
    return bool(own) and _inside(own, fit.rows)


def same_rows(data: Value) -> Value:
    """Return a new value with the same rows, column and taints as `data`."""
    return Value(kind=data.kind, taints=data.taints, rows=data.rows, column=data.column)
