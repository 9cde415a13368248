"""Cache results in the git directory, and invalidate them when their inputs change."""

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import msgspec

from schemaops.core.errors import SchemaopsError
from schemaops.git.atomic import replacing
from schemaops.git.trees import Tree

T = TypeVar("T")
_LIBRARIES: tuple[str, ...] = ("pyarrow", "numpy", "pyyaml", "msgspec", "pydantic", "scikit_learn")
_LIBRARIES += ("python_calamine", "duckdb", "deltalake")
MAX_BYTES, MAX_IDLE_DAYS = 512 * 2**20, 30


class _Entry(msgspec.Struct, Generic[T]):
    program: str
    # Each file system query, as "KIND ARGUMENT", with a digest of its result.
    read: dict[str, str]
    value: T


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode() + b"\n"


def without_partitions(path: str) -> str:
    """Return a cache key for a path, hashing `key=value` folders, which may be private."""
    above, sign, _ = path.partition("=")
    return f"{os.path.dirname(above)}\0{_digest(path)}" if sign else path


@cache
def _program() -> str:
    """Return a fingerprint of schemaops's code and its libraries, without importing them."""
    marks, folders = [sys.version], [os.path.dirname(os.path.dirname(__file__))]
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                stat = entry.stat()
                marks.append(f"{entry.path} {stat.st_size} {stat.st_mtime_ns}")
            elif entry.name not in ("__pycache__", "templates"):
                folders.append(entry.path)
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
        self._digests_changed, self._bytes_written = False, 0
        # The names of the entries that this run has written.
        self.written: set[str] = set()

    @property
    def enabled(self) -> bool:
        return self._folder is not None

    def load(self, key: str, kind: type[T]) -> T | None:
        with suppress(ValueError, msgspec.MsgspecError):
            return msgspec.json.decode(self.read(_digest(key)) or b"", type=kind)
        return None

    def store(self, key: str, value: object) -> None:
        if self._folder:
            with suppress(UnicodeError):
                self.write(_digest(key), msgspec.json.encode(value))

    def read(self, name: str) -> memoryview | None:
        if self._folder:
            with suppress(OSError), open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                checksum, content = file.read(len(_checksum(b""))), file.read()
                if checksum == _checksum(content):
                    # Pruning goes by the time of last use.
                    with suppress(OSError):
                        os.utime(file.name)
                    return memoryview(content)
        return None

    def write(self, name: str, content: bytes) -> None:
        if self._folder and len(content) <= MAX_BYTES // 4:
            with suppress(OSError), replacing(f"{self._folder}/{name}") as file:
                file.writelines([_checksum(content), content])
                self._bytes_written += len(content)
                self.written.add(name)

    def remove(self, is_stale: Callable[[str], bool]) -> None:
        for name in filter(is_stale, self._names()):
            with suppress(OSError):
                os.unlink(f"{self._folder}/{name}")

    def _names(self) -> list[str]:
        with suppress(OSError):
            return os.listdir(self._folder) if self._folder else []
        return []

    def load_derived(self, key: str, kind: type[T]) -> T | None:
        """Return a cached value, unless schemaops or its libraries have changed since."""
        entry = self._folder and self.load(f"{sys.prefix} {key}", tuple[str, kind])  # type: ignore[valid-type]
        return entry[1] if entry and entry[0] == _program() else None

    def store_derived(self, key: str, value: object) -> None:
        if self._folder:
            self.store(f"{sys.prefix} {key}", (_program(), value))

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
        # Listing a large cache takes a while, so small writes prune it only once a day.
        today = date.today()
        if self._bytes_written and (
            self._bytes_written > 2**20 or self.load("pruned", date) != today
        ):
            self.store("pruned", today)
            self._prune()

    def _prune(self) -> None:
        """Remove the entries long unused, and the least recently used beyond the size limit."""
        entries = []
        for name in self._names():
            with suppress(OSError):
                stat = os.stat(f"{self._folder}/{name}")
                entries.append((stat.st_mtime, stat.st_size, name))
        oldest, total, stale = time.time() - MAX_IDLE_DAYS * 86_400, 0, set()
        for used, size, name in sorted(entries, reverse=True):
            total += size
            if used < oldest or total > MAX_BYTES:
                stale.add(name)
        self.remove(stale.__contains__)


class StateStore(NamedTuple):
    """The engine's entries. Unlike the others, they hold values that no output may show."""

    cache: Cache
    is_writable: bool

    def load(self, key: str) -> memoryview | None:
        return self.cache.read(f"state-{_digest(_program() + key)}")

    def store(self, key: str, content: bytes) -> None:
        if self.is_writable:
            self.cache.write(f"state-{_digest(_program() + key)}", content)

    def note_sensitive(self, tree: Tree, schema_path: str, columns: set[str]) -> bool:
        """Empty the cache if the sensitive columns have changed, since other datasets read them.

        Losing a mark counts too, as on an older branch. Otherwise the marked schema could later be
        answered from its cached result, and never come here to remove what was stored meanwhile.
        Return False for an old commit's schema that lacks a mark which today's has.
        """
        cache = self.cache
        known = cache.load("sensitive", dict[str, set[str]]) or {}
        if not self.is_writable:
            return columns >= known.get(schema_path, set())
        marks = {path: each for path, each in known.items() if tree.is_file(path)}
        marks = {path: each for path, each in (marks | {schema_path: columns}).items() if each}
        if marks != known:
            cache.remove(lambda name: name.startswith("state-") or name not in cache.written)
            cache.store("sensitive", marks)
        return True


class Inputs:
    """Gives a computation files and the date, recording each access for cache invalidation."""

    def __init__(self, tree: Tree, cache: Cache, as_of: date) -> None:
        self.tree, self.cache, self._as_of = tree, cache, as_of
        self._read: dict[str, str] = {}
        self._cacheable = cache.enabled
        # Cache key -> path, for the files that patterns have matched.
        self._matched: dict[str, str] = {}
        # Pattern -> the files that were just listed for its digest.
        self._listed: dict[str, list[str]] = {}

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
        return self._listed.pop(pattern, None) or self.tree.expand(pattern)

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
        key, program = f"{sys.prefix} {self.tree.label} {key}", _program() + _digest(variant)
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
                    paths = self._listed[argument] = tree.expand(argument)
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
