"""Convert a column of any type to values that can be compared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.stats.arrays import Floats, comparable, to_floats


def as_scalars(values: pa.Array) -> pa.Array:
    """A list or struct is reduced to whether it is null."""
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        return pc.if_else(values.is_valid(), True, pa.scalar(None, pa.bool_()))
    return comparable(values)


def as_numbers(values: pa.Array) -> Floats:
    """Null and infinity become NaN. The result may share the memory of `values`."""
    numbers = to_floats(as_scalars(values) if pa.types.is_nested(values.type) else values)
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers
