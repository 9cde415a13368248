"""Work out which optional extras the hook and the Action must install for a repository."""

import re
from collections.abc import Iterator
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import TFRECORD_NAME
from schemaops.core.paths import SCHEMA_SUFFIX, beside
from schemaops.git.trees import Tree
from schemaops.schema.load import load_schema

# File name patterns by extra. Contents cannot be used: LFS or DVC data may not be fetched yet.
_NAMES = {
    "delta": r"/_delta_log/",
    "duckdb": r"\.(duckdb|ddb)$",
    "excel": r"\.(xls[xmb]?|ods)$",
    "tfrecord": TFRECORD_NAME,
}


def needed_extras(tree: Tree) -> list[str]:
    found: set[str] = set()
    for path in tree.ending_in(SCHEMA_SUFFIX):
        # The checks report a broken schema.
        with suppress(SchemaopsError):
            schema = load_schema(tree, path).schema
            found |= {"model"} if schema.model else set()
            labels = schema.model.late_labels if schema.model else None
            for spec in filter(None, [*map(schema.snapshot, schema.snapshots), labels]):
                with suppress(SchemaopsError):
                    found.update(_extras_for(tree, beside(path, spec.path)))
    return sorted(found)


def _extras_for(tree: Tree, pattern: str) -> Iterator[str]:
    for path in (pattern, *tree.expand(pattern), *tree.expand(f"{pattern}/_delta_log/*")):
        yield from (extra for extra, name in _NAMES.items() if re.search(name, path.lower()))
        # SQLite shares this suffix, and needs no extra.
        if path.endswith(".db") and not _is_sqlite(tree, path):
            yield "duckdb"


def _is_sqlite(tree: Tree, path: str) -> bool:
    with suppress(SchemaopsError, OSError), open(tree.local(path), "rb") as file:
        return file.read(6) == b"SQLite"
    return False
