"""Infer the constraints of items and fields inside lists and structs."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.validation.constraints import CONSTRAINTS
from schemaops.checks.validation.constraints.base import Evidence
from schemaops.checks.validation.constraints.blank import NotBlank
from schemaops.checks.validation.constraints.enum import MAX_UNSEEN_SHARE
from schemaops.checks.validation.violations import Level, Steps
from schemaops.core.errors import UnanswerableError
from schemaops.core.privacy import disclosure_of
from schemaops.data.readers.arrow_types import is_text
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.stats.arrays import first_occurrences, group_codes
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import NUMERIC, Column
from schemaops.tools.infer.turns import infer_turns

# Fewer rows are too often all filled, or all short, by chance.
MIN_ROWS = 20
# A limit on length is there to catch runaway text, and not a first long prompt or answer.
MIN_MAX_LENGTH = 10_000
MIN_HEADROOM, MAX_HEADROOM = 4, 10


class _Contents(NamedTuple):
    """Statistics of one list item or struct field, counted by table row."""

    rows: int
    rows_filled: int
    # Of its values, with each text counted once in a row; for a list, of its lengths.
    summary: Summary
    text_lengths: Summary
    has_blank: bool
    # Whether the file stores some value as anything but text.
    has_other_types: bool

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.rows_filled + other.rows_filled,
            self.summary.merge(other.summary),
            self.text_lengths.merge(other.text_lengths),
            self.has_blank or other.has_blank,
            self.has_other_types or other.has_other_types,
        )


class _SeeContents(ColumnMeasure[_Contents], frozen=True):
    steps: Steps

    def scan(self, block: Block) -> _Contents:
        level = Level.of(block, self.column, self.steps)
        values = level.cells.values
        rows = (np.arange(block.rows) if level.rows is None else level.rows)[
            values.is_valid().to_numpy(False)
        ]
        values, text = values.drop_null(), pa.array([], pa.string())
        if level.column.type == "list":
            values = pc.list_value_length(values).cast(pa.int64())
        elif level.column.type == "string":
            text = values.cast(pa.string())
            codes = group_codes(pa.table([rows, text], ["row", "value"]))
            values = text.take(first_occurrences(codes))
        return _Contents(
            block.rows,
            int(np.count_nonzero(np.diff(rows, prepend=-1))),
            Summary.of(values),
            Summary.of(pc.utf8_length(text).cast(pa.int64())),
            bool(pc.any(NotBlank().breaks(text)).as_py()),
            bool(len(text)) and not is_text(level.stored.type),
        )


async def infer_nested(columns: Mapping[str, Column], table: Table, in_git: bool) -> dict[str, str]:
    """Add constraints to the columns, and return the assertions that go with them."""
    assertions: dict[str, str] = {}

    async def infer(name: str, column: Column) -> None:
        fields = dict(_fields(column, ()))
        seen = await gather(*(table.measure(_SeeContents(name, steps)) for steps in fields))
        contents = dict(zip(fields, seen, strict=True))
        for steps, field in fields.items():
            for key, value in _constraints(field, contents[steps], in_git).items():
                setattr(field, key, value)
        for steps, field in fields.items():
            if field.type == "list" and contents[steps].rows_filled >= MIN_ROWS:
                assertions.update(await infer_turns(table, name, steps, field))

    with suppress(UnanswerableError):
        await gather(*(infer(name, column) for name, column in columns.items() if column.children))
    return dict(sorted(assertions.items()))


def _fields(column: Column, steps: Steps) -> Iterator[tuple[Steps, Column]]:
    # A vector has its length already, and judging each of its numbers would be slow.
    if column.sensitive or column.one_hot or column.max_length is not None:
        return
    if column.type in ("list", "string", *NUMERIC):
        yield steps, column
    for step, child in column.children.items():
        yield from _fields(child, (*steps, step))


def _constraints(field: Column, seen: _Contents, in_git: bool) -> dict[str, Any]:
    if seen.rows_filled < MIN_ROWS:
        return {}
    if field.type == "list":
        return {"min_length": 1} if seen.summary.minimum else {}
    # `tolerance` is a share of the table's rows, however many values each has.
    summary = seen.summary._replace(rows=seen.rows, nulls=seen.rows - seen.summary.filled)
    # Among many items, values that are seen once can be few and still be in many of the rows.
    is_open = np.count_nonzero(summary.frequent.counts == 1) > MAX_UNSEEN_SHARE * seen.rows
    for kind in CONSTRAINTS:
        found = kind.infer(Evidence(field, summary, disclosure_of(field, in_git)))
        if found and not (is_open and "enum" in found):
            return found
    if field.type != "string":
        return {}
    return {
        "strict": not seen.has_other_types,
        "not_blank": not seen.has_blank,
        "max_length": _max_length(seen.text_lengths),
    }


def _max_length(lengths: Summary) -> int:
    """Choose a `max_length` above the longest text, with more headroom for a heavier tail.

    In a Pareto tail, the longest of a further sample passes the longest of this one by the square
    of its ratio to the tenth longest about once in 100 times.
    """
    assert lengths.histogram
    tenth_longest = lengths.histogram.quantiles(max(0, 1 - 9 / lengths.filled)).item()
    headroom = np.clip((lengths.maximum / max(tenth_longest, 1)) ** 2, MIN_HEADROOM, MAX_HEADROOM)
    limit = max(MIN_MAX_LENGTH, headroom * lengths.maximum)
    unit = 10 ** int(math.log10(limit))
    return int(math.ceil(limit / unit) * unit)
