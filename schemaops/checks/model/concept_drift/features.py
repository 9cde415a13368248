"""Encode features as a numeric matrix, for the model that estimates concept drift."""

import numpy as np
import pyarrow as pa

from schemaops.engine.stats.arrays import Floats, to_floats
from schemaops.engine.stats.ranks import Ranked

MAX_CATEGORIES = 16
MIN_CATEGORY_ROWS = 20
# The share of values at each end that counts as outliers.
TAIL = 0.001


def standardised(values: Floats) -> Floats:
    """Winsorise the values and convert them to z-scores, imputing missing ones with the mean."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values))
    low, high = np.quantile(known, [TAIL, 1 - TAIL], method="nearest")
    # Scaled first, so that the squares of huge values stay finite.
    scale = max(abs(low), abs(high)) or 1
    known = known.clip(low, high) / scale
    scores: Floats = (values.clip(low, high) / scale - known.mean()) / (known.std() or 1)
    return np.nan_to_num(scores)


def feature_matrix(table: pa.Table) -> Floats:
    columns: list[Floats] = []
    for column in table.columns:
        values = column.combine_chunks()
        columns += _of_text(values) if pa.types.is_string(values.type) else _of_numbers(values)
    return np.column_stack(columns or [np.zeros(len(table))])


def _of_numbers(values: pa.Array) -> list[Floats]:
    scaled = standardised(to_floats(values))
    return [scaled, to_floats(values.is_null())] if values.null_count else [scaled]


def _of_text(values: pa.Array) -> list[Floats]:
    """One-hot encode the common values."""
    ranked = Ranked(values)
    codes, counts = ranked.codes, ranked.counts
    common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    columns = [(codes == code) * 1.0 for code in common if counts[code] >= MIN_CATEGORY_ROWS]
    if columns and ranked.distinct > MAX_CATEGORIES:
        # A value's frequency lets trees reach the rarer ones too.
        columns.append(standardised(np.log(counts[codes])))
    return columns
