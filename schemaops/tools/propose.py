"""Turn a dataset's findings into the edits that would make its schema fit its data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.assertions import parse_assertions
from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import possibly_sensitive
from schemaops.core.rules import has_trait
from schemaops.core.text import listing, quote, words_of
from schemaops.data.readers.source import Source
from schemaops.engine.profile.table import ProfileTable
from schemaops.findings import Edit, Finding
from schemaops.schema.column import Column, Role
from schemaops.schema.editing import placed, with_edits
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain
from schemaops.tools.diff.renames import renamed_columns
from schemaops.tools.infer.nested import infer_nested
from schemaops.tools.infer.reading import infer_types
from schemaops.tools.infer.schema import Declared, infer_columns
from schemaops.tools.infer.time_order import recognise_changes

_PREDICTION_WORDS = {"pred", "preds", "predicted", "prediction", "predictions", "yhat"}
_SCORE_WORDS = {"prob", "proba", "probability"}


def edits_for(dataset: Dataset, findings: list[Finding]) -> list[Edit]:
    """Return the findings' own edits, reconciled across snapshots, and the new columns."""
    findings = [finding for finding in findings if not finding.waived]
    if any(finding.rule == "unexpected-column" and not finding.columns for finding in findings):
        # Some names may be private values, which dropping the missing columns would uncover.
        findings = [finding for finding in findings if not _lacks_column(finding)]
    lacking = Counter(f.columns[0] for f in findings if _lacks_column(f))
    renames = Counter((e.keys, e.value) for f in findings for e in f.edits if e.action == "rename")
    added = dict(_new_columns(dataset, findings))
    dropped = [name for name in lacking if lacking[name] >= _snapshots_needing(dataset, name) > 0]
    renamed = _likely_renames(dataset, dropped, added)
    edits = [_rename(was, now) for was, now in renamed.items()]
    edits += [
        _addition(name, column, [other for other in lacking if other not in renamed])
        for name, column in added.items()
        if name not in renamed.values()
    ]
    for finding in findings:
        name = finding.columns[0] if finding.columns else ""
        everywhere = _lacks_column(finding) and _snapshots_needing(dataset, name)
        for edit in finding.edits:
            if edit.action == "rename":
                # While some snapshot has the old name, a rename only moves the finding there.
                edits += [edit] if renames[edit.keys, edit.value] >= everywhere else []
            elif everywhere and name in dropped:
                summary, risk = f"Drop {quote(name)}", "the model may need the column"
                drop = Edit("remove", ("columns", name), None, summary, risk)
                edits += [] if name in renamed else [drop]
            else:
                edits.append(edit)
    if any(has_trait(f.rule, "expected-change") for f in findings):
        edits += _expected_changes(dataset)
    return _one_for_each_key(dataset.file, edits)


def _one_for_each_key(file: SchemaFile, edits: list[Edit]) -> list[Edit]:
    """Keep the first of the edits that set one key; checking again shows if more is needed."""
    kept: dict[object, Edit] = {}
    for edit in edits:
        keys = next((there.keys for _, there in placed(file, edit)), edit.keys)
        target = keys, repr(edit.value) if edit.action == "insert" else None
        if keys[0] == "column_patterns":
            summary = f"{edit.summary}, and likewise all of {quote(keys[1])}"
            edit = structs.replace(edit, summary=summary)
            # A pattern's limit has to hold for each of its columns.
            if target in kept and _is_wider(edit, kept[target]):
                kept[target] = edit
        kept.setdefault(target, edit)
    return list(kept.values())


def _is_wider(edit: Edit, other: Edit) -> bool:
    if not (isinstance(edit.value, int | float) and isinstance(other.value, int | float)):
        return False
    is_lower_limit = str(edit.keys[-1]).startswith("min")
    return edit.value < other.value if is_lower_limit else edit.value > other.value


def _expected_changes(dataset: Dataset) -> Iterator[Edit]:
    """Propose `ordered_by`, `advances` and `open_ended` for columns that change over time."""
    if not (baseline := dataset.baseline):
        return
    old = dataset.schema
    new = replace(old, columns={name: replace(column) for name, column in old.columns.items()})
    later = [s.table for kind in ("test", "serving") for s in dataset.of_kind(kind)]
    dataset.engine.run(recognise_changes(new, baseline.table, next(iter(later), None)))
    if new.ordered_by != old.ordered_by:
        summary = f"Say that {listing(new.ordered_by)} puts the rows in time order"
        yield Edit("set", ("ordered_by",), new.ordered_by, summary, "it is a guess")
    for name, column in new.columns.items():
        for key in ("advances", "open_ended"):
            if getattr(column, key) and not getattr(old.columns[name], key):
                summary = f"Set `{key}` on {quote(name)}"
                yield Edit("set", ("columns", name, key), True, summary, "it is a guess")


def _lacks_column(finding: Finding) -> bool:
    return finding.rule in ("missing-column", "unavailable-at-serving") and bool(finding.edits)


