"""Hash the failing rows, so that a waiver or an old finding cannot hide new ones."""

import hashlib

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.text import spell
from schemaops.findings import MAX_ROW_HASHES, FaultyRows, Finding
from schemaops.schema.column import SCALAR

# Without id columns, a row is identified by at most this many of its cells.
_MAX_COLUMNS = 20


async def hash_faulty_rows(
    dataset: Dataset, snapshot: Snapshot, finding: Finding, places: tuple[int, ...]
) -> None:
    """Set `finding.rows` to the failing rows' hashes. Sensitive columns are left out."""
    # A short value could be guessed from its hash.
    present = (await snapshot.table.layout()).columns
    usable = [
        name
        for name, column in dataset.schema.columns.items()
        if name in present and column.type in SCALAR and not column.sensitive
    ]
    ids = dataset.schema.with_role("id")
    by_id = bool(ids) and set(ids) <= set(usable)
    key = ids if by_id else usable[:_MAX_COLUMNS]
    columns = list(dict.fromkeys([*key, *(name for name in finding.columns if name in usable)]))
    if not columns or not snapshot.in_git:
        return
    table = (await snapshot.table.rows(places, columns)).table
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    hashes = sorted({_hash(row) for row in rows})[:MAX_ROW_HASHES]
    finding.rows = FaultyRows(columns, by_id, " ".join(hashes))


def _hash(row: tuple[object, ...]) -> str:
    """Hash a row's cells. Waivers store these hashes, so the algorithm must not change."""
    cells = ["" if cell is None else spell(cell) for cell in row]
    return hashlib.sha256("\0".join(cells).encode(errors="replace")).hexdigest()[:6]
