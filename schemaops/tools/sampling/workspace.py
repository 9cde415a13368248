"""Find the schemas that apply to a file, and whether git would track the file."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, beside, covers, is_glob
from schemaops.data.readers.files import files_anywhere
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.load import SchemaFile, load_schema, parse_schema
from schemaops.schema.snapshot import SnapshotSpec


def _is_stored(typed: str) -> bool:
    return typed != "-" and "://" not in typed


def _is_meant(spec: SnapshotSpec, among: list[SnapshotSpec], chosen: Mapping[str, str]) -> bool:
    """Where snapshots read different tables of one file, only `chosen` can say which is meant."""
    return spec.chosen == chosen or all(other.chosen == spec.chosen for other in among)


class Workspace:
    def __init__(self, paths: Sequence[str]) -> None:
        """Use the repository of the first path that is in one, or else of the current folder."""
        self._tree: Tree | None = None
        for path in map(Path, map(os.path.abspath, [*paths, "."])):
            folder = next(filter(Path.is_dir, [path, *path.parents]))
            with suppress(SchemaopsError):
                self._tree = Tree(Repo(str(folder)))
                break

    def _relative(self, typed: str) -> str | None:
        return self._tree.repo.relative(typed) if self._tree and _is_stored(typed) else None

    @cached_property
    def schemas(self) -> list[SchemaFile]:
        tree = self._tree
        if tree is None:
            return []
        found = []
        for path in sorted(path for path in tree.paths if path.endswith(SCHEMA_SUFFIX)):
            if tree.is_file(path):
                content = tree.read(path)
                try:
                    found.append(load_schema(tree, path))
                except SchemaopsError:
                    # Skip an invalid schema, unless it may mark columns as sensitive.
                    if b"sensitive" in content or b"extends" in content:
                        raise
        return found

    def _covering(self, file: SchemaFile, typed: str) -> list[SnapshotSpec]:
        path, found = self._relative(typed), []
        for spec in map(file.schema.snapshot, file.schema.own_snapshots):
            with suppress(SchemaopsError):
                if path is not None and covers(beside(file.path, spec.path), path):
                    found.append(spec)
        return found

    def spec_for(
        self, file: SchemaFile, typed: str, chosen: Mapping[str, str] = {}
    ) -> SnapshotSpec | None:
        """The schema's snapshot that this path belongs to."""
        specs = self._covering(file, typed)
        return next((spec for spec in specs if _is_meant(spec, specs, chosen)), None)

    def schema(
        self, named: str | None, paths: Sequence[str], chosen: Mapping[str, str] = {}
    ) -> SchemaFile | None:
        """Return the named schema, or else the first that has one of `paths` as a snapshot."""
        if named:
            path = self._relative(named)
            files = self._tree if path else None
            return parse_schema(Path(named).read_bytes(), path or named, files=files)
        for typed in paths:
            found = [(file, spec) for file in self.schemas for spec in self._covering(file, typed)]
            specs = [spec for _, spec in found]
            for file, spec in found:
                if found[0][0] is found[-1][0] or _is_meant(spec, specs, chosen):
                    return file
        return None

    def snapshot_file(self, file: SchemaFile, name: str) -> str | None:
        """The snapshot's path from the current folder, if it is a single file."""
        written = file.schema.snapshot(name).path
        if self._tree and not os.path.isabs(file.path) and not file.path.startswith(".."):
            path = os.path.join(self._tree.repo.root, beside(file.path, written))
        else:
            path = os.path.join(os.path.dirname(file.path), written)
        return None if is_glob(written) or os.path.isdir(path) else os.path.relpath(path)

    def in_git(self, typed: str) -> bool:
        path = self._relative(typed)
        return bool(self._tree and path and self._tree.in_git(path))

    def enters_git(self, source: str, outputs: list[str]) -> bool | None:
        """Whether the rows would be committed for the first time; None if that cannot be known."""
        if self._tree is None:
            return False
        repo = self._tree.repo
        if _is_stored(source):
            origins = {self._relative(file.local) for file in files_anywhere(source)}
            if None not in origins and origins <= {*repo.names("ls-files")}:
                return False
        if outputs == ["-"]:
            return None
        return any(path and not repo.ignores(path) for path in map(self._relative, outputs))
