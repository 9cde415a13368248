"""Interpret a folder of data: sidecar files, Hive partitions, and table formats such as Delta."""

import posixpath
from collections.abc import Callable
from pathlib import PurePosixPath

from schemaops.core.errors import SchemaopsError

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


def partition_of(relative: str) -> tuple[tuple[str, str], ...]:
    """Read Hive's `key=value` folders."""
    if "=" not in relative:
        return ()
    from urllib.parse import unquote

    pairs = (folder.partition("=") for folder in relative.split("/")[:-1])
    return tuple((unquote(key), unquote(value)) for key, sign, value in pairs if key and sign)


def refuse_table_format(shown: str, paths: list[str], expand: Callable[[str], list[str]]) -> None:
    """Every folder and glob passes through here before the `paths` it matches are read."""
    if any(posixpath.basename(path) in _HUGGING_FACE for path in paths):
        raise SchemaopsError(
            "This is a Hugging Face dataset, whose files are not all rows. Name one split's "
            "`data-*.arrow` files, or export it with `to_parquet`.",
            shown,
        )
    leaves = {posixpath.dirname(path) for path in paths if path.endswith(".parquet")}
    folders = {folder for leaf in leaves for folder in PurePosixPath(leaf, "file").parents}
    # A partition is never a table's own folder.
    for folder in sorted(folder for folder in folders if "=" not in folder.name):
        for name, metadata in _METADATA.items():
            if expand(str(folder / metadata)):
                raise SchemaopsError(
                    f"This is {name}, whose files may hold rows that it has deleted. Export it "
                    "as Parquet.",
                    shown,
                )
