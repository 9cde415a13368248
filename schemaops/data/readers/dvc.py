"""Find the version of the data that DVC records: in the work tree, or in DVC's cache."""

import hashlib
import json
import os
import posixpath
import re
import shlex
from collections.abc import Collection
from functools import cache

from schemaops.core.errors import NotPulledError
from schemaops.core.paths import ancestors, covers, fixed_part, is_glob, leads_into
from schemaops.core.text import quote
from schemaops.data.readers.dvc_files import (
    Output,
    cache_folder,
    folder_listing,
    in_cache,
    outputs,
    project_root,
)
from schemaops.git.cache import Inputs
from schemaops.git.trees import RefTree


def as_recorded(inputs: Inputs, pattern: str, paths: list[str]) -> dict[str, str | None]:
    """Locate the version that DVC records of each file that matches the pattern.

    Map each to its copy in DVC's cache, or to None if the tree has it. `paths` are the matches
    in the tree. Raise `NotPulledError` if the recorded version is in neither place.
    """
    tree, here = inputs.tree, set(paths)
    loose = [path for path in paths if not inputs.in_git(path)]
    # A snapshot may be a link to DVC's data, which may be a link to DVC's cache.
    aliases = {name: given for given in [*loose, pattern] for name in tree.names_of(given)}
    recorded, is_commit = outputs_of(inputs, aliases), isinstance(tree, RefTree)
    # For a past commit, untracked files in the work tree are newer, so leave them out.
    kept = here.difference(loose) if is_commit and recorded else here
    files: dict[str, str | None] = dict.fromkeys(kept)
    for output in recorded:
        copies = _copies(inputs, output, aliases) if is_commit else None
        if copies is None:
            _compare(inputs, output, set(aliases))
            files |= {p: None for n, p in aliases.items() if p in here and covers(output.path, n)}
        else:
            files |= copies
    if not files and any(_is_ignored(inputs, name) for name in tree.names_of(pattern)):
        message = "Git ignores this data, and it is not on this machine. Fetch or build it."
        raise NotPulledError(message, pattern)
    return files


def outputs_of(inputs: Inputs, patterns: Collection[str]) -> list[Output]:
    """Return the DVC outputs that may contain files matching the patterns."""
    globs = list(filter(is_glob, patterns))
    folders = {folder for pattern in patterns for folder in ancestors(pattern)}
    return [
        output
        for output in outputs(inputs)
        if output.path in folders
        or any(name in patterns for name in [output.path, *ancestors(output.path)])
        or any(covers(glob, output.path) for glob in globs)
        or (output.is_folder and any(leads_into(glob, output.path) for glob in globs))
    ]


def has_own_version(inputs: Inputs, pattern: str) -> bool:
    """Whether git or DVC versions all the matching files, so that past versions can be read."""
    return not unrecorded(inputs, inputs.expand(pattern))


def unrecorded(inputs: Inputs, paths: list[str], trusted: Collection[Output] = ()) -> list[str]:
    """Return the files whose content is versioned by neither git nor DVC."""
    names = {p: inputs.tree.names_of(p) for p in paths if not inputs.tree.is_versioned(p)}
    recorded = [
        output.path
        for output in (outputs_of(inputs, set().union(*names.values())) if names else [])
        if output.exact or output in trusted or in_cache(cache_folder(inputs, output), output.md5)
    ]
    return [p for p in names if not any(covers(o, name) for name in names[p] for o in recorded)]


def _copies(inputs: Inputs, output: Output, aliases: dict[str, str]) -> dict[str, str] | None:
    """Map an output's wanted files to their copies in DVC's cache. None if any is missing."""
    listing = folder_listing(inputs, output) if output.is_folder else {output.path: output.md5}
    if listing is None:
        return None
    copies, store = {}, cache_folder(inputs, output)
    patterns = [name for name in aliases if name not in listing]
    for path, md5 in listing.items():
        name = path if path in aliases else next((p for p in patterns if covers(p, path)), None)
        if name is None:
            continue
        if not (copy := in_cache(store, md5)):
            return None
        copies[fixed_part(aliases[name]) + path.removeprefix(fixed_part(name))] = copy
    return copies


def _is_ignored(inputs: Inputs, pattern: str) -> bool:
    example = re.sub(r"\*+|\?|\[[^]]*\]", "x", pattern) if is_glob(pattern) else pattern
    return inputs.tree.repo.ignores(example, f"{example}/")


def _compare(inputs: Inputs, output: Output, wanted: set[str]) -> None:
    root = project_root(inputs, output.path)
    dvc = f"dvc --cd {shlex.quote(root)}" if root else "dvc"
    target = shlex.quote(posixpath.relpath(output.path, root or "."))
    command = quote(f"{dvc} pull {target}", limit=1000)
    if not inputs.expand(output.path):
        raise NotPulledError(f"DVC holds this data. Run {command}.", output.path)
    if output.is_folder:
        same = _same_folder(inputs, output, wanted)
    else:
        local = inputs.local(output.path)
        same = output.size in (None, os.path.getsize(local))
        same = same and (not output.exact or _md5(local) == output.md5)
    if not same:
        raise NotPulledError(
            f"This is not the version that DVC records. Run {command} or, if you changed it on "
            "purpose, `dvc commit`.",
            output.path,
        )


def _same_folder(inputs: Inputs, output: Output, wanted: set[str]) -> bool:
    here = _files_in(inputs, output.path)
    recorded = folder_listing(inputs, output) if output.exact else None
    if recorded is None:
        # `dvc pull` adds the folder's listing, which the result cache does not track.
        inputs.forget()
        return _same_whole_folder(inputs, output, here)
    # Only the snapshot's own files matter, since the others need not have been pulled.
    globs = [pattern for pattern in wanted if pattern not in here]
    for path in sorted({*here, *recorded}):
        is_wanted = path in wanted or any(covers(pattern, path) for pattern in globs)
        if is_wanted and (path not in here or _md5(inputs.local(path)) != recorded.get(path)):
            return False
    return True


def _files_in(inputs: Inputs, folder: str) -> set[str]:
    """Return the files that DVC sees. A .dvcignore has the syntax of git's, so git applies it."""
    # Reading these tells the cache that the result depends on them.
    for path in inputs.ending_in(".dvcignore"):
        inputs.read(path)
    real = inputs.tree.resolve(folder)
    flags = "--cached", "--others", "--exclude-per-directory=.dvcignore"
    listed = inputs.tree.repo.names("ls-files", *flags, "--", real)
    return {path for name in listed if inputs.is_file(path := folder + name[len(real) :])}


def _same_whole_folder(inputs: Inputs, output: Output, paths: set[str]) -> bool:
    files = {posixpath.relpath(path, output.path): inputs.local(path) for path in sorted(paths)}
    if output.size not in (None, sum(map(os.path.getsize, files.values()))):
        return False
    if not output.exact:
        return True
    listing = json.dumps([{"md5": _md5(local), "relpath": name} for name, local in files.items()])
    return output.md5 == f"{hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest()}.dir"


def _md5(local: str) -> str:
    stat = os.stat(local)
    return _md5_as_of(local, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@cache
def _md5_as_of(local: str, *_: int) -> str:
    """Return a file's MD5, cached by size and times, since snapshots often share a DVC folder."""
    with open(local, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
