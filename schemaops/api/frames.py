"""Data frames as Arrow tables. pandas and polars are imported only for their own frames."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.data.readers.arrow_types import UNTYPED, untyped_field


class Frame(Protocol):
    """An Arrow table, a pandas or polars frame, or anything else that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class _Mixed(NamedTuple):
    """Cells with no common type. Its numbers were numbers, so do not count as stored as text."""

    text: pa.Array


# A path may name a file, a folder or a glob.
Data = str | os.PathLike[str] | Frame
_NO_COMMON_TYPE = (pa.ArrowException, OverflowError, UnicodeError)


def to_arrow(data: Any) -> pa.Table:
    if isinstance(data, pa.Table):
        return data
    library = next((c.__module__ for c in type(data).__mro__ if c.__name__.endswith("Frame")), "")
    if library.startswith("pyspark"):
        # Its Arrow stream would bring every row to this machine.
        raise SchemaopsError("Check a Spark DataFrame with `schemaops.integrations.spark.check`.")
    # A Series exports Arrow too, so exclude it by its `to_frame` method.
    if not hasattr(type(data), "to_frame"):
        if library.startswith("pandas"):
            return _from_pandas(data)
        if library.startswith("polars"):
            return _from_polars(data)
        if hasattr(data, "__arrow_c_stream__"):
            return pa.table(data)
    kind = quote(type(data).__name__)
    raise SchemaopsError(f"Expected a path, an Arrow table or a data frame, not {kind}.")


def _from_polars(frame: Any) -> pa.Table:
    import polars

    if isinstance(frame, polars.LazyFrame):
        frame = frame.collect()
    kinds = dict(zip(frame.columns, frame.dtypes, strict=True))
    # Arrow has no 128-bit integers, and would get only the memory addresses of objects.
    foreign = [name for name, kind in kinds.items() if str(kind) in ("Int128", "UInt128", "Object")]
    native = frame.drop(foreign) if foreign else frame
    # The newest layout copies no text, but Arrow can do little with it inside lists and structs.
    is_flat = not any(kind.is_nested() for kind in kinds.values())
    table = native.to_arrow(compat_level=polars.CompatLevel.newest() if is_flat else None)
    if not foreign:
        return table
    return _table(
        (
            name,
            _objects(frame[name].to_list(), frame[name].is_null)
            if name in foreign
            else table[name],
        )
        for name in kinds
    )


def _from_pandas(frame: Any) -> pa.Table:
    # An index with a name is a column that was moved there; one without is just row numbers.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in named] + list(frame.items())
    return _table((str(name), _pandas_cells(series)) for name, series in columns)


def _pandas_cells(series: Any) -> pa.Array | _Mixed:
    import pandas

    kind = series.dtype
    if isinstance(kind, np.dtype) and kind in (np.int64, np.float64, np.float32):
        # `min` detects a NaN much faster than Arrow's own scan for missing values.
        numbers = series.values
        return pa.array(numbers, from_pandas=kind.kind == "f" and np.isnan(numbers.min(initial=0)))
    held = kind.categories.dtype if isinstance(kind, pandas.CategoricalDtype) else kind
    # Arrow would show periods and intervals as raw numbers, not `2024-01` and `(0, 5]`.
    if isinstance(held, pandas.PeriodDtype | pandas.IntervalDtype):
        return _as_text(series, series.isna())
    cells = series.array.to_dense() if isinstance(kind, pandas.SparseDtype) else series
    return _objects(cells, series.isna)


def _objects(cells: Any, missing: Callable[[], Any]) -> pa.Array | _Mixed:
    try:
        return pa.array(cells, from_pandas=True)
    except _NO_COMMON_TYPE:
        return _Mixed(_as_text(cells, missing()).cast(UNTYPED))


def _table(columns: Iterable[tuple[str, pa.Array | _Mixed]]) -> pa.Table:
    fields, arrays = [], []
    for name, cells in columns:
        fields.append(untyped_field(name) if isinstance(cells, _Mixed) else (name, cells.type))
        arrays.append(cells.text if isinstance(cells, _Mixed) else cells)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _as_text(cells: Any, missing: Any) -> pa.Array:
    """Convert mixed-type cells to strings, so that each is validated on its own."""
    texts = [str(cell).encode(errors="backslashreplace") for cell in cells]
    return pa.array(texts, pa.string(), mask=np.asarray(missing, np.bool_))
