"""Write the selected rows: byte for byte if the format is the same, otherwise converted.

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
from schemaops.tools.sampling.batches import RawBatch
from schemaops.tools.sampling.conversion import Converter, SpillFile, blocks_of
from schemaops.tools.sampling.masking import Masker
from schemaops.tools.sampling.plan import Plan

_KIND_OF_FORMAT = {"jsonl": "json", "parquet": "typed", "arrow": "typed"}


class OutputWriter(ExitStack):
    def __init__(self, plan: Plan, files: Sequence[DataFile]) -> None:
        super().__init__()
        self._plan, self._masker = plan, Masker(plan)
        self._one_file = len(files) == 1 and not files[0].partition
        self._names: dict[str, None] = {}
        self.rows = [0] * len(plan.outputs)
        self._writers: dict[int, TableWriter] = {}
        self._folder: str | None = None
        self._spills: list[SpillFile] = []
        # For each output, the layout of its last temporary file, and what writes to that.
        self._open: dict[int, tuple[object, Any]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def check_columns(self, batch: RawBatch) -> None:
        if self._names.keys() >= {*batch.names}:
            return
        self._names |= dict.fromkeys(batch.names)
        self._masker.refuse_sensitive(batch.names)
        if self._one_file and batch.kind != "json":
            # The header has every column, so a misspelt one is reported before any writing.
            self._masker.final_warnings(batch.names)

    def add(self, output: int, batch: RawBatch) -> None:
        self.rows[output] += len(batch.original.rows)
        is_first = output not in self._writers
        if is_first:
            path, spec = self._plan.outputs[output], self._plan.output_specs[output]
            # Unless a schema says how the output is written, it keeps the source's dialect.
            spec = spec or (self._plan.spec if format_of(path) == batch.kind else None)
            self._writers[output] = self.enter_context(writing(path, self._plan.declared, spec))
        writer = self._writers[output]
        if self._one_file and self._can_copy(batch, writer):
            self._copy(batch, writer, is_first)
        else:
            self._spill(output, batch)

    def _can_copy(self, batch: RawBatch, writer: TableWriter) -> bool:
        same_format = batch.kind == _KIND_OF_FORMAT.get(writer.format, writer.format)
        quoting = {(spec.quote_char, spec.escape) for spec in (self._plan.spec, writer.spec)}
        unchanged = batch.kind == "json" or (len(quoting) == 1 and not self._masker.changed)
        return not batch.file.partition and (batch.kind == "typed" or (same_format and unchanged))

    def _copy(self, batch: RawBatch, writer: TableWriter, is_first: bool) -> None:
        head, rows = batch.original
        if batch.kind == "typed":
            table = pa.table(rows)
            is_text = _KIND_OF_FORMAT.get(writer.format) != "typed"
            writer.write(self._masker.apply(table.select(batch.names) if is_text else table))
        elif self._masker.changed:
            writer.copy(self._masker.apply_to_json(rows))
        else:
            writer.copy(head if is_first else b"")
            writer.copy(text_bytes(rows).data)

    def _spill(self, output: int, batch: RawBatch) -> None:
        layout, sink = self._open.get(output, (None, None))
        if layout != batch.layout:
            if sink:
                sink.close()
            sink = self._start_file(output, batch)
            self._open[output] = batch.layout, sink
        rows = batch.original.rows
        sink.write(rows if batch.kind == "typed" else text_bytes(rows).data)

    def _start_file(self, output: int, batch: RawBatch) -> Any:
        self._folder = self._folder or self.enter_context(TemporaryDirectory())
        local = os.path.join(self._folder, str(len(self._spills)))
        suffix = {"typed": "arrows", "json": "jsonl"}.get(batch.kind, batch.kind)
        shown = f"{batch.file.path} (chosen rows).{suffix}"
        file = DataFile(shown, local, None, batch.file.partition)
        self._spills.append(SpillFile(output, file, batch.emptied()))
        head, rows = batch.original
        if batch.kind == "typed":
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            return self.enter_context(pa.ipc.new_stream(local, rows.schema, options=options))
        sink = self.enter_context(pa.OSFile(local, "wb"))
        sink.write(head)
        return sink

    def finish(self) -> tuple[dict[str, int], list[str]]:
        """Finish writing every output. Return the row count of each, and any warnings."""
        warnings = [*self._plan.warnings, *self._masker.final_warnings(self.names)]
        for _, sink in self._open.values():
            sink.close()
        alike = all(each.empty.layout == self._spills[0].empty.layout for each in self._spills)
        converter = Converter(self._plan, self._spills, self.names, self._masker)
        for output, writer in self._writers.items():
            own = [spills for spills in self._spills if spills.output == output]
            if own and alike and self._can_copy(own[0].empty, writer):
                self._copy_back(own, writer)
            elif own:
                converter.convert(own, writer)
            writer.finish()
        return dict(zip(self._plan.outputs, self.rows, strict=True)), warnings

    def _copy_back(self, own: list[SpillFile], writer: TableWriter) -> None:
        """Copy rows from temporary files to the output unconverted, as their layouts all match."""
        empty = own[0].empty
        self._copy(empty, writer, is_first=True)
        for block in blocks_of(own, self._plan, self._plan.declared):
            if block.original and block.rows:
                self._copy(empty._replace(original=block.original), writer, is_first=False)
