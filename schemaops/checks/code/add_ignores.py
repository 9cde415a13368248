"""Write `ignore` comments for findings, changing no other byte of the file."""

import ast
import re
from collections.abc import Callable, Iterator
from datetime import date

import msgspec

from schemaops.checks.code.fixes.rewrite import Span, lines_of
from schemaops.checks.code.sources import Source
from schemaops.checks.code.sql.tokens import LEXEME
from schemaops.core.errors import SchemaopsError
from schemaops.findings import Finding, Location

_EXISTING = re.compile(rb"(?:#|--|/\*)\s*schemaops:\s*ignore\[([^\]]*)\]")


def add_ignore_comments(
    path: str, content: bytes, findings: list[Finding], reason: str = "", until: date | None = None
) -> bytes:
    """Return the file's content with an `ignore` comment added for each finding."""
    note, code = _note(path, reason, until), _code_of(path, content)

    def keeps_code(changed: bytes) -> bool:
        return _code_of(path, changed) == code

    def add_all(accepts: Callable[[bytes], bool]) -> bytes:
        changed = content
        for finding in findings:
            accepted = next(filter(accepts, _placements(path, changed, finding, note)), None)
            if accepted is None:
                message = "No comment can be added here without changing the code."
                raise _error(f"{message} Exclude the file instead.", finding.locations[0])
            changed = accepted
        return changed

    # The first placement nearly always works, and trying out each one means parsing the whole file.
    attempt = add_all(lambda _: True)
    return attempt if keeps_code(attempt) else add_all(keeps_code)


def _note(path: str, reason: str, until: date | None) -> bytes:
    """Return the expiry date and reason that follow `ignore[RULE]` in the comment."""
    # dbt would run Jinja even in a comment.
    reason = " ".join(reason.replace("{", "(").replace("}", ")").split())
    terms = filter(None, [f"until {until}" if until else "", reason])
    note = f" {': '.join(terms)}".rstrip()
    return msgspec.json.encode(note)[1:-1] if path.endswith(".ipynb") else note.encode()


def _placements(path: str, content: bytes, finding: Finding, note: bytes) -> Iterator[bytes]:
    """Yield the content with the comment in each place where it may go, the best first."""
    rule = finding.rule.encode()
    for start, end in _lines_to_try(path, content, finding):
        if existing := _EXISTING.search(content, start, end):
            its_note = content[existing.end() : end]
            if its_note.startswith(b" until ") and its_note != note:
                message = "This line's `ignore` comment has a last day. Edit it by hand."
                raise _error(message, finding.locations[0])
            is_named = rule in [name.strip() for name in existing[1].split(b",")]
            yield content if is_named else _inserted(content, existing.end(1), b", " + rule)
        # A notebook's cell may hold SQL.
        for opener in [b"--"] if path.endswith(".sql") else [b"#", b"--"]:
            yield _inserted(content, end, b"  %s schemaops: ignore[%s]%s" % (opener, rule, note))


def _lines_to_try(path: str, content: bytes, finding: Finding) -> list[Span]:
    place = finding.locations[0]
    lines = lines_of(content, place.cell)
    if finding.rule != "unparsed-source":
        # If the line ends in a backslash or inside a string, the comment goes on a later one.
        return lines[(place.line or 1) - 1 :]
    if path.endswith(".ipynb") and not place.cell:
        # The notebook itself is broken.
        return []
    # Without a syntax tree, only the last line with text is sure not to end inside a string.
    return [(start, end) for start, end in lines if content[start:end].strip()][-1:]


def _inserted(content: bytes, position: int, text: bytes) -> bytes:
    return content[:position] + text + content[position:]


def _error(message: str, place: Location) -> SchemaopsError:
    return SchemaopsError(message, place.path, None if place.cell else place.line)


def _code_of(path: str, content: bytes) -> list[str]:
    """Return the file's syntax trees and SQL tokens, which a comment must leave unchanged."""
    source = Source(path, content)
    tokens = [token for _, query in source.queries for token in LEXEME.finditer(query)]
    words = [token[0] for token in tokens if not token[0].startswith("--")]
    return [*map(ast.dump, source.body), *words, str(len(source.errors))]
