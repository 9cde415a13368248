"""Data that git holds only a pointer to: Git LFS, DVC, and ignored files."""

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from schemaops.cache import Inputs
from schemaops.errors import NotPulledError, SchemaopsError
from schemaops.repo.paths import covers, is_glob
from schemaops.text import quote
from schemaops.yamltext.nodes import Document, Node

LFS_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n")


def refuse_lfs_pointer(start: bytes, path: str) -> None:
    if _LFS_POINTER.match(start):
        raise NotPulledError("This is a Git LFS pointer, not the data. Run `git lfs pull`.", path)


def lfs_content(inputs: Inputs, path: str) -> str:
    """Return the local file that holds the data. The index and commits hold only LFS pointers."""
    local, start = inputs.local(path), b""
    with suppress(OSError), open(local, "rb") as file:
        start = file.read(LFS_POINTER_BYTES)
    found = _LFS_POINTER.match(start) and re.search(rb"^oid sha256:([0-9a-f]{64})", start, re.M)
    if found and inputs.tree.blob(path):
        oid = found[1].decode()
        repo = inputs.tree.repo
        common = os.fsdecode(repo.run("rev-parse", "--git-common-dir")).strip()
        stored = os.path.join(repo.root, common, "lfs", "objects", oid[:2], oid[2:4], oid)
        if os.path.isfile(stored):
            return stored
    refuse_lfs_pointer(start, path)
    return local


class _Output(NamedTuple):
    """What a .dvc file or dvc.lock says of a file or folder."""

    path: str
    md5: str
    # DVC 2 hashed text with its line ends changed, so only the size can be compared.
    exact: bool
    size: int | None


def dvc_check(inputs: Inputs, pattern: str, paths: list[str]) -> None:
    """Raise `NotPulledError` unless the files that git does not hold are here and up to date."""
    outside = [path for path in paths if not inputs.in_git(path)]
    if paths and not outside:
        return
    for output in _outputs(inputs):
        if covers(pattern, output.path) or any(
            covers(output.path, p) for p in outside or [pattern]
        ):
            _compare(inputs, output)
    if not paths and _is_ignored(inputs, pattern):
        message = "Git ignores this data, and it is not on this machine. Fetch or build it."
        raise NotPulledError(message, pattern)


def _is_ignored(inputs: Inputs, pattern: str) -> bool:
    example = re.sub(r"\*+|\?|\[[^]]*\]", "x", pattern) if is_glob(pattern) else pattern
    try:
        # It takes no pathspec magic, and fails if neither path is ignored.
        inputs.tree.repo.run(
            "--no-literal-pathspecs", "check-ignore", f"./{example}", f"./{example}/"
        )
    except SchemaopsError:
        return False
    return True


def _outputs(inputs: Inputs) -> Iterator[_Output]:
    for path in [*inputs.ending_in(".dvc"), *inputs.ending_in("dvc.lock")]:
        # Another dataset's damaged file is no reason to stop.
        with suppress(SchemaopsError):
            root = Document(inputs.read(path), path).root
            stages = root.child("stages")
            for stage in [node for _, node in stages.entries.values()] if stages else [root]:
                folder = posixpath.join(posixpath.dirname(path), _text(stage, "wdir"))
                for out in outs.items if (outs := stage.child("outs")) else []:
                    if not _text(out, "path") or not _text(out, "md5"):
                        continue
                    size = _text(out, "size")
                    yield _Output(
                        posixpath.normpath(posixpath.join(folder, _text(out, "path"))),
                        _text(out, "md5"),
                        _text(out, "hash") == "md5",
                        int(size) if re.fullmatch("[0-9]{1,18}", size) else None,
                    )


def _text(node: Node, key: str) -> str:
    child = node.child(key)
    return child.text if child and child.kind == "scalar" else ""


def _compare(inputs: Inputs, output: _Output) -> None:
    command = quote(f"dvc pull {shlex.quote(output.path)}", limit=1000)
    paths = inputs.expand(output.path)
    if not paths:
        raise NotPulledError(f"DVC holds this data. Run {command}.", output.path)
    if output.md5.endswith(".dir"):
        same = _same_folder(inputs, output, paths)
    else:
        local = inputs.local(paths[0])
        same = output.size in (None, os.path.getsize(local))
        same = same and (not output.exact or _md5(local) == output.md5)
    if not same:
        raise NotPulledError(
            f"This is not the version that DVC records. Run {command} or, if you changed it on "
            "purpose, `dvc commit`.",
            output.path,
        )


def _same_folder(inputs: Inputs, output: _Output, paths: list[str]) -> bool:
    import json

    top = inputs.tree.local(output.path)
    found = {
        os.path.relpath(os.path.join(folder, name), top).replace(os.sep, "/")
        for folder, _, names in os.walk(top)
        for name in names
    }
    # .dvcignore may leave out the hidden files that are no part of the data.
    listed = {posixpath.relpath(path, output.path) for path in paths}
    for names in [listed] if found == listed else [found, listed]:
        files = {name: inputs.local(f"{output.path}/{name}") for name in sorted(names)}
        if output.size in (None, sum(map(os.path.getsize, files.values()))):
            if not output.exact:
                return True
            entries = [{"md5": _md5(local), "relpath": name} for name, local in files.items()]
            digest = hashlib.md5(json.dumps(entries).encode(), usedforsecurity=False).hexdigest()
            if f"{digest}.dir" == output.md5:
                return True
    return False


def _md5(local: str) -> str:
    stat = os.stat(local)
    return _md5_as_of(local, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@cache
def _md5_as_of(local: str, *_: int) -> str:
    """Snapshots often share one folder of DVC's."""
    with open(local, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
