"""YAML nodes, which keep each scalar's position and its text, unconverted."""

from typing import Any, Literal

import msgspec

MAX_DEPTH = 64


class Null(str):
    """A YAML null that keeps its text, since in a list of values `null` is a string."""


class Node(msgspec.Struct, array_like=True, eq=False):
    kind: Literal["scalar", "list", "mapping"]
    # Indexes into the document's text. A block collection ends with its last scalar.
    start: int
    end: int
    # A scalar's quote or block mark; "flow" for a collection in brackets; else empty.
    style: str = ""
    text: str = ""
    items: "list[Node]" = []
    # Name -> (key, value)
    entries: "dict[str, tuple[Node, Node]]" = {}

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
