"""Parse Python, and answer questions about the syntax tree that need no data flow."""

import ast
import re
import warnings
from collections.abc import Iterator

from schemaops.checks.code.facts.orders import CONCATENATIONS, LOGS
from schemaops.checks.code.facts.outputs import MAX_PREVIEW_ROWS, is_display_function

Node = ast.expr | ast.stmt
ForLoop = ast.For | ast.AsyncFor
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
Loop = ForLoop | ast.While | Comprehension
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_PRINT_STATEMENT = re.compile(r"""((?:^|:)[ \t]*print) (?= *[\w"'\[{])""", re.MULTILINE)


def parse(source: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        # Such as a bad escape in a string, which is a linter's job to report.
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source).body
        except SyntaxError:
            # Python 2's `print x` is read as the tuple `print,x`, which moves no column.
            return ast.parse(_PRINT_STATEMENT.sub(r"\1,", source)).body


def line_of(node: Node) -> int:
    # In a chain of methods over several lines, the line of this method.
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.end_lineno or node.lineno
    return node.lineno


def last_name(node: ast.expr) -> str:
    """Return `c` for `a.b.c`, and "" for what is not a name."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def callee_text(node: ast.Call) -> str:
    """Return the called function's dotted name for messages, such as `df.sample()`."""
    parts, callee = [], node.func
    while isinstance(callee, ast.Attribute):
        parts.append(callee.attr)
        callee = callee.value
    return ".".join([last_name(callee), *reversed(parts)]) + "()"


def called_names(node: ast.AST) -> Iterator[str]:
    return (last_name(part.func) for part in ast.walk(node) if isinstance(part, ast.Call))


def assigned_names(node: ast.AST) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def subject_name(node: ast.expr) -> str:
    """Return `seed` for `seed`, `cfg.seed`, `cfg["seed"]` and `cfg.get("seed")`."""
    match node:
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return key
        case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(value=str(key))]):
            return key
    return last_name(node)


def is_preview(node: ast.Subscript) -> bool:
    """Whether the subscript takes only the first few items, as `names[:5]` does."""
    match node.slice:
        case ast.Slice(lower=None | ast.Constant(value=0), upper=ast.Constant(value=int(count))):
            return count <= MAX_PREVIEW_ROWS
    return False


def is_written_back(node: ast.Subscript, statement: ast.stmt | None) -> bool:
    """Whether the statement assigns to what it reads here, as `df[names] = df[names] * 2` does."""
    return ast.unparse(node) in map(ast.unparse, getattr(statement, "targets", ()))


def is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).startswith("__name__ ")


def only_logs(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return all(map(only_logs, [*node.body, *node.orelse]))
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return False
    name = last_name(node.value.func)
    return name in LOGS or is_display_function(name)


def only_shows(statement: ast.stmt | None) -> bool:
    """Whether this prints a value, is a notebook's bare expression, or is a loop that plots."""
    if isinstance(statement, ast.For):
        return any(map(is_display_function, called_names(statement)))
    is_bare = isinstance(statement, ast.Expr) and not isinstance(statement.value, ast.Call)
    return is_bare or (statement is not None and only_logs(statement))


def appends_to_itself(node: ast.Assign) -> bool:
    """Whether the assignment concatenates onto its own target: `whole = concat([whole, part])`."""
    if not isinstance(node.value, ast.Call) or last_name(node.value.func) not in CONCATENATIONS:
        return False
    target = ast.unparse(node.targets[0])
    return any(ast.unparse(part) == target for part in ast.walk(node.value))


def assigns_ids(value: ast.expr, target: ast.Subscript, counters: set[str]) -> bool:
    """Whether the assignment gives out sequential ids: `ids[word] = len(ids)`, or a counter."""
    if f"len({ast.unparse(target.value)})" in ast.unparse(value):
        return True
    return any(isinstance(part, ast.Name) and part.id in counters for part in ast.walk(value))


def loop_header(loop: Loop) -> tuple[ast.expr, ast.expr] | None:
    """Return a `for` loop's variable and iterable, unwrapping any `tqdm(...)`."""
    if isinstance(loop, ast.While):
        return None
    clause = loop if isinstance(loop, ast.For | ast.AsyncFor) else loop.generators[-1]
    source = clause.iter
    if isinstance(source, ast.Call) and last_name(source.func) == "tqdm" and source.args:
        source = source.args[0]
    return clause.target, source


def uses_position(loop: ForLoop) -> bool:
    """Whether the loop uses its `enumerate` index for anything but logging."""
    position = _position(loop)
    if position in ("", "_"):
        return False
    return any(position in _names_outside_logging(statement) for statement in loop.body)


def counters_of(loop: ForLoop, numbered: bool) -> set[str]:
    """Return the variables that count the loop's iterations."""
    names = {
        node.target.id
        for node in ast.walk(loop)
        if isinstance(node, ast.AugAssign)
        and isinstance(node.target, ast.Name)
        and isinstance(node.value, ast.Constant)
    }
    return names | {_position(loop)} if numbered else names


def sorts_folders(loop: ForLoop) -> bool:
    """Whether a loop over `os.walk` sorts the folders that it will enter, or the files it finds."""
    return any(name.endswith(("sort", "sorted")) for name in called_names(loop))


def _position(loop: ForLoop) -> str:
    """Return `i` for `for i, x in ...`."""
    target = loop.target
    return last_name(target.elts[0]) if isinstance(target, ast.Tuple) and target.elts else ""


def _names_outside_logging(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif not only_logs(node):
        for child in ast.iter_child_nodes(node):
            yield from _names_outside_logging(child)
