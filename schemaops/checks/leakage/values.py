"""Convert a column of any type to values that can be compared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.stats.arrays import Floats, comparable, to_floats


def as_scalars(values: pa.Array) -> pa.Array:
    """Convert a column to comparable scalars. A list or struct becomes True, or stays null."""
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        return pc.if_else(values.is_valid(), True, pa.scalar(None, pa.bool_()))
    return comparable(values)


def as_numbers(values: pa.Array) -> Floats:
    """Convert a column to floats, with NaN for null and infinity. It may share `values`' memory."""
    numbers = to_floats(as_scalars(values) if pa.types.is_nested(values.type) else values)
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers
