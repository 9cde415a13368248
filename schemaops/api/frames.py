"""Data frames as Arrow tables. Neither pandas nor polars is imported here."""

import os
from typing import Any, Protocol

import pyarrow as pa

from schemaops.errors import SchemaopsError
from schemaops.text import quote


class Frame(Protocol):
    """An Arrow table, a pandas or polars frame, or anything else that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


# A path may name a file, a folder or a glob.
Data = str | os.PathLike[str] | Frame


def to_arrow(data: Any) -> pa.Table:
    library = next((c.__module__ for c in type(data).__mro__ if c.__name__.endswith("Frame")), "")
    if library.startswith("pyspark"):
        # Its Arrow stream would bring every row to this machine.
        raise SchemaopsError("Check a Spark DataFrame with `schemaops.integrations.spark.check`.")
    # A Series exports Arrow too.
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
    columns = frame.lazy().collect().get_columns()
    return pa.table(list(map(_polars_cells, columns)), [column.name for column in columns])


def _polars_cells(series: Any) -> pa.Array:
    # Arrow has no such integers, and would be given the addresses of the objects.
    if str(series.dtype) in ("Int128", "UInt128", "Object"):
        return _array(series.to_list(), series.is_null().to_list())
    return series.to_arrow()


def _from_pandas(frame: Any) -> pa.Table:
    # An index with a name is a column that was moved there; one without is just row numbers.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in named] + list(frame.items())
    return pa.table([_pandas_cells(c) for _, c in columns], [str(name) for name, _ in columns])


def _pandas_cells(series: Any) -> pa.Array:
    if hasattr(series.array, "to_dense"):
        return _array(series.array.to_dense(), series.isna())
    held = getattr(series.dtype, "categories", series).dtype
    # Arrow would show their inner numbers, where a file has `2024-01` and `(0, 5]`.
    if held.name.startswith(("period", "interval")):
        return _as_text(series, series.isna())
    return _array(series, series.isna())


def _array(cells: Any, missing: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        # Mixed types: as text, each cell is judged on its own.
        return _as_text(cells, missing)


def _as_text(cells: Any, missing: Any) -> pa.Array:
    texts = [str(cell).encode(errors="backslashreplace") for cell in cells]
    return pa.array(texts, pa.string(), mask=pa.array(missing, pa.bool_()))
