"""Apply edits to YAML by splicing its text, so that every other byte stays as it is."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from schemaops.core.errors import SchemaopsError
from schemaops.findings import Edit, Keys
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.nodes import Node
from schemaops.schema.yamltext.semantics import as_text, content_of, expected_content, plain
from schemaops.schema.yamltext.write import block_lines, is_block, scalar

_LINE_END = re.compile(r"\r\n?|\n|\Z")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(document: Document, edits: Iterable[Edit]) -> bytes:
    """Return the edited file, after verifying that only the intended content changed."""
    pending = list(edits)
    expected = expected_content(document.root, pending)
    refusal = SchemaopsError(
        "The way this file is written keeps it from being edited safely. Edit it by hand.",
        document.path,
    )
    while pending:
        text, pending = _Editor(document).apply_independent(pending)
        try:
            document = document.with_text(text)
        except SchemaopsError:
            raise refusal from None
    if content_of(document.root) != expected:
        raise refusal
    return document.content


class _Editor:
    def __init__(self, document: Document) -> None:
        self._document, self._text = document, document.text
        first = _LINE_END.search(self._text)
        self._newline = first[0] if first and first[0] else "\n"

    def apply_independent(self, edits: list[Edit]) -> tuple[str, list[Edit]]:
        """Apply the non-overlapping edits in one pass. Return the text and the remaining edits."""
        splices: list[_Splice] = []
        later: list[Edit] = []
        # What earlier edits work on, and the top-level sections that it lies in.
        scopes: set[Keys] = set()
        sections: set[Keys] = set()
        for number, edit in enumerate(edits):
            if self._document.root.child(edit.keys[0]) is None:
                # A new section goes at the end of the file, where another edit may add lines too.
                if number:
                    later += edits[number:]
                else:
                    splices, later = list(self._splices(edit)), edits[1:]
                break
            scope, section = self._scope(edit), edit.keys[:1]
            if scope in scopes or section in scopes or scope in sections:
                later.append(edit)
            else:
                splices += self._splices(edit)
            scopes.add(scope)
            sections.add(section)
        pieces, done = [], 0
        # Where two edits add lines at one spot, the more deeply indented belong first.
        for splice in sorted(splices, key=lambda s: (s.start, -_depth(s.text))):
            pieces += [self._text[done : splice.start], splice.text]
            done = splice.end
        return "".join([*pieces, self._text[done:]]), later

    def _scope(self, edit: Edit) -> Keys:
        """Return the key path of the entry that the edit stays within, or of its section."""
        section = self._document.root.child(edit.keys[0])
        moves_entry = len(edit.keys) == 2 and edit.action in ("remove", "rename")
        return edit.keys[: 2 if section and section.entries and not moves_entry else 1]

    def _splices(self, edit: Edit) -> Iterator[_Splice]:
        ancestors = [self._document.root]
        for key in edit.keys:
            if (child := ancestors[-1].child(key)) is None:
                break
            ancestors.append(child)
        node, missing = ancestors[-1], edit.keys[len(ancestors) - 1 :]
        if edit.action in ("remove", "rename") and missing:
            return
        if edit.action == "remove":
            yield self._remove(ancestors[-2], edit.keys[-1])
        elif edit.action == "rename":
            key_node = ancestors[-2].entries[str(edit.keys[-1])][0]
            yield self._replace(key_node, edit.value, ancestors[-2].style == "flow")
        elif edit.action == "insert" and not missing and node.items:
            yield from self._insert(node, edit.value)
        else:
            value = edit.value
            if edit.action == "insert":
                # A single value in a list's place is a list of one.
                single = [node.text] if not missing and node.text and not node.is_null else []
                value = _deduplicated([*single, *value])
            for key in reversed(missing):
                value = {key: value}
            if missing and node.entries:
                yield self._add_entry(node, value)
            elif len(ancestors) > 1:
                yield from self._set(ancestors[-2], edit.keys[len(ancestors) - 2], value)
            else:
                yield _Splice(node.start, node.end, scalar(value))

    def _replace(self, node: Node, value: object, flow: bool) -> _Splice:
        style = node.style if node.style in ("'", '"') else ""
        return _Splice(node.start, self._end(node), scalar(value, flow, style))

    def _set(self, parent: Node, key: str | int, value: object) -> Iterator[_Splice]:
        node, flow = parent.child(key), parent.style == "flow"
        assert node is not None
        if isinstance(key, int):
            yield self._replace(node, value, flow)
            return
        key_node = parent.entries[key][0]
        after_colon = self._text.find(":", key_node.end) + 1
        in_place = node.start < node.end and (node.kind == "scalar" or node.style == "flow")
        if is_block(value) and not flow:
            end = max(after_colon, self._end(node))
            yield _Splice(after_colon, end, "")
            yield self._lines_after(end, self._column(key_node.start) + 2, block_lines(value))
        elif in_place:
            yield self._replace(node, value, flow)
        else:
            yield _Splice(after_colon, max(after_colon, self._end(node)), f" {scalar(value, flow)}")

    def _add_entry(self, mapping: Node, entry: dict[str, Any]) -> _Splice:
        entries = list(mapping.entries.values())
        first_key = entries[0][0]
        if mapping.style == "flow":
            text = scalar(entry, True, '"' if first_key.style == '"' else "")[1:-1]
            end = max(entries[-1][1].end, entries[-1][0].end)
            return _Splice(end, end, f",{self._gap(entries[-1][0])}{text}")
        last = len(entries) - 1
        if not any(map(is_block, entry.values())):
            # A scalar reads best above a long list, not below it.
            blocks = [i for i, (_, v) in enumerate(entries) if v.kind != "scalar" and not v.style]
            last = blocks[0] - 1 if blocks and blocks[0] else last
        indent = self._column(first_key.start)
        nested = [v for _, v in entries if v.kind == "mapping" and not v.style]
        step = self._column(nested[0].start) - indent if nested else 2
        lines = list(block_lines(entry, step))
        if mapping is self._document.root and len(lines) > 1 and self._newline * 2 in self._text:
            lines.insert(0, "")
        return self._lines_after(self._end(entries[last][1]), indent, lines)

    def _insert(self, sequence: Node, values: Sequence[Any]) -> Iterator[_Splice]:
        items = sequence.items
        known = {repr(plain(item)) for item in items}
        values = [value for value in _deduplicated(values) if repr(as_text(value)) not in known]
        styles = {item.style for item in items}
        # Keep to the list's quotes, unless its few items merely need them.
        quoted = styles in ({"'"}, {'"'}) and any(scalar(i.text) == i.text for i in items)
        style = styles.pop() if quoted else ""
        for position, value in _positions(items, values):
            neighbour = items[min(position, len(items) - 1)]
            if sequence.style == "flow":
                text, gap = scalar(value, True, style), self._gap(neighbour)
                if position < len(items):
                    yield _Splice(neighbour.start, neighbour.start, f"{text},{gap}")
                else:
                    yield _Splice(neighbour.end, neighbour.end, f",{gap}{text}")
                continue
            lines = block_lines([value]) if is_block(value) else [f"- {scalar(value, style=style)}"]
            indent = self._column(self._dash(sequence))
            if position:
                yield self._lines_after(self._end(items[position - 1]), indent, lines)
            else:
                yield self._lines_after(self._above_comments(self._dash(sequence)), indent, lines)

    def _remove(self, parent: Node, key: str | int) -> _Splice:
        pairs = [(item, item) for item in parent.items] or list(parent.entries.values())
        position = key if isinstance(key, int) else list(parent.entries).index(key)
        start, end = pairs[position][0].start, self._end(pairs[position][1])
        following = pairs[position + 1][0].start if position + 1 < len(pairs) else None
        if parent.style == "flow":
            comma = re.compile(r"\s*,[ \t]*").match(self._text, end)
            if following is None and position:
                return _Splice(pairs[position - 1][1].end, end, "")
            end = comma.end() if comma else end
            if self._text[self._line_start(start) : start].strip() or not self._ends_line(end):
                return _Splice(start, end, "")
        elif len(pairs) == 1:
            empty = " []" if parent.items else "{}"
            return _Splice(self._dash(parent) if parent.items else start, end, empty)
        elif parent.entries and following and self._text[self._line_start(start) : start].strip():
            # The first key of a list item shares its line with the dash.
            return _Splice(start, following, "")
        line_end = self._line_end(end)
        if line_end.group():
            return _Splice(self._line_start(start), line_end.end(), "")
        return _Splice(self._previous_line_end(start), line_end.end(), "")

    def _lines_after(self, index: int, indent: int, lines: Iterable[str]) -> _Splice:
        at = self._line_end(index).start()
        return _Splice(at, at, "".join(self._newline + (x and " " * indent + x) for x in lines))

    def _end(self, node: Node) -> int:
        """Return the index where a node's text ends, without trailing white space."""
        end = node.end
        while end > node.start and self._text[end - 1] in " \t\r\n":
            end -= 1
        return end

    def _dash(self, sequence: Node) -> int:
        # An indentless list's mark may lie just past its dash.
        start = sequence.start
        return (
            start if self._text[start] == "-" else self._text.rfind("-", 0, sequence.items[0].start)
        )

    def _above_comments(self, index: int) -> int:
        """Return the end of the last line above `index` that is not a comment."""
        index = self._previous_line_end(index)
        while self._text[self._line_start(index) : index].lstrip().startswith("#"):
            index = self._previous_line_end(index)
        return index

    def _gap(self, item: Node) -> str:
        """Return the white space that follows each comma in a flow collection."""
        before = self._text[self._line_start(item.start) : item.start]
        return " " if before.strip() else self._newline + before

    def _column(self, index: int) -> int:
        return index - self._line_start(index)

    def _line_start(self, index: int) -> int:
        return self._document.line_start(index)

    def _line_end(self, index: int) -> re.Match[str]:
        found = _LINE_END.search(self._text, index)
        assert found is not None
        return found

    def _ends_line(self, index: int) -> bool:
        return self._line_end(index).start() == index

    def _previous_line_end(self, index: int) -> int:
        start = self._line_start(index)
        return max(0, start - (2 if self._text.endswith("\r\n", 0, start) else 1))


def _depth(text: str) -> int:
    return len(text) - len(text.lstrip())


def _deduplicated(values: Iterable[Any]) -> list[Any]:
    return list({repr(as_text(value)): value for value in values}.values())


def _positions(items: list[Node], values: list[Any]) -> list[tuple[int, Any]]:
    """Return the index at which each value keeps a sorted list sorted, or else the end."""
    orders: tuple[Callable[[str], Any], ...] = (float, str, str.casefold, _natural)
    if all(item.kind == "scalar" for item in items) and not any(map(is_block, values)):
        for order in orders:
            try:
                keys = [order(item.text) for item in items]
                ranked = sorted(values, key=lambda value: order(as_text(value)))
            except ValueError:
                continue
            if all(a <= b for a, b in pairwise(keys)):
                return [(bisect_right(keys, order(as_text(value))), value) for value in ranked]
    return [(len(items), value) for value in values]


def _natural(text: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]
