"""Feature skew: the same row has other values in serving than in training."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.pair import Pair, raised_limit
from schemaops.checks.skew.wording import number
from schemaops.engine.table import Join
from schemaops.errors import UnanswerableError
from schemaops.findings import MOST_EXAMPLES
from schemaops.stats.arrays import Floats, Mask, comparable, to_floats, to_mask
from schemaops.text import counted, listing, percent, quote

MOST_PAIRS = 100_000
_MOST_CELLS = 3_000_000
# A few roundings to float32, whose own step is 1.2e-7.
_RELATIVE_TOLERANCE = 1e-6
# Of the column's typical size: what is left when float32 numbers cancel.
_ABSOLUTE_TOLERANCE = 1e-7
# The share of the differing rows that a pattern must fit.
_FITS = 0.9


class _Differing(NamedTuple):
    name: str
    mask: Mask
    before: pa.Array
    after: pa.Array


async def join(pair: Pair) -> Join | None:
    """Only serving shares rows with the baseline; in a test snapshot that is leakage."""
    schema = pair.dataset.schema
    key = schema.with_role("id")
    features = [name for name in schema.with_role("feature") if not pair.limits(name).ignore]
    if not key or not features or pair.after.kind != "serving":
        return None
    most = min(MOST_PAIRS, max(1000, _MOST_CELLS // len(features)))
    try:
        joined = await pair.after.table.join(key, pair.before.table, features, most)
    except UnanswerableError as error:
        pair.dataset.skipped(f"Feature skew was not checked: {error}.", pair.after.name)
        return None
    present = await pair.shared_columns()
    if not present.issuperset(key):
        pair.dataset.skipped(
            f"Feature skew was not checked: it needs {listing(key)}.", pair.after.name
        )
        return None
    shared = [name for name in features if name in present]
    return joined._replace(ours=joined.ours._replace(table=joined.ours.table.select(shared)))


def check_features(pair: Pair, joined: Join) -> None:
    dataset, key = pair.dataset, pair.dataset.schema.with_role("id")
    dataset.measured("joined-rows", joined.pairs, pair.after, key)
    _note_unjoined(pair, joined, key)
    names, compared = joined.ours.table.column_names, len(joined.ours.places)
    if not joined.pairs or not names:
        return
    skewed, differs = [], np.zeros(compared, np.bool_)
    for name in names:
        before, after = (
            s.table.column(name).combine_chunks() for s in (joined.theirs, joined.ours)
        )
        mask = differences(before, after)
        dataset.measured("mismatch", mask.mean(), pair.after, [name])
        differs |= mask
        if mask.mean() > (pair.limits(name).max_mismatch or 0):
            skewed.append(_Differing(name, mask, before, after))
    dataset.measured("mismatch", differs.mean(), pair.after)
    dataset.measured("skewed-features", len(skewed), pair.after)
    if len(names) >= 3 and sum(s.mask.mean() > 0.2 for s in skewed) >= 0.75 * len(names):
        message = (
            f"Rows with the same {listing(key)} here and in {pair.baseline} differ in "
            f"{len(skewed):,} of {len(names):,} features, so they are probably not the same rows."
        )
        hint = "If each file numbers its own rows, give the column `role: metadata`."
        pair.report(
            "feature-skew", "warning", message, key, size=round(differs.mean(), 6), hint=hint
        )
        return
    for column in sorted(skewed, key=lambda column: -column.mask.sum()):
        _report(pair, joined, column)


def _note_unjoined(pair: Pair, joined: Join, key: list[str]) -> None:
    for name, counts in (
        ("unmatched-rows", joined.unmatched),
        ("repeated-key-rows", joined.repeated),
    ):
        for side, count in zip((pair.after, pair.before), counts, strict=True):
            pair.dataset.measured(name, count, pair.after, key, culprit=side.name)
    if any(joined.unmatched + joined.repeated):
        clauses = [
            f"{counted(counts[0], 'row')} here and {counts[1]:,} there {words}"
            for counts, words in (
                (joined.unmatched, "had no partner"),
                (joined.repeated, "had a key that repeats"),
            )
            if any(counts)
        ]
        message = (
            f"{counted(joined.pairs, 'row')} joined {pair.baseline} on {listing(key)}; "
            f"{', and '.join(clauses)}, so their features were not compared."
        )
        count = joined.unmatched[0] + joined.repeated[0]
        pair.report("unjoined-rows", "note", message, key, count=count)


def _report(pair: Pair, joined: Join, column: _Differing) -> None:
    name, mask, compared = column.name, column.mask, len(column.mask)
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(joined.ours.places[rows])]
    before, after, disclosure = (
        column.before.take(rows),
        column.after.take(rows),
        pair.disclosure(name),
    )
    of = (
        counted(compared, "joined row")
        if compared == joined.pairs
        else f"{compared:,} sampled of {joined.pairs:,} joined rows"
    )
    message = f"{quote(name)} differs from {pair.baseline} in {len(rows):,} of {of}"
    message += f" ({percent(mask.mean())})"
    pattern = _pattern(before, after, disclosure.sensitive)
    message += f": {pattern}." if pattern else "."
    shown: dict[object, int] = {}
    if not pa.types.is_nested(after.type) and not pa.types.is_nested(before.type):
        old, new = (
            _shown(pair, name, whole, part[:MOST_EXAMPLES])
            for whole, part in ((column.before, before), (column.after, after))
        )
        pairs = zip(
            before[:MOST_EXAMPLES].to_pylist(), after[:MOST_EXAMPLES].to_pylist(), strict=True
        )
        examples = [
            f"{quote(a)} became {quote(b)}"
            for a, b in dict.fromkeys(pairs)
            if a in old and b in new
        ]
        message += f" For example, {' and '.join(examples[:2])}." if examples else ""
        counts = {
            c["values"]: c["counts"]
            for c in pc.value_counts(
                after.filter(pc.is_in(after, after[:MOST_EXAMPLES]))
            ).to_pylist()
        }
        shown = {value: count for value, count in counts.items() if value in new}
    has_limit = pair.limits(name).max_mismatch is not None
    keys = "columns", name, "skew", "max_mismatch"
    pair.report(
        "feature-skew",
        "error",
        message,
        [name],
        count=len(rows) if compared == joined.pairs else None,
        size=round(float(mask.mean()), 6),
        shown=shown,
        more_values=sum(shown.values()) < len(rows),
        locations=pair.after.table.locate(joined.ours.places[rows[:MOST_EXAMPLES]].tolist()),
        hint="Compute the feature with the same code, from the same source, in both places.",
        edits=[raised_limit(keys, float(mask.mean()))] if has_limit else [],
    )


def _shown(pair: Pair, name: str, whole: pa.Array, examples: pa.Array) -> dict[object, int]:
    tallied = pc.value_counts(whole.filter(pc.is_in(whole, examples))).to_pylist()
    counts = {entry["values"]: entry["counts"] for entry in tallied}
    return pair.dataset.shown(name, counts, pair.before, pair.after)


def differences(before: pa.Array, after: pa.Array) -> Mask:
    """Return where the cells differ. Null equals null, and floats have a tolerance."""
    one_null = to_mask(before.is_null()) != to_mask(after.is_null())
    if pa.types.is_floating(before.type):
        return one_null | ~_close(to_floats(before), to_floats(after))
    if all(hasattr(side, "value_lengths") for side in (before, after)):
        lengths = [to_floats(side.value_lengths()) for side in (before, after)]
        alike = lengths[0] == lengths[1]
        old, new = (side.filter(alike) for side in (before, after))
        unequal = one_null | (np.abs(lengths[0] - lengths[1]) > 0)
        items = differences(old.flatten(), new.flatten())
        unequal[np.flatnonzero(alike)[pc.list_parent_indices(old).to_numpy()[items]]] = True
        return unequal
    before, after = comparable(before), comparable(after)
    if before.type != after.type:
        before, after = before.cast(pa.string()), after.cast(pa.string())
    return (
        one_null
        if pa.types.is_null(before.type)
        else one_null | to_mask(pc.not_equal(before, after))
    )


def _close(before: Floats, after: Floats) -> Mask:
    finite = np.abs(before[np.isfinite(before)])
    typical = float(np.median(finite[:1000])) if len(finite) else 0.0
    return np.isclose(after, before, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE * typical, True)


def _pattern(before: pa.Array, after: pa.Array, sensitive: bool) -> str | None:
    if after.null_count >= _FITS * len(after):
        return "it is null here"
    if before.null_count >= _FITS * len(before):
        return "it is null there"
    if pa.types.is_string(after.type) and pa.types.is_string(before.type):
        for words, plain in (
            ("letter case", pc.utf8_lower),
            ("spaces at the ends", pc.utf8_trim_whitespace),
        ):
            if to_mask(pc.equal(plain(before), plain(after))).mean() >= _FITS:
                return f"only in {words}"
        cells = zip(before[:1000].to_pylist(), after[:1000].to_pylist(), strict=True)
        if np.mean([bool(old and new and old.startswith(new)) for old, new in cells]) >= _FITS:
            return "it is cut short here"
    if pa.types.is_nested(after.type) or len(after) < 3:
        return None
    if len(after.unique()) == 1 < len(before.unique()):
        return "it is always the same value here"
    if pa.types.is_temporal(after.type):
        hours = (to_floats(after) - to_floats(before)) / (
            1 / 24 if after.type == pa.date32() else 3.6e9
        )
        shift = float(np.nanmedian(hours))
        if (hours == shift).mean() >= _FITS:
            return f"it is {number(abs(shift))} h {'later' if shift > 0 else 'earlier'} here"
    elif any(
        is_(after.type) for is_ in (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    ):
        with np.errstate(all="ignore"):
            return _numeric_pattern(to_floats(before), to_floats(after), sensitive)
    return None


def _numeric_pattern(old: Floats, new: Floats, sensitive: bool) -> str | None:
    def fits(expected: Floats, slack: float = 0) -> bool:
        return bool(np.isclose(new, expected, 1e-6, slack).mean() >= _FITS)

    for digits in range(-3, 7):
        unit = 10.0**-digits
        to = "whole numbers" if not digits else f"multiples of {number(unit)}"
        if np.isclose(new / unit, np.round(new / unit), 0, 1e-3).all():
            if fits(np.trunc(old / unit + 1e-9) * unit):
                return f"it is cut down to {to} here"
            if fits(old, unit / 2 * 1.001) and np.abs(new).max() >= unit:
                return f"it is rounded to {to} here"
    known = np.isfinite(new - old)
    if not known.any():
        return None
    offset = float(np.median((new - old)[known]))
    if fits(old + offset, 0.01 * abs(offset)):
        amount = "a constant" if sensitive else number(abs(offset))
        return f"it is {amount} {'higher' if offset > 0 else 'lower'} here"
    factor = float(np.median(np.nan_to_num(new / old)[known]))
    if fits(old * factor, 0.02 * float(np.median(np.abs(new - old)[known]))):
        return f"it is multiplied by {factor:.4g} here"
    return None
