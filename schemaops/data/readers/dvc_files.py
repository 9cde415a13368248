"""Read what DVC records: .dvc files, dvc.lock with its dvc.yaml, and the listings of folders."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import ancestors
from schemaops.git.cache import Inputs


class Output(NamedTuple):
    """A file or folder that DVC tracks, as recorded in a .dvc file or dvc.lock."""

    path: str
    md5: str
    # Whether the MD5 can be compared. DVC 2 normalised line endings before hashing.
    exact: bool
    size: int | None

    @property
    def is_folder(self) -> bool:
        return self.md5.endswith(".dir")


def outputs(inputs: Inputs) -> Iterator[Output]:
    for path in inputs.ending_in(".dvc"):
        record = _load(inputs, path)
        yield from _outputs_of(record, posixpath.dirname(path), _get(record, "wdir"))
    for path in inputs.ending_in("dvc.lock"):
        folder, stages = posixpath.dirname(path), _get(_load(inputs, path), "stages")
        pipeline = _load(inputs, posixpath.join(folder, "dvc.yaml"))
        for name, stage in stages.items() if isinstance(stages, dict) else []:
            yield from _outputs_of(stage, folder, _working_folder(inputs, folder, pipeline, name))


def _outputs_of(stage: Any, folder: str, working_folder: str | None) -> Iterator[Output]:
    for out in _get(stage, "outs") or []:
        path, md5, size = (str(_get(out, key) or "") for key in ("path", "md5", "size"))
        if path and md5:
            yield Output(
                posixpath.normpath(posixpath.join(folder, str(working_folder or ""), path)),
                md5,
                exact=_get(out, "hash") == "md5",
                size=int(size) if re.fullmatch("[0-9]{1,18}", size) else None,
            )


def _working_folder(inputs: Inputs, folder: str, pipeline: Any, name: str) -> str:
    """Return a stage's `wdir`, which dvc.lock leaves out, with its variables filled in."""
    group, _, key = name.partition("@")
    stage = _get(pipeline, "stages", group)

    def value(variable: str) -> Any:
        keys = re.findall(r"[^.\[\]\s${}]+", variable)
        for source in [*(_get(pipeline, "vars") or []), "params.yaml"]:
            if isinstance(source, str):
                source = _load(inputs, posixpath.join(folder, source.partition(":")[0]))
            if (found := _get(source, *keys)) is not None:
                return found
        return None

    def fill(match: re.Match[str]) -> str:
        first, *keys = match[1].strip().split(".")
        if first not in ("item", "key"):
            return str(value(match[1]))
        if matrix := _get(stage, "matrix"):
            return str(_get(_matrix_item(matrix, key, value), *keys)) if keys else key
        items = _get(stage, "foreach")
        items = value(items) if isinstance(items, str) else items
        # The stages of a list of plain values are named by value, and not by position.
        is_plain = first == "key" or (isinstance(items, list) and not keys)
        return key if is_plain else str(_get(items, key, *keys))

    written = _get(stage, "wdir") or _get(stage, "do", "wdir") or ""
    return re.sub(r"\$\{([^}]*)\}", fill, str(written))


def _matrix_item(matrix: dict[str, Any], key: str, value: Callable[[str], Any]) -> Any:
    """Return the variables of the `matrix` stage whose name ends in `key`, or None."""
    axes = []
    for name, items in matrix.items():
        numbered = enumerate((value(items) if isinstance(items, str) else items) or [])
        axes.append([(x if isinstance(x, str) else f"{name}{n}", x) for n, x in numbered])
    for chosen in product(*axes):
        if "-".join(label for label, _ in chosen) == key:
            return dict(zip(matrix, (item for _, item in chosen), strict=True))
    return None


def project_root(inputs: Inputs, path: str) -> str:
    """Return the folder that DVC was set up in, which `dvc init --subdir` puts below git's root."""
    folders = reversed(ancestors(path))
    return next((f for f in folders if inputs.is_file(posixpath.join(f, ".dvc/config"))), "")


def cache_folder(inputs: Inputs, output: Output) -> str:
    """Return where DVC keeps the output's files on this machine."""
    from configparser import ConfigParser, Error

    home = os.path.join(inputs.tree.repo.root, project_root(inputs, output.path), ".dvc")
    config = ConfigParser(interpolation=None, strict=False)
    with suppress(ValueError, Error):
        config.read([f"{home}/config", f"{home}/config.local"])
    store = os.path.expanduser(config.get("cache", "dir", fallback="cache").strip("\"'"))
    return os.path.join(home, store, *(["files", "md5"] if output.exact else []))


def in_cache(folder: str, md5: str) -> str | None:
    path = os.path.join(folder, md5[:2], md5[2:])
    return path if re.fullmatch(r"[0-9a-f]{32}(\.dir)?", md5) and os.path.isfile(path) else None


def folder_listing(inputs: Inputs, output: Output) -> dict[str, str] | None:
    """Return the MD5 of each file of a folder by its path, if DVC's cache has the listing."""
    if name := in_cache(cache_folder(inputs, output), output.md5):
        with suppress(OSError, ValueError, LookupError, TypeError), open(name, "rb") as file:
            return {f"{output.path}/{i['relpath']}": str(i["md5"]) for i in json.load(file)}
    return None


def _load(inputs: Inputs, path: str) -> Any:
    import yaml

    # Another dataset's damaged file is no reason to stop.
    with suppress(SchemaopsError, yaml.YAMLError, RecursionError):
        # This loader leaves every value as text, and a hash can look like a number.
        return yaml.load(inputs.read(path), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    return None


def _get(value: Any, *keys: str) -> Any:
    """Look into nested mappings and lists. Return None where there is no such key."""
    for key in keys:
        if isinstance(value, list):
            value = {str(number): item for number, item in enumerate(value)}
        if not isinstance(value, dict):
            return None
        # `<<` merges another mapping in.
        value = value[key] if key in value else _get(value.get("<<"), key)
    return value
