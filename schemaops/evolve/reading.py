"""Settle how a snapshot is written, and the type of each of its columns, from every row."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.local import LocalEngine
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.tasks import gather
from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block
from schemaops.readers.cells import read_cells
from schemaops.readers.reader import DataFile
from schemaops.readers.source import Source
from schemaops.schema.column import Column, ColumnType
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.schema.values import MISSING_MARKERS

_CANDIDATES: tuple[ColumnType, ...] = ("integer", "number", "date", "timestamp")


class _TryTypes(ColumnMeasure[Counter[tuple[str, str]]], frozen=True):
    def scan(self, block: Block) -> Counter[tuple[str, str]]:
        text = block.column(self.column).drop_null().unique()
        is_marker = pc.is_in(pc.utf8_lower(text), pa.array(MISSING_MARKERS))
        seen = Counter(("marker", marker) for marker in text.filter(is_marker).to_pylist())
        text = text.filter(pc.invert(is_marker))
        seen["filled", ""] = len(text)
        padded = pc.match_substring_regex(text, r"^0\d+$").true_count
        for type_ in _CANDIDATES:
            seen["misfit", type_] = padded + (
                read_cells(text, Column(type=type_)).misfits is not None
            )
        return seen

    def merge(
        self, left: Counter[tuple[str, str]], right: Counter[tuple[str, str]]
    ) -> Counter[tuple[str, str]]:
        return left + right


def settle_reading(
    files: Sequence[DataFile], spec: SnapshotSpec
) -> tuple[SnapshotSpec, dict[str, Column]]:
    """Return `spec` completed, and each column with only the keys that say how to read it."""
    engine = LocalEngine()
    table = engine.open(Source(files, spec, {}))
    layout = engine.run(table.layout())
    if not layout.rows:
        raise SchemaopsError("There are no rows to infer a schema from.", files[0].path)
    tried = engine.run(gather(*(table.measure(_TryTypes(name)) for name in layout.columns)))
    return spec, dict(zip(layout.columns, map(_column, tried), strict=True))


def _column(seen: Counter[tuple[str, str]]) -> Column:
    markers = sorted(text for kind, text in seen if kind == "marker")
    if not seen["filled", ""]:
        return Column(type="any")
    for type_ in _CANDIDATES:
        if not seen["misfit", type_]:
            return Column(type=type_, missing_values=markers)
    return Column(type="string")
