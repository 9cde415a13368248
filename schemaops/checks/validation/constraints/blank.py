"""The `not_blank` constraint: text must hold more than white space."""

from collections.abc import Iterator
from typing import ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Breach, Change, Constraint
from schemaops.core.text import quote
from schemaops.engine.stats.tally import Tally
from schemaops.findings import Edit
from schemaops.schema.column import Column


class NotBlank(Constraint, frozen=True):
    rule: ClassVar[str] = "blank-text"
    keys: ClassVar[tuple[str, ...]] = ("not_blank",)

    @classmethod
    def of(cls, column: Column) -> Self | None:
        return cls() if column.not_blank else None

    def breaks(self, values: pa.Array) -> pa.Array | None:
        return pc.or_(pc.utf8_is_space(values), pc.equal(values, ""))

    def expectation(self) -> str:
        return "not be blank"

    def found(self, tally: Tally) -> str:
        return "only white space"

    def repair(self, breach: Breach) -> Iterator[Edit]:
        summary, risk = f"Let {quote(breach.name)} be blank", "the text may have been lost"
        yield Edit("remove", (*breach.keys, "not_blank"), None, summary, risk)

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        if old.not_blank != new.not_blank:
            yield Change("not_blank", new.not_blank, old.not_blank, new.not_blank)
