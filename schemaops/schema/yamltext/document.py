"""A YAML file: its text, its nodes, and the line that each is on."""

import re
from bisect import bisect_right
from functools import cached_property

from schemaops.core.errors import SchemaopsError
from schemaops.findings import Keys
from schemaops.git.cache import Cache
from schemaops.schema.yamltext.nodes import Node

MAX_BYTES = 16 * 2**20


class Document:
    def __init__(
        self,
        content: bytes,
        path: str,
        aliases: bool = False,
        duplicate_keys: bool = False,
        cache: Cache | None = None,
    ) -> None:
        """Parse YAML. The options allow aliases (unresolved) and duplicate keys (last wins)."""
        self.content, self.path = content, path
        self.allows_aliases, self.allows_duplicate_keys = aliases, duplicate_keys
        if len(content) > MAX_BYTES:
            raise SchemaopsError(f"The file is over the limit of {MAX_BYTES >> 20} MiB.", path)
        try:
            # Without the BOM, which PyYAML's two parsers count differently.
            self.text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise SchemaopsError("This is not UTF-8. Save it as UTF-8.", path, line) from None
        self.bom = "\ufeff" if content.startswith(b"\xef\xbb\xbf") else ""
        self.root = self._parsed(cache or Cache(None))

    def _parsed(self, cache: Cache) -> Node:
        key = f"yaml {self.allows_aliases} {self.allows_duplicate_keys} {self.text}"
        if (root := cache.load_derived(key, Node)) is None:
            from schemaops.schema.yamltext.parse import parse

            cache.store_derived(key, root := parse(self))
        return root

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def line_at(self, index: int) -> int:
        return bisect_right(self._line_starts, index)

    def line_start(self, index: int) -> int:
        return self._line_starts[self.line_at(index) - 1]

    def with_text(self, text: str) -> "Document":
        content = (self.bom + text).encode()
        return Document(content, self.path, self.allows_aliases, self.allows_duplicate_keys)

    def line_of(self, keys: Keys) -> int:
        """Return the line of a key path, or of its nearest ancestor that is in the file."""
        node, index = self.root, self.root.start
        for key in keys:
            child = node.child(key)
            if child is None:
                break
            index = child.start if isinstance(key, int) else node.entries[key][0].start
            node = child
        return self.line_at(index)

    def error(self, message: str, index: int) -> SchemaopsError:
        return SchemaopsError(message, self.path, self.line_at(index))
