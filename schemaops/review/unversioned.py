"""Data that git does not hold, and that therefore has no earlier version."""

import posixpath
from datetime import date

from schemaops.cache import Cache, Inputs
from schemaops.findings import Finding, Result
from schemaops.review.change import Change
from schemaops.runner.selection import footprint


def unversioned_files(earlier: Result, change: Change) -> dict[str | None, list[str]]:
    """Return the files that the base was checked on but that are today's, by today's dataset.

    A fault in those shows on both sides, though the change may well have caused it.
    """
    base = change.base
    found: dict[str | None, list[str]] = {}
    inputs = Inputs(base, Cache(None), date.min)
    for info in earlier.datasets:
        patterns = footprint(inputs, info.path).patterns
        files = [path for pattern in patterns for path in base.expand(pattern)]
        if loose := [p for p in files if p not in base.paths and not _is_pinned(p, change)]:
            found[change.present_name(info.name)] = loose
    return found


def _is_pinned(path: str, change: Change) -> bool:
    """Whether DVC names the file's content in a file that the change left alone."""
    parts = path.split("/")
    folders = ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]
    for name in folders:
        if f"{name}.dvc" in change.base.paths:
            return f"{name}.dvc" not in change.paths
    for folder in folders[1:]:
        if (lock := posixpath.join(folder, "dvc.lock")) in change.base.paths:
            lines = {line.strip(b" -\r") for line in change.base.read(lock).split(b"\n")}
            relative = (name[len(folder) :].lstrip("/") for name in folders)
            if any(f"path: {name}".encode() in lines for name in relative):
                return lock not in change.paths
    return False


def rests_on(finding: Finding, files: list[str]) -> bool:
    """Whether the finding may be due to one of these files of its dataset."""
    if finding.check == "validation" and finding.locations and finding.rule != "missing-reference":
        return any(place.path in files for place in finding.locations)
    return bool(files)
