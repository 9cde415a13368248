"""Encode features as a numeric matrix, for the model that estimates concept drift."""

import numpy as np
import pyarrow as pa

from schemaops.engine.stats.arrays import Floats
from schemaops.engine.stats.ranks import Ranked

MAX_CATEGORIES = 16
MIN_CATEGORY_ROWS = 20


def feature_matrix(table: pa.Table) -> Floats:
    """One-hot encode common texts, and rank-encode numbers so that outliers do no harm."""
    columns: list[Floats] = []
    for ranked in map(Ranked, table.columns):
        codes, counts = ranked.codes, ranked.counts
        if pa.types.is_string(ranked.values.type):
            common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
            flagged = common[counts[common] >= MIN_CATEGORY_ROWS].tolist()
        else:
            columns.append(ranked.ranks())
            flagged = [ranked.distinct] if ranked.values.null_count else []
        columns += [(codes == code) * 1.0 for code in flagged]
    return np.column_stack(columns or [np.zeros(len(table))])
