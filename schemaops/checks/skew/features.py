"""Feature skew: the same row has other values in serving than in training."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.mismatch import differences, pattern
from schemaops.checks.skew.pair import Pair, raised_limit
from schemaops.engine.table import Join
from schemaops.errors import UnanswerableError
from schemaops.findings import MOST_EXAMPLES
from schemaops.stats.arrays import Integers, Mask
from schemaops.text import counted, listing, percent, quote

MOST_PAIRS = 100_000
_MOST_CELLS = 3_000_000


class _Differing(NamedTuple):
    name: str
    mask: Mask
    before: pa.Array
    after: pa.Array


async def join(pair: Pair) -> Join | None:
    """Only serving shares rows with the baseline; in a test snapshot that is leakage."""
    schema = pair.dataset.schema
    key = schema.with_role("id")
    features = [name for name in pair.compared() if schema.columns[name].role == "feature"]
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
    # Serving ids that are all new are the usual case, unless the schema expects a join.
    is_expected = any(pair.limits(name).max_mismatch is not None for name in pair.compared())
    if any(joined.repeated) or (any(joined.unmatched) and (joined.pairs or is_expected)):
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
    name, share, compared = column.name, float(column.mask.mean()), len(column.mask)
    rows = np.flatnonzero(column.mask)
    rows = rows[np.argsort(joined.ours.places[rows])]
    is_whole = compared == joined.pairs
    of = counted(compared, "joined row") + ("" if is_whole else f" drawn from {joined.pairs:,}")
    message = f"{quote(name)} differs from {pair.baseline} in {len(rows):,} of {of}"
    sensitive = pair.disclosure(name).sensitive
    words = pattern(column.before.take(rows), column.after.take(rows), sensitive)
    message += f" ({percent(share)}){f': {words}' if words else ''}."
    examples = _examples(pair, column, rows[:MOST_EXAMPLES])
    if examples:
        told = (f"{quote(_tidy(old))} became {quote(_tidy(new))}" for old, new in examples[:2])
        message += f" For example, {' and '.join(told)}."
    shown = _counts(column.after.take(rows), [new for _, new in examples])
    has_limit = pair.limits(name).max_mismatch is not None
    pair.report(
        "feature-skew",
        "error",
        message,
        [name],
        count=len(rows) if is_whole else None,
        size=round(share, 6),
        shown=shown,
        more_values=sum(shown.values()) < len(rows),
        locations=pair.after.table.locate(joined.ours.places[rows[:MOST_EXAMPLES]].tolist()),
        hint="Compute the feature with the same code, from the same source, in both places.",
        edits=[raised_limit(("columns", name, "skew", "max_mismatch"), share)] if has_limit else [],
    )


def _tidy(value: Any) -> Any:
    """Drop the digits that only arithmetic put there, as in 7.120000000000001."""
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _examples(pair: Pair, column: _Differing, rows: Integers) -> list[tuple[Any, Any]]:
    """Return the different pairs of values in these rows of which both may be shown."""
    sides = column.before, column.after
    if any(pa.types.is_nested(side.type) for side in sides):
        return []
    cells = [side.take(rows).to_pylist() for side in sides]
    old, new = (
        pair.dataset.shown(column.name, _counts(side, own), pair.before, pair.after)
        for side, own in zip(sides, cells, strict=True)
    )
    return [(a, b) for a, b in dict.fromkeys(zip(*cells, strict=True)) if a in old and b in new]


def _counts(values: pa.Array, wanted: list[Any]) -> dict[Any, int]:
    if not wanted:
        return {}
    tallied = pc.value_counts(values.filter(pc.is_in(values, pa.array(wanted, values.type))))
    return {entry["values"]: entry["counts"] for entry in tallied.to_pylist()}
