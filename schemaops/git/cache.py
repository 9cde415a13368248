"""Cache results in the git directory, and invalidate them when their inputs change."""

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Generic, TypeVar

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.git.atomic import write_file
from schemaops.git.trees import Tree

T = TypeVar("T")
_LIBRARIES: tuple[str, ...] = ("pyarrow", "numpy", "pyyaml", "msgspec", "pydantic", "scikit_learn")
_LIBRARIES += ("python_calamine", "duckdb", "deltalake")


class _Entry(msgspec.Struct, Generic[T]):
    program: str
    # Each file system query, as "KIND ARGUMENT", with a digest of its result.
    read: dict[str, str]
    value: T


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def without_partitions(path: str) -> str:
    """Return a cache key for a path, hashing `key=value` folders, which may be private."""
    above, sign, _ = path.partition("=")
    return f"{os.path.dirname(above)}\0{_digest(path)}" if sign else path


@cache
def _program() -> str:
    """Return a fingerprint of schemaops's code and its libraries, without importing them."""
    marks = [sys.version]
    for folder, folders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = [name for name in folders if name not in ("__pycache__", "templates")]
        stats = ((name, os.stat(os.path.join(folder, name))) for name in names)
        marks += [f"{folder} {name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats]
    for folder in sys.path:
        with suppress(OSError):
            names = [name for name in os.listdir(folder) if name.endswith("-info")]
            marks += [name for name in names if name.lower().startswith(_LIBRARIES)]
    return _digest("\n".join(sorted(marks)))


class Cache:
    """A key-value store in the git directory. A corrupt or missing entry is a cache miss."""

    def __init__(self, git_dir: str | None) -> None:
        self._folder = git_dir and os.path.join(git_dir, "schemaops")
        self._digests = self.load("digests", dict[str, tuple[str, str]]) or {}
        self._digests_changed = False

    @property
    def enabled(self) -> bool:
        return self._folder is not None

    def load(self, key: str, kind: type[T]) -> T | None:
        if self._folder:
            with (
                suppress(OSError, ValueError, msgspec.MsgspecError),
                open(self._file(key), "rb") as f,
            ):
                checksum, _, content = f.read().partition(b"\n")
                if checksum == hashlib.sha256(content).hexdigest().encode():
                    return msgspec.json.decode(content, type=kind)
        return None

    def store(self, key: str, value: object) -> None:
        if self._folder:
            with suppress(OSError, UnicodeError):
                content = msgspec.json.encode(value)
                checksum = hashlib.sha256(content).hexdigest().encode()
                write_file(self._file(key), checksum + b"\n" + content)

    def load_derived(self, key: str) -> str | None:
        """Return cached text, unless schemaops or its libraries have changed since."""
        program, text = self.load(f"{sys.prefix} {key}", tuple[str, str]) or ("", "")
        return text if text and program == _program() else None

    def store_derived(self, key: str, text: str) -> None:
        self.store(f"{sys.prefix} {key}", (_program(), text))

    def _file(self, key: str) -> str:
        return f"{self._folder}/{_digest(key)}"

    def file_digest(self, local: str) -> str:
        started, stat = time.time_ns(), os.stat(local)
        signature = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        known = self._digests.get(key := without_partitions(local))
        if known and known[0] == signature:
            return known[1]
        with open(local, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        # A file written this recently can change again within one tick of its file system's clock.
        changed = max(stat.st_mtime_ns, stat.st_ctime_ns)
        tick = 50_000_000 if changed % 1_000_000_000 else 2_000_000_000
        if changed + tick < started:
            self._digests[key], self._digests_changed = (signature, digest), True
        return digest

    def close(self) -> None:
        if self._digests_changed:
            kept = {k: v for k, v in self._digests.items() if os.path.exists(k.partition("\0")[0])}
            self.store("digests", kept)


class Inputs:
    """Gives a computation files and the date, recording each access for cache invalidation."""

    def __init__(self, tree: Tree, cache: Cache, as_of: date) -> None:
        self.tree, self.cache, self._as_of = tree, cache, as_of
        self._read: dict[str, str] = {}
        self._cacheable = cache.enabled
        # Cache key -> path, for the files that patterns have matched.
        self._matched: dict[str, str] = {}

    def local(self, path: str) -> str:
        self._note("content", path)
        return self.tree.local(path)

    def read(self, path: str) -> bytes:
        self._note("content", path)
        return self.tree.read(path)

    def is_file(self, path: str) -> bool:
        self._note("exists", path)
        return self.tree.is_file(path)

    def expand(self, pattern: str) -> list[str]:
        self._note("expand", pattern)
        return self.tree.expand(pattern)

    def in_git(self, path: str) -> bool:
        self._note("in-git", path)
        return self.tree.in_git(path)

    def ending_in(self, suffix: str) -> list[str]:
        """Return the non-ignored files whose path ends with `suffix`."""
        self._note("suffix", suffix)
        return self.tree.ending_in(suffix)

    def content_digest(self, path: str) -> str:
        return self._answer(f"content {path}")

    def today(self) -> date:
        self._note("date", "")
        return self._as_of

    def forget(self) -> None:
        """Prevent the current computation from being cached."""
        self._cacheable = False

    def remembered(
        self, key: str, kind: type[T], compute: Callable[["Inputs"], T], variant: str = ""
    ) -> T:
        """Return `compute(inputs)`, from the cache if nothing that it read has changed.

        A key holds one `variant` at a time, so that the cache does not grow without end.
        """
        # The hook's environment and the user's own must not evict each other's entries.
        key, program = f"{sys.prefix} {self.tree.label} {key}", _program() + variant
        entry = self.cache.load(key, _Entry[kind])  # type: ignore[valid-type]
        if entry and entry.program == program and self._unchanged(entry.read):
            self._read |= entry.read
            return entry.value
        inner = Inputs(self.tree, self.cache, self._as_of)
        try:
            value = compute(inner)
        finally:
            self._read |= inner._read
        # Checking again catches a file that was edited while it was being read.
        if inner._cacheable and self._unchanged(inner._read):
            self.cache.store(key, _Entry(program, inner._read, value))
        else:
            self.forget()
        return value

    def _note(self, kind: str, argument: str) -> None:
        key = without_partitions(argument)
        question = f"{kind} {key if key in self._matched else argument}"
        if self._cacheable and question not in self._read:
            self._read[question] = self._answer(question)

    def _unchanged(self, read: dict[str, str]) -> bool:
        return all(self._answer(question) == answer for question, answer in read.items())

    def _answer(self, question: str) -> str:
        kind, _, argument = question.partition(" ")
        tree, argument = self.tree, self._matched.get(argument, argument)
        try:
            match kind:
                case "content" if tree.is_file(argument):
                    return tree.blob(argument) or self.cache.file_digest(tree.local(argument))
                case "content" | "exists":
                    return str(tree.is_file(argument))
                case "expand":
                    paths = tree.expand(argument)
                    self._matched |= {without_partitions(path): path for path in paths}
                    return _digest("\0".join(paths))
                case "suffix":
                    return _digest("\0".join(tree.ending_in(argument)))
                case "in-git":
                    return str(tree.in_git(argument))
                case _:
                    return self._as_of.isoformat()
        except (OSError, SchemaopsError):
            return "unreadable"
