"""The paths and globs that a schema names."""

import posixpath
from fnmatch import fnmatchcase
from itertools import takewhile

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote

SCHEMA_SUFFIX = ".schemaops.yaml"
SOURCE_SUFFIXES = (".py", ".ipynb", ".sql")


def dataset_name(schema_path: str) -> str:
    return posixpath.basename(schema_path).removesuffix(SCHEMA_SUFFIX)


def is_glob(path: str) -> bool:
    return any(character in path for character in "*?[")


def fixed_part(pattern: str) -> str:
    """Return the start of a pattern, up to the first part that has a wildcard."""
    return "/".join(takewhile(lambda part: not is_glob(part), pattern.split("/")))


def ancestors(path: str) -> list[str]:
    """Return the folders above a path, from the root (the empty string) down."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def is_forbidden(path: str) -> bool:
    """Whether a normalised, root-relative path leaves the repository or enters .git."""
    parts = path.lower().split("/")
    return parts[0] in ("", "..") or parts[0].endswith(":") or ".git" in parts


def beside(schema_path: str, written: str) -> str:
    """Return the root-relative form of a path that is written in a schema."""
    joined = posixpath.join(posixpath.dirname(schema_path), written.replace("\\", "/"))
    path = posixpath.normpath(joined)
    if is_forbidden(path):
        raise SchemaopsError(
            f"{quote(written)} leads outside the repository or into .git. Paths are relative to "
            "the schema file; use `--data` to check a file elsewhere.",
            schema_path,
        )
    return path


def covers(pattern: str, path: str) -> bool:
    """Whether `path` is the file, lies in the folder, or matches the glob that `pattern` names."""
    if pattern in ("", ".") or path == pattern or path.startswith(f"{pattern}/"):
        return True
    return is_glob(pattern) and _matches(pattern.split("/"), path.split("/"))


def leads_into(pattern: str, folder: str) -> bool:
    """Whether `pattern` can match a path inside the folder."""
    parts, below = pattern.split("/"), folder.split("/")
    if "**" in parts[: len(below)]:
        return _matches(parts[: parts.index("**")], below)
    return len(parts) > len(below) and _matches(parts[: len(below)], below)


def _matches(pattern: list[str], path: list[str]) -> bool:
    # Track how many path parts can have matched so far, which avoids exponential backtracking.
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(path) and fnmatchcase(path[i], part)}
        if not reached:
            return False
    return True