def _snapshots_needing(dataset: Dataset, name: str) -> int:
    return sum(not dataset.schema.may_lack(snapshot, name) for snapshot in dataset.snapshots)


def _likely_renames(
    dataset: Dataset, dropped: list[str], added: dict[str, Column]
) -> dict[str, str]:
    """Match dropped columns to added ones, so a renamed column keeps its role and constraints."""
    old = dataset.schema.columns
    kept = {name: column for name, column in old.items() if name not in dropped}
    renamed = renamed_columns(old, kept | added)
    # Never rename a non-sensitive column to one that looks personal.
    return {was: now for was, now in renamed.items() if old[was].sensitive >= added[now].sensitive}


def _rename(was: str, now: str) -> Edit:
    summary = f"Rename {quote(was)} to {quote(now)}"
    return Edit("rename", ("columns", was), now, summary, "it may be another column")


def _addition(name: str, column: Column, lacking: list[str]) -> Edit:
    role = "" if column.role == "feature" else f", as the model's {column.role}"
    risk = f"it may be {listing(lacking, 2)} under a new name" if lacking else None
    summary = f"Add the {'sensitive ' * column.sensitive}column {quote(name)}{role}"
    return Edit("set", ("columns", name), to_plain(column), summary, risk)


def _new_columns(dataset: Dataset, findings: list[Finding]) -> Iterator[tuple[str, Column]]:
    having: dict[str, list[str | None]] = {}
    for finding in findings:
        if finding.rule == "unexpected-column" and finding.columns and not finding.edits:
            having.setdefault(finding.columns[0], []).append(finding.snapshot)
    for snapshot in sorted(dataset.snapshots.values(), key=lambda s: s is not dataset.baseline):
        names = [name for name, snapshots in having.items() if snapshot.name in snapshots]
        for name, column in _inferred(dataset, snapshot, names) if names else ():
            absent = [other for other in dataset.snapshots if other not in having[name]]
            del having[name]
            if role := _output_role(dataset, snapshot, name, column):
                # The next model may put out values that this one did not.
                column = replace(
                    column, role=role, enum=None, minimum=None, maximum=None, tolerance=0
                )
                absent = [other for other in absent if dataset.schema.kind_of(other) != "training"]
            yield name, replace(column, absent_in=absent)


def _output_role(dataset: Dataset, first: Snapshot, name: str, column: Column) -> Role | None:
    """Guess from its name whether a column absent from training is a score or a prediction."""
    if first.kind == "training" or not dataset.of_kind("training"):
        return None
    words = words_of(name)
    role: Role
    # `churn_score` is a model's, and `credit_score` a feature that serving got first.
    beside_label = words.difference(*map(words_of, dataset.schema.with_role("label")), {"model"})
    if column.type == "number" and (words & _SCORE_WORDS or beside_label in ({"score"}, {"p"})):
        role = "score"
    elif words & _PREDICTION_WORDS:
        role = "prediction"
    else:
        return None
    return None if dataset.schema.with_role(role) else role


def _inferred(dataset: Dataset, snapshot: Snapshot, names: list[str]) -> list[tuple[str, Column]]:
    table, source = snapshot.table, snapshot.table.source
    if isinstance(table, ProfileTable):
        typed = {name: column for name, column in table.columns().items() if name in names}
    elif source:
        typed = dataset.engine.run(infer_types(table, names))
        table = dataset.engine.open(
            Source(source.files, source.spec, dataset.schema.columns | typed)
        )
    else:
        return []
    present = dataset.engine.run(snapshot.table.layout()).columns
    expected = dataset.expected_columns(snapshot, present)
    sensitive = typed.keys() & possibly_sensitive(present, expected)
    run = dataset.engine.run
    inferred = run(infer_columns(table, typed, Declared({}, sensitive), snapshot.in_git))
    run(infer_nested(inferred, table, snapshot.in_git))
    return list(inferred.items())


def edited(
    file: SchemaFile, edits: list[Edit], others: Sequence[SchemaFile] = ()
) -> tuple[SchemaFile, list[Edit]]:
    """Apply the edits that leave the schema, and `others` that share its files, valid.

    Return the new schema and those edits.
    """
    try:
        changed = with_edits(file, edits)
        parse_assertions(changed)
        for other in others if changed.shared != file.shared else ():
            parse_assertions(other.with_contents(changed.contents))
        return changed, edits
    except SchemaopsError:
        # Such as dropping a column that an assertion names. A column's edits stand together.
        owners = list(dict.fromkeys(edit.keys[:2] for edit in edits))
        if len(owners) == 1:
            return file, []
    half = set(owners[: len(owners) // 2])
    file, made = edited(file, [edit for edit in edits if edit.keys[:2] in half], others)
    file, more = edited(file, [edit for edit in edits if edit.keys[:2] not in half], others)
    return file, made + more
