"""Bin a column's values in two snapshots, for the histograms in reports."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from schemaops.checks.slices import range_labels, round_cuts
from schemaops.core.privacy import Disclosure
from schemaops.core.text import spell
from schemaops.engine.stats.arrays import to_floats
from schemaops.engine.stats.contrast import Contrast, Counts
from schemaops.findings import Distribution

_MAX_BINS = 7
_MIN_BIN = 0.04
_MAX_LABEL = 40
# Values are ranked for display by their change in frequency, plus this times their frequency.
_SHARE_WEIGHT = 0.1

# A label, with the rows before and after.
_Bins = list[tuple[str, int, int]]


def draw(
    dataset: str,
    snapshot: str,
    baseline: str,
    name: str,
    contrast: Contrast,
    disclosure: Disclosure,
) -> Iterator[Distribution]:
    """Yield the column's before-and-after histogram, if enough of it is safe to display."""
    before, after = contrast.before, contrast.after
    if disclosure.sensitive:
        return
    is_time = pa.types.is_temporal(before.frequent.values.type)
    if not is_time and contrast.bins and len(contrast.bins.values) > _MAX_BINS:
        bins = _ranges(contrast.bins, disclosure)
    else:
        bins = _values(contrast, disclosure)
    rest = before.filled - sum(b[1] for b in bins), after.filled - sum(b[2] for b in bins)
    bins += [("(other)" if bins else "(not null)", *rest), ("(null)", before.nulls, after.nulls)]
    bins = [bin_ for bin_ in bins if any(bin_[1:])]
    if len(bins) > 1:
        yield Distribution(
            dataset=dataset,
            snapshot=snapshot,
            baseline=baseline,
            column=name,
            bins=[label for label, *_ in bins],
            before=[round(rows / before.rows, 4) for _, rows, _ in bins],
            after=[round(rows / after.rows, 4) for *_, rows in bins],
        )


def _values(contrast: Contrast, disclosure: Disclosure) -> _Bins:
    """Return one bin for each of the most changed and most common values."""
    counts = contrast.counts
    old = counts.before / max(contrast.before.filled, 1)
    new = counts.after / max(contrast.after.filled, 1)
    notable = np.argsort(-(np.abs(new - old) + _SHARE_WEIGHT * (old + new)), kind="stable")[
        :_MAX_BINS
    ]
    bins = [
        (counts.values[at].as_py(), int(counts.before[at]), int(counts.after[at]))
        for at in sorted(notable)
    ]
    return [
        (spell(value)[:_MAX_LABEL], before, after)
        for value, before, after in bins
        if disclosure.allows(value, max(before, after))
    ]


def _ranges(bins: Counts, disclosure: Disclosure) -> _Bins:
    """Bin numbers at rounded quantiles, and at the point where the distributions differ most."""
    values = to_floats(bins.values)
    old, new = (side.cumsum() / side.sum() for side in (bins.before, bins.after))
    at = ((old + new) / 2).searchsorted(np.arange(1, _MAX_BINS - 1) / (_MAX_BINS - 1))
    widest = np.abs(new - old).argmax()
    # Drop the cut points next to that one, which would make tiny bins.
    apart = np.maximum(np.abs(old[at] - old[widest]), np.abs(new[at] - new[widest]))
    at = np.append(at[apart >= _MIN_BIN], widest)
    cuts = round_cuts(values[np.minimum(at + 1, len(values) - 1)])
    if not all(disclosure.allows(float(cut), 1) for cut in cuts):
        return []
    edges = [0, *values.searchsorted(cuts), len(values)]
    return [
        (label, int(bins.before[start:end].sum()), int(bins.after[start:end].sum()))
        for label, (start, end) in zip(range_labels(cuts), pairwise(edges), strict=True)
    ]
