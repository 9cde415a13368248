"""Convert rows from temporary files to tables with one set of columns and types."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.data.readers.arrow_types import as_text, plain
from schemaops.data.readers.block import Block
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.data.writers import TableWriter
from schemaops.engine.local import LocalEngine
from schemaops.schema.column import Column
from schemaops.tools.sampling.batches import RawBatch
from schemaops.tools.sampling.masking import Masker
from schemaops.tools.sampling.plan import Plan

_OFFSET = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"


class SpillFile(NamedTuple):
    """A temporary file of rows for one output."""

    output: int
    file: DataFile
    # An empty batch that records the source's format and header.
    empty: RawBatch


def _source(spills: Sequence[SpillFile], plan: Plan, declared: Mapping[str, Column]) -> Source:
    # The rows have been read once, so nothing about their quotes is in doubt.
    spec = replace(plan.spec, encoding="utf-8", quote=plan.spec.quote or '"')
    return Source([each.file for each in spills], spec, declared, verbatim=True)


def blocks_of(
    spills: Sequence[SpillFile], plan: Plan, declared: Mapping[str, Column]
) -> Iterator[Block]:
    return (block for part in _source(spills, plan, declared).parts() for block in part(None))


class Converter(NamedTuple):
    plan: Plan
    spills: list[SpillFile]
    names: list[str]
    masker: Masker

    def convert(self, own: list[SpillFile], writer: TableWriter) -> None:
        first = self.spills[0].empty
        declared = dict(self.plan.declared)
        if writer.format in ("csv", "tsv"):
            head = first.original.head.decode()
            if first.kind == writer.format == "csv" and head and not writer.spec.delimiter:
                # With another delimiter, a decimal comma would read differently.
                writer.spec = replace(writer.spec, delimiter=max(",;|", key=head.count))
            from_text = None
        else:
            declared |= (from_text := self._types())
        types = self._stored_types()
        zoned = self._columns_with_offset(from_text or {})
        # An output without rows still gets its columns.
        for block in chain([Block({}, 0, [], "", declared)], blocks_of(own, self.plan, declared)):
            writer.write(self._table(block, from_text, types, zoned))

    def _columns_with_offset(self, from_text: Mapping[str, Column]) -> set[str]:
        """The columns of times with an offset, which are read as UTC and must say so."""
        names = [name for name, column in from_text.items() if column.type == "timestamp"]
        if not names:
            return set()
        return {
            name
            for block in blocks_of(self.spills, self.plan, self.plan.declared)
            for name in names
            if pc.match_substring_regex(as_text(plain(block.stored(name))), _OFFSET).true_count
        }

    def _stored_types(self) -> dict[str, pa.DataType]:
        """The columns' types, if every file is of a format that has them."""
        if any(each.empty.kind != "typed" for each in self.spills):
            return {}
        try:
            schemas = [each.empty.original.rows.schema for each in self.spills]
            return {f.name: f.type for f in pa.unify_schemas(schemas, promote_options="permissive")}
        except pa.ArrowException:
            message = "A column has types in different files that cannot be joined."
            raise SchemaopsError(message, self.plan.source) from None

    def _types(self) -> dict[str, Column]:
        """Infer types for the columns read as text, as `init` would, once for all outputs."""
        from schemaops.tools.infer.reading import infer_types

        stored, declared = self._stored_types(), self.plan.declared
        names = [name for name in self.names if name not in stored]
        unknown = [n for n in names if n not in declared and n not in self.masker.changed]
        engine = LocalEngine()
        table = engine.open(_source(self.spills, self.plan, declared))
        inferred = engine.run(infer_types(table, unknown)) if unknown else {}
        # A key keeps its spelling, which is what was hashed.
        for name in self.plan.key:
            if name in inferred and (inferred[name].format or inferred[name].missing_values):
                del inferred[name]
        known = {**inferred, **declared}
        return {n: known[n] for n in names if n in known and n not in self.masker.changed}

    def _table(
        self,
        block: Block,
        from_text: Mapping[str, Column] | None,
        stored: Mapping[str, pa.DataType],
        zoned: Collection[str],
    ) -> pa.Table:
        columns = []
        for name in self.names:
            if name in stored:
                columns.append(block.stored(name).cast(stored[name]))
            elif from_text and name in from_text:
                if block.cells(name).type_errors is not None:
                    raise SchemaopsError(
                        f"Some cells of {quote(name)} are no {from_text[name].type}, and would be "
                        "lost. Write the source's own format, and `check` will find them.",
                        self.plan.source,
                    )
                cells = block.column(name)
                columns.append(cells.cast(pa.timestamp("us", "UTC")) if name in zoned else cells)
            else:
                columns.append(as_text(plain(block.stored(name))))
        return self.masker.apply(pa.table(columns, names=self.names))
