"""List the Parquet files that make up the latest version of a Delta table."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import import_extra
from schemaops.core.text import listing, spell
from schemaops.data.readers.folders import HIVE_NULL, Partition
from schemaops.data.readers.reader import DataFile

# With any other feature, such as deletion vectors, the files' rows are not the table's.
_PLAIN_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening"}


def active_files(log: Mapping[str, DataFile], shown: str) -> dict[str, Partition]:
    """Map each active file's path to its partition values, with null for the other columns."""
    deltalake = import_extra("deltalake", "delta", shown)
    # The library sees a copy of the log alone: git's versions of files lie in no one folder.
    with TemporaryDirectory(prefix="schemaops-") as folder:
        for name, file in log.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            with file.open() as source, Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        try:
            table = deltalake.DeltaTable(folder)
            features = set(table.protocol().reader_features or ()) - _PLAIN_FEATURES
            if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
                features.add("columnMapping")
            names = [field.name for field in table.schema().fields]
            added = pa.table(table.get_add_actions(flatten=True))
        except (deltalake.exceptions.DeltaError, OSError, ValueError):
            raise SchemaopsError(
                "This Delta table's log is damaged or incomplete.", shown
            ) from None
    if features:
        message = f"This Delta table uses {listing(sorted(features))}, which cannot be read here."
        raise SchemaopsError(f"{message} Export it as Parquet.", shown)
    # A column that was added later is null in the earlier files.
    return {
        unquote(row["path"]): tuple(
            (name, HIVE_NULL if (value := row.get(f"partition.{name}")) is None else spell(value))
            for name in names
        )
        for row in added.to_pylist()
    }
