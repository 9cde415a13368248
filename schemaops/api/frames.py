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
    if library.startswith("pandas"):
        return _from_pandas(data)
    if library.startswith("polars"):
        return data.lazy().collect().to_arrow()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    kind = quote(type(data).__name__)
    raise SchemaopsError(f"Expected a path, an Arrow table or a data frame, not {kind}.")


def _from_pandas(frame: Any) -> pa.Table:
    # An index with a name is a column that was moved there; one without is just row numbers.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in named] + list(frame.items())
    return pa.table([_cells(cells) for _, cells in columns], [str(name) for name, _ in columns])


def _cells(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Mixed types: as text, each cell is judged on its own.
        return pa.array(list(map(str, series)), pa.string(), mask=pa.array(series.isna()))
