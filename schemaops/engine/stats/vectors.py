"""Convert the items of list columns to floats."""

import pyarrow as pa

from schemaops.data.readers.cells import read_cells
from schemaops.schema.column import Column

_NUMBER = Column(type="number")


def numbers_in(items: pa.Array) -> pa.Array:
    """Convert list items to floats, parsing text. An item that is not a number becomes null."""
    if pa.types.is_string(items.type):
        return read_cells(items, _NUMBER).values
    if (
        pa.types.is_nested(items.type)
        or pa.types.is_binary(items.type)
        or pa.types.is_temporal(items.type)
    ):
        return pa.nulls(len(items), pa.float64())
    return items.cast(pa.float64(), safe=False)
