"""Recognise the columns whose values are paths of files in the repository."""

import posixpath
from contextlib import suppress
from itertools import chain

from schemaops.checks.files import file_path
from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import ancestors, is_forbidden
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.git.trees import Tree
from schemaops.schema.dataset import Schema
from schemaops.tools.infer.schema import FirstValues

_EXAMPLES, _MAX_PATH_LENGTH, _MAX_FOLDERS = 20, 255, 100


async def file_folders(schema: Schema, table: Table, tree: Tree, data_path: str) -> dict[str, str]:
    """Map each column of file paths to its base folder, relative to the repository root."""
    names = [name for name, c in schema.columns.items() if (c.items or c).type == "string"]
    examples = await gather(*(table.measure(FirstValues(name)) for name in names))
    folders = (_folder_of(cells[:_EXAMPLES], tree, data_path) for cells in examples)
    return {name: folder for name, folder in zip(names, folders, strict=True) if folder}


def _folder_of(cells: list[object], tree: Tree, data_path: str) -> str | None:
    """Return the folder that the cells' paths are relative to, searching near the data file."""
    if not cells or not all(map(_looks_like_path, cells)):
        return None
    above = ancestors(data_path)[::-1]
    with suppress(SchemaopsError, OSError):
        for folder in chain(above, sorted(tree.children(above[0]))[:_MAX_FOLDERS]):
            paths = (file_path(folder, str(cell)) for cell in cells)
            if sum(not is_forbidden(p) and tree.is_file(p) for p in paths) > len(cells) / 2:
                return folder or "."
    return None


def _looks_like_path(cell: object) -> bool:
    is_name = isinstance(cell, str) and len(cell) <= _MAX_PATH_LENGTH and cell.isprintable()
    return is_name and bool(posixpath.splitext(str(cell))[1])
