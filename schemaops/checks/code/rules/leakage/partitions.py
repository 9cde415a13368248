"""Track whether the values in the code hold training, validation or test rows.

The data flow decides: rows belong to the side of the split that they descend from. A name such as
`X_test` says what a side is for, and stands in for the flow where that is unknown.
"""

import ast
import re
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from schemaops.checks.code.candidates import ONE_ROW, Lineage, Site
from schemaops.checks.code.rules.context import Context
from schemaops.checks.code.values import UNKNOWN, Call, Value

Purpose = Literal["training", "validation", "test"]

_NAME = r"(?:^|_)[xy]?({})(?:set|x|y|loader|data|dataset)?(?:_|\d|$)"
_PURPOSES: dict[Purpose, re.Pattern[str]] = {
    "training": re.compile(_NAME.format("train|training|tr|trn")),
    "validation": re.compile(_NAME.format("val|vali|valid|validation|va|eval|dev|cv")),
    "test": re.compile(_NAME.format("test|testing|te|tst|hold_?out|held_?out")),
}
_TEST_FOLDER = re.compile(r"(?<![a-z])test(ing)?(?![a-z])(?!.*(train|val))", re.IGNORECASE)
_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])")
_NOT_ROWS = re.compile(
    r"size|len|num|count|path|dir|file|ratio|frac|freq|interval|every|step|transform|arg|conf"
    r"|mode|time|name|(^|_)(n|fn|is|do|use)(_|$)"
)


class Partition(Struct, eq=False):
    purpose: Purpose
    # Where its rows were set apart, and how many loops were open there.
    site: Site
    loops: int
    # Whether a library's split made it, as opposed to a name.
    is_split: bool = False
    is_named: bool = False


@cache
def purpose_in(name: str) -> Purpose | None:
    """Return "training", "validation" or "test" if the name implies just one, as `X_test` does."""
    words = name if name.islower() else _CAMEL_CASE.sub("_", name).lower()
    found = [purpose for purpose, pattern in _PURPOSES.items() if pattern.search(words)]
    return found[0] if len(found) == 1 else None


class Partitions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_rows: dict[Lineage, Partition] = {}
        # `X_test` and `y_test` are one partition, though nothing in the flow joins them.
        self._by_name: dict[tuple[Purpose, bool], Partition] = {}

    def of(self, value: Value, *purposes: Purpose) -> Partition | None:
        """Return the partition of the value's rows, if it has one and any of these purposes."""
        if not (value.rows and self._by_rows):
            return None
        first, *others = map(self.of_rows, sorted(value.rows))
        if not first or (purposes and first.purpose not in purposes):
            return None
        return first if all(other and other.purpose == first.purpose for other in others) else None

    def of_rows(self, rows: Lineage) -> Partition | None:
        for end in range(len(rows), 0, -1):
            if found := self._by_rows.get(rows[:end]):
                return found
        return None

    def share_rows(self, *pair: Partition) -> bool:
        one, other = ([rows for rows, side in self._by_rows.items() if side is p] for p in pair)
        return any(overlap(a, b) for a in one for b in other)

    def new(self, purpose: Purpose) -> Partition:
        return Partition(purpose, self._context.here(), self._context.loops, is_split=True)

    def part(self, value: Value, partition: Partition) -> Value:
        """Return a new subset of the value's rows, recorded as belonging to the partition."""
        rows = self._context.part_of(value.rows)
        self._by_rows |= dict.fromkeys(rows, partition)
        return replace(value, rows=rows)

    def by_name(self, purpose: Purpose, name: str = "") -> Partition:
        key = purpose, "out" in name
        if key not in self._by_name:
            self._by_name[key] = replace(self.new(purpose), is_split=False, is_named=True)
        return self._by_name[key]

    def named(self, name: str, value: Value) -> Value:
        purpose = purpose_in(name)
        if not purpose or not _may_be_rows(name, value):
            return value
        known = self.of(value)
        if known and not known.is_named:
            known.purpose, known.is_named = purpose, True
        if known and known.purpose == purpose:
            return value
        # An alias changes nothing: `val_loader = DataLoader(test_set)` holds test rows.
        is_unpacked = not self._context.loops and all(rows[-1] == ONE_ROW for rows in value.rows)
        if known and known.purpose != "training" and not (value.selected or is_unpacked):
            return value
        partition = self.by_name(purpose, name)
        partition.loops = max(partition.loops, self._context.loops * value.selected)
        if value.selected or value.trait == "loaded":
            self._by_rows |= dict.fromkeys(value.rows, partition)
            return value
        return self.part(value, partition)

    def side_of_split(self, key: str, both: Value) -> Value | None:
        """Return one side of a Hugging Face split, whose key is "test" whatever it is used for."""
        sides = {rows: side for rows in both.rows if (side := self.of_rows(rows)) and side.is_split}
        training = frozenset(rows for rows, side in sides.items() if side.purpose == "training")
        rows = {"train": training, "test": frozenset(sides) - training}.get(key)
        return replace(both, rows=rows) if rows and rows != both.rows else None

    def on_call(self, call: Call, result: Value) -> Value:
        """Mark a dataset loaded with `train=False`, `split="test"` or from `test/` as test rows."""
        if (tool := call.receiver) and not tool.kind and self.of(call.first) and not self.of(tool):
            # A tool holds no rows of its own, as in `augmenter.flow(X_test)`.
            return replace(result, rows=call.first.rows) if result.rows == tool.rows else result
        reads_folder = call.last.endswith(("_from_directory", "ImageFolder")) and call.node.args
        if not result.rows or not (reads_folder or (call.keywords and not call.receiver)):
            return result
        folder = reads_folder and f"{call.first.const} {ast.unparse(call.node.args[0])}"
        train = call.keywords.get("train")
        split = call.keywords.get("split") or call.keywords.get("subset")
        is_test = (train and train.const is False) or (split and split.const == "test")
        if (is_test and "dataset" in call.name) or (folder and _TEST_FOLDER.search(folder)):
            fresh = replace(result, rows=self._context.new_rows(), trait="")
            return self.part(fresh, self.by_name("test"))
        return result


def _may_be_rows(name: str, value: Value) -> bool:
    if value.kind in ("number", "text", "path", "model", "statistic") or value.const is not UNKNOWN:
        return False
    return not value.items and not _NOT_ROWS.search(name.lower())


def within(rows: Lineage, whole: Lineage) -> bool:
    return rows[: len(whole)] == whole


def is_part(rows: Lineage, whole: Lineage) -> bool:
    return len(rows) > len(whole) and within(rows, whole)


def overlap(one: Lineage, other: Lineage) -> bool:
    return within(one, other) or within(other, one)


def share_a_source(one: frozenset[Lineage], other: frozenset[Lineage]) -> bool:
    return not {rows[0] for rows in one}.isdisjoint(rows[0] for rows in other)
