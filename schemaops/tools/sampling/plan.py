"""Resolve the options of `sample` and `split`, with defaults from the dataset's schema."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from schemaops.checks.split import snapshots_of
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, quote
from schemaops.data.readers.remote import without_secrets
from schemaops.data.writers import Format, format_of
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.snapshot import Escape, Quote, SnapshotSpec
from schemaops.schema.split import Split, shares_error
from schemaops.tools.sampling.workspace import Workspace

DEFAULT_SHARES = {"training": 0.8, "test": 0.2}


class SamplingOptions(NamedTuple):
    """The options shared by `sample` and `split`."""

    source: str
    key: Sequence[str] = ()
    salt: str | None = None
    schema: str | None = None
    drop: Sequence[str] = ()
    mask: Sequence[str] = ()
    keep: Sequence[str] = ()
    encoding: str | None = None
    force: bool = False
    quote: Quote | None = None
    escape: Escape | None = None
    # The `sheet`, `table` or `query`.
    chosen: Mapping[str, str] = {}


class Plan(NamedTuple):
    options: SamplingOptions
    outputs: list[str]
    key: Sequence[str]
    salt: str
    spec: SnapshotSpec
    # For each output, the schema's snapshot that it is, if any.
    output_specs: list[SnapshotSpec | None]
    declared: Mapping[str, Column]
    # The dataset's own schema, and every schema, since any may mark a column as sensitive.
    file: SchemaFile | None
    schemas: list[SchemaFile]
    # Whether the rows would be committed for the first time; None if that cannot be known.
    enters_git: bool | None
    warnings: list[str]

    @property
    def sensitive(self) -> set[str]:
        columns = (item for each in self.schemas for item in each.schema.columns.items())
        return {name for name, column in columns if column.holds_sensitive}

    def with_matches(self, names: Sequence[str]) -> "Plan":
        """Expand the schemas' patterns to the source's columns."""
        # A warehouse may export `EMAIL_HOME` for `email_*`.
        schemas = [each.with_matches([*names, *map(str.casefold, names)]) for each in self.schemas]
        declared = _declared(self.file and self.file.with_matches(names))
        return self._replace(declared=declared, schemas=schemas)

    @property
    def source(self) -> str:
        """The source's path or URL with secrets removed, for messages."""
        return without_secrets(self.options.source)


def plan_sample(options: SamplingOptions, output: str) -> Plan:
    workspace = Workspace([output, options.schema or "."])
    file = workspace.schema(options.schema, [output, options.source], options.chosen)
    return _keyed_plan(workspace, options, [output], file)


def plan_split(
    options: SamplingOptions, shares: Mapping[str, float], typed: Sequence[str]
) -> tuple[Plan, Mapping[str, float]]:
    """Resolve the options of `split` into a plan and the share of each output.

    `typed` holds the `-o` values: `NAME=FILE`, a folder, or a path with `{}` for the name.
    """
    named = dict(text.split("=", 1) for text in typed if _is_name_and_file(text))
    patterns = [_pattern(text, options.source) for text in typed if not _is_name_and_file(text)]
    if len(patterns) > 1:
        raise SchemaopsError("Give `-o` one folder, or `NAME=FILE` for each share.")

    def typed_outputs(names: Mapping[str, float]) -> dict[str, str]:
        return {name: each.replace("{}", name) for each in patterns for name in names} | named

    # The outputs lead to the schema, which may then name other shares.
    likely = [*named.values(), *typed_outputs(shares or DEFAULT_SHARES).values()]
    workspace = Workspace([*likely, options.schema or "."])
    file = workspace.schema(options.schema, [*likely, options.source], options.chosen)
    declared = _hash_split(file)
    shares = shares or (declared.shares if declared else None) or DEFAULT_SHARES
    if fault := shares_error(shares):
        raise SchemaopsError(fault)
    if unknown := sorted(named.keys() - shares.keys()):
        raise SchemaopsError(f"There is no share {listing(unknown)}, only {listing([*shares])}.")
    given = typed_outputs(shares)
    outputs = [given.get(name) or _snapshot_of(workspace, file, name) for name in sorted(shares)]
    if len({os.path.realpath(output) for output in outputs}) < len(outputs) or "-" in outputs:
        raise SchemaopsError("Each share needs a file of its own.")
    plan = _keyed_plan(workspace, options, outputs, file)
    plan.warnings.extend(_split_warnings(plan, shares, declared))
    return plan, shares


