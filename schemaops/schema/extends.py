"""Find and read the files of shared column definitions that a schema `extends`."""

import os
import posixpath
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SCHEMA_SUFFIX, is_forbidden
from schemaops.core.text import did_you_mean, quote
from schemaops.git.cache import Inputs
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.nodes import MAX_DEPTH

Files = Tree | Inputs
_SHARED_KEYS = ("schemaops", "description", "extends", "columns", "column_patterns")
_OUTSIDE = "leads outside the repository or into .git."


class SharedFiles:
    """Loads the files that schemas extend: from the repository, or from disk if `files` is None."""

    def __init__(self, files: Files | None) -> None:
        self._files = files
        self._found: dict[str, Document] = {}
        # Every path that was looked for, even if it could not be read.
        self.paths: list[str] = []

    def extended_by(self, document: Document, chain: tuple[str, ...] = ()) -> list[Document]:
        """Return the files that the document extends, at any depth, lowest precedence first."""
        node, chain = document.root.child("extends"), (*chain, document.path)
        if node is None or node.is_null:
            return [*self._found.values()]
        for item in node.items if node.kind == "list" else [node]:
            if item.kind != "scalar" or not item.text or "\0" in item.text:
                raise document.error("`extends` takes a path, or a list of paths.", item.start)
            folder = posixpath.dirname(document.path.replace(os.sep, "/"))
            path = posixpath.normpath(posixpath.join(folder, item.text.replace("\\", "/")))
            if path in self._found:
                continue
            self.paths.append(path)
            if problem := _refusal(path, chain) or self._unavailable(path, chain[0]):
                raise document.error(f"{quote(item.text)} {problem}", item.start)
            shared = Document((self._files or self).read(path), path)
            _check_keys(shared)
            self.extended_by(shared, chain)
            self._found[path] = shared
        return [*self._found.values()]

    def _unavailable(self, path: str, schema_path: str) -> str | None:
        files = self._files
        if files is None:
            if _is_outside(path, schema_path):
                return _OUTSIDE
            return None if os.path.isfile(path) else f"is not a file: looked for {quote(path)}."
        tree = files.tree if isinstance(files, Inputs) else files
        if is_forbidden(path) or is_forbidden(tree.resolve(path)):
            return _OUTSIDE
        if not files.is_file(path):
            return f"is not a file: looked for {quote(path)}."
        # Otherwise a commit would be judged by a file that no other clone has.
        is_in_git = files.in_git(path) or tree.is_versioned(path)
        return None if is_in_git else "is not in git. Add it, and do not ignore it."

    @staticmethod
    def read(path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                return file.read()
        except OSError as error:
            raise SchemaopsError(f"Cannot read the file: {error.strerror}.", path) from None


def _is_outside(path: str, schema_path: str) -> bool:
    """Whether the schema is in a repository, and the path or a link on the way leaves it."""
    # A deployed job may have the schema without its repository.
    with suppress(SchemaopsError):
        repo = Repo(os.path.dirname(os.path.abspath(schema_path)))
        return is_forbidden(repo.relative(os.path.realpath(path)) or "..")
    return False


def _refusal(path: str, chain: tuple[str, ...]) -> str | None:
    if path in chain:
        cycle = [*chain[chain.index(path) :], path]
        return f"makes a cycle: {' extends '.join(map(quote, cycle))}."
    if len(chain) > MAX_DEPTH:
        return f"is over the limit of {MAX_DEPTH} files that extend one another."
    if path.endswith(SCHEMA_SUFFIX):
        return "is a dataset. Move the shared columns to a file such as `columns.yaml`."
    return None


def _check_keys(shared: Document) -> None:
    for key, (node, value) in shared.root.entries.items():
        if key not in _SHARED_KEYS:
            advice = did_you_mean(key, _SHARED_KEYS) or " Its columns go under `columns`."
            raise shared.error(f"A shared file cannot have {quote(key)}.{advice}", node.start)
        if key == "schemaops" and value.text != "1":
            raise shared.error("This schemaops reads only `schemaops: 1`.", node.start)
    if not any(map(shared.root.child, ("extends", "columns", "column_patterns"))):
        raise shared.error("A shared file needs `columns`.", 0)
