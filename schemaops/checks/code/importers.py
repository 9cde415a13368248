"""Find the files that may import a module, by its name and without parsing them."""

import posixpath
import re
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.git.links import with_aliases
from schemaops.git.trees import RefTree, Tree

_SUFFIXES = (".py", ".ipynb")
# An import statement, with any names in brackets or on continued lines.
_IMPORT = re.compile(rb"(?:from|import)[ \t](?:.*\\\r?\n)*.*")
_BRACKETED = re.compile(rb"import[ \t]*\([^)]*")
# Each name is an argument to git, and Windows allows a command about 32,000 characters.
_MAX_NAMES = 500


def importers(tree: Tree, modules: set[str]) -> set[str]:
    """Return the files that import any of the modules, directly or through others.

    Modules that share a name are not told apart, so there may be too many but never too few.
    """
    found: set[str] = set()
    searched: set[str] = set()
    while modules:
        names = set(map(_name, modules)) - searched
        searched |= names
        direct = {path for path in _mentioning(tree, names) - found if _imports(tree, path, names)}
        # `from . import x` names no package.
        packages = tuple(
            m.removesuffix("__init__.py") for m in modules if m.endswith("/__init__.py")
        )
        if packages:
            inside = (p for p in tree.paths if p.startswith(packages) and p.endswith(".py"))
            direct |= {path for path in inside if re.search(rb"from \.+ ", _source(tree, path))}
        modules = {path for path in with_aliases(tree, direct - found) if path.endswith(".py")}
        found |= direct
    return found


def _name(module: str) -> str:
    return posixpath.basename(module.removesuffix("/__init__.py")).removesuffix(".py")


def _mentioning(tree: Tree, names: set[str]) -> set[str]:
    if len(names) > _MAX_NAMES:
        return {path for path in tree.paths if path.endswith(_SUFFIXES)}
    commit = tree.commit if isinstance(tree, RefTree) else None
    globs = [f"*{suffix}" for suffix in _SUFFIXES]
    return set(tree.repo.files_with(names, globs, commit)) if names else set()


def _imports(tree: Tree, path: str, names: set[str]) -> bool:
    source = _source(tree, path)
    statements = b" ".join(_IMPORT.findall(source) + _BRACKETED.findall(source))
    return not names.isdisjoint(re.findall(r"\w+", statements.decode(errors="replace")))


def _source(tree: Tree, path: str) -> bytes:
    # A file that cannot be read is reported when it is checked itself.
    with suppress(SchemaopsError):
        return tree.read(path)
    return b""
