"""What `sample` or `split` is to do: the options, completed from the dataset's schema."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from schemaops.checks.split import snapshots_of
from schemaops.errors import SchemaopsError
from schemaops.readers.files import files_anywhere
from schemaops.repo.git import Repo
from schemaops.repo.paths import SCHEMA_SUFFIX, beside, covers, is_glob
from schemaops.repo.trees import Tree
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile, parse_schema
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.schema.split import Split, fault_in_shares
from schemaops.text import listing, quote
from schemaops.writers import format_of

DEFAULT_SHARES = {"training": 0.8, "test": 0.2}


class Asked(NamedTuple):
    """The options that both commands have."""

    source: str
    key: Sequence[str] = ()
    salt: str | None = None
    schema: str | None = None
    drop: Sequence[str] = ()
    mask: Sequence[str] = ()
    keep: Sequence[str] = ()
    encoding: str | None = None


class Plan(NamedTuple):
    asked: Asked
    outputs: list[str]
    key: Sequence[str]
    salt: str
    spec: SnapshotSpec
    declared: Mapping[str, Column]
    # Columns that a schema marks as sensitive.
    sensitive: frozenset[str]
    # Whether the rows would be committed for the first time; None if that cannot be known.
    enters_git: bool | None
    warnings: list[str]

    @property
    def source(self) -> str:
        return self.asked.source


def plan_sample(asked: Asked, output: str) -> Plan:
    around = _Surroundings([output, asked.schema or "."])
    return around.plan(asked, [output], around.schema(asked, [output]))


def plan_split(
    asked: Asked, shares: Mapping[str, float], typed: Sequence[str]
) -> tuple[Plan, Mapping[str, float]]:
    """`typed` holds `NAME=FILE`, or a folder, or a path with `{}` in the place of the name."""
    named = dict(text.split("=", 1) for text in typed if _names_part(text))
    patterns = [text for text in typed if not _names_part(text)]
    around = _Surroundings([*named.values(), *patterns, asked.schema or "."])
    guessed = [
        _filled(p, name, asked.source) for p in patterns for name in shares or DEFAULT_SHARES
    ]
    file = around.schema(asked, [*named.values(), *guessed])
    declared = _hash_split(file)
    shares = shares or (declared.shares if declared else None) or DEFAULT_SHARES
    if fault := fault_in_shares(shares):
        raise SchemaopsError(fault)
    if unknown := sorted(named.keys() - shares.keys()):
        raise SchemaopsError(f"There is no share {listing(unknown)}, only {listing([*shares])}.")
    if len(patterns) > 1:
        raise SchemaopsError("Give `-o` one folder, or `NAME=FILE` for each share.")
    outputs = [
        named.get(name)
        or (
            _filled(patterns[0], name, asked.source)
            if patterns
            else around.snapshot_path(file, name)
        )
        for name in sorted(shares)
    ]
    if len({os.path.realpath(output) for output in outputs}) < len(outputs) or "-" in outputs:
        raise SchemaopsError("Each share needs a file of its own.")
    plan = around.plan(asked, outputs, file)
    if not plan.salt:
        plan.warnings.append(
            "Without `--salt`, this holds out the same keys as any other such split."
        )
    if declared and ([*plan.key], plan.salt, shares) != (
        declared.key,
        declared.salt or "",
        declared.shares,
    ):
        plan.warnings.append(
            "This is not the split that the schema declares, so `check` will fail."
        )
    elif declared and not {*plan.key}.isdisjoint([*asked.drop, *asked.mask]):
        plan.warnings.append("Without its key as it was, `check` cannot confirm this split.")
    return plan, shares


def _names_part(text: str) -> bool:
    """A folder such as `day=1/{}.csv` or `out/day=1` names none."""
    name, sign, path = text.partition("=")
    return (
        bool(sign and os.path.splitext(path)[1]) and "{}" not in text and not os.path.dirname(name)
    )


def _filled(pattern: str, name: str, source: str) -> str:
    if "{}" in pattern:
        return pattern.replace("{}", name)
    with suppress(SchemaopsError):
        format_of(pattern)
        pattern = ""
    if not pattern:
        raise SchemaopsError("`-o` takes a folder, `NAME=FILE`, or a path such as `data/{}.csv`.")
    suffix = "csv"
    with suppress(SchemaopsError):
        inside = sorted(os.listdir(source))[-1:] if os.path.isdir(source) else []
        suffix = format_of([source, *inside][-1])
    return os.path.join(pattern, f"{name}.{suffix}")


def _hash_split(file: SchemaFile | None) -> Split | None:
    split = file.schema.split if file else None
    return split if split and split.by == "hash" else None


class _Surroundings:
    def __init__(self, paths: Sequence[str]) -> None:
        """The repository is that of the first path that lies in one, or else the current one."""
        self._tree: Tree | None = None
        for path in map(Path, map(os.path.abspath, [*paths, "."])):
            with suppress(SchemaopsError):
                self._tree = Tree(Repo(str(next(filter(Path.is_dir, [path, *path.parents])))))
                break

    def _relative(self, typed: str) -> str | None:
        return self._tree.repo.relative(typed) if self._tree and typed != "-" else None

    @cached_property
    def _schemas(self) -> list[SchemaFile]:
        found = []
        for path in sorted(self._tree.paths) if self._tree else ():
            if self._tree and path.endswith(SCHEMA_SUFFIX) and self._tree.is_file(path):
                content = self._tree.read(path)
                try:
                    found.append(parse_schema(content, path))
                except SchemaopsError:
                    # What it protects cannot be told.
                    if b"sensitive" in content:
                        raise
        return found

    def _spec_for(self, file: SchemaFile, typed: str) -> SnapshotSpec | None:
        path = self._relative(typed)
        for spec in map(file.schema.snapshot, file.schema.snapshots) if path else ():
            with suppress(SchemaopsError):
                if covers(beside(file.path, spec.path), path or ""):
                    return spec
        return None

    def schema(self, asked: Asked, outputs: Sequence[str]) -> SchemaFile | None:
        """The one that was named, or else the one with an output or the source as a snapshot."""
        if asked.schema:
            with open(asked.schema, "rb") as opened:
                return parse_schema(opened.read(), self._relative(asked.schema) or asked.schema)
        paths = [*outputs, asked.source]
        return next((f for path in paths for f in self._schemas if self._spec_for(f, path)), None)

    def snapshot_path(self, file: SchemaFile | None, part: str) -> str:
        names = snapshots_of(file.schema, part) if file else []
        if file and len(names) == 1:
            written = file.schema.snapshot(names[0]).path
            inside = self._tree and not os.path.isabs(file.path) and not file.path.startswith("..")
            path = (
                os.path.join(self._tree.repo.root, beside(file.path, written))
                if self._tree and inside
                else os.path.join(os.path.dirname(file.path), written)
            )
            if not is_glob(written) and not os.path.isdir(path):
                return os.path.relpath(path)
        raise SchemaopsError(f"Say where {quote(part)} goes: `-o FOLDER`, or `-o NAME=FILE`.")

    def plan(self, asked: Asked, outputs: list[str], file: SchemaFile | None) -> Plan:
        for output in outputs:
            format_of(output)
        split = _hash_split(file)
        key = asked.key or (split.key if split else file.schema.with_role("id") if file else [])
        if not key:
            raise SchemaopsError(
                "Name the columns that identify a row, or an entity, with `--key`."
            )
        salt = (split and split.salt) or "" if asked.salt is None else asked.salt
        spec = (file and self._spec_for(file, asked.source)) or SnapshotSpec(path=asked.source)
        files = [*self._schemas, *([file] if file else [])]
        sensitive = {n for f in files for n, c in f.schema.columns.items() if c.holds_sensitive}
        targets = [self._spec_for(file, output) for output in outputs] if file else []
        recoded = any(
            t and t.encoding.lower().replace("-", "") not in ("utf8", "utf8sig") for t in targets
        )
        return Plan(
            asked,
            outputs,
            key,
            salt,
            replace(spec, encoding=asked.encoding or spec.encoding),
            file.schema.columns if file else {},
            frozenset(sensitive),
            self._enters_git(asked.source, outputs),
            ["The rows are written in UTF-8. Take `encoding` out of the snapshot."] * recoded,
        )

    def _enters_git(self, source: str, outputs: list[str]) -> bool | None:
        if self._tree is None:
            return False
        repo = self._tree.repo
        origins = (
            {self._relative(f.local) for f in files_anywhere(source)} if source != "-" else {None}
        )
        if None not in origins and origins <= {*repo.names("ls-files")}:
            return False
        if outputs == ["-"]:
            return None
        return any(path and not _is_ignored(repo, path) for path in map(self._relative, outputs))


def _is_ignored(repo: Repo, path: str) -> bool:
    try:
        return bool(repo.run("--no-literal-pathspecs", "check-ignore", "--", path))
    except SchemaopsError:
        # Git says no by failing.
        return False
