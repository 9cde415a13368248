"""Load, infer and save schemas."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from schemaops.api.frames import Data, to_arrow
from schemaops.checks.column_patterns import with_every_column
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX
from schemaops.core.settings import Settings, load_settings
from schemaops.core.text import listing, quote
from schemaops.data.readers.files import files_anywhere
from schemaops.data.readers.source import Source, source_of
from schemaops.engine.local import LocalEngine
from schemaops.engine.profile import is_profile
from schemaops.engine.profile.table import open_profile
from schemaops.engine.table import Engine, Table
from schemaops.git.atomic import write_file
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile, parse_schema, schema_text
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.infer.discovery import splits_among
from schemaops.tools.infer.model import infer_model
from schemaops.tools.infer.reading import Tell, infer_types, settle_reading
from schemaops.tools.infer.schema import Declared, infer_schema, without_rare_keys

if TYPE_CHECKING:
    from pydantic import BaseModel


class Home(NamedTuple):
    """A schema's repository, if it has one, and that repository's settings."""

    # The schema, with the path that the CLI would show.
    file: SchemaFile
    repo: Repo | None
    settings: Settings


class Schema:
    """A validated schema, with its YAML text."""

    def __init__(self, text: str, path: Path | None = None, notes: Sequence[str] = ()) -> None:
        self.text, self.path = text, path
        # Notes on what inference skipped or could not decide.
        self.notes = list(notes)
        content = text.encode(errors="surrogateescape")
        self.file = parse_schema(content, str(path or f"data{SCHEMA_SUFFIX}"))

    @cached_property
    def home(self) -> Home:
        """The schema's repository and settings. Cached, since calling git is slow."""
        repo, path = None, None
        if self.path:
            with suppress(SchemaopsError):
                repo = Repo(str(self.path.parent))
                path = repo.relative(str(self.path))
        if not repo or not path:
            return Home(self.file, None, Settings())
        tree = Tree(repo)
        file = parse_schema(self.file.document.content, path, files=tree)
        return Home(file, repo, load_settings(tree))

    @cached_property
    def standalone(self) -> SchemaFile:
        """The schema with ordinary columns in place of its shared files and patterns."""
        file = self.file
        if file.schema.column_patterns:
            file, repo, _ = self.home
            file = with_every_column(file, Tree(repo) if repo else None)
        return file._replace(schema=replace(file.schema, extends=[], column_patterns={}))

    @property
    def columns(self) -> list[str]:
        return list(self.standalone.schema.columns)

    @property
    def features(self) -> list[str]:
        """The columns to give to the model."""
        return self.standalone.schema.with_role("feature")

    def request_model(self) -> "type[BaseModel]":
        """Return a pydantic model of one serving request. Warn of rules that it cannot enforce."""
        from schemaops.tools.request_model.source import RequestModel

        model = RequestModel(self.standalone)
        if rules := [f"{quote(key)} of {quote(name)}" for key, name in model.unenforced]:
            warnings.warn(f"The request model does not enforce {', '.join(rules)}.", stacklevel=2)
        return model.build()

    def save(self, path: str | os.PathLike[str]) -> "Schema":
        """Write a new file and return its schema. A reviewed file is never overwritten."""
        target = Path(path).absolute()
        if not target.name.endswith(SCHEMA_SUFFIX):
            raise SchemaopsError(f"A schema's file name ends in {SCHEMA_SUFFIX}.", str(path))
        if os.path.lexists(target):
            raise SchemaopsError("This file exists.", str(path))
        saved = Schema(self.text, target)
        write_file(str(target), self.text.encode())
        return saved

    def __repr__(self) -> str:
        return self.text


def load(path: str | os.PathLike[str]) -> Schema:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise SchemaopsError(f"Cannot read the file: {error.strerror}.", str(path)) from None
    # Bytes that are not UTF-8 reach the parser, which says where they are.
    return Schema(content.decode(errors="surrogateescape"), Path(path).absolute())


def infer(
    data: Data,
    *,
    label: str | None = None,
    prediction: str | None = None,
    score: str | Sequence[str] = (),
    ids: str | Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    sensitive: str | Sequence[str] = (),
) -> Schema:
    """Infer a schema as `schemaops init` does for data that is not in git. It has no snapshots."""
    single = {"label": label, "prediction": prediction, "group": group, "time": time}
    declared = Declared.of(listed(sensitive), listed(ids), listed(score), **single)
    engine = LocalEngine()
    notes: list[str] = []
    table, typed = _opened(engine, data, notes.append)
    typed, waivers = engine.run(without_rare_keys(table, typed, declared, False, None))
    schema = engine.run(infer_schema(table, typed, declared, in_git=False))
    schema.waivers = waivers
    engine.run(infer_model(schema, [table], notes.append))
    return Schema(schema_text(schema), notes=notes)


def _opened(engine: Engine, data: Data, tell: Tell) -> tuple[Table, dict[str, Column]]:
    """Open the data as a table, and return it with the inferred column types."""
    if not isinstance(data, str | os.PathLike):
        rows = to_arrow(data)
        if not len(rows):
            raise SchemaopsError("There are no rows to infer a schema from.")
        typed = engine.run(infer_types(engine.open(source_of(rows, {})), tell=tell))
        return engine.open(source_of(rows, typed)), typed
    files = files_anywhere(os.fspath(data))
    if len(splits := splits_among([file.path for file in files])) > 1:
        tell(f"The files seem to be of different splits, {listing(splits)}, and were read as one.")
    if any(is_profile(file.path) for file in files):
        stored = open_profile(files, {})
        return engine.adopt(stored), stored.columns()
    spec, typed = settle_reading(files, SnapshotSpec(path=""), tell, in_git=False)
    return engine.open(Source(files, spec, typed)), typed


def listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
