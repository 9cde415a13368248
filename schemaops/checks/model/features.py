"""Turn rows of features into a matrix of numbers for the internal model."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.stats.arrays import Floats, to_floats

MOST_CATEGORIES = 16
LEAST_CATEGORY_ROWS = 20


def standardised(values: Floats) -> Floats:
    """Outliers are drawn in, and what is missing stands at the centre."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values))
    low, high = np.quantile(known, [0.001, 0.999], method="nearest")
    # Scaled first, so that the squares of huge values stay finite.
    scale = max(abs(low), abs(high)) or 1
    known = known.clip(low, high) / scale
    scores: Floats = (values.clip(low, high) / scale - known.mean()) / (known.std() or 1)
    return np.nan_to_num(scores)


def matrix(table: pa.Table) -> Floats:
    columns: list[Floats] = []
    for column in table.columns:
        values = column.combine_chunks()
        if pa.types.is_string(values.type):
            encoded = values.dictionary_encode("encode")
            codes = encoded.indices.to_numpy()
            counts = np.bincount(codes)
            common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            columns += [(codes == c) * 1.0 for c in common if counts[c] >= LEAST_CATEGORY_ROWS]
            if len(counts) > MOST_CATEGORIES and counts.max() >= LEAST_CATEGORY_ROWS:
                # Lets trees reach the rarer categories too.
                columns.append(standardised(np.log(counts)[codes]))
        else:
            columns.append(standardised(to_floats(values)))
            if values.null_count:
                columns.append(to_floats(pc.is_null(values)))
    return np.column_stack(columns or [np.zeros(len(table))])
