"""Find and parse the repository's own modules, looking only through `Inputs`."""

import ast
import posixpath
import re
import warnings
from functools import lru_cache

from schemaops.cache import Inputs
from schemaops.code.flow.scopes import Module, Unused
from schemaops.code.values import Value
from schemaops.errors import SchemaopsError

_TOP_LEVEL_SEEDING = re.compile(rb"^(?!def |from |import |[\s#]).*seed\w*\(", re.MULTILINE)


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        # Such as a bad escape in a string, which is for a linter to tell.
        warnings.simplefilter("ignore")
        return ast.parse(source)


# Many scripts import the same few modules, so what depends on a module alone is kept.
@lru_cache(maxsize=64)
def _outline(source: bytes, path: str) -> tuple[dict[str, Value], list[ast.stmt]]:
    try:
        body = parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        body = []
    definitions, others, bound = {}, [], set[str]()
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not (
            node.decorator_list or node.name in bound
        ):
            definitions[node.name] = Value(code=Unused(node, path))
        else:
            others.append(node)
        bound.update(_bound_by(node))
    return definitions, others


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.alias):
        return [node.asname or node.name]
    if isinstance(node, ast.expr):
        return [node.id] if isinstance(node, ast.Name) else []
    return [name for child in ast.iter_child_nodes(node) for name in _bound_by(child)]


@lru_cache(maxsize=256)
def _seeds_at_top(source: bytes) -> bool:
    return b"seed" in source and _TOP_LEVEL_SEEDING.search(source) is not None


class Modules:
    def __init__(self, inputs: Inputs, path: str) -> None:
        self._inputs = inputs
        self._found: dict[str, Module | None] = {}
        self._sources: dict[Module, bytes] = {}
        self._roots = self._search_path(path)

    def find(self, name: str, level: int, importer: str) -> Module | None:
        below = name.replace(".", "/")
        if not level:
            stems = [posixpath.join(root, below) for root in self._roots]
        else:
            folders = importer.split("/")
            if level > len(folders):
                return None
            stems = [posixpath.join(*folders[:-level], "", below).rstrip("/")]
        return next(filter(None, map(self._at, stems)), None)

    def within(self, package: Module, name: str) -> Module | None:
        folder, file = posixpath.split(package.path)
        return self._at(posixpath.join(folder, name)) if file == "__init__.py" else None

    def seeds_on_import(self, module: Module) -> bool:
        seen = module in self._sources
        return not seen and _seeds_at_top(self._source(module))

    def _source(self, module: Module) -> bytes:
        if module not in self._sources:
            try:
                self._sources[module] = self._inputs.read(module.path)
            except SchemaopsError:
                self._sources[module] = b""
        return self._sources[module]

    def outline(self, module: Module) -> tuple[dict[str, Value], list[ast.stmt]]:
        """Return its plain functions and classes by name, and its other statements."""
        return _outline(self._source(module), module.path)

    def _search_path(self, path: str) -> list[str]:
        """The file's folder and those above it, as scripts put any of them on `sys.path`."""
        parts = path.split("/")[:-1]
        folders = ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]
        return [*folders, "src"]

    def _at(self, stem: str) -> Module | None:
        if stem not in self._found:
            paths = (f"{stem}.py", posixpath.join(stem, "__init__.py"))
            path = next(filter(self._inputs.is_file, paths), None)
            self._found[stem] = Module(path) if path else None
        return self._found[stem]
