"""Infer a snapshot's format options and column types from all of its rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted
from schemaops.data.readers.block import SKIPPED_LINES, Block
from schemaops.data.readers.csv_dialect import no_header
from schemaops.data.readers.numbers import DecimalMark
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.layout import Layout
from schemaops.engine.local import LocalEngine
from schemaops.engine.measures import Measure
from schemaops.engine.table import Engine, Table
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.schema.values import MISSING_MARKERS
from schemaops.tools.infer.header import doubt_header
from schemaops.tools.infer.kinds import Seen
from schemaops.tools.infer.narrowest import Tell as Tell
from schemaops.tools.infer.narrowest import forget_rare_fields, narrowest_columns
from schemaops.tools.infer.quoting import quoting_notes, read_with_quoting


class _See(Measure[dict[str, Seen]], frozen=True):
    # None for all.
    columns: tuple[str, ...] | None

    def reads(self) -> tuple[str, ...] | None:
        return self.columns

    def scan(self, block: Block) -> dict[str, Seen]:
        names = block.names if self.columns is None else self.columns
        return {name: Seen.of(block.stored(name), block.typed, block.mark) for name in names}

    def merge(self, left: dict[str, Seen], right: dict[str, Seen]) -> dict[str, Seen]:
        for name, seen in right.items():
            left[name] = left[name].merge(seen) if name in left else seen
        return left


def settle_reading(
    files: Sequence[DataFile],
    spec: SnapshotSpec,
    tell: Tell = lambda _: None,
    engine: Engine | None = None,
    keys: Collection[str] = (),
    in_git: bool = True,
) -> tuple[SnapshotSpec, dict[str, Column]]:
    """Infer the file's format options and column types. Return the completed `spec` and columns."""
    engine = engine or LocalEngine()
    given, survey = spec, partial(_survey, files, engine)
    spec, (layout, seen) = read_with_quoting(survey, spec)
    if not spec.quote and any(_has_apostrophes(*each) for each in seen.items()):
        with suppress(SchemaopsError):
            spec, (layout, seen) = read_with_quoting(survey, replace(spec, quote="'"))
    for note in quoting_notes(given, spec, files[0].path):
        tell(note)
    if not layout.rows or not seen:
        raise SchemaopsError("There are no rows to infer a schema from.", files[0].path)
    if late_mark := _mark_shown_late(seen.values()):
        spec = replace(spec, decimal_mark=late_mark)
        layout, seen = survey(spec)
    elif mark := _mark_that_matters(seen.values()):
        spec = replace(spec, decimal_mark=mark)
    if not in_git and any(".json" in file.path or ".ndjson" in file.path for file in files):
        for name, column in seen.items():
            forget_rare_fields(column, name, tell)
    columns = narrowest_columns(seen, tell, keys)
    if spec.header and not any(column.typed for column in seen.values()):
        titles = layout.irregularities.get("title")
        doubt_header(
            columns, seen, no_header(files[0].path, titles.size + 1 if titles else 1), tell
        )
    _tell_of_layout(layout, spec, columns, tell)
    return spec, columns


async def infer_types(
    table: Table, names: Sequence[str] | None = None, tell: Tell = lambda _: None
) -> dict[str, Column]:
    """Infer the types of the named columns, or of all columns by default."""
    seen = await table.measure(_See(None if names is None else tuple(names)))
    return narrowest_columns(seen, tell)


def _survey(
    files: Sequence[DataFile], engine: Engine, spec: SnapshotSpec
) -> tuple[Layout, dict[str, Seen]]:
    table = engine.open(Source(files, spec, {}))
    layout, seen = table.layout(), table.measure(_See(None))
    return engine.run(layout), engine.run(seen)


def _has_apostrophes(name: str, seen: Seen) -> bool:
    """Whether a text file wraps the column's name, or all its first cells, in single quotes."""
    enclosed = re.compile("'.*'", re.DOTALL).fullmatch
    cells = [str(cell) for cell in seen.examples if str(cell).lower() not in MISSING_MARKERS]
    return not seen.typed and bool(enclosed(name) or (cells and all(map(enclosed, cells))))


def _mark_shown_late(columns: Collection[Seen]) -> Literal[".", ","] | None:
    """Return the decimal mark, if only later rows of the file revealed it."""
    votes = sum((column.votes for column in columns), Counter[DecimalMark]())
    read_with_point = any(DecimalMark.POINT in column.marks for column in columns)
    if read_with_point or bool(votes[DecimalMark.POINT]) == bool(votes[DecimalMark.COMMA]):
        return None
    return "," if votes[DecimalMark.COMMA] else "."


def _mark_that_matters(columns: Collection[Seen]) -> Literal[".", ","] | None:
    """Return the decimal mark, if the schema must record it to read similar files unambiguously."""
    marks = {mark for column in columns for mark in column.marks}
    if DecimalMark.COMMA in marks:
        return ","
    return "." if DecimalMark.POINT in marks and any(column.grouped for column in columns) else None


def _tell_of_layout(
    layout: Layout, spec: SnapshotSpec, columns: dict[str, Column], tell: Tell
) -> None:
    if layout.rows == 1 and any(column.children for column in columns.values()):
        tell(
            "The file holds one row. If it is a table inside a JSON object, write an object for "
            'each row instead, as pandas does with `orient="records"`.'
        )
    for kind, noun in SKIPPED_LINES.items():
        if skipped := layout.irregularities.get(kind):
            tell(f"Left out {counted(skipped.size, noun)}, from {skipped.locations[0]}.")
    if "index" in layout.irregularities:
        tell("Left out the first column, which has no name and holds row numbers.")
    elif spec.header and next(iter(columns)) == "column_1":
        tell("The first column has no name, so it is called `column_1`.")
    if short := layout.irregularities.get("short"):
        tell(f"Filled out {counted(short.size, 'short row')}, the first at {short.locations[0]}.")
