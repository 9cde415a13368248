"""Find and change lines in a file's bytes, without decoding and saving the file or notebook."""

import codecs
import re

import msgspec

from schemaops.checks.code.sources import encoding_of
from schemaops.findings import Edit

_LINE_END = re.compile(rb"\r\n?|\n")
# In a notebook's JSON: the gap between two strings of a list, a line ending, and any character.
_GAP = rb'"\s*,\s*"'
_ESCAPED_LINE_END = re.compile(rb"(?P<end>(?:\\r)?\\n|\\r)(?:%s)?|\\." % _GAP)
_CHARACTER = re.compile(
    rb"(?:%s)*(?:\\u[dD][89abAB]..\\u....|\\u....|\\.|.[\x80-\xbf]*)" % _GAP, re.DOTALL
)
# Where a line starts and ends among the file's bytes.
Span = tuple[int, int]


class _Notebook(msgspec.Struct):
    cells: list[msgspec.Raw]


class _Cell(msgspec.Struct):
    source: msgspec.Raw


def lines_of(content: bytes, cell: int | None) -> list[Span]:
    """Return the byte range of each line in a notebook cell, or in the file if `cell` is None."""
    if cell:
        start, end = _source_of_cell(content, cell)
        start, end = content.index(b'"', start, end) + 1, content.rindex(b'"', start, end)
        breaks = [e for e in _ESCAPED_LINE_END.finditer(content, start, end) if e["end"]]
    else:
        start, end = len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8), len(content)
        breaks = list(_LINE_END.finditer(content))
    starts = [start, *(found.end() for found in breaks)]
    return list(zip(starts, [*(found.start() for found in breaks), end], strict=True))


def with_edits(content: bytes, edits: list[Edit]) -> bytes:
    """Apply non-overlapping `replace` edits. Edits at the same position keep their order."""
    changes = [_in_cell(content, e) if e.keys[0] else _in_file(content, e) for e in edits]
    for start, end, text in sorted(changes, key=lambda change: change[0])[::-1]:
        content = content[:start] + text + content[end:]
    return content


def _in_file(content: bytes, edit: Edit) -> tuple[int, int, bytes]:
    _, line, first, last = map(int, edit.keys)
    start, end = lines_of(content, None)[line - 1]
    encoding = encoding_of(content).removesuffix("-sig")
    text = content[start:end].decode(encoding)
    first, last = (start + len(text[:column].encode(encoding)) for column in (first, last))
    ending = _LINE_END.search(content, end) or _LINE_END.search(content)
    return first, last, edit.value.encode(encoding).replace(b"\n", ending[0] if ending else b"\n")


def _in_cell(content: bytes, edit: Edit) -> tuple[int, int, bytes]:
    cell, line, first, last = map(int, edit.keys)
    start, end = lines_of(content, cell)[line - 1]
    offsets = [start, *(found.end() for found in _CHARACTER.finditer(content, start, end))]
    ending = rb"\n"
    source = content[slice(*_source_of_cell(content, cell))]
    if opening := re.match(rb"\[(\s*)", source):
        # Jupyter saves each line as a string of its own.
        ending += b'",%s"' % opening[1]
    lines = [msgspec.json.encode(text)[1:-1] for text in edit.value.split("\n")]
    return offsets[first], offsets[last], ending.join(lines)


def _source_of_cell(content: bytes, number: int) -> Span:
    start = end = 0
    cells = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=_Notebook).cells
    for cell in cells[:number]:
        start = content.index(bytes(cell), end)
        end = start + len(cell)
    source = bytes(msgspec.json.decode(content[start:end], type=_Cell).source)
    found = re.compile(rb'"source"\s*:\s*(%s)' % re.escape(source)).search(content, start, end)
    return found.span(1) if found else (0, 0)
