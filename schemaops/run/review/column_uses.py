"""Find code that still uses a column that a schema change removed."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import SOURCE_SUFFIXES
from schemaops.core.settings import Settings
from schemaops.findings import SchemaChange
from schemaops.git.trees import Tree

if TYPE_CHECKING:
    from schemaops.checks.code.column_uses import ColumnUse
    from schemaops.schema.dataset import Schema


def remaining_uses(
    item: SchemaChange, before: "Schema", tree: Tree, settings: Settings
) -> "list[ColumnUse]":
    """Return the uses of the column, if this change renames it, drops it or makes it metadata."""
    match item.keys:
        case ("columns", str(column)) if item.rule == "column-removed":
            is_gone = True
        case ("columns", str(column), "role") if item.new == "metadata":
            is_gone = False
        case _:
            return []
    from schemaops.checks.code.column_uses import column_uses, takes_the_rest

    # Other tables have an `id` or a `price` too, so a file must show that it is about this one.
    files = filter(None, (PurePosixPath(before.snapshot(s).path).name for s in before.snapshots))
    signs = [item.dataset or "", *files, *(name for name in before.columns if name != column)]
    is_related = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, signs))})(?!\w)".encode()).search
    labels = [name for name, known in before.columns.items() if known.role == "label"]
    was_feature = not is_gone and before.columns[column].role == "feature"
    uses, unnamed, dropped_in = [], [], []
    for path in sorted(tree.paths):
        if not path.endswith(SOURCE_SUFFIXES) or path in tree.repo.outside_checkout:
            continue
        # A file that cannot be read is reported when it is checked itself.
        with suppress(SchemaopsError):
            content = b"" if settings.excludes(path) else tree.read(path)
            is_named = column.encode().lower() in content.lower()
            if not ((is_named or was_feature) and is_related(content)):
                continue
            uses += (found := column_uses(path, content, column) if is_named else [])
            if any(one.use == "drops" for one in found):
                dropped_in.append(re.escape(PurePosixPath(path).stem))
            elif was_feature:
                unnamed += [(one, content) for one in takes_the_rest(path, content, labels)]
    # Training code may import the function or the list that drops the column.
    imports = re.compile(rf"(?m)^\W*(from|import) .*\b({'|'.join(dropped_in)})\b".encode()).search
    uses += [one for one, content in unnamed if not (dropped_in and imports(content))]
    # Code that drops a `metadata` column is correct, so it is not reported.
    return [found for found in uses if is_gone or found.use != "drops"]
