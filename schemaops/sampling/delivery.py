"""Bring the chosen rows to their files: byte for byte where the format stays, else converted.

Converting needs the columns and types of all the chosen rows, so those wait in temporary files.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.local import LocalEngine
from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block, Original
from schemaops.readers.formats import suffixes
from schemaops.readers.kernels import text_bytes
from schemaops.readers.reader import DataFile
from schemaops.readers.source import Source
from schemaops.readers.stored import as_text, from_typed_file, plain
from schemaops.sampling.plan import Plan
from schemaops.sampling.protection import Protection
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.stats.arrays import Mask
from schemaops.text import quote
from schemaops.writers import TableWriter, writing

Kind = Literal["csv", "tsv", "json", "typed"]
_KIND_OF_FORMAT = {"jsonl": "json", "parquet": "typed", "arrow": "typed"}
_OFFSET = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"


class Piece(NamedTuple):
    """Some rows as they stand in their file."""

    file: DataFile
    names: list[str]
    original: Original
    typed: bool

    @property
    def kind(self) -> Kind:
        if isinstance(self.original.rows, pa.RecordBatch):
            return "typed"
        if self.typed:
            return "json"
        return (
            "tsv" if suffixes(self.file.path)[0] == ".tsv" or b"\t" in self.original.head else "csv"
        )

    @property
    def layout(self) -> object:
        """Pieces with equal layouts can follow each other in a file."""
        head, rows = self.original
        return self.kind, self.file.partition, rows.schema if self.kind == "typed" else head

    def where(self, mask: Mask) -> Self:
        head, rows = self.original
        return self._replace(original=Original(head, rows.filter(pa.array(mask))))

    @classmethod
    def of(cls, file: DataFile, block: Block) -> Self:
        assert block.original
        head, rows = block.original
        for number, field in enumerate(rows.schema) if isinstance(rows, pa.RecordBatch) else ():
            # Arrow cannot filter the view types that polars writes.
            if "_view" in str(field.type):
                cells = plain(from_typed_file(rows.column(number)))
                rows = rows.set_column(number, field.with_type(cells.type), cells)
        return cls(file, block.names, Original(head, rows), block.typed)


class _Waiting(NamedTuple):
    output: int
    file: DataFile
    first: Piece


class Delivery(ExitStack):
    def __init__(self, plan: Plan, files: Sequence[DataFile]) -> None:
        super().__init__()
        self._plan, self._protection = plan, Protection(plan)
        self._one_file = len(files) == 1 and not files[0].partition
        self._names: dict[str, None] = {}
        self.rows = [0] * len(plan.outputs)
        self._writers: dict[int, TableWriter] = {}
        self._folder: str | None = None
        self._waiting: list[_Waiting] = []
        # For each output, the layout of its last temporary file, and what writes to that.
        self._open: dict[int, tuple[object, Any]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def notice(self, piece: Piece) -> None:
        self._names |= dict.fromkeys(piece.names)
        self._protection.guard(piece.names)
        if self._one_file and piece.kind != "json":
            # The header is all there is to know, so a slip is told before anything is written.
            self._protection.review(piece.names)

    def add(self, output: int, piece: Piece) -> None:
        self.rows[output] += len(piece.original.rows)
        is_first = output not in self._writers
        if is_first:
            self._writers[output] = self.enter_context(
                writing(self._plan.outputs[output], self._plan.declared)
            )
        writer = self._writers[output]
        if self._one_file and self._can_copy(piece, writer):
            self._copy(piece, writer, is_first)
        else:
            self._set_aside(output, piece)

    def _can_copy(self, piece: Piece, writer: TableWriter) -> bool:
        same_format = piece.kind == _KIND_OF_FORMAT.get(writer.format, writer.format)
        unchanged = piece.kind == "json" or not self._protection.changed
        return not piece.file.partition and (piece.kind == "typed" or (same_format and unchanged))

    def _copy(self, piece: Piece, writer: TableWriter, is_first: bool) -> None:
        head, rows = piece.original
        if piece.kind == "typed":
            table = pa.table(rows)
            is_text = _KIND_OF_FORMAT.get(writer.format) != "typed"
            writer.write(self._protection.apply(table.select(piece.names) if is_text else table))
        elif self._protection.changed:
            writer.copy(self._protection.apply_to_json(rows))
        else:
            writer.copy(head if is_first else b"")
            writer.copy(text_bytes(rows).data)

    def _set_aside(self, output: int, piece: Piece) -> None:
        head, rows = piece.original
        layout, sink = self._open.get(output, (None, None))
        if layout != piece.layout:
            self._folder = self._folder or self.enter_context(TemporaryDirectory())
            if sink:
                sink.close()
            local = os.path.join(self._folder, str(len(self._waiting)))
            sink = self.enter_context(pa.OSFile(local, "wb"))
            sink.write(head)
            if piece.kind == "typed":
                sink.close()
                options = pa.ipc.IpcWriteOptions(compression="lz4")
                sink = self.enter_context(pa.ipc.new_stream(local, rows.schema, options=options))
            suffix = {"typed": "arrows", "json": "jsonl"}.get(piece.kind, piece.kind)
            file = DataFile(
                f"{piece.file.path} (chosen rows).{suffix}", local, None, piece.file.partition
            )
            self._waiting.append(_Waiting(output, file, piece))
            self._open[output] = piece.layout, sink
        sink.write(rows if piece.kind == "typed" else text_bytes(rows).data)

    def finish(self) -> tuple[dict[str, int], list[str]]:
        """Complete every file before any takes the place of an old one."""
        warnings = [*self._plan.warnings, *self._protection.review(self.names)]
        for _, sink in self._open.values():
            sink.close()
        alike = all(w.first.layout == self._waiting[0].first.layout for w in self._waiting)
        converter = _Converter(self._plan, self._waiting, self.names, self._protection)
        for output, writer in self._writers.items():
            own = [waiting for waiting in self._waiting if waiting.output == output]
            if own and alike and self._can_copy(own[0].first, writer):
                first = own[0].first
                self._copy(first.where(pa.repeat(False, len(first.original.rows))), writer, True)
                for block in _blocks(own, self._plan, self._plan.declared):
                    if block.original and block.rows:
                        self._copy(first._replace(original=block.original), writer, False)
            elif own:
                converter.convert(own, writer)
            writer.finish()
        return dict(zip(self._plan.outputs, self.rows, strict=True)), warnings


def _source(waiting: Sequence[_Waiting], plan: Plan, declared: Mapping[str, Column]) -> Source:
    spec = plan.spec
    spec = SnapshotSpec(
        path="", header=spec.header, delimiter=spec.delimiter, decimal_mark=spec.decimal_mark
    )
    return Source([each.file for each in waiting], spec, declared, verbatim=True)


def _blocks(
    waiting: Sequence[_Waiting], plan: Plan, declared: Mapping[str, Column]
) -> Iterator[Block]:
    return (block for part in _source(waiting, plan, declared).parts() for block in part(None))


class _Converter(NamedTuple):
    plan: Plan
    waiting: list[_Waiting]
    names: list[str]
    protection: Protection

    def convert(self, own: list[_Waiting], writer: TableWriter) -> None:
        first = self.waiting[0].first
        declared = dict(self.plan.declared)
        if writer.format in ("csv", "tsv"):
            if first.kind == writer.format == "csv" and first.original.head:
                # With another delimiter, a decimal comma would read differently.
                writer.delimiter = max(",;|", key=first.original.head.decode().count)
            from_text = None
        else:
            declared |= (from_text := self._types())
        types = self._stored_types()
        zoned = self._zoned(from_text or {})
        for block in chain([Block({}, 0, [], "", declared)], _blocks(own, self.plan, declared)):
            writer.write(self._table(block, from_text, types, zoned))

    def _zoned(self, from_text: Mapping[str, Column]) -> set[str]:
        """The columns of times with an offset, which are read as UTC and must say so."""
        names = [name for name, column in from_text.items() if column.type == "timestamp"]
        return {
            name
            for block in (_blocks(self.waiting, self.plan, self.plan.declared) if names else ())
            for name in names
            if pc.match_substring_regex(as_text(plain(block.stored(name))), _OFFSET).true_count
        }

    def _stored_types(self) -> dict[str, pa.DataType]:
        """The columns' types, if every file is of a format that has them."""
        if any(each.first.kind != "typed" for each in self.waiting):
            return {}
        try:
            schemas = [each.first.original.rows.schema for each in self.waiting]
            return {f.name: f.type for f in pa.unify_schemas(schemas, promote_options="permissive")}
        except pa.ArrowException:
            message = "A column has types in different files that cannot be joined."
            raise SchemaopsError(message, self.plan.source) from None

    def _types(self) -> dict[str, Column]:
        """Type the columns of text as `init` would, alike in every output."""
        from schemaops.evolve.reading import infer_types

        stored, declared = self._stored_types(), self.plan.declared
        names = [name for name in self.names if name not in stored]
        unknown = [n for n in names if n not in declared and n not in self.protection.changed]
        engine = LocalEngine()
        table = engine.open(_source(self.waiting, self.plan, declared))
        inferred = engine.run(infer_types(table, unknown)) if unknown else {}
        # A key keeps its spelling, which is what was hashed.
        for name in self.plan.key:
            if name in inferred and (inferred[name].format or inferred[name].missing_values):
                del inferred[name]
        known = {**inferred, **declared}
        return {n: known[n] for n in names if n in known and n not in self.protection.changed}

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
                if block.cells(name).misfits is not None:
                    raise SchemaopsError(
                        f"Some cells of {quote(name)} are no {from_text[name].type}, and would be "
                        "lost. Write the source's own format, and `check` will find them.",
                        self.plan.source,
                    )
                cells = block.column(name)
                columns.append(cells.cast(pa.timestamp("us", "UTC")) if name in zoned else cells)
            else:
                columns.append(as_text(plain(block.stored(name))))
        return self.protection.apply(pa.table(columns, names=self.names))
