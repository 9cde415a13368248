"""What a document says, and what it should say after some edits: the editor's safety net."""

from collections.abc import Iterable, Mapping
from typing import Any

from schemaops.findings import Edit
from schemaops.yamltext.nodes import Node
from schemaops.yamltext.write import scalar


def written(value: object) -> Any:
    """Return the value with each scalar as the text that reading it back gives."""
    if isinstance(value, Mapping):
        return {written(key): written(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [written(item) for item in value]
    return value if value is None or isinstance(value, str) else scalar(value)


def meaning(node: Node) -> Any:
    return _unordered(plain(node))


def plain(node: Node) -> Any:
    if node.kind == "mapping":
        return {key: plain(child) for key, (_, child) in node.entries.items()}
    if node.kind == "list":
        return [plain(item) for item in node.items]
    return None if node.is_null else node.text


def _unordered(value: Any) -> Any:
    """Where an item was put in a list of plain values is a matter of looks."""
    if isinstance(value, dict):
        return {key: _unordered(child) for key, child in value.items()}
    if isinstance(value, list):
        items = [_unordered(item) for item in value]
        return sorted(items) if all(isinstance(item, str) for item in items) else items
    return value


def edited_meaning(root: Node, edits: Iterable[Edit]) -> Any:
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
        value = written(edit.value)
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
