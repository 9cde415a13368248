"""Row counts, and which columns are there."""

import re

from schemaops.checks.context import Dataset, Snapshot
from schemaops.engine.layout import Layout
from schemaops.findings import Edit, Location
from schemaops.readers.block import Lines
from schemaops.text import closest, counted, quote

# So many short rows are how a spreadsheet writes, not a slip.
_HABITUAL = 10


async def check_layout(dataset: Dataset, snapshot: Snapshot) -> None:
    layout = await snapshot.table.layout()
    _check_rows(dataset, snapshot, layout)
    if not layout.rows:
        return
    _report_oddities(dataset, snapshot, layout)
    schema, present = dataset.schema, layout.columns
    extra = [name for name in present if name not in schema.columns]
    for name in schema.columns:
        lacking = [path for path, names in layout.files.items() if names and name not in names]
        twin = (
            _respelling(name, extra, schema.may_lack(snapshot.name, name))
            if name not in present
            else None
        )
        if twin and not schema.columns[name].deprecated:
            extra.remove(twin)
            _report_respelt(dataset, snapshot, name, twin, lacking)
        elif lacking and not schema.may_lack(snapshot.name, name):
            _report_missing(dataset, snapshot, name, lacking, layout)
    for name in extra:
        dataset.report(
            "unexpected-column",
            "error",
            f"{quote(name)} is in the data but not in the schema.",
            snapshot=snapshot,
            columns=[name],
            locations=[Location(path) for path, names in layout.files.items() if name in names][
                :20
            ],
            hint="If it belongs there, `schemaops propose` adds it.",
        )


def _check_rows(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> None:
    locations = [Location(path) for path in layout.files][:20]
    if not layout.rows:
        message, hint = "The snapshot has no rows.", "Export it again."
        dataset.report(
            "empty-snapshot", "error", message, snapshot=snapshot, locations=locations, hint=hint
        )
    elif snapshot.name in dataset.schema.snapshots:
        spec = dataset.schema.snapshot(snapshot.name)
        for key, words, limit, excess in (
            ("min_rows", "at least", spec.min_rows, (spec.min_rows or 0) - layout.rows),
            ("max_rows", "at most", spec.max_rows, layout.rows - (spec.max_rows or 0)),
        ):
            if limit is not None and excess > 0:
                keys = ("snapshots", snapshot.name, key)
                summary = f"Move `{key}` of {quote(snapshot.name)} to {layout.rows:,}"
                dataset.report(
                    "wrong-row-count",
                    "error",
                    f"The snapshot should have {words} {counted(limit, 'row')}, "
                    f"but has {layout.rows:,}.",
                    snapshot=snapshot,
                    at=keys,
                    size=excess,
                    locations=locations,
                    hint="Check that the export ran once, and to its end.",
                    edits=[Edit("set", keys, layout.rows, summary, "rows may be lost or doubled")],
                )


def _report_oddities(dataset: Dataset, snapshot: Snapshot, layout: Layout) -> None:
    empty = tuple(Location(path) for path, names in layout.files.items() if not names)
    skipped = {
        "blank row": layout.oddities.get("blank"),
        "title row": layout.oddities.get("title"),
        "empty file": Lines(len(empty), empty[:20]) if empty else None,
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
    if short := layout.oddities.get("short"):
        dataset.report(
            "short-row",
            "note" if short.size >= _HABITUAL else "warning",
            f"Cells are lacking in {counted(short.size, 'row')}; the last were taken as empty.",
            snapshot=snapshot,
            count=short.size,
            locations=list(short.locations),
            hint="Check that no cell was lost from the middle of a row.",
        )


def _respelling(name: str, extra: list[str], may_lack: bool) -> str | None:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]+", "", text.casefold())

    # `x1` beside `x2` is another column, however alike they look.
    digits = re.findall(r"\d+", name)
    candidates = {letters(other): other for other in extra if re.findall(r"\d+", other) == digits}
    # Where the label may be absent, `p_churn` is no slip for `churn`.
    if may_lack or letters(name) in candidates or len(candidates) > 200:
        return candidates.get(letters(name))
    match = closest(letters(name), candidates, cutoff=0.85)
    return candidates[match] if match else None


def _report_respelt(
    dataset: Dataset, snapshot: Snapshot, name: str, twin: str, lacking: list[str]
) -> None:
    summary = f"Rename {quote(name)} to {quote(twin)}"
    dataset.report(
        "missing-column",
        "error",
        f"The schema has {quote(name)}, but the data spells it {quote(twin)}.",
        snapshot=snapshot,
        columns=[name, twin],
        locations=[Location(path) for path in lacking[:20]],
        hint="Use one spelling in both.",
        edits=[Edit("rename", ("columns", name), twin, summary, "code may use the old name")],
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
        locations=[Location(path) for path in lacking[:20]],
        size=len(lacking) / len(layout.files),
        hint="Restore it, or declare it `deprecated` or `absent_in` this snapshot. If it is gone "
        "everywhere, `schemaops propose --all` drops it.",
        edits=[Edit("insert", keys, [snapshot.name], summary, "the model may need the column")],
    )
