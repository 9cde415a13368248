"""Find the files that the `model` key names, and read the JSON and YAML files that runs write."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from schemaops.checks.context import Dataset
from schemaops.core.errors import AbsentError, NotPulledError, SchemaopsError
from schemaops.core.paths import beside
from schemaops.core.text import did_you_mean, quote, spell
from schemaops.data.readers.files import files_in_repository
from schemaops.data.readers.reader import DataFile
from schemaops.findings import Keys, Location
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.nodes import Node


@contextmanager
def schema_errors(dataset: Dataset, written: str, at: Keys) -> Iterator[None]:
    """Re-raise file lookup errors at the line of the schema that names the path."""
    try:
        yield
    except SchemaopsError as error:
        if error.line or isinstance(error, NotPulledError):
            raise
        message = f"{quote(written)}: {error.message}"
        if isinstance(error, AbsentError) and "/" in dataset.file.path:
            message += " Paths are relative to the schema file."
        raise dataset.file.error(message, *at) from None


def find_files(dataset: Dataset, written: str, at: Keys) -> list[DataFile]:
    with schema_errors(dataset, written, at):
        return files_in_repository(dataset.inputs, beside(dataset.file.path, written))


class Entry(NamedTuple):
    text: str
    location: Location

    def error(self, message: str) -> SchemaopsError:
        return SchemaopsError(message, self.location.path, self.location.line)


_Entries = Iterator[tuple[tuple[str, ...], Entry]]


class RunFile(NamedTuple):
    path: str
    # By keys joined with dots, as DVC shows them. A file of one bare value has the key "".
    entries: dict[str, Entry]

    def entry(self, key: str) -> Entry:
        if key not in self.entries:
            nested = [known for known in self.entries if known.endswith(f".{key}")]
            advice = (
                f" Did you mean {quote(nested[0])}?" if nested else did_you_mean(key, self.entries)
            )
            raise SchemaopsError(f"The file has no value at {quote(key)}.{advice}", self.path)
        return self.entries[key]


def read_run_file(dataset: Dataset, written: str, at: Keys) -> RunFile:
    file, *others = find_files(dataset, written, at)
    if others:
        raise dataset.file.error(f"{quote(written)} must name one file.", *at)
    try:
        with open(file.local, "rb") as stream:
            content = stream.read()
    except OSError as error:
        raise SchemaopsError(f"Cannot read the file: {error.strerror}.", file.path) from None
    is_json = file.path.lower().endswith(".json")
    entries = (_json_entries if is_json else _yaml_entries)(content, file.path)
    return RunFile(file.path, {".".join(keys): entry for keys, entry in entries})


def _json_entries(content: bytes, path: str) -> _Entries:
    def walk(value: object, keys: tuple[str, ...]) -> _Entries:
        if isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                yield from walk(child, (*keys, str(key)))
        elif value is not None:
            yield keys, Entry(spell(value), Location(path))

    try:
        # Numbers stay text, so that a version such as 1.10 keeps its zero.
        yield from walk(json.loads(content, parse_float=str, parse_int=str), ())
    except json.JSONDecodeError as error:
        raise SchemaopsError(f"This is not valid JSON: {error.msg}.", path, error.lineno) from None
    except UnicodeDecodeError:
        raise SchemaopsError("This is not UTF-8. Save it as UTF-8.", path) from None
    except RecursionError:
        raise SchemaopsError("This JSON is nested too deeply.", path) from None


def _yaml_entries(content: bytes, path: str) -> _Entries:
    document = Document(content, path, aliases=True)

    def walk(node: Node, keys: tuple[str, ...]) -> _Entries:
        if node.kind == "scalar" and not node.is_null:
            yield keys, Entry(node.text, Location(path, document.line_at(node.start)))
        for number, item in enumerate(node.items):
            yield from walk(item, (*keys, str(number)))
        for key, (_, child) in node.entries.items():
            yield from walk(child, (*keys, key))

    return walk(document.root, ())
