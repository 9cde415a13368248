"""Read an earlier version of a file under the names that its columns have today."""

from collections.abc import Collection, Iterator, Mapping

from schemaops.data.readers.block import Block
from schemaops.data.readers.reader import Part
from schemaops.schema.column import Column

# (former name, present name)
Renames = tuple[tuple[str, str], ...]


def with_former_names(declared: Mapping[str, Column], renames: Renames) -> Mapping[str, Column]:
    """Declare each renamed column under both names, since the file may have either."""
    return {**declared, **{old: declared[new] for old, new in renames if new in declared}}


def renamed_blocks(
    part: Part, renames: Renames, columns: Collection[str] | None
) -> Iterator[Block]:
    if columns is not None:
        columns = [*columns, *(old for old, new in renames if new in columns)]
    for block in part(columns):
        # The data may have been renamed a commit before its schema.
        present = {old: new for old, new in renames if new not in block.names}
        block.raw = {present.get(name, name): cells for name, cells in block.raw.items()}
        block.names = [present.get(name, name) for name in block.names]
        yield block
