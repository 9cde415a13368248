"""Interpret a folder of data: sidecar files, Hive partitions, and table formats such as Delta."""

import json
import posixpath
from collections.abc import Callable
from pathlib import PurePosixPath

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing
from schemaops.data.readers.reader import DataFile

Partition = tuple[tuple[str, str], ...]
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# A glob, relative to a table's folder, for files that only its format has.
_METADATA = {
    "a Delta table": "_delta_log/*",
    "an Iceberg table": "metadata/*.metadata.json*",
    "a Hudi table": ".hoodie/*",
}
# What `save_to_disk` writes beside the rows, among which `map` may have left its caches.
_HUGGING_FACE = ("dataset_dict.json", "dataset_info.json")
# Sidecar files, which share a folder with data.
_NOT_DATA = (".dvc", ".crc", ".md", ".rst", ".yaml", ".yml", ".py", ".ipynb", ".lock", ".sha256")
_NOT_DATA_NAMES = ("readme", "license", "licence", "dataset_infos.json")


def is_data_file(relative: str) -> bool:
    """Whether a file matched by a folder or glob is data, from its path below the folder."""
    *folders, name = relative.lower().split("/")
    hidden = any(part.startswith((".", "_")) and "=" not in part for part in [*folders, name])
    beside = name.endswith(_NOT_DATA) or name.removesuffix(".txt") in _NOT_DATA_NAMES
    return not hidden and not beside and name not in ("thumbs.db", "desktop.ini")


def partition_of(relative: str) -> Partition:
    """Parse the Hive partition folders (`key=value`) in a path."""
    if "=" not in relative:
        return ()
    from urllib.parse import unquote

    pairs = (folder.partition("=") for folder in relative.split("/")[:-1])
    return tuple((unquote(key), unquote(value)) for key, sign, value in pairs if key and sign)


def table_files(
    shown: str,
    folder: str,
    paths: list[str],
    expand: Callable[[str], list[str]],
    file_at: Callable[[str], DataFile],
) -> list[DataFile] | None:
    """Return the data files of a Delta table or Hugging Face dataset, or None for plain files."""
    prefix, present = posixpath.join(folder, ""), set(paths)
    listed: dict[str, Partition]
    if log := [p for p in expand(f"{prefix}_delta_log/*") if p.startswith(prefix)]:
        from schemaops.data.readers.delta import active_files

        log += expand(f"{prefix}_delta_log/_sidecars/*")
        listed = active_files({path.removeprefix(prefix): file_at(path) for path in log}, shown)
        listed = dict(sorted(listed.items()))
    elif {f"{prefix}state.json", f"{prefix}dataset_info.json"} <= present:
        listed = dict.fromkeys(_saved_shards(file_at(f"{prefix}state.json")), ())
    else:
        _refuse_part_of_table(shown, paths, expand)
        return None
    # This also keeps a table's metadata from naming a file elsewhere.
    if absent := sum(prefix + name not in present for name in listed):
        raise SchemaopsError(f"The folder lacks {counted(absent, 'file')} of this table.", shown)
    if not listed:
        raise SchemaopsError("This table has no files, so it has no rows.", shown)
    return [file_at(prefix + name)._replace(partition=own) for name, own in listed.items()]


def _saved_shards(state: DataFile) -> list[str]:
    with state.open() as file:
        try:
            return [str(shard["filename"]) for shard in json.loads(file.read())["_data_files"]]
        except (ValueError, KeyError, TypeError):
            raise SchemaopsError("This is damaged. Save the dataset again.", state.path) from None


def _refuse_part_of_table(shown: str, paths: list[str], expand: Callable[[str], list[str]]) -> None:
    if any(posixpath.basename(path) in _HUGGING_FACE for path in paths):
        splits = [posixpath.dirname(path) for path in paths if path.endswith("/state.json")]
        raise SchemaopsError(
            "Not all the files of a Hugging Face dataset are rows. Name the folder of one split"
            f"{f': {listing(splits)}' if splits else ''}.",
            shown,
        )
    leaves = {posixpath.dirname(path) for path in paths if path.endswith(".parquet")}
    folders = {folder for leaf in leaves for folder in PurePosixPath(leaf, "file").parents}
    # A partition is never a table's own folder.
    for folder in sorted(folder for folder in folders if "=" not in folder.name):
        for name, metadata in _METADATA.items():
            if expand(str(folder / metadata)):
                advice = "Name its folder" if "Delta" in name else "Export it as Parquet"
                message = f"This is {name}, whose files may hold rows that it has deleted."
                raise SchemaopsError(f"{message} {advice}.", shown)
