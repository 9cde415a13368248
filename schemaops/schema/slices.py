"""The schema's `slices`: subsets of rows by a column's value, its range, or several columns."""

import math
from itertools import pairwise

from schemaops.core.text import quote

# `age: [18, 65]` cuts a number into below 18, 18 up to 65, and 65 or more.
Ranges = dict[str, list[float]]
SliceSpec = str | Ranges | list[str | Ranges]


def cuts_by_column(spec: SliceSpec) -> Ranges:
    """Map each column that defines the slice to its bin edges, or to [] if it is not binned."""
    cuts: Ranges = {}
    for part in spec if isinstance(spec, list) else [spec]:
        cuts |= {part: []} if isinstance(part, str) else part
    return cuts


def slice_error(spec: SliceSpec, numeric: list[str]) -> str | None:
    """Return why the slice is invalid, or None. `numeric` names the numeric columns."""
    crossed = cuts_by_column(spec)
    for name, cuts in crossed.items():
        if cuts and name not in numeric:
            return f"{quote(name)} is not a number, so it cannot be cut into ranges."
        if not all(map(math.isfinite, cuts)) or any(a >= b for a, b in pairwise(cuts)):
            return f"The cut points of {quote(name)} must be finite and ascend."
    return None if crossed else "A slice needs at least one column."
