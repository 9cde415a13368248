"""Turn a `Fix`, which names a node of the syntax tree, into edits of the file's lines."""

import ast
from collections.abc import Iterator

from schemaops.checks.code.candidates import Fix
from schemaops.checks.code.sources import Source
from schemaops.checks.code.syntax import Node
from schemaops.findings import Edit

# A line, numbered across any cells; the columns of what is replaced; and the new text.
_Replacement = tuple[int, int, int, str]


def edits_of(fix: Fix, source: Source) -> list[Edit]:
    """Convert a fix to text edits. Return [] if the code's layout allows no simple edit."""
    edits = []
    for line, start, end, text in _replacements(fix, source):
        place = source.location(line)
        keys = (place.cell or 0, place.line or 1, start, end)
        edits.append(Edit("replace", keys, text, fix.summary, fix.risk))
    return edits


def _replacements(fix: Fix, source: Source) -> Iterator[_Replacement]:
    node = fix.node
    (first, start), (last, end) = source.start_of(node), source.end_of(node)
    if fix.action == "replace":
        yield first, start, end, fix.text
    elif fix.action == "append":
        yield last, end, end, fix.text
    elif fix.action == "wrap":
        yield first, start, start, f"{fix.text}("
        yield last, end, end, ")"
    elif fix.action == "prepend":
        yield from _statement_before(node, fix, source)
    elif isinstance(node, ast.Call):
        yield from _last_argument(node, fix.text, source)


def _last_argument(call: ast.Call, argument: str, source: Source) -> Iterator[_Replacement]:
    closing_line, end = source.end_of(call)
    arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    if not arguments:
        yield closing_line, end - 1, end - 1, argument
        return
    last = max(arguments, key=source.end_of)
    line, column = source.end_of(last)
    if (line, column) == (closing_line, end):
        # A generator expression that shares the call's brackets.
        return
    # Only brackets, a comma and comments can follow the last argument.
    has_comma = False
    for number in range(line, closing_line + 1):
        offset = column if number == line else 0
        gap = source.lines[number - 1][offset : end - 1 if number == closing_line else None]
        gap = gap.partition("#")[0]
        has_comma |= "," in gap
        if ")" in gap:
            line, column = number, offset + gap.rindex(")") + 1
    indent = _indent_before(*source.start_of(last), source)
    if has_comma and indent and _indent_before(closing_line, end - 1, source) is not None:
        # One argument to a line, as formatters write them.
        yield closing_line, 0, 0, f"{indent}{argument},\n"
    else:
        yield line, column, column, f", {argument}"


def _statement_before(statement: Node, fix: Fix, source: Source) -> Iterator[_Replacement]:
    line, column = source.start_of(statement)
    written = source.lines[line - 1]
    if _indent_before(line, column, source) is None and not written.lstrip().startswith("%"):
        return
    indent = written[: len(written) - len(written.lstrip())]
    line = min([line, *(part.lineno for part in getattr(statement, "decorator_list", ()))])
    # An `ignore` comment must stay directly above its statement.
    while line > source.cell_of(line)[0] and _is_ignore_comment(source.lines[line - 2]):
        line -= 1
    lines = [fix.text]
    above = [node for node in source.body if node.lineno < line]
    imports: list[ast.stmt] = [node for node in above if isinstance(node, ast.Import)]
    imports = imports or [
        node for node in above if isinstance(node, ast.ImportFrom) and node.module != "__future__"
    ]
    if fix.needs_import and imports and source.start_of(imports[-1])[1] == 0:
        yield imports[-1].lineno, 0, 0, f"{fix.needs_import}\n"
    elif fix.needs_import:
        lines.insert(0, fix.needs_import)
    yield line, 0, 0, "".join(f"{indent}{text}\n" for text in lines)


def _is_ignore_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and "schemaops:" in line


def _indent_before(line: int, column: int, source: Source) -> str | None:
    """Return the line's text before the column if it is all white space, or else None."""
    before = source.lines[line - 1][:column]
    return None if before.strip() else before