def _split_warnings(
    plan: Plan, shares: Mapping[str, float], declared: Split | None
) -> Iterator[str]:
    if not plan.salt:
        yield "Without `--salt`, this holds out the same keys as any other such split."
    if declared is None:
        return
    has_its_hash = [*plan.key] == declared.key and plan.salt == (declared.salt or "")
    if not has_its_hash or shares != (declared.shares or shares):
        yield "This is not the split that the schema declares, so `check` will fail."
    elif not {*plan.key}.isdisjoint([*plan.options.drop, *plan.options.mask]):
        yield "Without its key as it was, `check` cannot confirm this split."


def _is_name_and_file(text: str) -> bool:
    """Whether the text is `NAME=FILE`, and not a path such as `day=1/{}.csv` or `out/day=1`."""
    name, sign, path = text.partition("=")
    return (
        bool(sign and os.path.splitext(path)[1]) and "{}" not in text and not os.path.dirname(name)
    )


def _pattern(typed: str, source: str) -> str:
    """Turn an `-o` value into a path with `{}`. A folder gets the source's format, or CSV."""
    if "{}" in typed:
        return typed
    if not typed or _format_named(typed):
        raise SchemaopsError("`-o` takes a folder, `NAME=FILE`, or a path such as `data/{}.csv`.")
    example = max(os.listdir(source), default="") if os.path.isdir(source) else source
    return os.path.join(typed, f"{{}}.{_format_named(example) or 'csv'}")


def _format_named(path: str) -> Format | None:
    try:
        return format_of(path)
    except SchemaopsError:
        return None


def _snapshot_of(workspace: Workspace, file: SchemaFile | None, share: str) -> str:
    names = snapshots_of(file.schema, share) if file else []
    if file and len(names) == 1 and (path := workspace.snapshot_file(file, names[0])):
        return path
    raise SchemaopsError(f"Say where {quote(share)} goes: `-o FOLDER`, or `-o NAME=FILE`.")


def _hash_split(file: SchemaFile | None) -> Split | None:
    split = file.schema.split if file else None
    return split if split and split.by == "hash" else None


def _keyed_plan(
    workspace: Workspace, options: SamplingOptions, outputs: list[str], file: SchemaFile | None
) -> Plan:
    plan = plan_copy(workspace, options, outputs, file)
    if not plan.key:
        raise SchemaopsError("Name the columns that identify a row, or an entity, with `--key`.")
    return plan


def plan_copy(
    workspace: Workspace, options: SamplingOptions, outputs: list[str], file: SchemaFile | None
) -> Plan:
    """Resolve how the source is read and the outputs are written."""
    for output in outputs:
        format_of(output)
    split = _hash_split(file)
    key = options.key or (split.key if split else file.schema.with_role("id") if file else [])
    declared_salt = split.salt if split and split.salt else ""
    own = file and workspace.spec_for(file, options.source, options.chosen)
    spec = own or SnapshotSpec(path="")
    warnings, output_specs = (
        [],
        [workspace.spec_for(file, path) if file else None for path in outputs],
    )
    if not all(map(_is_utf8, output_specs)):
        warnings.append("The rows are written in UTF-8. Take `encoding` out of the snapshot.")
    return Plan(
        options,
        outputs,
        key,
        salt=declared_salt if options.salt is None else options.salt,
        spec=replace(
            spec.choosing(options.chosen or spec.chosen),
            encoding=options.encoding or spec.encoding,
            quote=options.quote or spec.quote,
            escape=options.escape or spec.escape,
        ),
        output_specs=output_specs,
        declared=_declared(file),
        file=file,
        schemas=[*filter(None, [*workspace.schemas, file])],
        enters_git=workspace.enters_git(options.source, outputs),
        warnings=warnings,
    )


def _declared(file: SchemaFile | None) -> dict[str, Column]:
    # What `strict` refuses is copied too, for `check` to find.
    return {
        name: column.with_strings(lambda text: replace(text, strict=False))
        for name, column in (file.schema.columns if file else {}).items()
    }


def _is_utf8(spec: SnapshotSpec | None) -> bool:
    return spec is None or spec.encoding.lower().replace("-", "") in ("utf8", "utf8sig")
