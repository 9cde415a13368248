"""Parse YAML into nodes. Only a text that the cache has not seen pays for importing PyYAML."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import yaml

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.schema.yamltext.nodes import MAX_DEPTH, Node

if TYPE_CHECKING:
    from schemaops.schema.yamltext.document import Document

_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse(document: "Document") -> Node:
    if conflict := re.search(r"^<{7} ", document.text, re.MULTILINE):
        raise document.error("The file has an unresolved merge conflict.", conflict.start())
    try:
        events: Iterator[Any] = yaml.parse(document.text, _LOADER)
        roots = [
            _node(document, next(events), events, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(document, error) from None
    except yaml.YAMLError:
        control = re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", document.text)
        message = "This is not valid YAML: it holds a control character."
        raise document.error(message, control.start() if control else 0) from None
    roots = [root for root in roots if not root.is_null]
    if len(roots) > 1:
        raise document.error("Expected one YAML document, but a second starts.", roots[1].start)
    return roots[0] if roots else Node("scalar", 0, 0)


def _syntax_error(document: "Document", error: yaml.MarkedYAMLError) -> SchemaopsError:
    mark = error.problem_mark or error.context_mark
    index = min(mark.index, len(document.text.rstrip())) if mark else 0
    context_line = document.line_at(error.context_mark.index if error.context_mark else index)
    cause = error.problem
    if document.text.startswith("\t", index):
        cause = "indent with spaces, not tabs"
    elif context_line < document.line_at(index):
        cause = f"{cause} ({error.context} from line {context_line})"
    return document.error(f"This is not valid YAML: {cause}.", index)


def _node(document: "Document", event: Any, events: Iterator[Any], depth: int) -> Node:
    start, end = event.start_mark.index, event.end_mark.index
    is_alias = type(event) is yaml.AliasEvent
    if is_alias and not document.allows_aliases:
        raise document.error(
            "YAML aliases are not allowed: write the value out, or quote it.", start
        )
    if is_alias or type(event) is yaml.ScalarEvent:
        style = getattr(event, "style", None) or ""
        return Node("scalar", start, end, style, getattr(event, "value", "*"))
    if depth >= MAX_DEPTH:
        raise document.error(f"Nesting is over the limit of {MAX_DEPTH} levels.", start)
    is_list = isinstance(event, yaml.SequenceStartEvent)
    node = Node("list" if is_list else "mapping", start, start, "flow" if event.flow_style else "")
    while type(event := next(events)) not in _ENDS:
        child = _node(document, event, events, depth + 1)
        if is_list:
            node.items.append(child)
        else:
            key, child = child, _node(document, next(events), events, depth + 1)
            if key.kind != "scalar":
                raise document.error("A key must be plain text: quote it.", key.start)
            if key.text in node.entries and not document.allows_duplicate_keys:
                first = document.line_at(node.entries[key.text][0].start)
                message = f"{quote(key.text)} is given twice; it is also on line {first}."
                raise document.error(message, key.start)
            node.entries[key.text] = key, child
        node.end = child.end
    if node.style:
        node.end = event.end_mark.index
    return node
