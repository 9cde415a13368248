"""Detect feature skew: rows with the same id whose features differ in training and serving."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.skew.limits import raised_limit
from schemaops.checks.skew.mismatch import differences, distance_between, pattern
from schemaops.checks.skew.pair import Pair
from schemaops.core.errors import UnanswerableError
from schemaops.core.text import counted, listing, percent, quote, significant
from schemaops.data.readers.kernels import whole
from schemaops.engine.stats.arrays import Integers, Mask
from schemaops.engine.table import Join
from schemaops.findings import MAX_EXAMPLES

MAX_PAIRS = 100_000
# A wide table gets fewer pairs.
_MAX_CELLS, _MIN_PAIRS = 3_000_000, 1000
# The ids match unrelated rows if this share of the features each differ in this share of rows.
_MIN_FEATURES, _UNRELATED_FEATURES, _UNRELATED_ROWS = 3, 0.75, 0.2
_MAX_TOLD = 2


class _Differing(NamedTuple):
    name: str
    mask: Mask
    before: pa.Array
    after: pa.Array


async def join(pair: Pair) -> Join | None:
    """Join a serving snapshot to the baseline by id, or return None if that does not apply."""
    schema = pair.dataset.schema
    key = schema.with_role("id")
    features = [name for name in pair.compared() if schema.columns[name].role == "feature"]
    if not key or not features or pair.after.kind != "serving":
        return None
    most = min(MAX_PAIRS, max(_MIN_PAIRS, _MAX_CELLS // len(features)))
    try:
        joined = await pair.after.table.join(key, pair.before.table, features, most)
    except UnanswerableError as error:
        pair.skipped(f"Feature skew was not checked: {error}.")
        return None
    present = await pair.shared_columns()
    if not present.issuperset(key):
        pair.skipped(f"Feature skew was not checked: it needs {listing(key)}.")
        return None
    shared = [name for name in features if name in present]
    return joined._replace(ours=joined.ours._replace(table=joined.ours.table.select(shared)))


def check_features(pair: Pair, joined: Join) -> None:
    dataset, key = pair.dataset, pair.dataset.schema.with_role("id")
    dataset.measured("joined-rows", joined.pairs, pair.after, key)
    _note_unjoined(pair, joined, key)
    names, compared = joined.ours.table.column_names, len(joined.ours.positions)
    if not joined.pairs or not names:
        return
    skewed, differs = [], np.zeros(compared, np.bool_)
    for name in names:
        before, after = (whole(side.table.column(name)) for side in (joined.theirs, joined.ours))
        mask = differences(before, after)
        dataset.measured("mismatch", mask.mean(), pair.after, [name])
        differs |= mask
        if mask.mean() > (pair.limits(name).max_mismatch or 0):
            skewed.append(_Differing(name, mask, before, after))
    dataset.measured("mismatch", differs.mean(), pair.after)
    dataset.measured("skewed-features", len(skewed), pair.after)
    far_apart = sum(column.mask.mean() > _UNRELATED_ROWS for column in skewed)
    if len(names) >= _MIN_FEATURES and far_apart >= _UNRELATED_FEATURES * len(names):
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
    rows = rows[np.argsort(joined.ours.positions[rows])]
    before, after = column.before.filter(column.mask), column.after.filter(column.mask)
    is_whole = compared == joined.pairs
    of = counted(compared, "joined row") + ("" if is_whole else f" drawn from {joined.pairs:,}")
    message = f"{quote(name)} differs from {pair.baseline} in {len(rows):,} of {of}"
    words = pattern(before, after, pair.disclosure(name).sensitive)
    message += f" ({percent(share)}){f': {words}' if words else ''}."
    examples = _examples(pair, column, rows[:MAX_EXAMPLES])
    if told := [f"{quote(_tidy(old))} became {quote(_tidy(new))}" for old, new in examples]:
        message += f" For example, {' and '.join(told[:_MAX_TOLD])}."
    shown = _counts(column.after.take(rows), [new for _, new in examples])
    has_limit = pair.limits(name).max_mismatch is not None
    pair.report(
        "feature-skew",
        "error",
        message,
        [name],
        count=len(rows) if is_whole else None,
        size=round(share, 6),
        distance=distance_between(before, after, column.before),
        symptom="missing" if after.null_count == len(after) else "changed",
        shown=shown,
        more_values=sum(shown.values()) < len(rows),
        locations=pair.after.table.locate(joined.ours.positions[rows[:MAX_EXAMPLES]].tolist()),
        hint="Compute the feature with the same code, from the same source, in both places.",
        edits=[raised_limit(name, "max_mismatch", share)] if has_limit else [],
    )


def _tidy(value: Any) -> Any:
    """Round off floating-point noise, as in 7.120000000000001."""
    return significant(value, 15) if isinstance(value, float) else value


def _examples(pair: Pair, column: _Differing, rows: Integers) -> list[tuple[Any, Any]]:
    """Return the distinct (before, after) values in these rows that are safe to display."""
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
