"""Detect changes to git-ignored data, which no commit shows."""

import os
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.settings import Settings
from schemaops.git.cache import Inputs, without_partitions
from schemaops.run.options import Options
from schemaops.run.selection import Footprint, files_here


class IgnoredData:
    """Tracks whether each dataset's git-ignored files changed since it last passed the hook."""

    def __init__(
        self, inputs: Inputs, footprints: dict[str, Footprint], options: Options, settings: Settings
    ) -> None:
        self._inputs = inputs
        # Passing one hook says nothing of a hook that runs other checks.
        self._key = f"ignored data {options.only} {options.strict}"
        self._passed = inputs.cache.load(self._key, dict[str, list[str]]) or {}
        own = {schema: self._signatures(traced) for schema, traced in footprints.items()}
        # Taken before the checks run, so that a file that changes meanwhile has not passed.
        self._now: dict[str, list[str]] = {}
        for schema, traced in footprints.items():
            referenced = filter(traced.refers_to, footprints if traced.references else [])
            if files := [file for name in [schema, *referenced] for file in own[name]]:
                self._now[schema] = [
                    *files,
                    *map(inputs.content_digest, [schema, *traced.shared]),
                    ascii(settings.severity),
                    options.loaded_plugins().version,
                ]

    def not_passed(self) -> set[str]:
        return {schema for schema, now in self._now.items() if now != self._passed.get(schema)}

    def passed(self, schemas: list[str]) -> None:
        if newly := self.not_passed().intersection(schemas):
            self._passed |= {schema: self._now[schema] for schema in newly}
            self._inputs.cache.store(self._key, self._passed)

    def _signatures(self, traced: Footprint) -> list[str]:
        tree, signatures = self._inputs.tree, []
        for path in files_here(tree, traced.patterns):
            with suppress(OSError, SchemaopsError):
                if not tree.is_versioned(path):
                    stat = os.stat(tree.local(path))
                    times = f"{stat.st_mtime_ns} {stat.st_ctime_ns}"
                    signatures.append(
                        f"{without_partitions(path)!a} {stat.st_size} {stat.st_ino} {times}"
                    )
        return signatures
