"""The `pattern` constraint. Arrow matches with RE2 in linear time, so no pattern can hang."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints.base import Breach, Change, Constraint, Evidence
from schemaops.checks.validation.constraints.shapes import have_one_shape
from schemaops.core.text import quote
from schemaops.data.readers.kernels import matches
from schemaops.findings import Edit
from schemaops.schema.column import Column
from schemaops.schema.section import InvalidError

MIN_CODES = 30
# With fewer cells, preparing the shortcut costs more than it saves.
MIN_ROWS_FOR_SHORTCUT = 5_000


class Pattern(Constraint, frozen=True):
    rule: ClassVar[str] = "pattern-mismatch"
    keys: ClassVar[tuple[str, ...]] = ("pattern",)
    pattern: str

    @classmethod
    def of(cls, column: Column) -> Self | None:
        if column.pattern is None:
            return None
        try:
            # Alone first, since `a)|(b` is valid only once it is wrapped.
            pc.match_substring_regex(pa.array([""]), column.pattern)
            matches(pa.array([""]), column.pattern)
        except pa.ArrowInvalid as error:
            cause = quote(str(error).removeprefix("Invalid regular expression: "))
            message = f"This is not a valid RE2 pattern (no lookaround or backreferences): {cause}."
            raise InvalidError(message, "pattern") from None
        return cls(column.pattern)

    def breaks(self, values: pa.Array) -> pa.Array | None:
        filled = values.drop_null() if values.null_count else values
        is_uniform = len(filled) >= MIN_ROWS_FOR_SHORTCUT and have_one_shape(filled, self.pattern)
        if is_uniform and matches(filled[:1], self.pattern).true_count:
            return None
        return pc.invert(matches(values, self.pattern))

    def expectation(self) -> str:
        return f"match {quote(self.pattern)}"

    def repair(self, breach: Breach) -> Iterator[Edit]:
        summary = f"Drop the pattern of {quote(breach.name)}"
        yield Edit("remove", (*breach.keys, "pattern"), None, summary, "any text would then pass")

    @classmethod
    def infer(cls, evidence: Evidence) -> dict[str, Any]:
        """Infer a digits-only pattern for numeric codes stored as text, such as zip codes."""
        column, frequent = evidence.column, evidence.summary.frequent
        if (
            column.type != "string"
            or column.enum
            or frequent.error
            or len(frequent.counts) < MIN_CODES
        ):
            return {}
        return {"pattern": "[0-9]+"} if pc.all(pc.ascii_is_decimal(frequent.values)).as_py() else {}

    @classmethod
    def changes(cls, old: Column, new: Column) -> Iterator[Change]:
        if old.pattern != new.pattern:
            # One pattern in place of another may refuse what passed, so it counts as tighter.
            yield Change("pattern", new.pattern is not None, old.pattern, new.pattern)
