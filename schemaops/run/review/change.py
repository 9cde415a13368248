"""Find the files and schemas that differ from the base commit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, covers, dataset_name
from schemaops.core.rules import has_trait
from schemaops.core.settings import SETTINGS_FILE, Settings, load_settings
from schemaops.core.text import listing, quote
from schemaops.findings import Finding, Keys, Location, Result, SchemaChange, Severity, Unchecked
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import RefTree, Tree
from schemaops.run.review.column_uses import remaining_uses
from schemaops.run.review.settings import settings_changes
from schemaops.run.selection import Footprint, find_schemas, select, trace_footprints
from schemaops.run.verdict import with_severities

if TYPE_CHECKING:
    from schemaops.schema.column import Column
    from schemaops.schema.dataset import Schema
    from schemaops.schema.load import SchemaFile

HINTS = {
    "check-weakened": "Make sure that this is meant: the checks now catch less.",
    "schema-removed": "Restore it, unless the dataset is gone too.",
}


class ChangedSchema(NamedTuple):
    # Its path at the base and now; None where it does not exist.
    old_path: str | None
    new_path: str | None
    # None also where it does not load.
    before: "SchemaFile | None"
    after: "SchemaFile | None"


class TreeDiff:
    def __init__(self, tree: Tree, base: RefTree, within: list[str] | None, cache: bool) -> None:
        self.cache = Cache(tree.repo.git_dir if cache else None)
        self.tree, self.base, self._within = tree, base, within
        self._unchecked: list[Unchecked] = []
        # (dataset, column) pairs that code still trains on, though no longer features.
        self.still_trained_on: set[tuple[str | None, str]] = set()
        self.settings, self.base_settings = load_settings(tree), _settings_or_defaults(base)
        # Every file that was added, edited, deleted or renamed. Git's diff omits untracked ones.
        self.paths = base.edited | (tree.paths - base.paths)
        # Old path -> new path. Nothing was renamed unless a file was added.
        self.moved = {} if base.edited <= base.paths else base.repo.renames(base.commit)
        self.schemas = self._changed_schemas()
        # Schemas that were renamed: new path -> old path.
        self.former_schemas = {
            new: old for old, new, _, _ in self.schemas if old and new and old != new
        }
        self._present_names: dict[str | None, str] = {
            dataset_name(old): dataset_name(new) for new, old in self.former_schemas.items()
        }

    def concerns(self, path: str) -> bool:
        """Whether the path is among those selected for this run."""
        return self._within is None or any(covers(given, path) for given in self._within)

    def has(self, path: str) -> bool:
        """Whether the file is there today, and neither ignored nor excluded."""
        tree = self.tree
        return path in tree.paths and tree.is_file(path) and not self.settings.excludes(path)

    def present_name(self, dataset: str | None) -> str | None:
        return self._present_names.get(dataset, dataset)

    @staticmethod
    def is_rename(item: SchemaChange) -> bool:
        """Whether the change renames a top-level column, as opposed to a nested field."""
        return item.rule == "column-removed" and item.new is not None and len(item.keys) == 2

    @cached_property
    def renamed_columns(self) -> dict[str | None, dict[str, str]]:
        """The renamed columns of each dataset: old name -> new name."""
        renamed: dict[str | None, dict[str, str]] = {}
        for item in filter(self.is_rename, self.result.changes):
            renamed.setdefault(item.dataset, {})[str(item.old)] = str(item.new)
        return renamed

    @cached_property
    def base_schemas(self) -> "dict[str | None, Schema]":
        """What each changed schema was at the base, by today's name."""
        return {
            dataset_name(new): before.schema for _, new, before, _ in self.schemas if new and before
        }

    @cached_property
    def newly_sensitive(self) -> set[str]:
        """The datasets in which a column has been marked sensitive since the base."""
        return {
            after.name
            for _, _, before, after in self.schemas
            if before and after
            if {*_sensitive(after.schema.columns)} - {*_sensitive(before.schema.columns)}
        }

    @cached_property
    def result(self) -> Result:
        """The changes to schemas and settings, and a finding for each."""
        result = Result(unchecked=self._unchecked)
        for schema in self.schemas:
            changes = list(self._changes(schema))
            findings = [_finding(change, _version_to_accept(schema)) for change in changes]
            if schema.before:
                for change, finding in zip(changes, findings, strict=True):
                    self._add_remaining_uses(change, finding, schema.before.schema)
            result.changes += changes
            result.findings += with_severities(findings, self.settings)
        if SETTINGS_FILE in self.paths:
            changes = list(settings_changes(self.base_settings, self.settings, self.tree))
            result.changes += changes
            # Use the base's settings, so that a change cannot suppress its own finding.
            findings = [_finding(change, None) for change in changes]
            result.findings += with_severities(findings, self.base_settings)
        return result

    def result_for(self, datasets: set[str]) -> Result:
        """Return `result`, filtered to these datasets and the selected paths."""

        def is_asked(dataset: str | None, place: Location | None) -> bool:
            return dataset in datasets or self.concerns(place.path if place else "")

        return Result(
            findings=[f for f in self.result.findings if is_asked(f.dataset, f.schema)],
            changes=[c for c in self.result.changes if is_asked(c.dataset, c.location)],
            unchecked=[u for u in self.result.unchecked if is_asked(u.dataset, u.location)],
        )

    def _add_remaining_uses(self, change: SchemaChange, finding: Finding, before: "Schema") -> None:
        if uses := remaining_uses(change, before, self.tree, self.settings):
            finding.locations = [found.location for found in uses]
            change.message += f" Code still uses it at {listing(finding.locations)}."
            finding.message = change.message
        if any(found.use == "trains on" for found in uses):
            self.still_trained_on.add((change.dataset, str(change.keys[1])))

    def _changed_schemas(self) -> list[ChangedSchema]:
        edited = {path for path in self.paths if path.endswith(SCHEMA_SUFFIX)}
        changed = sorted(edited.union(self._changed_indirectly()))
        old = {
            path: self._load(self.base, path)
            for path in changed
            if path in self.base.paths and not self.base_settings.excludes(path)
        }
        new = {path: self._load(self.tree, path) for path in changed if self.has(path)}
        gone = {path: file for path, file in old.items() if path not in new}
        added = {path: file for path, file in new.items() if path not in old}
        successors = {path: path for path in old if path in new}
        if gone and added:
            from schemaops.tools.diff.renames import renamed_schemas

            successors |= renamed_schemas(gone, added)
        schemas = []
        for path, before in old.items():
            successor = successors.get(path)
            after = new.pop(successor) if successor else None
            if before and after:
                before, after = self._with_matched_columns(before, after)
            schemas.append(ChangedSchema(path, successor, before, after))
        return schemas + [ChangedSchema(None, path, None, after) for path, after in new.items()]

    def _changed_indirectly(self) -> list[str]:
        """Return the schemas whose columns may have changed with a shared file or with the data."""
        inputs = Inputs(self.tree, self.cache, date.min)
        footprints = trace_footprints(inputs, find_schemas(self.tree, self.settings))
        dependent = {
            path: Footprint(traced.patterns if traced.column_patterns else traced.shared)
            for path, traced in footprints.items()
            if traced.shared or traced.column_patterns
        }
        return select(inputs, dependent, sorted(self.paths), Result(), set()) if dependent else []

    def _with_matched_columns(
        self, before: "SchemaFile", after: "SchemaFile"
    ) -> "tuple[SchemaFile, SchemaFile]":
        if not (before.schema.column_patterns or after.schema.column_patterns):
            return before, after
        from schemaops.checks.column_patterns import with_matched_columns

        try:
            return with_matched_columns(before, self.base), with_matched_columns(after, self.tree)
        except SchemaopsError as error:
            message = f"Patterns were compared, but not the columns they match. {error.message}"
            self._unchecked.append(Unchecked(message=message, dataset=after.name, cause="skipped"))
            return _patterns_as_columns(before, after), _patterns_as_columns(after, before)

    def _load(self, tree: Tree, path: str) -> "SchemaFile | None":
        from schemaops.schema.load import load_schema

        try:
            return load_schema(tree, path, self.cache)
        except SchemaopsError as error:
            item = Unchecked.of(error, dataset_name(path))
            if tree is self.base:
                message = f"The base's schema does not load, so it was not compared: {error}"
                item = Unchecked(message=message, dataset=item.dataset, cause="skipped")
            self._unchecked.append(item)
            return None

    def _changes(self, schema: ChangedSchema) -> Iterator[SchemaChange]:
        old, new, before, after = schema
        if old and new and old != new:
            message = f"The schema was renamed from {quote(old)} to {quote(new)}."
            yield _change_of_file("schema-changed", message, old, new)
        elif new and not old:
            message = f"The dataset {quote(dataset_name(new))} was added."
            yield _change_of_file("schema-added", message, None, new)
        elif old and not new:
            name, fate = dataset_name(old), "excluded" if self.tree.is_file(old) else "deleted"
            message = f"The schema of {quote(name)} was {fate}, and its checks with it."
            if before and before.schema.owner:
                message += f" Its owner was {quote(before.schema.owner)}."
            yield _change_of_file("schema-removed", message, old, None)
        if before and after:
            from schemaops.tools.diff.schemas import Comparison

            yield from Comparison(before, after, self.moved).changes()


