"""What differs between the base and the files at hand."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from schemaops.errors import SchemaopsError
from schemaops.findings import Finding, Keys, Location, Result, SchemaChange, Severity, Unchecked
from schemaops.repo.paths import SCHEMA_SUFFIX, covers, dataset_name
from schemaops.repo.trees import RefTree, Tree
from schemaops.review.settings import settings_changes
from schemaops.runner.verdict import with_severities
from schemaops.settings import SETTINGS_FILE, Settings, load_settings
from schemaops.text import quote

if TYPE_CHECKING:
    from schemaops.schema.column import Column
    from schemaops.schema.load import SchemaFile

_BREAKING = ("column-removed", "type-changed")
HINTS = {
    "check-weakened": "Make sure that this is meant: the checks now catch less.",
    "schema-removed": "Restore it, unless the dataset is gone too.",
}


class Change:
    def __init__(self, tree: Tree, base: RefTree, within: list[str] | None) -> None:
        self.tree, self.base, self._within = tree, base, within
        self._files: dict[tuple[str, str], SchemaFile | None] = {}
        self._unchecked: list[Unchecked] = []
        self.settings, self.base_settings = load_settings(tree), _settings_or_defaults(base)
        # Renamed files: old path -> new path.
        self.moved: dict[str, str] = {}
        self.paths = set(tree.repo.names("ls-files", "--others", "--exclude-standard"))
        words = iter(tree.repo.names("diff", "--name-status", "--find-renames", base.commit, "--"))
        for status in words:
            self.paths.add(path := next(words))
            if status.startswith("R"):
                self.moved[path] = next(words)
                self.paths.add(self.moved[path])

    def concerns(self, path: str) -> bool:
        return self._within is None or any(covers(given, path) for given in self._within)

    @cached_property
    def schemas(self) -> list[tuple[str | None, str | None]]:
        """Each changed schema's path at the base and now; None where it does not exist."""
        changed = sorted(path for path in self.paths if path.endswith(SCHEMA_SUFFIX))
        old = [p for p in changed if p in self.base.paths and not self.base_settings.excludes(p)]
        present = [p for p in changed if p in self.tree.paths and self.tree.is_file(p)]
        new = [p for p in present if not self.settings.excludes(p)]
        gone, come = [p for p in old if p not in new], [p for p in new if p not in old]
        renamed: dict[str, str] = {}
        if gone and come:
            from schemaops.evolve.renames import renamed_schemas

            renamed = renamed_schemas(
                {path: self.file(self.base, path) for path in gone},
                {path: self.file(self.tree, path) for path in come},
            )
        return [
            *((path, path if path in new else renamed.get(path)) for path in old),
            *((None, path) for path in come if path not in renamed.values()),
        ]

    @cached_property
    def former_schemas(self) -> dict[str, str]:
        return {new: old for old, new in self.schemas if old and new and old != new}

    @cached_property
    def newly_sensitive(self) -> set[str]:
        """The datasets with a sensitive column that the base did not know as one."""
        found = set()
        for old, new in self.schemas:
            before, after = old and self.file(self.base, old), new and self.file(self.tree, new)
            if before and after:
                was, now = ({*_sensitive(file.schema.columns)} for file in (before, after))
                found |= {after.name} if now - was else set()
        return found

    def file(self, tree: Tree, path: str) -> "SchemaFile | None":
        from schemaops.schema.load import parse_schema

        if (tree.label, path) not in self._files:
            try:
                self._files[tree.label, path] = parse_schema(tree.read(path), path)
            except SchemaopsError as error:
                self._files[tree.label, path] = None
                item = Unchecked.of(error, dataset_name(path))
                if tree is self.base:
                    message = f"The base's schema does not load, so it was not compared: {error}"
                    item = Unchecked(message=message, dataset=item.dataset, cause="skipped")
                self._unchecked.append(item)
        return self._files[tree.label, path]

    @cached_property
    def result(self) -> Result:
        """The changes to schemas and settings, and a finding for each."""
        result = Result(unchecked=self._unchecked)
        for old, new in self.schemas:
            changes, to_accept = list(self._changes(old, new)), self._version_to_accept(old, new)
            findings = [_finding(change, to_accept) for change in changes]
            result.changes += changes
            result.findings += with_severities(findings, self.settings)
        if SETTINGS_FILE in self.paths:
            changes = list(settings_changes(self.base_settings, self.settings, self.tree))
            result.changes += changes
            # By the base's settings, or a change could silence the report of itself.
            findings = [_finding(change, None) for change in changes]
            result.findings += with_severities(findings, self.base_settings)
        return result

    def result_for(self, datasets: set[str]) -> Result:
        """Keep to the paths that were asked about, and to the datasets that those belong to."""

        def is_asked(dataset: str | None, place: Location | None) -> bool:
            return dataset in datasets or self.concerns(place.path if place else "")

        return Result(
            findings=[f for f in self.result.findings if is_asked(f.dataset, f.schema)],
            changes=[c for c in self.result.changes if is_asked(c.dataset, c.location)],
            unchecked=[u for u in self.result.unchecked if is_asked(u.dataset, u.location)],
        )

    def _version_to_accept(self, old: str | None, new: str | None) -> int | None:
        """Return the version that would accept a breaking change, unless it is there already."""
        before, after = old and self.file(self.base, old), new and self.file(self.tree, new)
        if before and after and after.schema.version <= before.schema.version:
            return before.schema.version + 1
        return None

    def _changes(self, old: str | None, new: str | None) -> Iterator[SchemaChange]:
        if old and new:
            if old != new:
                message = f"The schema was renamed from {quote(old)} to {quote(new)}."
                yield _of_file("schema-changed", message, old, new)
            before, after = self.file(self.base, old), self.file(self.tree, new)
            if before and after and (old != new or before.document.text != after.document.text):
                from schemaops.evolve.diff import Comparison

                yield from Comparison(before, after, self.moved).changes()
        elif new:
            self.file(self.tree, new)
            message = f"The dataset {quote(dataset_name(new))} was added."
            yield _of_file("schema-added", message, None, new)
        elif old:
            fate = "excluded" if self.tree.is_file(old) else "deleted"
            message = (
                f"The schema of {quote(dataset_name(old))} was {fate}, and its checks with it."
            )
            if (before := self.file(self.base, old)) and before.schema.owner:
                message += f" Its owner was {quote(before.schema.owner)}."
            yield _of_file("schema-removed", message, old, None)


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
        # Mending them must not fail for their having been broken.
        return Settings()


def _of_file(rule: str, message: str, old: str | None, new: str | None) -> SchemaChange:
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
    if change.rule in _BREAKING and version_to_accept is not None:
        severity = "error"
        hint = f"This breaks its consumers. If it is meant, set `version: {version_to_accept}`."
    columns = [str(change.keys[1])] if change.keys[:1] == ("columns",) and change.keys[1:] else []
    if change.rule == "column-removed" and change.new and len(change.keys) == 2:
        columns.append(change.new)
    return Finding(
        rule=change.rule,
        check="diff",
        severity=severity,
        message=change.message,
        hint=hint,
        dataset=change.dataset,
        snapshot=str(change.keys[1]) if change.keys[:1] == ("snapshots",) else None,
        columns=columns,
        subject=change.message,
        schema=change.location,
        status="new",
    )
