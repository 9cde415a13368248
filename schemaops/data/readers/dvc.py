"""Make sure that data which git does not hold is here, and is the version that DVC records."""

import hashlib
import json
import os
import posixpath
import re
import shlex
from functools import cache

from schemaops.core.errors import NotPulledError
from schemaops.core.paths import covers, is_glob
from schemaops.core.text import quote
from schemaops.data.readers.dvc_files import Output, folder_listing, outputs, project_root
from schemaops.git.cache import Inputs


def require_pulled(inputs: Inputs, pattern: str, paths: list[str]) -> None:
    """Raise `NotPulledError` unless the files that git does not hold are here and up to date."""
    # A snapshot may be a link to DVC's data, which may be a link to DVC's cache.
    patterns = set(inputs.tree.names_of(pattern))
    names = {
        name for path in paths if not inputs.in_git(path) for name in inputs.tree.names_of(path)
    }
    for output in outputs(inputs):
        # A folder that is not pulled has no files to show that the snapshot lies in it.
        is_named = any(covers(p, output.path) or covers(output.path, p) for p in patterns)
        if is_named or any(covers(output.path, name) for name in names):
            _compare(inputs, output, patterns | names)
    if not paths and any(_is_ignored(inputs, name) for name in patterns):
        message = "Git ignores this data, and it is not on this machine. Fetch or build it."
        raise NotPulledError(message, pattern)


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
    if output.md5.endswith(".dir"):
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
        # Pulling a file brings the listing, which the cache does not look at.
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
    """Snapshots often share one folder of DVC's."""
    with open(local, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