def _patterns_as_columns(file: "SchemaFile", other: "SchemaFile") -> "SchemaFile":
    schema = file.with_matches(other.schema.columns).schema
    return file._replace(schema=replace(schema, columns=schema.column_patterns | schema.columns))


def _sensitive(columns: "Mapping[str, Column]", at: Keys = ()) -> Iterator[Keys]:
    for name, column in columns.items():
        if column.sensitive:
            yield (*at, name)
        inner = {"": column.items} if column.items else column.columns or {}
        yield from _sensitive(inner, (*at, name))


def _settings_or_defaults(base: RefTree) -> Settings:
    try:
        return load_settings(base)
    except SchemaopsError:
        # A change that fixes invalid settings must not fail because the old ones were invalid.
        return Settings()


def _version_to_accept(schema: ChangedSchema) -> int | None:
    """Return the version that would accept a breaking change, unless it is there already."""
    before, after = schema.before, schema.after
    if before and after and after.schema.version <= before.schema.version:
        return before.schema.version + 1
    return None


def _change_of_file(rule: str, message: str, old: str | None, new: str | None) -> SchemaChange:
    path = new or old or ""
    return SchemaChange(
        dataset=dataset_name(path),
        keys=(),
        rule=rule,
        affects=None if old and new else "checks",
        message=message,
        old=old,
        new=new,
        location=Location(path),
    )


def _finding(change: SchemaChange, version_to_accept: int | None) -> Finding:
    hint = HINTS.get(change.rule)
    severity: Severity = "warning" if hint else "note"
    if has_trait(change.rule, "breaking") and version_to_accept is not None:
        severity = "error"
        is_own = change.location.path.endswith(SCHEMA_SUFFIX)
        where = "" if is_own else f" in the schema of {quote(change.dataset)}"
        hint = f"This breaks its consumers. If it is meant, set `version: {version_to_accept}`"
        hint += f"{where}."
    snapshot, columns = None, []
    match change.keys:
        case ("snapshots", str(name), *_):
            snapshot = name
        case ("columns", str(name), *_):
            columns = [name, str(change.new)] if TreeDiff.is_rename(change) else [name]
    return Finding(
        rule=change.rule,
        check="diff",
        severity=severity,
        message=change.message,
        hint=hint,
        dataset=change.dataset,
        snapshot=snapshot,
        columns=columns,
        subject=change.message,
        schema=change.location,
        status="new",
    )
