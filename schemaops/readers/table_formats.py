"""Recognise folders that are a table format, whose metadata says which files hold the rows."""

import posixpath
import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from typing import NamedTuple

from schemaops.errors import SchemaopsError

_EXPORT = "Export the table as Parquet, and name that."


class TableFormat(NamedTuple):
    name: str
    # A glob, relative to the table's folder, for a file that only this format has.
    marker: str
    advice: str = _EXPORT
    # Whether a glob inside the folder may also match rows that the table has deleted.
    keeps_old_files: bool = True


_NAME_SHARDS = "Name one split's `data-*.arrow` files, or export it with `to_parquet`."
TABLE_FORMATS = (
    TableFormat("a Delta table", "_delta_log/*"),
    TableFormat("an Iceberg table", "metadata/*.metadata.json*"),
    TableFormat("a Hudi table", ".hoodie/*"),
    TableFormat("a Lance dataset", "_versions/*.manifest"),
    TableFormat("a Hugging Face dataset", "dataset_dict.json", _NAME_SHARDS, False),
    TableFormat("a Hugging Face dataset", "dataset_info.json", _NAME_SHARDS, False),
)


def refuse_table_format(
    shown: str, paths: list[str], parents: Iterable[str], expand: Callable[[str], list[str]]
) -> None:
    """Every folder and glob passes through here before its files are read as one table.

    `paths` are all that it matches. `parents` are globs for the folders that it lies in.
    """
    parents = list(parents)
    for table in TABLE_FORMATS:
        is_marker = re.compile(f"(?:^|/){translate(table.marker)}").search
        enclosing = (expand(posixpath.join(parent, table.marker)) for parent in parents)
        if any(map(is_marker, paths)) or (table.keeps_old_files and any(enclosing)):
            message = f"These files belong to {table.name}, and are not all rows of it."
            raise SchemaopsError(f"{message} {table.advice}", shown)
