"""Find data files that git does not track, which have no earlier version to compare with."""

from datetime import date

from schemaops.findings import Finding, Result
from schemaops.git.cache import Inputs
from schemaops.run.review.change import TreeDiff
from schemaops.run.selection import files_here, footprint


def unversioned_files(earlier: Result, change: TreeDiff) -> dict[str | None, list[str]]:
    """Return each dataset's unversioned files, which the base run read from the work tree.

    A fault in those shows on both sides, though the change may well have caused it.
    """
    base = change.base
    found: dict[str | None, list[str]] = {}
    inputs = Inputs(base, change.cache, date.min)
    for info in earlier.datasets:
        files = files_here(base, footprint(inputs, info.path).patterns)
        loose = [path for path in files if not base.is_versioned(path)]
        if loose := loose and _not_pinned(loose, inputs, change):
            found[change.present_name(info.name)] = loose
    return found


def _not_pinned(paths: list[str], base: Inputs, change: TreeDiff) -> list[str]:
    """Leave out the files that DVC versions. An unchanged DVC record needs no exact hash."""
    from schemaops.data.readers.dvc import unrecorded
    from schemaops.data.readers.dvc_files import outputs

    return unrecorded(base, paths, {*outputs(Inputs(change.tree, change.cache, date.min))})


def rests_on(finding: Finding, files: list[str]) -> bool:
    """Whether the finding may be due to one of these files of its dataset."""
    if finding.check == "validation" and finding.locations and finding.rule != "missing-reference":
        return any(place.path in files for place in finding.locations)
    return bool(files)
