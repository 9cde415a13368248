"""The `enum` constraint: a value must be one of those listed."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Breach, Change, Constraint, Evidence
from schemaops.checks.validation.constraints.range import filled_edges
from schemaops.core.privacy import COMMON_ROWS, to_cell
from schemaops.core.text import closest, listing, quote
from schemaops.engine.stats.amounts import amounts_in
from schemaops.findings import Edit
from schemaops.schema.column import Column

MAX_INFERRED_VALUES = 250
MAX_INFERRED_LENGTH = 80
MAX_INTEGER_CLASSES = 20
# Infer no enum if more than this share of new rows is expected to hold unseen values.
MAX_UNSEEN_SHARE = 0.04
# Where one value is this rare, others are likely to have been missed altogether.
RARE_ROWS, RARE_SHARE = 10, 0.002
# Among fewer rows, every value is rare.
MIN_ROWS_FOR_RARITY = 100
# Comparing each new value with each known one is quadratic.
_MAX_FUZZY_COMPARISONS = 200_000
_PLACEHOLDERS = {"", "na", "nan", "nat", "null", "none", "nil", "undefined", "error", "missing"}


class Enum(Constraint, frozen=True):
    rule: ClassVar[str] = "unknown-value"
    keys: ClassVar[tuple[str, ...]] = ("enum",)
    allowed: tuple[Any, ...]

    @classmethod
    def of(cls, column: Column) -> Self | None:
        return None if column.enum is None else cls(tuple(column.enum))

    @cached_property
    def _known(self) -> frozenset[Any]:
        return frozenset(self.allowed)

    @cached_property
    def _texts(self) -> pa.Array:
        return pa.array(self.allowed, pa.string())

    def breaks(self, values: pa.Array) -> pa.Array | None:
        if values.type == pa.string() and len(self.allowed) <= 8 * len(values):
            return pc.and_(pc.invert(pc.is_in(values, self._texts)), values.is_valid())
        # Looking up the few distinct values avoids hashing a huge enum for each block.
        distinct = values.unique().drop_null()
        unknown = [value not in self._known for value in distinct.to_pylist()]
        return pc.is_in(values, distinct.filter(pa.array(unknown))) if any(unknown) else None

    def expectation(self) -> str:
        if 0 < len(self.allowed) <= 4:
            return f"be one of {', '.join(map(quote, self.allowed))}"
        return f"be one of {len(self.allowed):,} listed values"

    def repair(self, breach: Breach) -> Iterator[Edit]:
        fuzzy = len(self.allowed) * len(breach.shown) <= _MAX_FUZZY_COMPARISONS
        by_risk: dict[str | None, list[Any]] = {}
        for value in breach.shown:
            by_risk.setdefault(self._risk(value, breach, fuzzy), []).append(value)
        for risk, values in by_risk.items():
            summary = f"Allow {listing(values)} in {quote(breach.name)}"
            yield Edit("insert", (*breach.keys, "enum"), list(map(to_cell, values)), summary, risk)

    @cached_property
    def _by_letters(self) -> dict[str, str]:
        return {_letters(value): value for value in self.allowed if isinstance(value, str)}

    def _risk(self, value: Any, breach: Breach, fuzzy: bool) -> str | None:
        if isinstance(value, str):
            letters = _letters(value)
            if letters in _PLACEHOLDERS:
                return f"{quote(value)} looks like a stand-in for a missing value"
            twin = self._by_letters.get(letters) or (fuzzy and self._misspelt(letters))
            if twin:
                return f"{quote(value)} may be another spelling of {quote(twin)}"
        elif isinstance(value, int | float) and self._is_far_outside(value):
            return f"{quote(value)} may be an error code"
        if breach.column.role == "label":
            return "a new label value changes what the model predicts"
        if not breach.tally.complete or len(breach.tally.values) > max(20, len(self.allowed)):
            return "so many new values suggest that the column now means something else"
        return None

    def _is_far_outside(self, number: float) -> bool:
        return bool(
            number < 0 <= min(self.allowed, default=0) or number > 5 * max([2, *self.allowed])
        )

    def _misspelt(self, letters: str) -> str | None:
        unversioned = re.sub(r"(?:v\d+|new|old)$", "", letters)
        match = closest(letters, self._by_letters, cutoff=0.8)
        # `store_12` beside `store_13` is a new store, not a typo.
        if match and re.findall(r"\d+", match) != re.findall(r"\d+", letters):
            match = None
        return self._by_letters.get(match or unversioned) if match or unversioned else None

    @classmethod
    def infer(cls, evidence: Evidence) -> dict[str, Any]:
        column, summary = evidence.column, evidence.summary
        # A profile leaves out rare text, which would not be listed in any case.
        complete = summary.frequent.error < (COMMON_ROWS if column.type == "string" else 1)
        rows = summary.frequent.as_dict() if complete else {}
        if column.sensitive or column.role in ("id", "group", "time") or not rows:
            return {}
        if column.type == "integer":
            return _infer_classes(evidence, rows)
        return _infer_categories(evidence, rows) if column.type == "string" else {}

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        """Yield the enum's changes. Between two enums, list only removed and added values."""
        if old.enum is None or new.enum is None:
            if old.enum != new.enum:
                yield Change("enum", old.enum is None, old.enum, new.enum)
            return
        if removed := sorted({*old.enum} - {*new.enum}):
            yield Change("enum", True, removed, [])
        if added := sorted({*new.enum} - {*old.enum}):
            yield Change("enum", False, [], added)


