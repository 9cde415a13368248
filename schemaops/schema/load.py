"""Load a schema file: from the cache if its text has been seen, and otherwise with pydantic."""

import json
from contextlib import suppress
from typing import NamedTuple

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import dataset_name
from schemaops.core.text import no_such
from schemaops.findings import Location
from schemaops.git.cache import Cache
from schemaops.schema.dataset import FORMAT_VERSION, Schema
from schemaops.schema.section import InvalidError, to_plain
from schemaops.schema.snapshot import KINDS
from schemaops.schema.yamltext.nodes import Document
from schemaops.schema.yamltext.write import dump


class SchemaFile(NamedTuple):
    path: str
    schema: Schema
    document: Document

    @property
    def name(self) -> str:
        return dataset_name(self.path)

    def location(self, *keys: str | int) -> Location:
        return Location(self.path, self.document.line_of(keys))

    def error(self, message: str, *keys: str | int) -> SchemaopsError:
        return SchemaopsError(message, self.path, self.document.line_of(keys))

    def require_snapshot(self, name: str) -> None:
        """Raise unless the name is a declared snapshot or a kind, such as `serving`."""
        known = [*self.schema.snapshots, *KINDS]
        if name not in known:
            raise self.error(no_such("snapshot", name, known), "snapshots")


def parse_schema(content: bytes, path: str, cache: Cache | None = None) -> SchemaFile:
    """Parse and validate a schema. A hit in `cache` avoids the slow import of pydantic."""
    document = Document(content, path)
    key = f"schema {document.text}"
    if cache and (known := cache.load_derived(key)):
        with suppress(msgspec.ValidationError):
            return SchemaFile(path, msgspec.convert(json.loads(known), Schema), document)
    schema = _validated(document)
    if cache:
        # Unlike msgspec's JSON, this keeps infinity. Columns convert dates and decimals back.
        cache.store_derived(key, json.dumps(to_plain(schema), default=str))
    return SchemaFile(path, schema, document)


def _validated(document: Document) -> Schema:
    from schemaops.schema.validation import validate

    version = document.root.child("schemaops")
    if version is None:
        raise document.error(f"A schema starts with `schemaops: {FORMAT_VERSION}`.", 0)
    if version.text.isdecimal() and float(version.text) > FORMAT_VERSION:
        message = f"Format {version.text} is newer than this schemaops can read. Upgrade it."
        raise document.error(message, version.start)
    try:
        return validate(Schema, document.root.to_python())
    except InvalidError as error:
        raise SchemaopsError(str(error), document.path, document.line_of(error.keys)) from None


def schema_text(schema: Schema) -> str:
    return dump(to_plain(schema))
