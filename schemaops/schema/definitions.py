"""Combine the entries that define a column, and find the one that a key or an edit belongs to.

A column's entries are those of its exact name, from the schema down through the files that it
extends, and then the first pattern that matches. An entry with a `type` is complete; one without
adds its keys to the next.
"""

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from schemaops.findings import Keys
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.nodes import Node

SECTIONS = ("columns", "column_patterns")


class Entry(NamedTuple):
    document: Document
    keys: Keys
    node: Node


class Definitions:
    def __init__(self, documents: Sequence[Document]) -> None:
        """`documents` are the schema and then its shared files, each overriding those after it."""
        self._documents = documents

    def _names(self, section: str, document: Document) -> dict[str, tuple[Node, Node]]:
        node = document.root.child(section)
        if node and node.kind != "mapping" and not node.is_null:
            raise document.error(f"`{section}` takes keys with values.", node.start)
        return node.entries if node else {}

    def _candidates(self, section: str, name: str) -> Iterator[Entry]:
        for document in self._documents:
            if found := self._names(section, document).get(name):
                yield Entry(document, (section, name), found[1])
        for document in self._documents if section == "columns" else ():
            for pattern in self._names("column_patterns", document):
                if fnmatchcase(name, pattern):
                    yield from self._candidates("column_patterns", pattern)
                    return

    def entries(self, keys: Keys) -> list[Entry]:
        """Return the entries of the column or pattern that `keys` lie in, nearest first."""
        entries: list[Entry] = []
        if len(keys) > 1 and keys[0] in SECTIONS:
            for entry in self._candidates(str(keys[0]), str(keys[1])):
                entries.append(entry)
                if entry.node.kind != "mapping" or entry.node.child("type"):
                    break
        return entries

    def place(self, keys: Keys) -> tuple[Document, Keys]:
        """Return the file in which a key is written or belongs, and its keys there."""
        if not (entries := self.entries(keys)):
            return self._documents[0], keys
        having = (entry for entry in entries if keys[2:] and entry.node.child(keys[2]))
        entry = next(having, entries[-1])
        return entry.document, (*entry.keys, *keys[2:])

    def merged(self) -> dict[str, Any]:
        """Return the schema's parsed YAML, with every column and pattern written out in full."""
        keys: dict[str, Any] = self._documents[0].root.to_python()
        if any(map(self._documents[0].root.child, ("extends", "column_patterns"))):
            # Shared columns come first, but the schema's own patterns are tried first.
            orders = self._documents[::-1], self._documents
            for section, documents in zip(SECTIONS, orders, strict=True):
                names = {name: None for each in documents for name in self._names(section, each)}
                keys[section] = {name: self._definition((section, name)) for name in names}
        return keys

    def _definition(self, keys: Keys) -> Any:
        definition: dict[str, Any] = {}
        for document, _, node in reversed(self.entries(keys)):
            if node.kind != "mapping":
                return node.to_python()
            definition |= node.to_python()
            folder = node.child("files_in")
            if folder and folder.text and not folder.is_null and document is not self._documents[0]:
                # It is written relative to the shared file, and read relative to the schema.
                written = posixpath.join(posixpath.dirname(document.path), folder.text)
                start = posixpath.dirname(self._documents[0].path) or "."
                definition["files_in"] = posixpath.relpath(written, start)
        return definition
