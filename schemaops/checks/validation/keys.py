"""Check uniqueness and foreign keys."""

from typing import Literal

from schemaops.checks.context import Dataset, Snapshot
from schemaops.checks.validation.wording import describe_rows, rows_of
from schemaops.core.paths import SCHEMA_SUFFIX, dataset_name
from schemaops.core.privacy import disclosure_of
from schemaops.core.text import did_you_mean, listing, quote
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.findings import Edit, Keys
from schemaops.schema.load import SchemaFile, load_schema


async def check_keys(dataset: Dataset, snapshot: Snapshot) -> None:
    schema = dataset.schema
    keys = schema.keys()
    layout = snapshot.table.layout()
    tallies = await gather(*(snapshot.table.repeats(key) for key in keys))
    for key, repeats in zip(keys, tallies, strict=True):
        if not repeats.rows:
            continue
        is_listed = {*key} in map(set, schema.unique)
        declared = is_listed or (len(key) == 1 and schema.columns[key[0]].unique)
        # A value with n repeats occurs in n + 1 rows.
        disclosure = dataset.disclosure(key[0], snapshot)
        shown = {v: n for v, n in repeats.counts().items() if disclosure.allows(v, n + 1)}
        at: Keys = ("columns", key[0], "unique" if declared else "role")
        edit = Edit("remove", at, None, f"Let {listing(key)} repeat", "a join may be doubling rows")
        if is_listed:
            at = ("unique", [*map(set, schema.unique)].index({*key}))
            others = [other for other in schema.unique if {*other} != {*key}]
            action: Literal["set", "remove"] = "set" if others else "remove"
            edit = Edit(action, ("unique",), others or None, edit.summary, edit.risk)
        dataset.report(
            "duplicate-key",
            "error" if declared or snapshot.kind != "serving" else "warning",
            f"{listing(key)} should {'be unique' if len(key) == 1 else 'form a unique key'}, but "
            f"{rows_of(repeats, (await layout).rows)} "
            f"{'repeats' if repeats.rows == 1 else 'repeat'} an earlier one"
            f"{f': {listing(list(shown), 3)}' if shown else ''}.",
            snapshot=snapshot,
            columns=key,
            at=at,
            tally=repeats,
            shown=shown,
            hint="Remove the repeats; a join that multiplies rows is the usual cause."
            + ("" if declared else " A column that names a recurring entity has `role: group`."),
            edits=[edit] if declared else [],
        )


async def check_references(dataset: Dataset, name: str, reference: str) -> None:
    at = ("columns", name, "references")
    target, column = reference_target(dataset, reference, at)
    ours, theirs = dataset.schema.columns[name], target.schema.columns[column]
    if ours.type != theirs.type:
        message = f"{quote(name)} has type {ours.type}, but {quote(reference)} has {theirs.type}."
        raise dataset.file.error(message, *at)
    opened: dict[str, Table] = {}

    async def check(snapshot: Snapshot) -> None:
        other = target.schema.counterpart(snapshot.name, snapshot.kind)
        if target is dataset.file:
            opened[other] = snapshot.table
        elif other not in opened:
            spec, declared = target.schema.snapshot(other), target.schema.columns
            opened[other], _ = dataset.open(spec, declared, schema_path=target.path)
        layout = snapshot.table.layout()
        missing = (
            await snapshot.table.matches([name], opened[other], [column], list_missing=True)
        ).missing
        if missing.rows:
            is_private = disclosure_of(theirs, snapshot.in_git).sensitive
            shown = {} if is_private else dataset.shown(name, missing.counts(), snapshot)
            dataset.report(
                "missing-reference",
                "error",
                f"{quote(name)} should occur in {quote(reference)}, but "
                f"{describe_rows(missing, (await layout).rows, shown, 'a value that does not')}.",
                snapshot=snapshot,
                columns=[name],
                at=at,
                tally=missing,
                shown=shown,
                hint="Export both tables as of the same moment, or remove the rows.",
            )

    await gather(*map(check, dataset.snapshots.values()))


def reference_target(dataset: Dataset, reference: str, at: Keys) -> tuple[SchemaFile, str]:
    paths = {dataset_name(path): path for path in dataset.inputs.ending_in(SCHEMA_SUFFIX)}
    # Both names may hold dots.
    name = max((name for name in paths if reference.startswith(f"{name}.")), key=len, default=None)
    if name is None:
        suggestion = did_you_mean(reference.partition(".")[0], paths)
        message = f"{quote(reference)} should be DATASET.COLUMN, but names no dataset.{suggestion}"
        raise dataset.file.error(message, *at)
    target = dataset.file
    if name != dataset.name:
        target = load_schema(dataset.inputs, paths[name], dataset.inputs.cache)
    column = reference[len(name) + 1 :]
    target = target.with_matches([column])
    known = target.schema.columns
    if column not in known:
        message = f"{quote(name)} has no column {quote(column)}.{did_you_mean(column, known)}"
        raise dataset.file.error(message, *at)
    if not target.schema.own_snapshots:
        raise dataset.file.error(f"{quote(name)} has no snapshot to look values up in.", *at)
    return target, column
