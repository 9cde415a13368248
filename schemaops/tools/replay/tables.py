"""Compare two outputs as tables, to say more than that their bytes differ."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import private_names
from schemaops.core.text import counted, listing
from schemaops.data.readers.block import Block
from schemaops.data.readers.formats import suffixes
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.data.writers import FORMATS
from schemaops.engine.stats.arrays import Floats, Integers, Mask, group_codes, to_floats
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.replay.difference import Difference

# Summing floats in another order changes the last few digits; float32 has only seven.
_RELATIVE_TOLERANCE = 1e-6
_FLOAT32_TOLERANCE = 1e-5
# From here on single precision has no fractions, and a millionth may be minutes of a Unix time.
_MAX_FLOAT32_FRACTION = 2**24
# Absolute tolerance for sums that should be zero, as a share of the column's largest value.
_CANCELLATION_TOLERANCE = 1e-12
_REORDERED = "has the same rows in another order in each run"


class _RowCodes(NamedTuple):
    """An integer code for each row of both runs. Equal rows get equal codes."""

    first: Integers
    second: Integers

    @property
    def changed(self) -> int:
        """How many rows differ from the row at the same position in the other run."""
        return int((self.first != self.second).sum())

    @property
    def unmatched(self) -> int:
        """How many rows of the first run the second lacks, repeats included."""
        size = len(self.first) + len(self.second)
        surplus = np.bincount(self.first, minlength=size) - np.bincount(self.second, minlength=size)
        return int(surplus[surplus > 0].sum())

    @property
    def varies(self) -> bool:
        return bool(np.ptp(self.first))


def compare_tables(name: str, first: Path, second: Path) -> Difference | None:
    """Describe how two files differ as tables, or return None if they cannot be compared so."""
    if suffixes(name)[0] not in FORMATS:
        return None
    try:
        return _compare(_read(name, first), _read(name, second))
    except (SchemaopsError, pa.ArrowException):
        return None


def has_no_rows(name: str, path: Path) -> bool:
    try:
        return suffixes(name)[0] in FORMATS and not any(b.rows for b in _blocks(name, path))
    except (SchemaopsError, pa.ArrowException):
        return False


def _blocks(name: str, path: Path) -> Iterator[Block]:
    source = Source([DataFile(name, str(path))], SnapshotSpec(path=name), {}, verbatim=True)
    return (block for part in source.parts() for block in part(None))


def _read(name: str, path: Path) -> pa.Table:
    tables = [pa.table(dict(block.raw)) for block in _blocks(name, path)]
    table = pa.concat_tables(tables, promote_options="permissive")
    plain = (
        c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns
    )
    return pa.table(list(plain), names=table.column_names)


def _compare(one: pa.Table, other: pa.Table) -> Difference | None:
    names = one.column_names
    if unshared := sorted({*names} ^ {*other.column_names}):
        # Without a header, or after a pivot, these names are values.
        return _error(f"has {counted(len(unshared), 'column name')} in only one of two runs")
    if private_names(names, {}, in_git=False):
        return None
    if names != other.column_names:
        return Difference("output-order", "error", "has its columns in another order in each run")
    if retyped := [name for name in names if one[name].type != other[name].type]:
        return _error(f"has another type for {listing(retyped)} in each run", retyped)
    if not names:
        return None
    if len(one) != len(other):
        sizes = f"{counted(len(one), 'row')}, then {len(other):,}"
        return _error(f"has other rows in each run: {sizes}")
    return _compare_values(pa.concat_tables([one, other]))


def _compare_values(both: pa.Table) -> Difference:
    """Classify how two runs' values differ. `both` stacks their equally long tables."""
    names, rows = both.column_names, len(both) // 2
    codes = {name: _codes(both.select([name])) for name in names}
    changed = [name for name in names if codes[name].changed]
    if not changed:
        words = "holds the same table in both runs, though its bytes differ"
        return Difference("output-encoding", "note", words)
    if all(_is_noise(both[name], np.arange(len(both))) for name in changed):
        words = f"differs between two runs only by float noise, in {listing(changed)}"
        return Difference("output-noise", "warning", words, tuple(changed))
    whole = _codes(both)
    if not whole.unmatched:
        return Difference("output-order", "error", _REORDERED, rows=whole.changed)
    unchanged = [name for name in names if name not in changed]
    # A column that varies and has not changed shows that the rows have kept their places.
    if any(codes[name].varies for name in unchanged):
        return _columns_differ(changed, whole.changed, rows)
    key = [name for name in names if not codes[name].unmatched]
    if key and (difference := _compare_by_key(both, key, whole)):
        return difference
    # As when a constant, such as the date of the run, is another constant in the second.
    if rows == 1 or (unchanged and not any(codes[name].varies for name in changed)):
        return _columns_differ(changed, whole.changed, rows)
    words = f"has other rows in each run: {whole.unmatched:,} of {rows:,} are not in the second"
    return _error(words, rows=whole.unmatched)


