"""Hash the failing rows, so that a waiver cannot hide new ones."""

import hashlib

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.text import spell
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.tasks import gather
from schemaops.findings import Finding
from schemaops.schema.column import SCALAR

# More hashes than this would clutter a schema, so one digest stands for them all.
_MAX_HASHES = 50


def identifying_columns(dataset: Dataset, finding: Finding, usable: list[str]) -> list[str]:
    """Return the columns that tell faulty rows apart: the ids and the cells at fault, or all."""
    return _with_cells_at_fault(_key(dataset, finding, usable) or usable, finding, usable)


def _key(dataset: Dataset, finding: Finding, usable: list[str]) -> list[str]:
    # Which of two rows is the repeat depends on their order, so only the key counts.
    key = finding.columns if finding.rule == "duplicate-key" else dataset.schema.with_role("id")
    return key if {*key} <= {*usable} else []


def _with_cells_at_fault(key: list[str], finding: Finding, usable: list[str]) -> list[str]:
    return list(dict.fromkeys([*key, *(name for name in finding.columns if name in usable)]))


async def hash_faulty_rows(
    dataset: Dataset, snapshot: Snapshot, finding: Finding, positions: Integers
) -> None:
    """Set `finding.rows`."""
    present = (await snapshot.table.layout()).columns
    # A short sensitive value could be guessed from its hash.
    usable = [
        name
        for name, column in dataset.schema.columns.items()
        if name in present and column.type in SCALAR and not column.sensitive
    ]
    if not usable:
        return
    listing = [waiver for waiver in dataset.schema.waivers if waiver.rows]
    own = (w.rows or "" for w in listing if w.is_about(finding, dataset.schema.with_role("label")))
    # Keep to the columns that the waiver was written with, whatever has been added since.
    tags = next(own, "").split()
    stand_ins = [name for name in usable if _tag(name) in tags]
    if not stand_ins and not _key(dataset, finding, usable):
        stand_ins = await _distinctive_columns(dataset, snapshot, usable)
    key = sorted(stand_ins) or _key(dataset, finding, usable)
    rows = await snapshot.table.rows(positions, _with_cells_at_fault(key, finding, usable))
    cells = zip(*(column.to_pylist() for column in rows.table.columns), strict=True)
    hashes = tuple(sorted(map(_hash, cells)))
    finding.rows = " ".join(h[:6] for h in hashes) if len(hashes) <= _MAX_HASHES else _hash(hashes)
    finding.rows = " ".join([finding.rows, *map(_tag, sorted(stand_ins))])
    # Of rows outside git, give no hash that the schema does not hold already.
    if not snapshot.in_git and all(waiver.has_other_rows(finding) for waiver in listing):
        finding.rows = None


async def _distinctive_columns(
    dataset: Dataset, snapshot: Snapshot, usable: list[str]
) -> list[str]:
    """Choose the fewest columns that should tell the rows apart, to stand in for an id.

    With all of them, any new or recomputed column would outdate the waiver.
    """
    outputs = dataset.schema.with_role("prediction", "score")
    names = [name for name in usable if name not in outputs] or usable
    summaries = await gather(*map(snapshot.table.summary, names))
    rows, chosen, commonest = summaries[0].rows, [], {}
    for name, summary in zip(names, summaries, strict=True):
        _, counts, error = summary.frequent
        commonest[name] = max(summary.nulls, int(counts.max(initial=0)) + error)
    # The most rows that would agree in all the chosen columns, if those were independent.
    alike = float(rows)
    for name in sorted(names, key=commonest.__getitem__):
        chosen.append(name)
        if (alike := alike * commonest[name] / rows) <= 1:
            break
    return chosen


def _tag(column: str) -> str:
    """Name, among a waiver's `rows`, a column that stands in for an id."""
    return f"by-{_hash((column,))[:6]}"


def _hash(row: tuple[object, ...]) -> str:
    """Hash a row's cells. Waivers store these hashes, so the algorithm must not change."""
    cells = ["" if cell is None else spell(cell) for cell in row]
    return hashlib.sha256("\0".join(cells).encode(errors="replace")).hexdigest()[:16]
