"""The interface of a constraint on single values: check, infer, repair and compare."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa
from msgspec import Struct

from schemaops.core.privacy import Disclosure
from schemaops.engine.stats.summary import Summary
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Edit, Keys
from schemaops.schema.column import Column


class Evidence(NamedTuple):
    """The inputs for inferring a column's constraints. `column` holds those inferred so far."""

    column: Column
    summary: Summary
    disclosure: Disclosure


class Breach(NamedTuple):
    """The violations of a constraint, from which a schema edit is proposed."""

    name: str
    column: Column
    # The path to the column in the schema file.
    keys: Keys
    tally: Tally
    # The violating values that privacy allows in messages and edits, with their row counts.
    shown: dict[Any, int]
    disclosure: Disclosure


class Change(NamedTuple):
    """How a constraint differs between two versions of a column."""

    key: str
    # True if it now refuses values that it allowed; False if it allows more.
    tighter: bool
    old: Any
    new: Any


class Constraint(Struct, frozen=True, dict=True):
    rule: ClassVar[str]
    # The keys of `Column` that it reads.
    keys: ClassVar[tuple[str, ...]]

    @classmethod
    def of(cls, column: Column) -> Self | None:
        """Build this constraint for a column, or None if unset. Raise `InvalidError` if invalid."""
        raise NotImplementedError

    def breaks(self, values: pa.Array) -> pa.Array | None:
        """Return a mask of the violating values, or None if there are none. Nulls always pass."""
        raise NotImplementedError

    def expectation(self) -> str:
        """Describe the constraint as the end of a sentence such as "`fare` should ..."."""
        raise NotImplementedError

    def observed(self, values: pa.Array) -> pa.Array:
        """Return what a finding reports for each value: itself, or a scalar such as its length."""
        return values

    def item_at_fault(self, value: pa.Array) -> str:
        """Return the index of the offending item in one violating list, such as `[3]`."""
        return ""

    def is_public(self, value: Any) -> bool:
        """Whether a value is safe to show because it reveals nothing beyond the schema."""
        return False

    def found(self, tally: Tally) -> str | None:
        """Return the words that complete the message "3 rows hold ...", or None to list values."""
        return None

    def broken_key(self, tally: Tally) -> str:
        return self.keys[0]

    def distance(self, tally: Tally) -> float | None:
        """Return how far the worst value is from the allowed range, if that is measurable."""
        return None

    def repair(self, breach: Breach) -> Iterator[Edit]:
        raise NotImplementedError

    @classmethod
    def infer(cls, evidence: Evidence) -> dict[str, Any]:
        """Infer the schema keys for this constraint that new rows of the table should satisfy."""
        return {}

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        """Yield how this constraint differs between two versions of a column of the same type."""
        raise NotImplementedError


def bound_changes(old: Column, new: Column, low: str, high: str) -> Iterator[Change]:
    for key in (low, high):
        was, now = getattr(old, key), getattr(new, key)
        if was != now:
            tighter = was is None or (now is not None and (now > was) == (key == low))
            yield Change(key, tighter, was, now)
