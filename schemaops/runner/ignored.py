"""Notice changes to the data that git ignores, which no commit reports."""

import os

from schemaops.cache import Inputs
from schemaops.errors import SchemaopsError
from schemaops.runner.selection import Footprint

_CACHE_KEY = "ignored data"


class IgnoredData:
    """Each dataset's ignored files, as they were when it last passed the hook."""

    def __init__(self, inputs: Inputs, footprints: dict[str, Footprint]) -> None:
        self._inputs, self._footprints = inputs, footprints
        self._seen = inputs.cache.load(_CACHE_KEY, dict[str, list[str]]) or {}

    def changed(self) -> set[str]:
        now = {schema: self._signatures(schema) for schema in self._footprints}
        self._store(
            {schema: signatures for schema, signatures in now.items() if schema not in self._seen}
        )
        return {schema for schema, signatures in now.items() if signatures != self._seen[schema]}

    def passed(self, schemas: list[str]) -> None:
        self._store({schema: self._signatures(schema) for schema in schemas})

    def _store(self, signatures: dict[str, list[str]]) -> None:
        if self._seen | signatures != self._seen:
            self._seen |= signatures
            self._inputs.cache.store(_CACHE_KEY, self._seen)

    def _signatures(self, schema: str) -> list[str]:
        tree, signatures = self._inputs.tree, []
        for pattern in self._footprints[schema].patterns:
            try:
                files = [] if pattern in tree.paths else tree.expand(pattern)
                for path in (path for path in files if path not in tree.paths):
                    stat = os.stat(tree.local(path))
                    signatures.append(f"{path!a} {stat.st_size} {stat.st_mtime_ns}")
            except (OSError, SchemaopsError):
                signatures.append(f"{pattern!a} unreadable")
        return signatures
