"""Bring the chosen rows to their files: byte for byte where the format stays, else converted.

Converting needs the columns and types of all the chosen rows, so those wait in temporary files.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from schemaops.data.readers.kernels import text_bytes
from schemaops.data.readers.reader import DataFile
from schemaops.data.writers import TableWriter, format_of, writing
from schemaops.tools.sampling.conversion import Converter, Waiting, blocks_of
from schemaops.tools.sampling.piece import Piece
from schemaops.tools.sampling.plan import Plan
from schemaops.tools.sampling.protection import Protection

_KIND_OF_FORMAT = {"jsonl": "json", "parquet": "typed", "arrow": "typed"}


class Delivery(ExitStack):
    def __init__(self, plan: Plan, files: Sequence[DataFile]) -> None:
        super().__init__()
        self._plan, self._protection = plan, Protection(plan)
        self._one_file = len(files) == 1 and not files[0].partition
        self._names: dict[str, None] = {}
        self.rows = [0] * len(plan.outputs)
        self._writers: dict[int, TableWriter] = {}
        self._folder: str | None = None
        self._waiting: list[Waiting] = []
        # For each output, the layout of its last temporary file, and what writes to that.
        self._open: dict[int, tuple[object, Any]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def notice(self, piece: Piece) -> None:
        if self._names.keys() >= {*piece.names}:
            return
        self._names |= dict.fromkeys(piece.names)
        self._protection.guard(piece.names)
        if self._one_file and piece.kind != "json":
            # The header is all there is to know, so a slip is told before anything is written.
            self._protection.review(piece.names)

    def add(self, output: int, piece: Piece) -> None:
        self.rows[output] += len(piece.original.rows)
        is_first = output not in self._writers
        if is_first:
            path, spec = self._plan.outputs[output], self._plan.output_specs[output]
            # Unless a schema says how the output is written, it keeps the source's dialect.
            spec = spec or (self._plan.spec if format_of(path) == piece.kind else None)
            self._writers[output] = self.enter_context(writing(path, self._plan.declared, spec))
        writer = self._writers[output]
        if self._one_file and self._can_copy(piece, writer):
            self._copy(piece, writer, is_first)
        else:
            self._set_aside(output, piece)

    def _can_copy(self, piece: Piece, writer: TableWriter) -> bool:
        same_format = piece.kind == _KIND_OF_FORMAT.get(writer.format, writer.format)
        quoting = {(spec.quote_char, spec.escape) for spec in (self._plan.spec, writer.spec)}
        unchanged = piece.kind == "json" or (len(quoting) == 1 and not self._protection.changed)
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
        layout, sink = self._open.get(output, (None, None))
        if layout != piece.layout:
            if sink:
                sink.close()
            sink = self._start_file(output, piece)
            self._open[output] = piece.layout, sink
        rows = piece.original.rows
        sink.write(rows if piece.kind == "typed" else text_bytes(rows).data)

    def _start_file(self, output: int, piece: Piece) -> Any:
        self._folder = self._folder or self.enter_context(TemporaryDirectory())
        local = os.path.join(self._folder, str(len(self._waiting)))
        suffix = {"typed": "arrows", "json": "jsonl"}.get(piece.kind, piece.kind)
        shown = f"{piece.file.path} (chosen rows).{suffix}"
        file = DataFile(shown, local, None, piece.file.partition)
        self._waiting.append(Waiting(output, file, piece.emptied()))
        head, rows = piece.original
        if piece.kind == "typed":
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            return self.enter_context(pa.ipc.new_stream(local, rows.schema, options=options))
        sink = self.enter_context(pa.OSFile(local, "wb"))
        sink.write(head)
        return sink

    def finish(self) -> tuple[dict[str, int], list[str]]:
        """Complete every file before any takes the place of an old one."""
        warnings = [*self._plan.warnings, *self._protection.review(self.names)]
        for _, sink in self._open.values():
            sink.close()
        alike = all(each.empty.layout == self._waiting[0].empty.layout for each in self._waiting)
        converter = Converter(self._plan, self._waiting, self.names, self._protection)
        for output, writer in self._writers.items():
            own = [waiting for waiting in self._waiting if waiting.output == output]
            if own and alike and self._can_copy(own[0].empty, writer):
                self._copy_back(own, writer)
            elif own:
                converter.convert(own, writer)
            writer.finish()
        return dict(zip(self._plan.outputs, self.rows, strict=True)), warnings

    def _copy_back(self, own: list[Waiting], writer: TableWriter) -> None:
        """Several files have turned out alike, so their rows need no converting."""
        empty = own[0].empty
        self._copy(empty, writer, is_first=True)
        for block in blocks_of(own, self._plan, self._plan.declared):
            if block.original and block.rows:
                self._copy(empty._replace(original=block.original), writer, is_first=False)
