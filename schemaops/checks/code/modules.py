"""Resolve imports to the repository's own modules, and parse those modules."""

import ast
import posixpath
import re
from collections import Counter
from functools import lru_cache
from importlib.util import decode_source
from typing import NamedTuple

from schemaops.checks.code.flow.scopes import LazyDefinition, Module
from schemaops.checks.code.syntax import PARSE_ERRORS, parse
from schemaops.checks.code.values import Value
from schemaops.core.errors import SchemaopsError
from schemaops.git.cache import Inputs

_TOP_LEVEL_SEEDING = re.compile(rb"^(?!def |from |import |[\s#]).*seed\w*\(", re.MULTILINE)
# A library's split, or one by hand, as in `train = rows[:n]` or `train = rows.loc[is_early]`.
_SPLITS = re.compile(
    rb"(train_test_split|cross_val\w+|KFold)\("
    rb"|train(_df|_data|_set)?(, *\w+)? *= *\w+(\.i?loc\[ *:?\w|\[ *:\w)"
)


class ParsedModule(NamedTuple):
    # The functions and classes, which need not be defined until they are used.
    definitions: dict[str, Value]
    # The rest, which runs on import.
    statements: list[ast.stmt]


class Modules:
    """Finds, reads and parses the repository's modules that one file can import."""

    def __init__(self, inputs: Inputs, path: str) -> None:
        self._inputs = inputs
        # Scripts put their own folder, or any above it, on `sys.path`.
        folders = path.split("/")[:-1]
        self._roots = [*("/".join(folders[:end]) for end in range(len(folders), -1, -1)), "src"]
        # By the path without `.py` or `/__init__.py`.
        self._found: dict[str, Module | None] = {}
        self._exists: dict[str, bool] = {}
        self._sources: dict[str, bytes] = {}

    def find(self, name: str, level: int, importer: str) -> Module | None:
        """Return the local module that an import names, or None. `level` counts leading dots."""
        below, folders = name.replace(".", "/"), importer.split("/")
        if level > len(folders):
            return None
        roots = ["/".join(folders[:-level])] if level else self._roots
        stems = (posixpath.join(root, below).rstrip("/") for root in roots)
        return next(filter(None, map(self._at, stems)), None)

    def within(self, package: Module, name: str) -> Module | None:
        folder, file = posixpath.split(package.path)
        return self._at(posixpath.join(folder, name)) if file == "__init__.py" else None

    def script_that_splits(self, data_file: str, writer: str) -> str | None:
        """Return another file of the repository that names this data file and splits rows."""
        names_it = re.compile(rb"[\"'/\\]" + re.escape(data_file.encode())).search
        for path in (*self._inputs.ending_in(".py"), *self._inputs.ending_in(".ipynb")):
            is_other = path != writer and ".ipynb_checkpoints" not in path
            if is_other and names_it(text := self.source(path)) and _SPLITS.search(text):
                return path
        return None

    def seeds_on_import(self, module: Module) -> bool:
        return _seeds_at_top_level(self.source(module.path))

    def parsed(self, module: Module) -> ParsedModule:
        return _parse_module(self.source(module.path), module.path)

    def source(self, path: str) -> bytes:
        if path not in self._sources:
            try:
                self._sources[path] = self._inputs.read(path)
            except SchemaopsError:
                # It is reported when it is checked itself.
                self._sources[path] = b""
        return self._sources[path]

    def is_unchanged_since(self, earlier: "Modules") -> bool:
        """Whether the files that `earlier` read are unchanged. They become cache inputs too."""
        return all(self._is_file(p) == known for p, known in earlier._exists.items()) and all(
            self.source(path) == known for path, known in earlier._sources.items()
        )

    def _is_file(self, path: str) -> bool:
        if path not in self._exists:
            self._exists[path] = self._inputs.is_file(path)
        return self._exists[path]

    def _at(self, stem: str) -> Module | None:
        if stem not in self._found:
            paths = (f"{stem}.py", posixpath.join(stem, "__init__.py"))
            path = next(filter(self._is_file, paths), None)
            self._found[stem] = Module(path) if path else None
        return self._found[stem]


# Many scripts import the same few modules, so what depends on a module alone is kept.
@lru_cache(maxsize=64)
def _parse_module(source: bytes, path: str) -> ParsedModule:
    try:
        body = parse(decode_source(source))
    except PARSE_ERRORS:
        body = []
    # A name that is bound twice cannot be defined lazily, since the order matters.
    times_bound = Counter(name for node in body for name in _names_bound_by(node))
    parsed = ParsedModule({}, [])
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and times_bound[node.name] == 1:
            parsed.definitions[node.name] = Value(code=LazyDefinition(node, path))
        else:
            parsed.statements.append(node)
    return parsed


def _names_bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.alias):
        return [node.asname or node.name]
    if isinstance(node, ast.expr):
        return [node.id] if isinstance(node, ast.Name) else []
    return [name for child in ast.iter_child_nodes(node) for name in _names_bound_by(child)]


@lru_cache(maxsize=256)
def _seeds_at_top_level(source: bytes) -> bool:
    return b"seed" in source and _TOP_LEVEL_SEEDING.search(source) is not None
