"""Merge profiles: each column is restored to a summary, and their sum is exported again."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, quote
from schemaops.engine.profile.export import Oddities, export
from schemaops.engine.profile.model import WHOLE, ColumnProfile, Profile
from schemaops.engine.profile.restore import restore
from schemaops.engine.profile.shape import StoredType, converts
from schemaops.engine.stats.summary import Histogram, Summary
from schemaops.schema.column import ORDERED


def merge_profiles(profiles: Iterable[Profile]) -> Profile:
    """Merge profiles into one. A column that a profile lacks counts as missing in its rows."""
    # Floats are added in an order that does not depend on the files' names.
    ordered = sorted(profiles, key=Profile.encode)
    names = dict.fromkeys(name for profile in ordered for name in profile.columns)
    columns = {name: _merged_column(name, ordered) for name in names}
    faults = {
        label: sum(profile.faults[label] for profile in ordered)
        for label in ordered[0].faults
        if all(label in profile.faults for profile in ordered)
        if len(ordered) == 1 or not label.startswith(WHOLE)
    }
    return Profile(rows=sum(profile.rows for profile in ordered), columns=columns, faults=faults)


def _merged_column(name: str, profiles: list[Profile]) -> ColumnProfile:
    shape, parts = _merged_shape(name, profiles), [profile.stored(name) for profile in profiles]
    summaries = [restore(profile.stored(name), profile.rows, shape.type) for profile in profiles]
    if shape.type in ORDERED:
        # A part with too few cells to describe does not undo what is known of the others.
        nothing = Histogram.of(np.zeros(0))
        summaries = [s._replace(histogram=s.histogram or nothing) for s in summaries]
    oddities = reduce(Oddities.merge, (Oddities(part.wrong_type, part.infinite) for part in parts))
    merged = export(shape, reduce(Summary.merge, summaries), oddities)
    merged.missing_values = sorted({text for part in parts for text in part.missing_values})
    if merged.values and merged.values_error:
        merged.listed_exactly = all(_counts_exactly(part, merged) for part in parts)
    return merged


def _merged_shape(name: str, profiles: list[Profile]) -> StoredType:
    parts = [profile.stored(name) for profile in profiles]
    # Where a column is all missing, its type was only a guess.
    filled: list[StoredType] = [p.stored(name) for p in profiles if p.stored(name).missing < p.rows]
    shape = reduce(StoredType.widened, filled) if filled else parts[0]
    if not all(converts(part.type, shape.type) for part in filled):
        raise SchemaopsError(
            f"The profiles read {quote(name)} as {listing(sorted({s.type for s in filled}))}. "
            "Make them again with one `--schema`."
        )
    return reduce(StoredType.marked_like, (part.column() for part in parts), shape)


def _counts_exactly(part: ColumnProfile, merged: ColumnProfile) -> bool:
    """Whether a profile has exact counts for every value that the merged profile lists."""
    lists_all = dict(merged.values).keys() <= dict(part.values).keys()
    return not part.values_error or (part.listed_exactly and lists_all)
