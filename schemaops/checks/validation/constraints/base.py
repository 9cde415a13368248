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
    """What inference knows of a column. `column` holds what has been settled so far."""

    column: Column
    summary: Summary
    disclosure: Disclosure


class Breach(NamedTuple):
    """The violations of a constraint, from which a schema edit is proposed."""

    name: str
    column: Column
    # Where the column stands in the schema.
    keys: Keys
    tally: Tally
    # The violating values that may be shown, and so written, with their rows.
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
        """Return the column's constraint of this kind. Raise `InvalidError` if it cannot work."""
        raise NotImplementedError

    def breaks(self, values: pa.Array) -> pa.Array | None:
        """Return a mask of the violating values, or None if there are none. Nulls are not."""
        raise NotImplementedError

    def expectation(self) -> str:
        """Complete the sentence "`fare` should ..."."""
        raise NotImplementedError

    def observed(self, values: pa.Array) -> pa.Array:
        """What a finding tallies of each value. For a list, it is some plain value in its place."""
        return values

    def item_at_fault(self, value: pa.Array) -> str:
        """Return where in one violating value the fault lies, such as `[3]`."""
        return ""

    def is_public(self, value: Any) -> bool:
        """Whether the schema itself shows all that an observed value does."""
        return False

    def found(self, tally: Tally) -> str | None:
        """Complete "3 rows hold ...", where that says more than the values would."""
        return None

    def broken_key(self, tally: Tally) -> str:
        return self.keys[0]

    def distance(self, tally: Tally) -> float | None:
        """How far off the worst violating value is, where that can be said."""
        return None

    def repair(self, breach: Breach) -> Iterator[Edit]:
        raise NotImplementedError

    @classmethod
    def infer(cls, evidence: Evidence) -> dict[str, Any]:
        """Return the keys to add: those that fresh rows of the same table are sure to meet."""
        return {}

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        """Compare two columns of one type."""
        raise NotImplementedError


def bound_changes(old: Column, new: Column, low: str, high: str) -> Iterator[Change]:
    for key in (low, high):
        was, now = getattr(old, key), getattr(new, key)
        if was != now:
            tighter = was is None or (now is not None and (now > was) == (key == low))
            yield Change(key, tighter, was, now)
