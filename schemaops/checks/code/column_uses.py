"""Find the lines of a source file that name a column, and tell what each does with it."""

import ast
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from schemaops.checks.code.sources import Source
from schemaops.checks.code.sql.tokens import LEXEME
from schemaops.checks.code.syntax import assigned_names, last_name
from schemaops.findings import Location

Use = Literal["reads", "drops", "trains on"]

_DROPS = re.compile(
    r"drop(?!na|_dup|Dup)|^pop$|remove|exclu|ignor|differ|leak|meta|non_?feat", re.I
)
_FEATURES = re.compile(r"^x($|_)|feat|predictor|input", re.IGNORECASE)
_TRAINS = re.compile(r"\.(fit\w*|train|backward)\(|cross_val|\bDMatrix\(")
_TAKES_ROWS = re.compile(r"^fit|_split$|^DMatrix$")
_THE_REST = re.compile(
    r"^\(?[\w.]+(\.(drop|select_dtypes)\(|\[:, [-\d]*:|\.loc\[:, ~)|\.columns(\.d|\[| if | !=)"
)
_TABLE_LIBRARY = re.compile(r"\b(pandas|polars|pyspark|dask)\b")
_QUERY = re.compile(r"\bselect\s.*\sfrom\s", re.IGNORECASE | re.DOTALL)
# These take an expression over columns, as text.
_EVALUATES = ("query", "eval", "expr", "selectExpr", "filter", "where")


class ColumnUse(NamedTuple):
    location: Location
    use: Use


def column_uses(path: str, content: bytes, column: str) -> list[ColumnUse]:
    source = Source(path, content)
    text = "\n".join(source.lines)
    found = {*_in_python(source.body, column, text)}
    for lines_before, query in source.queries:
        found |= {(lines_before + line, "reads") for line in _lines_in_sql(query, column)}
    # With two uses on one line, keep the more important, which happens to sort last.
    return [ColumnUse(source.location(line), use) for line, use in dict(sorted(found)).items()]


def takes_the_rest(path: str, content: bytes, labels: list[str]) -> list[ColumnUse]:
    """Return the lines that take as features every column but a few, such as the label."""
    source = Source(path, content)
    lines, trains = set(), bool(_TRAINS.search(text := "\n".join(source.lines)))
    for label in labels if trains else ():
        lines |= {line for line, use in _in_python(source.body, label, text) if use == "drops"}
    for node in ast.walk(ast.Module(source.body, [])):
        match node:
            case ast.Assign([ast.Name(id=table)], ast.Subscript(slice=ast.List(elts=kept))):
                # The table is first cut down to listed columns, as in `df = df[["age", "y"]]`.
                if f"= {table}.drop(" in text and any(ast.unparse(k)[1:-1] in labels for k in kept):
                    return []
            case ast.Assign() if any(map(_FEATURES.search, assigned_names(node))):
                lines |= {node.lineno} if _THE_REST.search(ast.unparse(node.value)) else set()
            case ast.Call(func=callee, args=[rows, *_]) if _TAKES_ROWS.search(last_name(callee)):
                lines |= {rows.lineno} if _THE_REST.search(ast.unparse(rows)) else set()
    return [ColumnUse(source.location(line), "trains on") for line in sorted(lines)[:1]]


def _in_python(body: list[ast.stmt], column: str, text: str) -> Iterator[tuple[int, Use]]:
    trains, has_tables = bool(_TRAINS.search(text)), bool(_TABLE_LIBRARY.search(text))
    word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)")
    # A stack of nodes, each with its ancestors within the statement, innermost first.
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(node, ()) for node in body]
    while waiting:
        node, around = waiting.pop()
        inner = (node,) if isinstance(node, ast.stmt) else (node, *around)
        waiting += [(child, inner) for child in ast.iter_child_nodes(node)]
        match node, around:
            case ast.Constant(), (ast.Expr(), *_):
                pass  # A docstring.
            case ast.Attribute(), (ast.Call(func=callee), *_) if callee is node:
                pass  # A method.
            case ast.Attribute(attr=name, value=ast.Name(id=table)), _ if name == column:
                if has_tables and table not in ("self", "args"):
                    yield node.lineno, _use(around, trains)
            case ast.Constant(value=str(value)), _ if value == column:
                yield node.lineno, _use(around, trains)
            case ast.Constant(value=str(value)), (parent, *_) if word.search(value):
                if _QUERY.search(value):
                    yield from (
                        (node.lineno + n - 1, "reads") for n in _lines_in_sql(value, column)
                    )
                elif word.search(value.partition("~")[2]):
                    # The predictors of a formula.
                    yield node.lineno, "trains on"
                elif isinstance(parent, ast.Call) and last_name(parent.func) in _EVALUATES:
                    yield node.lineno, "reads"


def _use(around: tuple[ast.AST, ...], trains: bool) -> Use:
    names = []
    for node in around:
        match node:
            case ast.Delete() | ast.Compare(ops=[ast.NotIn() | ast.NotEq()]) if _omits(
                node, around
            ):
                return "drops"
            case ast.Call(func=callee):
                names.append(last_name(callee))
            case ast.keyword(arg=str(keyword)):
                names.append(keyword)
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                names.append(last_name(target))
    if any(map(_DROPS.search, names)):
        return "drops"
    is_listed = isinstance(around[0], ast.List | ast.Tuple | ast.Set)
    is_feature = any(map(_FEATURES.search, names))
    if is_listed and (is_feature or trains) and "groupby" not in names:
        return "trains on"
    return "trains on" if is_feature and trains else "reads"


def _omits(node: ast.AST, around: tuple[ast.AST, ...]) -> bool:
    """Whether this excludes the column, as `name != "fee"` does and `df["fee"] != 0` does not."""
    return (
        isinstance(node, ast.Delete)
        or node is around[0]
        or (node is around[1] and not isinstance(around[0], ast.Subscript))
    )


def _lines_in_sql(query: str, column: str) -> Iterator[int]:
    for lexeme in LEXEME.finditer(query):
        if lexeme[0].strip('"`').casefold() == column.casefold():
            yield query.count("\n", 0, lexeme.start()) + 1
