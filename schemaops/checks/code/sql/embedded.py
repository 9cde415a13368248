"""Check the SQL in Python's strings."""

import ast
import re
from collections.abc import Iterator

from schemaops.checks.code.candidates import Candidate, Site
from schemaops.checks.code.sql.rules import faults_in
from schemaops.checks.code.sql.tokens import JINJA

_STATEMENT = r"\s*(?:select|with|create|insert|copy)\s"
_STARTS_STATEMENT = re.compile(_STATEMENT, re.IGNORECASE)
_OPENING_QUOTE = re.compile(rf"""[rfb]*(?:\"\"\"|'''|["'])(?={_STATEMENT})""", re.IGNORECASE)
# Without one of these, a query holds no fault.
_TRIGGERS = re.compile(r"rand\w*\(|sample|newid|limit |current_|now\(", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{[^{}\n]*\}")
_String = ast.Constant | ast.JoinedStr


def faults_in_strings(body: list[ast.stmt], lines: list[str], path: str) -> list[Candidate]:
    """Check the SQL queries in Python string literals, and return their findings."""
    if not _OPENING_QUOTE.search("\n".join(lines)):
        return []
    faults = []
    for node in _queries(body):
        literal = _as_written(node, lines)
        if (opening := _OPENING_QUOTE.match(literal)) and _TRIGGERS.search(literal):
            query = _PLACEHOLDER.sub(JINJA, literal[opening.end() :].replace('"', " "))
            for fault in faults_in(query, node.lineno - 1, path):
                fault.site = Site(fault.site.line, (node.lineno, node.end_lineno or node.lineno))
                faults.append(fault)
    return faults


def _queries(body: list[ast.stmt]) -> Iterator[_String]:
    """Yield the f-strings, and the strings that start like a query and are not docstrings."""
    nodes = list[ast.AST](body)
    for node in nodes:
        match node:
            case ast.JoinedStr():
                yield node
            case ast.Constant(value=str(text)) if _STARTS_STATEMENT.match(text):
                yield node
            case ast.Expr(value=ast.Constant()):
                pass
            case _:
                nodes += ast.iter_child_nodes(node)


def _as_written(node: _String, lines: list[str]) -> str:
    # Unlike `ast.get_source_segment`, this does not split the whole file for each string.
    written = [line.encode() for line in lines[node.lineno - 1 : node.end_lineno]]
    written[-1] = written[-1][: node.end_col_offset]
    return b"\n".join(written)[node.col_offset :].decode(errors="replace")
