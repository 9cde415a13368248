"""`lookahead`: a feature that is computed from later rows, or a shuffled split of dated rows."""

import ast
import re

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate, Lineage
from schemaops.checks.code.facts import learners
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.columns import may_be_label, without_own_label
from schemaops.checks.code.rules.leakage.partitions import Partitions
from schemaops.checks.code.syntax import callee_text, last_name
from schemaops.checks.code.values import ANY, Call, Value
from schemaops.core.text import quote

_SHIFTS = words("shift diff pct_change")
_WINDOWS = words("rolling rolling_mean rolling_median rolling_std rolling_sum")
# Methods that imply that the data is a time series.
_SERIES_METHODS = _WINDOWS | words("shift pct_change ewm resample asfreq")
# Methods whose result for a row is computed from that row too.
_INCLUDE_OWN_ROW = _WINDOWS | words("diff pct_change ewm expanding cumsum")
_PRICE_HISTORIES = ("yfinance.download", "pandas_datareader.", "quandl.get")
_CALLS = (
    _INCLUDE_OWN_ROW
    | _SERIES_METHODS
    | learners.VALIDATORS
    | words(
        """bfill backfill backward_fill fillna fill_null interpolate to_datetime set_index fit
        sort_values train_test_split randomSplit KFold StratifiedKFold ShuffleSplit split DMatrix
        Dataset ffill"""
    )
)
# Birth dates do not make a table a time series.
_BIRTH = re.compile("birth|born|dob", re.IGNORECASE)
_HINTS = {
    "shift": "Shift by a positive number of rows, or leave the column out of the features.",
    "window": "Use a trailing window, which ends at the row that it is for.",
    "fill": "Fill forwards, as `ffill()` does.",
}


