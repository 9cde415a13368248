"""What the way a statement is written tells of it."""

import ast
from collections.abc import Iterator

from schemaops.code.facts.orders import JOINS, LOGS
from schemaops.code.rules.watch import last_name


def only_logs(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return all(map(only_logs, [*node.body, *node.orelse]))
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return False
    return last_name(node.value.func) in LOGS


def appends_to_itself(node: ast.Assign) -> bool:
    """Whether this is like `whole = concat([whole, part])`."""
    if not isinstance(node.value, ast.Call) or last_name(node.value.func) not in JOINS:
        return False
    target = ast.unparse(node.targets[0])
    return any(ast.unparse(part) == target for part in ast.walk(node.value))


def uses_position(loop: ast.For | ast.AsyncFor) -> bool:
    """Whether the number that `enumerate` gives does more than show progress."""
    position = _position(loop)
    return position not in ("", "_") and any(position in _names(node) for node in loop.body)


def _position(loop: ast.For | ast.AsyncFor) -> str:
    return last_name(loop.target.elts[0]) if isinstance(loop.target, ast.Tuple) else ""


def _names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif not only_logs(node):
        for child in ast.iter_child_nodes(node):
            yield from _names(child)


def counters_of(loop: ast.For | ast.AsyncFor, numbered: bool) -> set[str]:
    """Return the names that count the loop's rounds."""
    counted = [
        n.target
        for n in ast.walk(loop)
        if isinstance(n, ast.AugAssign) and isinstance(n.value, ast.Constant)
    ]
    names = {target.id for target in counted if isinstance(target, ast.Name)}
    return names | {_position(loop)} if numbered else names


def sorts_folders(loop: ast.For | ast.AsyncFor) -> bool:
    """Whether a loop over `os.walk` sorts the folders that it will enter, or the files it finds."""
    return any(
        isinstance(n, ast.Call) and ast.unparse(n.func).endswith(("sort", "sorted"))
        for n in ast.walk(loop)
    )
