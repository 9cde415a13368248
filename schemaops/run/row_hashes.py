"""Hash the failing rows, so that a waiver cannot hide new ones."""

import hashlib

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.text import spell
from schemaops.engine.stats.arrays import Integers
from schemaops.findings import Finding
from schemaops.schema.column import SCALAR

# More hashes than this would clutter a schema, so one digest stands for them all.
_MAX_HASHES = 50


def identifying_columns(dataset: Dataset, finding: Finding, usable: list[str]) -> list[str]:
    """Return the columns that tell faulty rows apart: the ids and the cells at fault, or all."""
    # Which of two rows is the repeat depends on their order, so only the key counts.
    key = finding.columns if finding.rule == "duplicate-key" else dataset.schema.with_role("id")
    if not key or not {*key} <= {*usable}:
        return usable
    return list(dict.fromkeys([*key, *(name for name in finding.columns if name in usable)]))


async def hash_faulty_rows(
    dataset: Dataset, snapshot: Snapshot, finding: Finding, positions: Integers
) -> None:
    """Set `finding.rows`, if the rows have a key."""
    present = (await snapshot.table.layout()).columns
    # A short sensitive value could be guessed from its hash.
    usable = [
        name
        for name, column in dataset.schema.columns.items()
        if name in present and column.type in SCALAR and not column.sensitive
    ]
    if not usable or not (dataset.schema.with_role("id") or finding.rule == "duplicate-key"):
        return
    rows = await snapshot.table.rows(positions, identifying_columns(dataset, finding, usable))
    cells = zip(*(column.to_pylist() for column in rows.table.columns), strict=True)
    hashes = tuple(sorted(map(_hash, cells)))
    finding.rows = " ".join(h[:6] for h in hashes) if len(hashes) <= _MAX_HASHES else _hash(hashes)
    # Of rows outside git, give no hash that the schema does not hold already.
    listing = (waiver for waiver in dataset.schema.waivers if waiver.rows)
    if not snapshot.in_git and all(waiver.has_other_rows(finding) for waiver in listing):
        finding.rows = None


def _hash(row: tuple[object, ...]) -> str:
    """Hash a row's cells. Waivers store these hashes, so the algorithm must not change."""
    cells = ["" if cell is None else spell(cell) for cell in row]
    return hashlib.sha256("\0".join(cells).encode(errors="replace")).hexdigest()[:16]
