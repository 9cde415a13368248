"""Compute the content that a YAML document should have after edits, to verify the editor."""

from collections.abc import Iterable, Mapping
from typing import Any

from schemaops.findings import Edit
from schemaops.schema.yamltext.nodes import Node
from schemaops.schema.yamltext.write import scalar


def as_text(value: object) -> Any:
    """Convert each scalar to the string that writing it as YAML and parsing it would give."""
    if isinstance(value, Mapping):
        return {as_text(key): as_text(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [as_text(item) for item in value]
    return value if value is None or isinstance(value, str) else scalar(value)


def content_of(node: Node) -> Any:
    return _unordered(plain(node))


def plain(node: Node) -> Any:
    if node.kind == "mapping":
        return {key: plain(child) for key, (_, child) in node.entries.items()}
    if node.kind == "list":
        return [plain(item) for item in node.items]
    return None if node.is_null else node.text


def _unordered(value: Any) -> Any:
    """Sort lists of scalars, since their order does not change what a schema means."""
    if isinstance(value, dict):
        return {key: _unordered(child) for key, child in value.items()}
    if isinstance(value, list):
        items = [_unordered(item) for item in value]
        return sorted(items) if all(isinstance(item, str) for item in items) else items
    return value


def expected_content(root: Node, edits: Iterable[Edit]) -> Any:
    top = {"": plain(root)}
    for edit in edits:
        creates = edit.action in ("set", "insert")
        parent: Any = top
        last: Any = ""
        for key in edit.keys:
            child = parent[last] if isinstance(parent, list) else parent.get(last)
            if not isinstance(child, dict | list):
                child = {}
                if creates:
                    parent[last] = child
            parent, last = child, key
        value = as_text(edit.value)
        if edit.action == "set":
            parent[last] = value
        elif edit.action == "insert":
            old = parent.get(last)
            items = old if isinstance(old, list) else [old] if old else []
            known = set(map(repr, items))
            parent[last] = items + list(
                {repr(v): v for v in value if repr(v) not in known}.values()
            )
        elif isinstance(parent, list) or last in parent:
            moved = parent.pop(last)
            if edit.action == "rename":
                parent[value] = moved
    return _unordered(top[""])
