"""Cache the states of measures, so that a scan resumes after the files that are unchanged.

A checkpoint holds the merged states of a snapshot's first files. Resuming from one repeats the
very merges of a full scan, so the answers are equal to the last bit.
"""

import hashlib
import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, takewhile
from types import FunctionType, SimpleNamespace
from typing import Any

import pyarrow as pa

from schemaops.data.readers.block import PART_SHIFT
from schemaops.data.readers.source import Source
from schemaops.engine.encoding import decode, encode
from schemaops.engine.measures import Measure
from schemaops.findings import Location
from schemaops.git.cache import StateStore
from schemaops.git.trees import Tree

# A snapshot with fewer bytes on disk is read as quickly as its states are stored.
MIN_BYTES = 2 * 2**20
# Checks that run seldom, or only on the base, last left their states at an earlier checkpoint.
_MAX_CHECKPOINTS_TRIED = 3
# The packages whose code the cache's fingerprint covers. Any other may change unnoticed.
_KNOWN_PACKAGES = {"schemaops", "numpy", "pyarrow", "msgspec", "builtins", "ast", "collections"}
_KNOWN_PACKAGES |= {"copyreg", "datetime", "decimal", "functools", "re"}
_CODING_ERRORS = (TypeError, ValueError, LookupError, OSError, RecursionError, pa.ArrowException)


class _KnownCodePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        named = value if isinstance(value, type | FunctionType) else type(value)
        if named.__module__.partition(".")[0] not in _KNOWN_PACKAGES:
            raise pickle.PicklingError
        return NotImplemented


def identity(value: object) -> str | None:
    """Hash a value by its pickle, which is never loaded. Return None if it holds a user's code."""
    digest = hashlib.sha256()
    pickler = _KnownCodePickler(SimpleNamespace(write=digest.update))
    # Otherwise the pickle depends on which equal objects are also identical.
    pickler.fast = True
    try:
        pickler.dump(value)
    except (pickle.PicklingError, AttributeError, *_CODING_ERRORS):
        return None
    return digest.hexdigest()


class Checkpoints:
    """The cached states of one snapshot. They hold only rows in git, and no sensitive column."""

    def __init__(
        self, states: StateStore, source: Source, tree: Tree, paths: list[str], has_sensitive: bool
    ) -> None:
        """`paths` are those of the source's files in `tree`."""
        self._states, self._source, self._tree, self._paths = states, source, tree, paths
        self._has_sensitive = has_sensitive
        # The measures of the current scan whose states are not worth storing.
        self.unsaved: set[Measure[Any]] = set()

    def _digests(self) -> list[str]:
        """Return the files' content digests, stopping at the first file that is not in git."""
        held = len(list(takewhile(self._tree.is_stored, self._paths)))
        try:
            return [self._states.cache.file_digest(f.local) for f in self._source.files[:held]]
        except OSError:
            return []

    @cached_property
    def _first_digests(self) -> list[str]:
        return self._digests()

    @cached_property
    def _prefixes(self) -> list[str]:
        """Cache keys for the first 0, 1, 2... files, from their contents and read options."""
        source = self._source
        files = (
            repr((file.path, file.partition, file.renamed, digest))
            for file, digest in zip(source.files, self._first_digests, strict=False)
        )
        start = str(identity(repr((source.spec, source.declared, source.lists_rows))))
        return list(accumulate(files, lambda *both: str(identity(both)), initial=start))

    @cached_property
    def _stored(self) -> list[tuple[int, int]]:
        """The latest checkpoints, each as how many files and parts it covers.

        This also tells the source where those parts start, so that it need not open their files.
        """
        found: list[tuple[int, int]] = []
        for files in range(len(self._prefixes) - 1, 0, -1):
            if len(found) < _MAX_CHECKPOINTS_TRIED and (plan := self._load(files, "parts")):
                boundaries, sizes, selectable = plan
                self._source.selectable.update(selectable)
                self._source.boundaries |= boundaries
                self._source.sizes |= enumerate(sizes)
                found.append((files, max(boundaries)))
        return found

    def is_worthwhile(self) -> bool:
        """Whether the snapshot is large and in git. Call it before the source opens any file."""
        with suppress(OSError):
            is_large = sum(os.path.getsize(file.local) for file in self._source.files) >= MIN_BYTES
            return is_large and bool(self._stored or self._first_digests)
        return False

    def may_hold(self, measure: Measure[Any]) -> bool:
        if not self._has_sensitive:
            return True
        # An undeclared column may be a sensitive one renamed, and a header may be a row.
        declared, names = self._source.declared, measure.reads() or [""]
        return all(name in declared and not declared[name].holds_sensitive for name in names)

    def resume(self, measure: Measure[Any], scan_key: object) -> tuple[int, Any] | None:
        """Return how many parts the latest cached state covers, and that state."""
        for files, parts in self._stored if self.may_hold(measure) else ():
            stored = self._load(files, measure.cache_key(scan_key))
            if stored is not None and (state := measure.from_cache(stored, parts)) is not None:
                return parts, state
        return None

    def is_due(self, part: int) -> bool:
        """Whether this part starts the last run of files that a later commit can leave unread."""
        source = self._source
        # A new file would share the last part with the small files before it.
        closed = min(len(self._first_digests), len(source.files) - source.ends_with_small_file)
        first_file = source.boundaries.get(part)
        return bool(first_file and first_file <= closed <= source.last_file(part))

    def save(self, part: int, states: Mapping[Measure[Any], Any], scan_key: object) -> None:
        """Store the states of all the parts before `part`."""
        source, files = self._source, self._source.boundaries[part]
        if states and self._is_unedited():
            boundaries = {n: file for n, file in source.boundaries.items() if n <= part}
            sizes = [source.sizes[n] for n in range(files)]
            selectable = [n for n in range(part) if n in source.selectable]
            self._store(files, "parts", (boundaries, sizes, selectable))
            for measure, state in states.items():
                if measure not in self.unsaved and self.may_hold(measure):
                    self._store(files, measure.cache_key(scan_key), measure.to_cache(state))

    def load_answer(self, measure: Measure[Any]) -> Any:
        """Return a result that is about all the files, or None if it is not cached."""
        return self._load(len(self._paths), measure)

    def store_answer(self, measure: Measure[Any], answer: object) -> None:
        if self.may_hold(measure) and self._is_unedited():
            self._store(len(self._paths), measure, answer)

    def locate(self, positions: Sequence[int]) -> list[Location]:
        """Return each row's file and line, from the cache if possible so that no file is read."""
        last, question = max(positions) >> PART_SHIFT, tuple(positions)
        later = (file for part, file in self._source.boundaries.items() if part > last)
        files = min(later, default=len(self._paths))
        locations: list[Location] | None = self._load(files, question)
        if locations is None:
            locations = self._source.locate(positions)
            self._store(files, question, locations if self._is_unedited() else None)
        return locations

    def _is_unedited(self) -> bool:
        """Whether no file was edited while it was being read."""
        return self._digests() == self._first_digests

    def _key(self, files: int, question: object) -> str | None:
        return identity((self._prefixes[files], question)) if files < len(self._prefixes) else None

    def _load(self, files: int, question: object) -> Any:
        key = self._key(files, question)
        with suppress(*_CODING_ERRORS):
            return decode(content) if key and (content := self._states.load(key)) else None

    def _store(self, files: int, question: object, answer: object) -> None:
        if answer is not None and (key := self._key(files, question)):
            with suppress(*_CODING_ERRORS):
                self._states.store(key, encode(answer))
