"""Look for NaN and infinity in whatever a function returns, importing none of its libraries."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MAX_DEPTH = 6


class NonFinite(NamedTuple):
    kind: str
    # The column, key or attribute of the result that holds it.
    part: str


def find_non_finite(
    result: Any, nulls: Mapping[str, int], part: str = "", depth: int = 0
) -> NonFinite | None:
    """Return the first NaN or infinity in `result`, searching nested values.

    pandas stores null as NaN, so a column may keep as many NaNs as its input had `nulls`.
    """
    library = type(result).__module__.partition(".")[0]
    if depth > _MAX_DEPTH or result is None or isinstance(result, str | bytes | int):
        return None
    if isinstance(result, float | complex | Decimal | np.generic):
        return _in_numbers(
            np.asarray(float(result) if isinstance(result, Decimal) else result), part
        )
    parts: Iterable[tuple[object, Any]]
    if library == "pandas" and getattr(result, "ndim", 0) == 1:
        if isinstance(result.dtype, np.dtype) and result.dtype.kind == "f":
            name = result.name if isinstance(result.name, str) else None
            # A bare Series keeps its name through arithmetic, so only a frame's column is spared.
            spared = nulls.get(name, 0) if name and name == part else 0
            return _in_numbers(result.to_numpy(), part, spared)
        parts = [("", result.dropna().to_numpy())]
    elif library == "polars" and hasattr(result, "to_arrow"):
        parts = [("", result.to_arrow())]
    elif isinstance(result, pa.Table | pa.RecordBatch):
        parts = zip(result.column_names, result.columns, strict=True)
    elif isinstance(result, pa.Array | pa.ChunkedArray):
        if pa.types.is_floating(result.type):
            return _in_numbers(np.asarray(pc.drop_null(result)), part)
        parts = [("", result.to_pylist())] if pa.types.is_nested(result.type) else []
    elif isinstance(result, pa.Scalar):
        parts = [("", result.as_py())]
    elif isinstance(result, np.ndarray):
        if result.dtype != object:
            return _in_numbers(result, part)
        parts = (("", item) for item in result.flat)
    elif library == "torch" and hasattr(result, "detach"):
        parts = [("", result.detach().cpu().double().numpy())]
    elif hasattr(result, "state_dict"):
        parts = result.state_dict().items()
    elif library == "scipy" and hasattr(result, "tocoo"):
        parts = [("", result.tocoo().data)]
    elif isinstance(result, Mapping) or (library == "pandas" and hasattr(result, "items")):
        parts = result.items()
    elif isinstance(result, list | tuple | set):
        parts = (("", item) for item in result)
    elif hasattr(result, "__array__") and not isinstance(result, type):
        parts = [("", np.asarray(result))]
    elif hasattr(result, "__dataclass_fields__"):
        parts = [(name, getattr(result, name, None)) for name in result.__dataclass_fields__]
    else:
        # A fitted linear model. Other attributes may hold NaN on purpose, as `missing_values` does.
        own = getattr(result, "__dict__", {})
        parts = [(name, own[name]) for name in ("coef_", "intercept_") if name in own]
    found = (find_non_finite(item, nulls, str(name) or part, depth + 1) for name, item in parts)
    return next(filter(None, found), None)


def _in_numbers(numbers: np.ndarray[Any, Any], part: str, spared: int = 0) -> NonFinite | None:
    if numbers.dtype.kind not in "fc":
        return None
    if np.isinf(numbers).any():
        return NonFinite("infinity", part)
    return NonFinite("NaN", part) if np.isnan(numbers).sum() > spared else None
