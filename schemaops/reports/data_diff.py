"""Describe a data diff in words, for the text, Markdown and HTML reports."""

from typing import NamedTuple

from schemaops.core.text import counted, listing, quote
from schemaops.findings import Cell, CellChange, DataDiff

MAX_COLUMNS = 8
_MAX_VALUE_LENGTH = 40


class ColumnLine(NamedTuple):
    name: str
    change: str
    examples: str = ""


def rows(diff: DataDiff) -> str:
    """Summarise row changes, as in "1,000 → 1,040 rows: 50 added, 10 removed, by `id`"."""
    before, after = diff.rows_before, diff.rows_after
    if before is None or after is None:
        return (
            f"{'new' if before is None else 'deleted'}, with {counted(before or after or 0, 'row')}"
        )
    size = counted(after, "row") if before == after else f"{before:,} → {counted(after, 'row')}"
    if diff.added is None:
        return f"{size}; a profile does not say which changed"
    counts = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    if not any(counts.values()):
        return f"the same {size}"
    changes = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    if diff.key:
        return f"{size}: {changes}, by {listing(diff.key)}"
    caveat = " (with no `id` to match by, an edited row is both)"
    return f"{size}: {changes}{caveat if diff.added and diff.removed else ''}"


def dates(diff: DataDiff) -> str:
    before, after = (span and _span(*span) for span in (diff.dates_before, diff.dates_after))
    if not after:
        return ""
    was = f" (was {before})" if before and before != after else ""
    return f"{quote(diff.time_column)} covers {after}{was}"


def _span(first: Cell, last: Cell) -> str:
    ends = [str(first), str(last)]
    days = [end.partition("T")[0] for end in ends]
    # The time of day matters only within one day.
    return " to ".join(dict.fromkeys(ends if days[0] == days[1] else days))


def columns(diff: DataDiff) -> list[ColumnLine]:
    lines = [ColumnLine(name, "dropped") for name in diff.columns_removed]
    lines += [ColumnLine(name, "added") for name in diff.columns_added]
    for column in diff.columns:
        change = f"changed in {counted(column.changed, 'row')}" if column.changed else "changed"
        examples = ", ".join(_example(example, diff.key) for example in column.examples)
        first = f"first at {quote(column.location)}" if column.location else ""
        lines.append(ColumnLine(column.name, change, examples or first))
    return lines


def _example(example: CellChange, key: list[str]) -> str:
    cells = example.before, example.after
    before, after = (quote(cell, _MAX_VALUE_LENGTH) for cell in cells)
    if before == after:
        before, after = (quote(cell, len(str(cell))) for cell in cells)
    ids = zip(key, example.key, strict=False)
    row = ", ".join(quote(f"{name}={value}") for name, value in ids) or quote(example.location)
    return f"{before} → {after} ({row})"