def _infer_classes(evidence: Evidence, rows: dict[int, int]) -> dict[str, Any]:
    """Infer an integer enum, but only for a 0/1 flag or a label's classes."""
    is_flag = rows.keys() == {0, 1} and "maximum" in filled_edges(evidence.summary)
    are_classes = len(rows) <= MAX_INTEGER_CLASSES and min(rows.values()) > 1
    is_closed = is_flag or (evidence.column.role == "label" and are_classes)
    return {"enum": sorted(rows)} if is_closed else {}


def _infer_categories(evidence: Evidence, rows: dict[str, int]) -> dict[str, Any]:
    summary, is_label = evidence.summary, evidence.column.role == "label"
    disclosure = evidence.disclosure._replace(free_text=False)
    listed = sorted(value for value, count in rows.items() if disclosure.allows(value, count))
    if not listed or len(rows) > MAX_INFERRED_VALUES or max(map(len, listed)) > MAX_INFERRED_LENGTH:
        return {}
    # Many different prices or percentages are measurements, which history and skew judge.
    if len(rows) > MAX_INTEGER_CLASSES and not amounts_in(pa.array(listed)).null_count:
        return {}
    unlisted = summary.filled - sum(rows[value] for value in listed)
    # Good-Turing: values seen once tell how often a fresh row brings a new one.
    singles = sum(rows[value] == 1 for value in listed)
    if singles + unlisted > max(MAX_UNSEEN_SHARE * summary.filled, 1 if is_label else 0):
        return {}
    has_rare = min(rows.values()) < max(RARE_ROWS, RARE_SHARE * summary.filled)
    has_tail = has_rare and summary.filled >= MIN_ROWS_FOR_RARITY and not is_label
    if not has_tail and not unlisted:
        return {"enum": listed}
    unseen_share = (max(singles, 0.5) + unlisted) / summary.rows
    return {"enum": listed, "tolerance": _tolerance(unseen_share)}


def _letters(text: str) -> str:
    return re.sub(r"[\s_.,'\"/?-]+", "", text.casefold())


def _tolerance(unseen_share: float) -> float:
    """Return a tolerance that 98% of 100-row snapshots would meet, and at least 1%."""
    passing = 0.0
    for rows in range(100):
        passing += math.comb(100, rows) * unseen_share**rows * (1 - unseen_share) ** (100 - rows)
        if rows and passing >= 0.98:
            break
    return rows / 100
