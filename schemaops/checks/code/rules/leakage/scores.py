"""Recognize evaluation scores, and track whether each is of training, validation or test rows."""

import re
from functools import cache

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.facts import learners
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.rules.leakage.partitions import Partition, Partitions, purpose_in
from schemaops.checks.code.values import UNKNOWN, Call, Value

_SCORE_WORDS = re.compile(
    r"(^|_)(scores?|acc(s|uracy|uracies)?|loss(es)?|err(ors?)?|correct|auc|ap|r?mse|mae|mape|f1|r2"
    r"|prec(ision)?|recall|metrics?|criterion|entropy|iou|dice|psnr|bleu|ppl|curve|confusion)(_|\d|$)"
)
_EVALUATES = re.compile(
    r"^_?(eval|evaluate|evaluation|test|validate|validation|vali)(_|$)|n_report$"
)


@cache
def _is_score(name: str) -> bool:
    return _SCORE_WORDS.search(name.lower()) is not None


@cache
def computes_score(function: str) -> bool:
    return function != "z_score" and bool(_is_score(function) or _EVALUATES.search(function))


class Scores:
    def __init__(self, context: Context, partitions: Partitions) -> None:
        self._context, self._partitions = context, partitions
        # Each taint by its partition, and by whether it is one of several scores on the same rows.
        self._taints: dict[tuple[Partition, bool], Candidate] = {}
        self._meanings: dict[Candidate, tuple[Partition, bool]] = {}
        # The scores last stored under each name, which tell the columns of a result table apart.
        self.stored: dict[object, list[Candidate]] = {}
        # The partition of each score so far, in order.
        self.history: list[Partition] = []

    def on_call(self, call: Call, result: Value) -> Value:
        if call.last in learners.VALIDATORS:
            # Their "test" scores are those of folds.
            return self._of_folds(result)
        if call.last in learners.PREDICTIONS and call.receiver and call.first.rows:
            return without_scores(replace(result, rows=call.first.rows))
        if result.kind == "model":
            return without_scores(result)
        return self.computed(call.last, call.values, result) if call.values else result

    def computed(self, function: str, arguments: list[Value], result: Value) -> Value:
        """If the function computes a metric, tag its result with the partition that it scored."""
        if not computes_score(function) or result.code:
            return result
        if result.taints_of("score") and not any(a.taints_of("score") for a in arguments):
            # The function was followed, which told more than its name does.
            return result
        for partition in dict.fromkeys(filter(None, map(self._partitions.of, arguments))):
            # A curve has a score for each threshold.
            result = self._scored(result, partition, function.endswith("_curve"))
        if function in ("roc_curve", "precision_recall_curve"):
            return replace(result, items=(result, result, without_scores(result)))
        return result

    def of_attribute(self, name: str, value: Value) -> Value:
        return self._of_folds(value) if name in ("cv_results_", "best_score_") else value

    def named(self, name: str, value: Value) -> Value:
        if not _is_score(name) or value.const is not UNKNOWN or value.code or value.ref:
            return value
        purpose, scores = purpose_in(name), value.taints_of("score")
        if scores:
            # Where several scores were returned together, the name says which this one is.
            meant = [s for s in scores if self._meanings[s][0].purpose == purpose]
            if meant or purpose == "training":
                return replace(value, taints=without_scores(value).taints.union(meant))
            return value
        if value.items is not None or value.kind in ("text", "model"):
            return value
        partition = self._partitions.of(value) or (purpose and self._partitions.by_name(purpose))
        return self._scored(value, partition) if partition else value

    def under(self, key: object, table: Value) -> Value:
        """Return a table of results with only the scores that were stored under this key."""
        meant = table.taints.intersection(self.stored.get(key, ()))
        return replace(table, taints=without_scores(table).taints | meant) if meant else table

    def test_set_of(self, value: Value, repeated: bool = False) -> Partition | None:
        """Return the test partition if the value is a score on it and on no validation rows."""
        meanings = [self._meanings[score] for score in value.taints_of("score")]
        meanings = [meaning for meaning in meanings if meaning[0].purpose != "training"]
        if any(partition.purpose != "test" for partition, _ in meanings):
            return None
        found = [partition for partition, several in meanings if several or not repeated]
        return max(found, key=lambda partition: partition.site.line, default=None)

    def _of_folds(self, value: Value) -> Value:
        return value.tainted(self._taint(self._partitions.by_name("validation"), False))

    def _scored(self, value: Value, partition: Partition, is_curve: bool = False) -> Value:
        self.history.append(partition)
        taint = self._taint(partition, is_curve or self._context.loops > partition.loops)
        items = value.items and tuple(item.tainted(taint) for item in value.items)
        return replace(value, taints=value.taints | {taint}, items=items)

    def _taint(self, partition: Partition, several: bool) -> Candidate:
        key = partition, several
        if key not in self._taints:
            self._taints[key] = Candidate("test-set-reuse", "score", partition.site, "", "")
            self._meanings[self._taints[key]] = key
        return self._taints[key]


def without_scores(value: Value) -> Value:
    scores = value.taints_of("score")
    return replace(value, taints=value.taints.difference(scores)) if scores else value
