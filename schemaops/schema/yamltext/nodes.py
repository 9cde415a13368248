"""Parse YAML into nodes that keep each scalar's position and its text, unconverted."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import yaml

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.findings import Keys

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Null(str):
    """A YAML null that keeps its text, since in a list of values `null` is a string."""


class Node:
    __slots__ = ("end", "entries", "items", "kind", "start", "style", "text")

    def __init__(self, kind: Literal["scalar", "list", "mapping"], start: int, style: str) -> None:
        self.kind = kind
        # Indexes into the document's text. A block collection ends with its last scalar.
        self.start = self.end = start
        # A scalar's quote or block mark; "flow" for a collection in brackets; else empty.
        self.style = style
        self.text = ""
        self.items: list[Node] = []
        # Name -> (key, value)
        self.entries: dict[str, tuple[Node, Node]] = {}

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and not self.style and self.text in ("", "~", "null")

    def to_python(self) -> Any:
        """Convert to dicts, lists and strings. The schema classes convert the scalars later."""
        if self.kind == "mapping":
            return {key: value.to_python() for key, (_, value) in self.entries.items()}
        if self.kind == "list":
            return [item.to_python() for item in self.items]
        return Null(self.text) if self.is_null else self.text

    def child(self, key: str | int) -> "Node | None":
        if isinstance(key, int):
            return self.items[key] if key < len(self.items) else None
        return self.entries[key][1] if key in self.entries else None


class Document:
    def __init__(
        self, content: bytes, path: str, aliases: bool = False, duplicate_keys: bool = False
    ) -> None:
        """Parse YAML. The options allow aliases (unresolved) and duplicate keys (last wins)."""
        self._duplicate_keys = duplicate_keys
        self.content, self.path, self._aliases = content, path, aliases
        if len(content) > MAX_BYTES:
            raise SchemaopsError(f"The file is over the limit of {MAX_BYTES >> 20} MiB.", path)
        try:
            # Without the BOM, which PyYAML's two parsers count differently.
            self.text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise SchemaopsError("This is not UTF-8. Save it as UTF-8.", path, line) from None
        self.bom = "\ufeff" if content.startswith(b"\xef\xbb\xbf") else ""
        self.root = self._parse()

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def line_at(self, index: int) -> int:
        return bisect_right(self._line_starts, index)

    def line_start(self, index: int) -> int:
        return self._line_starts[self.line_at(index) - 1]

    def with_text(self, text: str) -> "Document":
        return Document((self.bom + text).encode(), self.path, self._aliases, self._duplicate_keys)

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

    def _parse(self) -> Node:
        if conflict := re.search(r"^<{7} ", self.text, re.MULTILINE):
            raise self.error("The file has an unresolved merge conflict.", conflict.start())
        try:
            events: Iterator[Any] = yaml.parse(self.text, _LOADER)
            roots = [
                self._node(next(events), events, 0)
                for event in events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.YAMLError:
            control = re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", self.text)
            message = "This is not valid YAML: it holds a control character."
            raise self.error(message, control.start() if control else 0) from None
        roots = [root for root in roots if not root.is_null]
        if len(roots) > 1:
            raise self.error("Expected one YAML document, but a second starts.", roots[1].start)
        return roots[0] if roots else Node("scalar", 0, "")

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> SchemaopsError:
        mark = error.problem_mark or error.context_mark
        index = min(mark.index, len(self.text.rstrip())) if mark else 0
        context_line = self.line_at(error.context_mark.index if error.context_mark else index)
        cause = error.problem
        if self.text.startswith("\t", index):
            cause = "indent with spaces, not tabs"
        elif context_line < self.line_at(index):
            cause = f"{cause} ({error.context} from line {context_line})"
        return self.error(f"This is not valid YAML: {cause}.", index)

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        is_alias = type(event) is yaml.AliasEvent
        if is_alias and not self._aliases:
            raise self.error(
                "YAML aliases are not allowed: write the value out, or quote it.", start
            )
        if is_alias or type(event) is yaml.ScalarEvent:
            node = Node("scalar", start, getattr(event, "style", None) or "")
            node.text, node.end = getattr(event, "value", "*"), end
            return node
        if depth >= MAX_DEPTH:
            raise self.error(f"Nesting is over the limit of {MAX_DEPTH} levels.", start)
        is_list = isinstance(event, yaml.SequenceStartEvent)
        node = Node("list" if is_list else "mapping", start, "flow" if event.flow_style else "")
        while type(event := next(events)) not in _ENDS:
            child = self._node(event, events, depth + 1)
            if is_list:
                node.items.append(child)
            else:
                key, child = child, self._node(next(events), events, depth + 1)
                if key.kind != "scalar":
                    raise self.error("A key must be plain text: quote it.", key.start)
                if key.text in node.entries and not self._duplicate_keys:
                    first = self.line_at(node.entries[key.text][0].start)
                    message = f"{quote(key.text)} is given twice; it is also on line {first}."
                    raise self.error(message, key.start)
                node.entries[key.text] = key, child
            node.end = child.end
        if node.style:
            node.end = event.end_mark.index
        return node
