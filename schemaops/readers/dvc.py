"""Data that git does not hold: DVC's, and ignored files."""

import hashlib
import json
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


class _Output(NamedTuple):
    """What a .dvc file or dvc.lock says of a file or folder."""

    path: str
    md5: str
    # DVC 2 hashed text with its line ends changed, so only the size can be compared.
    exact: bool
    size: int | None


def require_pulled(inputs: Inputs, pattern: str, paths: list[str]) -> None:
    """Raise `NotPulledError` unless the files that git does not hold are here and up to date."""
    outside = [path for path in paths if not inputs.in_git(path)] or [pattern]
    for output in _outputs(inputs):
        if covers(pattern, output.path) or any(covers(output.path, path) for path in outside):
            _compare(inputs, output)
    if not paths and _is_ignored(inputs, pattern):
        message = "Git ignores this data, and it is not on this machine. Fetch or build it."
        raise NotPulledError(message, pattern)


def _is_ignored(inputs: Inputs, pattern: str) -> bool:
    example = re.sub(r"\*+|\?|\[[^]]*\]", "x", pattern) if is_glob(pattern) else pattern
    return inputs.tree.repo.ignores(example, f"{example}/")


def _outputs(inputs: Inputs) -> Iterator[_Output]:
    for path in [*inputs.ending_in(".dvc"), *inputs.ending_in("dvc.lock")]:
        # Another dataset's damaged file is no reason to stop.
        with suppress(SchemaopsError):
            root = Document(inputs.read(path), path).root
            stages = root.child("stages")
            for stage in [node for _, node in stages.entries.values()] if stages else [root]:
                yield from _outputs_of(stage, posixpath.dirname(path))


def _outputs_of(stage: Node, folder: str) -> Iterator[_Output]:
    outs = stage.child("outs")
    for out in outs.items if outs else []:
        path, md5, size = (_text(out, key) for key in ("path", "md5", "size"))
        if path and md5:
            yield _Output(
                posixpath.normpath(posixpath.join(folder, _text(stage, "wdir"), path)),
                md5,
                exact=_text(out, "hash") == "md5",
                size=int(size) if re.fullmatch("[0-9]{1,18}", size) else None,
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
    top = inputs.tree.local(output.path)
    found = {
        os.path.relpath(os.path.join(folder, name), top).replace(os.sep, "/")
        for folder, _, names in os.walk(top)
        for name in names
    }
    # .dvcignore may leave out the hidden files that are no part of the data.
    listed = {posixpath.relpath(path, output.path) for path in paths}
    return _has_files(inputs, output, found) or (
        listed != found and _has_files(inputs, output, listed)
    )


def _has_files(inputs: Inputs, output: _Output, names: set[str]) -> bool:
    files = {name: inputs.local(f"{output.path}/{name}") for name in sorted(names)}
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
