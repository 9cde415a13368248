"""Check a snapshot's row count, its missing and undeclared columns, and malformed lines."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from schemaops.checks.context import Dataset, Snapshot
from schemaops.core.privacy import COMMON_ROWS, private_names
from schemaops.core.text import closest, counted, fold_name, quote
from schemaops.data.readers.block import SKIPPED_LINES, LineSample
from schemaops.data.readers.formats import may_lack_header
from schemaops.engine.layout import Layout
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.findings import MAX_EXAMPLES, Edit, Location

# This many short rows suggest a spreadsheet that omits trailing empty cells, not damage.
_MIN_HABITUAL_ROWS = 10
# A name is a typo of another if it is this similar. It is compared with this many at most.
_MAX_CANDIDATES, _MIN_SIMILARITY = 200, 0.85


async def check_layout(dataset: Dataset, snapshot: Snapshot) -> None:
    layout = await snapshot.table.layout()
    if not layout.rows:
        _report_empty(dataset, snapshot, layout)
        return
    if snapshot.name in dataset.schema.snapshots:
        _check_row_count(dataset, snapshot, layout)
    _report_irregularities(dataset, snapshot, layout)
    _check_columns(dataset, snapshot, layout, await _private_names(dataset, snapshot, layout))


async def _private_names(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> set[str]:
    """Return the undeclared column names that may be values from the data."""
    expected, private = dataset.expected_columns(snapshot, layout.columns), set()
    kinds = {(tuple(names), may_lack_header(path)) for path, names in layout.files.items()}
    for names, may_be_row in kinds:
        private |= private_names(names, expected, snapshot.in_git, may_be_row)
    if not snapshot.in_git:
        private |= await rare_keys(snapshot.table, expected)
    return private


async def rare_keys(table: Table, declared: Collection[str] = ()) -> set[str]:
    """Return the undeclared JSON keys that few rows have. In a map, those are data."""
    layout = await table.layout()
    if not table.has_rows or not any(re.search(r"\.(nd)?json", path) for path in layout.files):
        return set()
    keys = [name for name in layout.columns if name not in declared]
    summaries = await gather(*map(table.summary, keys))
    min_rows = min(COMMON_ROWS, layout.rows / 2)
    return {key for key, seen in zip(keys, summaries, strict=True) if 0 < seen.filled < min_rows}


def _check_columns(dataset: Dataset, snapshot: Snapshot, layout: Layout, private: set[str]) -> None:
    schema, present = dataset.schema, layout.columns
    extra = [name for name in present if name not in schema.columns and name not in private]
    misspelt: list[str] = []
    for name, column in schema.columns.items():
        lacking = [path for path, names in layout.files.items() if names and name not in names]
        may_lack = schema.may_lack(snapshot.name, name)
        is_gone = name not in present and not column.deprecated
        if is_gone and (
            spelling := _misspelling(name, [n for n in extra if n not in misspelt], may_lack)
        ):
            misspelt.append(spelling)
            _report_misspelt(dataset, snapshot, name, spelling, lacking)
        elif lacking and not may_lack:
            _report_missing(dataset, snapshot, name, lacking, layout)
    if private:
        _report_private_names(dataset, snapshot, layout, private)
    # While a column is missing, a new one may be it under another name.
    is_one_missing = any(
        name not in present and not schema.may_lack(snapshot.name, name) for name in schema.columns
    )
    flag = " --all" if is_one_missing else ""
    for name in extra:
        dataset.report(
            "unexpected-column",
            "error",
            f"{quote(name)} is in the data but not in the schema.",
            snapshot=snapshot,
            columns=[name],
            locations=_locations(path for path, names in layout.files.items() if name in names),
            # So that it is shown under the `missing-column` that names both spellings.
            symptom="missing" if name in misspelt else None,
            size=1 if name in misspelt else None,
            hint=f"If it belongs there, `schemaops propose{flag}` adds it.",
        )


def _report_private_names(
    dataset: Dataset, snapshot: Snapshot, layout: Layout, private: set[str]
) -> None:
    files = {path: names for path, names in layout.files.items() if not private.isdisjoint(names)}
    first = next(
        n for names in files.values() for n, name in enumerate(names, 1) if name in private
    )
    hint = "If the columns belong there, add them to the schema by hand."
    if any(map(may_lack_header, files)):
        hint = f"If the first row is data, set the snapshot's `header: false`. {hint}"
    dataset.report(
        "unexpected-column",
        "error",
        f"The data has {counted(len(private), 'column')} that the schema lacks, starting at column "
        f"{first}. The names are not shown, since they may be private values.",
        snapshot=snapshot,
        subject="hidden names",
        size=len(private),
        locations=_locations(files),
        hint=hint,
    )


def _locations(paths: Iterable[str]) -> list[Location]:
    return [Location(path) for path in islice(paths, MAX_EXAMPLES)]


def _report_empty(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> None:
    dataset.report(
        "empty-snapshot",
        "error",
        "The snapshot has no rows.",
        snapshot=snapshot,
        locations=_locations(layout.files),
        hint="Export it again.",
    )


def _check_row_count(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> None:
    spec = dataset.schema.snapshot(snapshot.name)
    if spec.min_rows is not None and layout.rows < spec.min_rows:
        key, words, limit = "min_rows", "at least", spec.min_rows
    elif spec.max_rows is not None and layout.rows > spec.max_rows:
        key, words, limit = "max_rows", "at most", spec.max_rows
    else:
        return
    keys = ("snapshots", snapshot.name, key)
    summary = f"Move `{key}` of {quote(snapshot.name)} to {layout.rows:,}"
    dataset.report(
        "wrong-row-count",
        "error",
        f"The snapshot should have {words} {counted(limit, 'row')}, but has {layout.rows:,}.",
        snapshot=snapshot,
        at=keys,
        size=abs(layout.rows - limit),
        direction="low" if key == "min_rows" else "high",
        locations=_locations(layout.files),
        hint="Check that the export ran once, and to its end.",
        edits=[Edit("set", keys, layout.rows, summary, "rows may be lost or doubled")],
    )


def _report_irregularities(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> None:
    empty = tuple(Location(path) for path, names in layout.files.items() if not names)
    skipped = {
        **{noun: layout.irregularities.get(kind) for kind, noun in SKIPPED_LINES.items()},
        "unnamed column": layout.irregularities.get("unnamed"),
        "empty file": LineSample(len(empty), empty[:MAX_EXAMPLES]) if empty else None,
    }
    for noun, lines in skipped.items():
        if lines:
            dataset.report(
                "skipped-row",
                "note",
                f"Skipped {counted(lines.size, noun)}.",
                snapshot=snapshot,
                subject=noun,
                count=lines.size,
                locations=list(lines.locations),
            )
    if short := layout.irregularities.get("short"):
        dataset.report(
            "short-row",
            "note" if short.size >= _MIN_HABITUAL_ROWS else "warning",
            f"Cells are lacking in {counted(short.size, 'row')}; the last were taken as empty.",
            snapshot=snapshot,
            count=short.size,
            locations=list(short.locations),
            hint="Check that no cell was lost from the middle of a row.",
        )


def _misspelling(name: str, extra: list[str], may_lack: bool) -> str | None:
    """Return the undeclared column whose name looks like a misspelling of `name`, if any."""
    # `x1` beside `x2` is another column, however alike they look.
    digits = re.findall(r"\d+", name)
    candidates = {fold_name(other): other for other in extra if re.findall(r"\d+", other) == digits}
    # Where the label may be absent, `p_churn` is not a typo of `churn`.
    if may_lack or fold_name(name) in candidates or len(candidates) > _MAX_CANDIDATES:
        return candidates.get(fold_name(name))
    match = closest(fold_name(name), candidates, cutoff=_MIN_SIMILARITY)
    return candidates[match] if match else None


def _report_misspelt(
    dataset: Dataset, snapshot: Snapshot, name: str, spelling: str, lacking: list[str]
) -> None:
    summary = f"Rename {quote(name)} to {quote(spelling)}"
    dataset.report(
        "missing-column",
        "error",
        f"The schema has {quote(name)}, but the data spells it {quote(spelling)}.",
        snapshot=snapshot,
        columns=[name, spelling],
        symptom="missing",
        locations=_locations(lacking),
        hint="Use one spelling in both.",
        edits=[Edit("rename", ("columns", name), spelling, summary, "code may use the old name")],
    )


def _report_missing(
    dataset: Dataset, snapshot: Snapshot, name: str, lacking: list[str], layout: Layout
) -> None:
    partly = name in layout.columns
    where = f"{counted(len(lacking), 'file')} of the snapshot" if partly else "the data"
    summary = f"Let {quote(name)} be absent in {quote(snapshot.name)}"
    keys = ("columns", name, "absent_in")
    dataset.report(
        "missing-column",
        "error",
        f"{quote(name)} is in the schema but not in {where}.",
        snapshot=snapshot,
        columns=[name],
        symptom="missing",
        locations=_locations(lacking),
        size=len(lacking) / len(layout.files),
        hint="Restore it, or declare it `deprecated` or `absent_in` this snapshot. If it is gone "
        "everywhere, `schemaops propose --all` drops it.",
        edits=[Edit("insert", keys, [snapshot.name], summary, "the model may need the column")],
    )
