"""`fit-before-split`: recognize the calls that fit a step on rows, and those that split rows."""

import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import ONE_ROW, Candidate, Category
from schemaops.checks.code.facts import learners
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules.leakage.columns import choose_columns, without_columns
from schemaops.checks.code.rules.leakage.leaks import Leaks, same_rows
from schemaops.checks.code.syntax import callee_text
from schemaops.checks.code.values import ANY, EXPRESSION_ROWS, Call, Learns, Role, Value, sequence
from schemaops.core.text import quote

_FITS = words("fit fit_transform fit_resample fit_sample partial_fit")
_SCORES = words("score predict predict_proba evaluate")
_NAMES_DATA = re.compile("_(data|csv|parquet|table)")
_STATISTIC = Value(kind="statistic")
_FOLD = Value(items=(Value(kind="fold"), Value(kind="fold")))


class Fitting:
    def __init__(self, leaks: Leaks) -> None:
        self._leaks = leaks

    def on_call(self, call: Call, result: Value) -> Value:
        last, receiver, leaks = call.last, call.receiver, self._leaks
        if role := _role_of(call):
            keeps_all = last == "SelectKBest" and (call.given("k", 1) or ANY).const == "all"
            return replace(result, role=role, trait="keeps all" if keeps_all else result.trait)
        learns = learners.LEARNING_FUNCTIONS[call.name]
        if learns and _spans_rows(call, call.first):
            fit = self._add(call, call.first, "applied", learns)
            fit.about = last
            return result.tainted(fit)
        if last in learners.SPLITS:
            return self._split(call)
        if last in learners.VALIDATORS or call.name in learners.BOOSTER_VALIDATORS:
            leaks.on_labels(call.given("y", 2))
            leaks.on_split(call.given("X", 1) or ANY, "cross-validation")
            leaks.on_folded(call.given("X", 1) or ANY)
            if last in ("cross_val_score", "cross_validate"):
                leaks.on_cross_validated(call.first, call.given("X", 1) or ANY)
        elif last == "auto_arima":
            self._add(call, call.first, "search", "labels")
        elif last in learners.STATISTICS and (receiver or call.name.startswith("numpy.")):
            return self._statistic(call, receiver or call.first, result)
        elif last in learners.FILLS:
            self._fill(call, result)
        elif call.name == "numpy.split" and not learners.is_by_row(call):
            cuts = call.values[-1].items or ()
            return sequence([leaks.select(same_rows(call.first)) for _ in (0, *cuts)], "list")
        elif last in learners.RANKINGS:
            fit = self._add(call, receiver or call.first, "ranking", "labels")
            if last == "corr":
                # Its index may be no more than all the columns, in another order.
                fit.severity = "warning"
                leaks.depends_on_column(fit)
            return result.tainted(fit)
        elif call.name in ("sklearn.utils.resample", "pandas:sample"):
            return self._resample(call, result)
        elif receiver:
            return self._model_method(call, receiver) or self._table_method(call, receiver, result)
        return result

    def _model_method(self, call: Call, model: Value) -> Value | None:
        last, data = call.last, call.first
        if last in ("transform", "fit_transform") and model.trait == "keeps all":
            return same_rows(data)
        if last in ("fit", "fit_predict") and model.role == "outliers":
            # Its predictions and scores are statistics of these rows.
            model.taints |= {self._add(call, data, "statistic", "features")}
            return model if last == "fit" else replace(same_rows(data), taints=model.taints)
        if last in _FITS:
            return self._fit(call, model)
        if last == "transform" and data.rows:
            fits = model.taints_of("fitted", "ranking", "applied") if _learns(model) else []
            for fitted in model.taints_of("trained") if _learns(model) and not fits else ():
                # As in `SelectFromModel(forest, prefit=True)`.
                fits.append(self._add(call, Value(rows=fitted.rows), "fitted", "labels"))
            for fit in fits:
                self._leaks.on_transformed(fit, data)
            return replace(same_rows(data), taints=data.taints.union(fits))
        if last == "split" and data.rows and model.kind in ("model", ""):
            self._leaks.on_split(data)
            self._leaks.on_folded(data)
            return Value(item=_FOLD)
        if last in _SCORES:
            self._leaks.on_scored(data)
        elif last in ("get_support", "get_feature_names_out"):
            _mark_applied(model, "fitted")
        elif model.kind == "model" and last.startswith("set_"):
            return model
        return None

    def _table_method(self, call: Call, table: Value, result: Value) -> Value:
        last, first = call.last, call.first
        if last in ("groupby", "group_by"):
            group = replace(self._leaks.select(table), selected=False, trait="")
            return replace(result, role="grouped", item=Value(items=(ANY, group)))
        if last in ("transform", "agg") and table.role == "grouped":
            if first.const in learners.STATISTICS:
                return self._statistic(call, table, result)
            match [part.const for part in first.items or ()]:
                # As in `agg(rate=("label", "mean"))`.
                case [str(column), function] if function in learners.STATISTICS:
                    return self._statistic(call, replace(table, column=column), result)
        elif last in ("to_csv", "to_parquet", "to_pickle", "to_feather"):
            # Scripts also share a file by its key in the settings, as in `config["clean_data"]`.
            if file := first.file or (_NAMES_DATA.search(first.column) and first.column):
                self._leaks.on_named(file.partition(".")[0], table)
                self._leaks.on_saved(table, file)
        elif last in ("map", "merge", "join"):
            _mark_applied(first, "group mean")
            for fit in first.taints_of("applied") if last != "map" else ():
                # It may be joined to later periods, as a lag.
                fit.severity = "warning"
        elif call.name == "polars:with_columns":
            # An expression learns from the frame that it is given to.
            for fit in result.taints_of("applied"):
                if fit.rows == EXPRESSION_ROWS:
                    fit.rows = table.rows
        elif last in learners.SELECTIONS or (last == "drop" and learners.drops_rows(call)):
            return self._leaks.filtered(call.node, table, self._leaks.select(result), first)
        elif last == "drop":
            choose_columns(table, names := call.keywords.get("columns") or first)
            return without_columns(result, names)
        return result

    def _fit(self, call: Call, model: Value) -> Value:
        data = call.first
        self._leaks.on_labels(call.given("y", 1))
        if model.role == "search" or "validation_split" in call.keywords:
            self._leaks.on_split(data, "tuning")
        if model.role == "search":
            search = self._add(call, data, "search", "labels")
            search.severity = "warning"
            model.taints = model.taints.difference(model.taints_of("search")) | {search}
        learns = _learns(model)
        if not learns:
            self._leaks.on_trained(data)
            return replace(model, rows=frozenset()) if call.last == "fit" else same_rows(data)
        also_transforms = call.last.startswith("fit_")
        fit = self._add(call, data, "applied" if also_transforms else "fitted", learns)
        # In place, as the library does it. Fitting again forgets the earlier fit.
        model.taints = frozenset([fit, *(t for t in model.taints if t.rule != fit.rule)])
        if not also_transforms:
            return model
        output = replace(same_rows(data), taints=data.taints | model.taints)
        return sequence([output, same_rows(data)], "tuple") if "sample" in call.last else output

    def _statistic(self, call: Call, data: Value, result: Value) -> Value:
        if data.role == "window" or not _spans_rows(call, data):
            return result
        if data.role != "grouped":
            fit = self._add(call, data, "statistic", "features")
            fit.about = call.last
            return replace(result.tainted(fit), kind="statistic", item=_STATISTIC)
        category: Category = "applied" if call.last == "transform" else "group mean"
        fit = self._add(call, data, category, "labels")
        # A group's mean of a feature is often known in advance.
        fit.about, fit.dismissed = data.column, True
        self._leaks.depends_on_column(fit)
        return result.tainted(fit)

    def _fill(self, call: Call, result: Value) -> None:
        for value in call.values:
            if call.last.startswith("fill"):
                # A group's mean that fills gaps counts, whichever column it is of.
                for fit in value.taints_of("applied"):
                    fit.dismissed = False
            self._leaks.on_adjusted(result, value)

    def _resample(self, call: Call, result: Value) -> Value:
        """Flag a subset that is oversampled with replacement."""
        if call.receiver:
            data, copies = call.receiver, call.is_true("replace")
            result = self._leaks.select(result)
        else:
            replaces = "replace" not in call.keywords or call.is_true("replace")
            data, copies = call.first, replaces and "n_samples" in call.keywords
        if not copies or all(len(rows) == 1 for rows in data.rows):
            return result
        return result.tainted(self._leaks.copies(call.node, quote(callee_text(call.node)), data))

    def _split(self, call: Call) -> Value:
        if call.receiver:
            tables = [call.receiver]
        else:
            tables = call.args if call.last == "train_test_split" else call.args[:1]
        if call.keywords.get("shuffle", ANY).truth is not False:
            self._leaks.on_shuffled(tables[0] if tables else ANY)
        self._leaks.on_labels(call.keywords.get("stratify"))
        self._leaks.on_labels(tables[1] if len(tables) > 1 else None)
        return sequence(self._leaks.split(tables), call.receiver.kind if call.receiver else "tuple")

    def _add(self, call: Call, data: Value, category: Category, learns: Learns) -> Candidate:
        return self._leaks.add(call.node, quote(callee_text(call.node)), data, category, learns)


def _role_of(call: Call) -> Role:
    """Return what the call creates: a preprocessing step, a search or an outlier detector."""
    if call.last in learners.COMPOSITES:
        found = {learns for value in call.values for learns in _what_steps_learn(value)}
        return "labels" if "labels" in found else "features" if found else ""
    if call.last in learners.OUTLIER_DETECTORS:
        return "outliers"
    return "search" if call.last in learners.SEARCHES else learners.LEARNERS[call.name] or ""


def _spans_rows(call: Call, data: Value) -> bool:
    return any(rows[-1] != ONE_ROW for rows in data.rows) and not learners.is_by_row(call)


def _learns(model: Value) -> Learns | None:
    return model.role if model.role in ("features", "labels") else None


def _what_steps_learn(steps: Value) -> set[Learns]:
    own = {learns} if (learns := _learns(steps)) else set()
    return own.union(*map(_what_steps_learn, steps.items or ()))


def _mark_applied(value: Value, category: Category) -> None:
    for fit in value.taints_of(category):
        fit.category = "applied"
