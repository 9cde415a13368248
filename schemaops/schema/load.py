"""Load a schema file: from the cache if its text has been seen, and otherwise with pydantic."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.text import no_such, quote
from schemaops.findings import Location
from schemaops.git.cache import Cache
from schemaops.schema.dataset import FORMAT_VERSION, Schema
from schemaops.schema.definitions import Definitions
from schemaops.schema.extends import Files, SharedFiles
from schemaops.schema.section import InvalidError, to_plain
from schemaops.schema.snapshot import KINDS
from schemaops.schema.yamltext.document import Document


class SchemaFile(NamedTuple):
    path: str
    schema: Schema
    document: Document
    # The files that it extends, each overriding those after it.
    shared: tuple[Document, ...] = ()
    # The columns of the data that `column_patterns` have been expanded to.
    matched: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return dataset_name(self.path)

    @property
    def documents(self) -> tuple[Document, ...]:
        return self.document, *self.shared

    @property
    def contents(self) -> dict[str, bytes]:
        return {document.path: document.content for document in self.documents}

    @property
    def definitions(self) -> Definitions:
        return Definitions(self.documents)

    def location(self, *keys: str | int) -> Location:
        document, keys = self.definitions.place(keys)
        return Location(document.path, document.line_of(keys))

    def error(self, message: str, *keys: str | int) -> SchemaopsError:
        location = self.location(*keys)
        return SchemaopsError(message, location.path, location.line)

    def with_matches(self, names: Iterable[str]) -> "SchemaFile":
        """Return the schema with an ordinary column for each of the names that a pattern has."""
        schema = self.schema
        new = {n: c for n in names if n not in schema.columns and (c := schema.from_pattern(n))}
        if not new:
            return self
        expanded = replace(schema, columns=schema.columns | new)
        return self._replace(schema=expanded, matched=(*self.matched, *new))

    def with_contents(self, contents: Mapping[str, bytes]) -> "SchemaFile":
        """Return the schema as it would be if its files, given by path, had these contents."""
        documents = [
            old
            if contents.get(old.path, old.content) == old.content
            else Document(contents[old.path], old.path)
            for old in self.documents
        ]
        return _assembled(documents, None).with_matches(self.matched)

    def require_snapshot(self, name: str) -> None:
        """Raise unless the name is a declared snapshot or a kind, such as `serving`."""
        known = [*self.schema.snapshots, *KINDS]
        if name not in known:
            raise self.error(no_such("snapshot", name, known), "snapshots")


def load_schema(files: Files, path: str, cache: Cache | None = None) -> SchemaFile:
    """Load a schema, and the files that it extends, from one version of the repository."""
    return parse_schema(files.read(path), path, cache, files)


def parse_schema(
    content: bytes, path: str, cache: Cache | None = None, files: Files | None = None
) -> SchemaFile:
    """Parse and validate a schema. A hit in `cache` avoids the slow import of pydantic.

    Without `files`, `path` is one that the user typed, and shared files are read from the disk.
    """
    document = Document(content, path, cache=cache)
    return _assembled([document, *reversed(SharedFiles(files).extended_by(document))], cache)


def _assembled(documents: list[Document], cache: Cache | None) -> SchemaFile:
    document, *shared = documents
    key = f"schema {document.text}"
    if shared:
        key += "".join(f"\0{each.path}\0{each.text}" for each in documents)
    if cache and (known := cache.load_derived(key, str)):
        with suppress(msgspec.ValidationError):
            schema = msgspec.convert(json.loads(known), Schema)
            return SchemaFile(document.path, schema, document, tuple(shared))
    schema = _validated(document, Definitions(documents))
    if cache:
        # Unlike msgspec's JSON, this keeps infinity. Columns convert dates and decimals back.
        cache.store_derived(key, json.dumps(to_plain(schema), default=str))
    return SchemaFile(document.path, schema, document, tuple(shared))


def _validated(document: Document, definitions: Definitions) -> Schema:
    from schemaops.schema.validation import validate

    version = document.root.child("schemaops")
    if version is None:
        raise document.error(f"A schema starts with `schemaops: {FORMAT_VERSION}`.", 0)
    if version.text.isdecimal() and float(version.text) > FORMAT_VERSION:
        message = f"Format {version.text} is newer than this schemaops can read. Upgrade it."
        raise document.error(message, version.start)
    try:
        return validate(Schema, definitions.merged())
    except InvalidError as error:
        source, keys = definitions.place(error.keys)
        user = "" if source is document else f" ({quote(document.path)} extends this file.)"
        raise SchemaopsError(f"{error}{user}", source.path, source.line_of(keys)) from None


def schema_text(schema: Schema) -> str:
    from schemaops.schema.yamltext.write import dump

    return dump(to_plain(schema))
