"""Walk back through the commits that changed a snapshot, following renames."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import NamedTuple, Self

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import beside, fixed_part, is_forbidden
from schemaops.data.readers.dvc import outputs_of
from schemaops.git.cache import Cache, Inputs
from schemaops.git.trees import RefTree, Tree
from schemaops.schema.load import SchemaFile, load_schema
from schemaops.schema.snapshot import SnapshotSpec

# Commits that only edit the schema count towards this, so that the walk always ends soon.
MAX_COMMITS = 50
MAX_VERSIONS = 12
# Of a large snapshot, fewer versions are read.
MAX_BYTES = 2**30
MIN_VERSIONS = 4


class Version(NamedTuple):
    """A snapshot as of one commit."""

    tree: RefTree
    # Its path is from the root of the repository.
    spec: SnapshotSpec
    # The schema's `version` then, if there was a schema.
    schema_version: int | None

    @classmethod
    def at_path(cls, tree: RefTree, file: SchemaFile, spec: SnapshotSpec) -> Self:
        """Return the version at today's path, for a commit whose schema does not name it."""
        return cls(tree, replace(spec, path=beside(file.path, spec.path)), None)

    def files(self) -> list[str]:
        with suppress(SchemaopsError):
            # A Delta table may drop rows in its log alone.
            log = self.tree.expand(f"{self.spec.path}/_delta_log/*")
            return [*self.tree.expand(self.spec.path), *log]
        return []

    def last_commit(self) -> str:
        """The commit that made this version."""
        return self.tree.repo.last_change(self.tree.commit, _paths_to_watch(self))[0]

    def object_ids(self) -> list[object]:
        """Return the hashes that identify this version's data: git's object ids and DVC's MD5s."""
        tree = self.tree
        held = [tree.entries.get(tree.resolve(path)) for path in self.files()]
        if held and all(held):
            return [*held]
        recorded = outputs_of(Inputs(tree, Cache(None), date.min), tree.names_of(self.spec.path))
        return [*filter(None, held), *(output.md5 for output in recorded)]


class Revision(NamedTuple):
    """One commit's change to a snapshot."""

    commit: str
    before: Version
    after: Version

    @property
    def was_accepted(self) -> bool:
        """Whether the commit raised the schema's `version`, which marks a change as intentional."""
        was, now = self.before.schema_version, self.after.schema_version
        return was is not None and now is not None and now > was


def version_limit(size: int) -> int:
    """Return how many earlier changes a snapshot of so many bytes is judged against."""
    return min(MAX_VERSIONS, max(MIN_VERSIONS, MAX_BYTES // max(size, 1)))


def version_at(tree: RefTree, schema_path: str, snapshot: str, cache: Cache) -> Version | None:
    """Return the snapshot's version at a commit, located through that commit's schema."""
    with suppress(SchemaopsError):
        schema = load_schema(tree, schema_path, cache).schema
        if snapshot in schema.snapshots:
            spec = schema.snapshot(snapshot)
            return Version(tree, replace(spec, path=beside(schema_path, spec.path)), schema.version)
    return None


def revisions(
    version: Version, schema_path: str, snapshot: str, cache: Cache, commits: int = MAX_COMMITS
) -> Iterator[Revision]:
    """Yield the changes that led to a version, newest first. A merge counts as one."""
    repo = version.tree.repo
    work = Tree(repo)
    for _ in range(commits):
        watched = [schema_path, *_paths_to_watch(version)]
        commit, parent = repo.last_change(version.tree.commit, watched)
        if not parent:
            return
        tree = RefTree(work, parent)
        before = version_at(tree, schema_path, snapshot, cache) or Version(tree, version.spec, None)
        if not any(before.object_ids()):
            former = _former_path(version, commit, parent)
            before = before._replace(spec=replace(before.spec, path=former))
        if not any(before.object_ids()):
            return
        if before.object_ids() != version.object_ids():
            yield Revision(commit, before, version)
        version = before


def _dvc_files(pattern: str) -> list[str]:
    parts = fixed_part(pattern).split("/")
    paths = ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]
    records = [f"{path}.dvc" for path in [pattern, *paths[1:]]]
    return [*records, *(posixpath.join(path, "dvc.lock") for path in paths)]


def _paths_to_watch(version: Version) -> list[str]:
    """Return the paths whose commits can change the snapshot: its own, symlinks and DVC files."""
    tree, pattern = version.tree, version.spec.path
    names = {name for path in version.files() for name in tree.names_of(path) if name != path}
    records = [path for name in tree.names_of(pattern) for path in _dvc_files(name)]
    # A link may lead to a DVC cache outside the repository.
    return sorted(p for p in {*tree.names_of(pattern), *names, *records} if not is_forbidden(p))


def _former_path(version: Version, commit: str, parent: str) -> str:
    """Return the path that the snapshot had before the commit renamed its file or its folder."""
    pattern = version.spec.path
    fixed = fixed_part(pattern)
    for old, new in version.tree.repo.renames(parent, commit).items():
        below = new.removeprefix(fixed)
        if below != new and below[:1] in ("", "/", ".") and old.endswith(below):
            return old.removesuffix(below) + pattern.removeprefix(fixed)
    return pattern
