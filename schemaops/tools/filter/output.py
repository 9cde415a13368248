"""Copy the rows that pass to one file, and the others with their reasons to another."""

from collections.abc import Sequence
from contextlib import ExitStack

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.arrow_types import as_text, plain
from schemaops.data.readers.block import Block, Original
from schemaops.data.readers.kernels import text_bytes
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.data.writers import TableWriter, writing
from schemaops.engine.stats.arrays import to_mask
from schemaops.tools.filter import Rejects
from schemaops.tools.sampling.batches import RawBatch
from schemaops.tools.sampling.output import OutputWriter
from schemaops.tools.sampling.plan import Plan

MALFORMED = "malformed-record"


def write_rows(
    plan: Plan, source: Source, rejects: Rejects, rejects_path: str | None
) -> tuple[int, int]:
    """Write both files, or neither. Return the numbers of kept rows and of malformed records."""
    verbatim = Source(source.files, source.spec, plan.declared, verbatim=True)
    verbatim.skips_malformed = True
    files, read, malformed = {file.path: file for file in source.files}, 0, 0
    with ExitStack() as stack:
        kept = stack.enter_context(OutputWriter(plan, source.files))
        rejected = stack.enter_context(writing(rejects_path, {})) if rejects_path else None
        for block in (block for part in verbatim.parts() for block in part(None)):
            if not block.original:
                continue
            batch, reasons = (
                RawBatch.of(files[block.path], block),
                rejects.reasons(read, block.rows),
            )
            read, malformed = read + block.rows, malformed + len(block.malformed)
            if block.names or block.rows:
                kept.check_columns(batch)
                kept.add(0, batch.where(to_mask(reasons.is_null())))
            if rejected and (block.names or block.rows or block.malformed):
                _write_rejected(rejected, block, batch, reasons, rejects.columns)
        if read != rejects.rows:
            raise SchemaopsError("The data changed while it was being read.", plan.source)
        if not read and not kept.names:
            block, batch = _declared_columns(plan, source.files[0])
            kept.check_columns(batch)
            kept.add(0, batch)
            if rejected and not malformed:
                _write_rejected(rejected, block, batch, rejects.reasons(0, 0), batch.names)
        kept.finish()
        if rejected:
            rejected.finish()
    return kept.rows[0], malformed


def _declared_columns(plan: Plan, file: DataFile) -> tuple[Block, RawBatch]:
    """Return no rows of the schema's columns, for empty data that has no header to give its own."""
    if not plan.declared:
        raise SchemaopsError("There are no rows or columns, so nothing was written.", plan.source)
    empty = Block({}, 0, [], file.path, plan.declared)
    rows = pa.record_batch({name: empty.column(name) for name in plan.declared})
    return empty, RawBatch(file, [*plan.declared], Original(b"", rows), typed=True)


def _write_rejected(
    writer: TableWriter, block: Block, batch: RawBatch, reasons: pa.Array, names: Sequence[str]
) -> None:
    reason, text = _unused("reject_reason", names), _unused("reject_text", names)
    chosen, why = reasons.is_valid(), reasons.drop_null()
    malformed = {
        reason: [f"{MALFORMED}: {block.path}:{m.line}: {m.message}" for m in block.malformed],
        text: [m.text for m in block.malformed],
    }
    rows = batch.original.rows.filter(chosen)
    if batch.kind == "json" and writer.format == "jsonl":
        # The reason goes in as the first key, so that the rest of each line stays as written.
        rest = pc.replace_substring_regex(rows.cast(pa.string()), r"^\s*\{(\s*\})?", r",\1")
        rest = pc.replace_substring_regex(rest, r"^,\s*\}", "}")
        quoted = pa.array(map(msgspec.json.encode, why.to_pylist()), pa.string())
        writer.copy(
            text_bytes(pc.binary_join_element_wise(f'{{"{reason}":', quoted, rest, "")).data
        )
        writer.write(pa.table(malformed, pa.schema(dict.fromkeys(malformed, pa.string()))))
        return
    columns = {reason: why}
    for name in names:
        if batch.kind == "typed" and name in rows.schema.names:
            columns[name] = rows[name]
        else:
            # As text, since no one type holds a mistyped cell and its neighbours.
            cells = plain(block.stored(name))
            columns[name] = (
                as_text(cells.filter(chosen)) if name in block.raw else pa.nulls(len(why))
            )
    table = pa.table(columns)
    if batch.kind != "typed":
        table = pa.concat_tables([table, pa.table(malformed)], promote_options="permissive")
        table = table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))
    writer.write(table)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"_{name}", taken) if name in taken else name