class Lookahead:
    def __init__(self, context: Context, partitions: Partitions) -> None:
        self._context, self._partitions = context, partitions
        # The sources whose rows are a series in time, and the columns that were parsed as dates.
        self._series: set[int] = set()
        self._date_columns: set[object] = set()
        # Each source is reported once, however often it is split.
        self._shuffled: set[int] = set()
        # The tables that were filled forwards, which leaves gaps only in their first rows.
        self._filled: set[Lineage] = set()
        # The column that each window or difference is of. It leaks if that column is the label.
        self._summaries: dict[Candidate, str] = {}

    def on_call(self, call: Call, result: Value) -> Value:
        last, table = call.last, call.receiver or ANY
        if result.rows and not call.receiver and _loads_series(call):
            self._series |= {rows[0] for rows in result.rows}
        if last not in _CALLS:
            return result
        if last == "to_datetime" and not _BIRTH.search(call.first.column):
            self._date_columns.add(call.first.column)
        key = call.first.items[0] if call.first.items else call.first
        is_by_date = last in ("set_index", "sort_values") and (
            key.const in self._date_columns or _is_date_name(key)
        )
        if is_by_date or (last in _SERIES_METHODS and table.kind in ("pandas", "polars")):
            self._series |= {rows[0] for rows in table.rows}
        if method := self._reads_later_rows(call, table):
            step = quote(callee_text(call.node))
            message = f"{step} puts values from later rows into a feature, and they will not be "
            message += "known when the model predicts."
            future = self._context.add("lookahead", "future", call.node, message, _HINTS[method])
            future.about = method
            return result.tainted(future)
        if last in _INCLUDE_OWN_ROW:
            return self._summary(call, table, result)
        if last == "shift":
            if not table.column:
                # Any column may be among those that are lagged.
                self._summaries.clear()
            return replace(without_own_label(result), column="")
        if last in ("fit", "DMatrix", "Dataset"):
            self._on_features(call.first, call.given("y", 1) or call.given("label"))
        elif last in learners.VALIDATORS:
            features = call.given("X", 1) or ANY
            self._on_features(features, call.given("y", 2))
            self._on_split(call, features, call.keywords.get("cv", ANY).role == "shuffles")
        elif last == "train_test_split":
            self._on_labels(call.first, call.args[-1] if call.args else ANY)
            shuffle = call.keywords.get("shuffle")
            self._on_split(
                call, call.first, shuffle.truth is True if shuffle else not call.incomplete
            )
        elif last in ("randomSplit", "split"):
            data = call.first if last == "split" else table
            self._on_split(call, data, last == "randomSplit" or table.role == "shuffles")
        elif last == "ShuffleSplit" or (last.endswith("KFold") and call.is_true("shuffle")):
            result.role = "shuffles"
        return result

    def _reads_later_rows(self, call: Call, table: Value) -> str | None:
        if not table.rows:
            return None
        if call.last in _SHIFTS:
            periods = [
                *call.node.args[:1],
                *(k.value for k in call.node.keywords if k.arg != "axis"),
            ]
            is_negative = isinstance(call.first.const, int) and call.first.const < 0
            is_negated = call.first.truth is None and any(map(_is_negated, periods[:1]))
            is_by_row = learners.is_by_row(call)
            return "shift" if (is_negative or is_negated) and not is_by_row else None
        if call.last in _WINDOWS:
            return "window" if call.is_true("center") else None
        method = call.keywords.get("method") or call.keywords.get("strategy")
        how = method.const if method else call.last
        if call.last == "interpolate" and how not in ("pad", "ffill"):
            # It draws a line to the next known value.
            return "fill" if self._is_series(table) and not learners.is_by_row(call) else None
        if how in ("ffill", "pad") and not table.column:
            self._filled |= table.rows
        if how in learners.BACKWARD_FILLS and not table.rows <= self._filled:
            return "fill" if self._is_series(table) and not _follows_forward_fill(call) else None
        return None

    def _is_series(self, data: Value) -> bool:
        return any(rows[0] in self._series for rows in data.rows)

    def _on_split(self, call: Call, data: Value, shuffles: bool) -> None:
        # Where later rows were already kept for a test, this split serves only to tune.
        is_inner = self._partitions.of(data) and all(len(rows) > 1 for rows in data.rows)
        sources = {rows[0] for rows in data.rows} & self._series
        if shuffles and not is_inner and (windows := data.taints_of("windows")):
            first = min(windows, key=lambda window: (window.site.line, window.site.external or ()))
            first.confirmed, first.held_out_at = True, first.held_out_at or self._context.here()
        elif shuffles and not is_inner and not sources <= self._shuffled:
            self._shuffled |= sources
            message = f"{quote(callee_text(call.node))} splits dated rows at random, so the model "
            message += "trains on the future of the rows that it is scored on."
            hint = "Hold out the latest rows, with `shuffle=False` or a `TimeSeriesSplit`."
            self._context.add("lookahead", "", call.node, message, hint).confirmed = True

    def _summary(self, call: Call, table: Value, result: Value) -> Value:
        ends_earlier = table.role == "window" or call.keywords.get("closed", ANY).const == "left"
        if ends_earlier or not table.column:
            return result
        message = f"{quote(callee_text(call.node))} puts each row's own label, "
        message += f"{quote(table.column)}, into a feature."
        hint = "Call `shift(1)` first, so that the feature is computed from earlier rows alone."
        future = self._context.add("lookahead", "future", call.node, message, hint)
        future.about, self._summaries[future] = "label", table.column
        return result.tainted(future)

    def _on_features(self, features: Value, labels: Value | None) -> None:
        self._on_labels(features, labels or ANY)
        for future in features.taints_of("future"):
            # If both features and labels carry the shift, it is unclear which has the column.
            is_feature = not may_be_label(future) or (labels and future not in labels.taints)
            if is_feature and future.about != "label":
                (future.linked[0] if future.linked else future).confirmed = True

    def _on_labels(self, features: Value, labels: Value) -> None:
        # Labels that are shifted, or cut from other rows as in `y[1:]`, lie in the future.
        if features.rows == labels.rows and not labels.taints_of("future"):
            for summary in (s for column in features.taints_of("future") for s in column.linked):
                summary.confirmed |= self._summaries.get(summary) == labels.column


def _loads_series(call: Call) -> bool:
    if dates := call.keywords.get("parse_dates"):
        names = [str(part.const) for part in dates.items or ()]
        return dates.const is True or not all(map(_BIRTH.search, names))
    return call.name.startswith(_PRICE_HISTORIES) or _is_date_name(call.keywords.get("index_col"))


def _is_date_name(column: Value | None) -> bool:
    return column is not None and str(column.const).lower() in ("date", "datetime", "timestamp")


def _is_negated(node: ast.expr) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _follows_forward_fill(call: Call) -> bool:
    """Whether a backward fill follows a forward fill or window, so only fills the first rows."""
    parts = list(ast.walk(call.node.func))
    said = {last_name(p) or getattr(p, "value", "") for p in parts if isinstance(p, ast.expr)}
    return not said.isdisjoint(("ffill", "pad", "interpolate", "rolling", "shift"))
