"""Compare two outputs as tables, to say more than that their bytes differ."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.errors import SchemaopsError
from schemaops.readers.block import Block
from schemaops.readers.formats import suffixes
from schemaops.readers.reader import DataFile
from schemaops.readers.source import Source
from schemaops.replay.difference import Difference
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.stats.arrays import Floats, Integers, Mask, group_codes, to_floats
from schemaops.text import counted, listing
from schemaops.writers import FORMATS

# Adding in another order moves the last few digits; single precision has only seven.
_NOISE = 1e-6
_SINGLE_PRECISION_NOISE = 1e-5
# From here on single precision has no fractions, and a millionth may be minutes of a Unix time.
_BEYOND_SINGLE_PRECISION = 2**24
# What is left of a sum that should be zero, as a share of the column's largest value.
_CANCELLED = 1e-12
_REORDERED = "has the same rows in another order in each run"


def compare_tables(name: str, first: Path, second: Path) -> Difference | None:
    """The files' bytes differ. Return None if they are not both tables."""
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
    if lone := sorted({*names} ^ {*other.column_names}):
        return _error(f"has {listing(lone)} in only one of two runs", lone)
    if names != other.column_names:
        return Difference("output-order", "error", "has its columns in another order in each run")
    if retyped := [name for name in names if one[name].type != other[name].type]:
        return _error(f"has another type for {listing(retyped)} in each run", retyped)
    if not names:
        return None
    both, rows = pa.concat_tables([one, other]), len(one)
    if rows != len(other):
        return _error(f"has other rows in each run: {counted(rows, 'row')}, then {len(other):,}")
    codes = {name: group_codes(both.select([name])) for name in names}
    changed = [name for name in names if (codes[name][:rows] != codes[name][rows:]).any()]
    if not changed:
        words = "holds the same table in both runs, though its bytes differ"
        return Difference("output-encoding", "note", words)
    if all(_is_noise(both[name], np.arange(2 * rows)) for name in changed):
        words = f"differs between two runs only by float noise, in {listing(changed)}"
        return Difference("output-noise", "warning", words, tuple(changed))
    whole = np.split(group_codes(both), 2)
    moved, unmatched = int((whole[0] != whole[1]).sum()), _unmatched(*whole)
    kept = [name for name in names if not _unmatched(*np.split(codes[name], 2))]
    if not unmatched:
        return Difference("output-order", "error", _REORDERED, rows=moved)
    if any(codes[name].any() for name in names if name not in changed):
        return _columns_differ(changed, moved, rows)
    # Rows may have both moved and changed: pair them by the columns that kept their values.
    keys = np.split(group_codes(both.select(kept)), 2)
    if kept and keys[0].any() and not _unmatched(*keys):
        pairs = np.concatenate(
            [keys[0].argsort(kind="stable"), keys[1].argsort(kind="stable") + rows]
        )
        rest = [name for name in names if name not in kept]
        if all(_is_noise(both[name], pairs) for name in rest):
            words = f"{_REORDERED}, with float noise in {listing(rest)}"
            return Difference("output-order", "error", words, tuple(rest), moved)
        if len(np.unique(keys[0])) == rows:
            return _columns_differ(rest, unmatched, rows, ", and in the order of its rows")
    if rows == 1 or (len(changed) < len(names) and not any(_varies(codes[n]) for n in changed)):
        return _columns_differ(changed, moved, rows)
    words = f"has other rows in each run: {unmatched:,} of {rows:,} are not in the second"
    return _error(words, rows=unmatched)


def _error(words: str, columns: list[str] | None = None, rows: int | None = None) -> Difference:
    return Difference("output-differs", "error", words, tuple(columns or ()), rows)


def _columns_differ(names: list[str], differing: int, rows: int, also: str = "") -> Difference:
    noun = "column" if len(names) == 1 else "columns"
    extent = f"{differing:,} of {counted(rows, 'row')}"
    words = f"differs between two runs in the {noun} {listing(names)} ({extent}){also}"
    return _error(words, names, differing)


def _varies(codes: Integers) -> bool:
    return bool(np.ptp(np.split(codes, 2)[0]))


def _unmatched(first: Integers, second: Integers) -> int:
    """Count the rows of the first that the second lacks, repeats included."""
    size = len(first) + len(second)
    surplus = np.bincount(first, minlength=size) - np.bincount(second, minlength=size)
    return int(surplus[surplus > 0].sum())


def _is_noise(cells: pa.ChunkedArray, pairs: Integers) -> bool:
    """`pairs` lists rows of the first run, and then the row of the second that goes with each."""
    numbers = _fractional(cells.combine_chunks())
    if numbers is None:
        return False
    a, b = np.split(numbers[pairs], 2)
    tolerance = _SINGLE_PRECISION_NOISE if cells.type == pa.float32() else _NOISE
    is_double = (np.abs(b) > _BEYOND_SINGLE_PRECISION) & (b != b.round())
    finite: Mask = np.isfinite(numbers)
    floor = _CANCELLED * np.abs(numbers[finite]).max(initial=0)
    return bool(np.isclose(a, b, tolerance * ~is_double, floor, equal_nan=True).all())


def _fractional(cells: pa.Array) -> Floats | None:
    """Whole numbers have no noise: two ids may be a millionth apart."""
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
