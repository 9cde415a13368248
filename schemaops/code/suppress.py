"""Write `ignore` comments for findings, changing no other byte of the file."""

import ast
import re
from datetime import date

import msgspec

from schemaops.code.sources import Source
from schemaops.code.sql.tokens import TOKEN
from schemaops.errors import SchemaopsError
from schemaops.findings import Finding

_EXISTING = re.compile(rb"(?:#|--|/\*)\s*schemaops:\s*ignore\[([^\]]*)\]")
_LINE_END = re.compile(rb"\r\n?|\n")
# Inside a notebook's JSON. Other escapes are matched only to be stepped over.
_ESCAPE = re.compile(rb"(?P<end>(?:\\r)?\\n|\\r)|\\.")


class _Notebook(msgspec.Struct):
    cells: list[msgspec.Raw]


class _Cell(msgspec.Struct):
    source: msgspec.Raw


def add_ignore_comments(
    path: str, content: bytes, findings: list[Finding], reason: str = "", until: date | None = None
) -> bytes:
    """Return the content with a comment for each finding, but for those about such comments."""
    meaning = _meaning(path, content)
    terms = [f"until {until}"] if until else []
    # dbt would run Jinja even in a comment.
    terms += filter(None, [" ".join(reason.replace("{", "(").replace("}", ")").split())])
    said = f" {': '.join(terms)}".rstrip()
    note = msgspec.json.encode(said)[1:-1] if path.endswith(".ipynb") else said.encode()
    for finding in findings:
        if finding.rule != "unused-ignore":
            content = _add(path, content, finding, note, meaning)
    return content


def _add(path: str, content: bytes, finding: Finding, note: bytes, meaning: list[str]) -> bytes:
    place, rule = finding.locations[0], finding.rule.encode()
    lines = _lines_of_cell(content, place.cell) if place.cell else _lines(content)
    if finding.rule != "unparsed-source":
        # A line that ends in a backslash or inside a string passes the comment on to the next.
        lines = lines[(place.line or 1) - 1 :]
    elif place.cell or not path.endswith(".ipynb"):
        lines = [(a, b) for a, b in lines if content[a:b].strip(b' \t\r\n",[')][-1:]
    else:
        lines = []
    for start, end in lines:
        edits = [
            (end, b"  %s schemaops: ignore[%s]%s" % (mark, rule, note)) for mark in _marks(path)
        ]
        if existing := _EXISTING.search(content, start, end):
            if (
                content.startswith(b" until ", existing.end())
                and content[existing.end() : end] != note
            ):
                message = "This line's `ignore` comment has a last day. Edit it by hand."
                raise SchemaopsError(message, path, None if place.cell else place.line)
            known = rule in [name.strip() for name in existing[1].split(b",")]
            edits.insert(0, (existing.end(1), b"" if known else b", " + rule))
        for position, text in edits:
            changed = content[:position] + text + content[position:]
            if _meaning(path, changed) == meaning:
                return changed
    message = "No comment can be added here without changing the code. Exclude the file instead."
    raise SchemaopsError(message, path, None if place.cell else place.line)


def _marks(path: str) -> list[bytes]:
    return [b"--"] if path.endswith(".sql") else [b"#", b"--"]


def _meaning(path: str, content: bytes) -> list[str]:
    source = Source(path, content)
    tokens = [token for _, query in source.queries for token in TOKEN.finditer(query)]
    words = [token[0] for token in tokens if not token[0].startswith("--")]
    return [*map(ast.dump, source.body), *words, str(len(source.errors))]


def _lines(content: bytes) -> list[tuple[int, int]]:
    breaks = list(_LINE_END.finditer(content))
    starts = [0, *(found.end() for found in breaks)]
    return list(zip(starts, [*(found.start() for found in breaks), len(content)], strict=True))


def _lines_of_cell(content: bytes, number: int) -> list[tuple[int, int]]:
    start = end = 0
    cells = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=_Notebook).cells
    for cell in cells[:number]:
        start = content.index(bytes(cell), end)
        end = start + len(cell)
    source = bytes(msgspec.json.decode(content[start:end], type=_Cell).source)
    found = re.compile(rb'"source"\s*:\s*(%s)' % re.escape(source)).search(content, start, end)
    start, end = found.span(1) if found else (0, 0)
    breaks = [escape for escape in _ESCAPE.finditer(content, start, end) if escape["end"]]
    ends = [*(escape.start() for escape in breaks), content.rindex(b'"', start, end)]
    return list(zip([start, *(escape.end() for escape in breaks)], ends, strict=True))