def _compare_by_key(both: pa.Table, key: list[str], whole: _RowCodes) -> Difference | None:
    """Compare reordered rows by matching them on `key`, the columns whose values are unchanged."""
    keys, rows = _codes(both.select(key)), len(both) // 2
    if not keys.varies or keys.unmatched:
        return None
    first, second = keys.first.argsort(kind="stable"), keys.second.argsort(kind="stable")
    pairs = np.concatenate([first, second + rows])
    rest = [name for name in both.column_names if name not in key]
    if all(_is_noise(both[name], pairs) for name in rest):
        words = f"{_REORDERED}, with float noise in {listing(rest)}"
        return Difference("output-order", "error", words, tuple(rest), whole.changed)
    if len(np.unique(keys.first)) == rows:
        return _columns_differ(rest, whole.unmatched, rows, ", and in the order of its rows")
    return None


def _codes(both: pa.Table) -> _RowCodes:
    return _RowCodes(*np.split(group_codes(both), 2))


def _error(words: str, columns: list[str] | None = None, rows: int | None = None) -> Difference:
    return Difference("output-differs", "error", words, tuple(columns or ()), rows)


def _columns_differ(names: list[str], differing: int, rows: int, also: str = "") -> Difference:
    noun = "column" if len(names) == 1 else "columns"
    extent = f"{differing:,} of {counted(rows, 'row')}"
    words = f"differs between two runs in the {noun} {listing(names)} ({extent}){also}"
    return _error(words, names, differing)


def _is_noise(cells: pa.ChunkedArray, pairs: Integers) -> bool:
    """Whether two runs' cells differ only by floating-point error.

    `pairs` lists rows of the first run, followed by the matching rows of the second.
    """
    numbers = _fractional(cells.combine_chunks())
    if numbers is None:
        return False
    first, second = np.split(numbers[pairs], 2)
    tolerance = _FLOAT32_TOLERANCE if cells.type == pa.float32() else _RELATIVE_TOLERANCE
    is_double = (np.abs(second) > _MAX_FLOAT32_FRACTION) & (second != second.round())
    finite: Mask = np.isfinite(numbers)
    floor = _CANCELLATION_TOLERANCE * np.abs(numbers[finite]).max(initial=0)
    return bool(
        np.isclose(first, second, rtol=tolerance * ~is_double, atol=floor, equal_nan=True).all()
    )


def _fractional(cells: pa.Array) -> Floats | None:
    """Return the cells as floats if any has a fraction, else None: integers must match exactly."""
    if cells.type in (pa.string(), pa.large_string()):
        try:
            cells = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    if not pa.types.is_floating(cells.type):
        return None
    numbers = to_floats(cells)
    finite = numbers[np.isfinite(numbers)]
    return numbers if (finite != finite.round()).any() else None
