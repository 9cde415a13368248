"""Recognise engineered features: one-hot groups and vectors, and standardised columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from schemaops.checks.validation.one_hot import FindNotOneHot, can_be_flag
from schemaops.core.errors import UnanswerableError
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.dataset import Schema

# Fewer rows fit such a pattern by chance.
_MIN_ROWS = 30
# Columns whose names share no prefix need more evidence.
_MIN_ROWS_UNNAMED, _MIN_UNNAMED = 200, 3


async def recognise_engineered(schema: Schema, table: Table) -> None:
    """Mark one-hot and standardised columns in the schema, except those that advance with time."""
    names = [n for n in schema.with_role("feature", "label") if not schema.columns[n].advances]
    summaries = dict(zip(names, await gather(*map(table.summary, names)), strict=True))
    summaries = {name: s for name, s in summaries.items() if s.filled >= _MIN_ROWS}
    ones = {}
    for name, summary in summaries.items():
        column = schema.columns[name]
        column.standardised = column.type == "number" and _is_standardised(summary)
        if can_be_flag(column) and not summary.nulls and len(summary.frequent.counts) <= 2:
            rows = summary.frequent.as_dict()
            if rows.keys() <= {0, 1} and not summary.frequent.error:
                ones[name] = rows.get(1, 0)
    groups = list(_candidates(ones, max((s.rows for s in summaries.values()), default=0)))
    # Only lists with few distinct values can be one-hot, so embeddings are not scanned again.
    vectors = [
        (name, [name])
        for name, summary in summaries.items()
        if schema.columns[name].type == "list" and not summary.frequent.error
    ]
    with suppress(UnanswerableError):
        faults = await gather(
            *(table.measure(FindNotOneHot(tuple(g))) for _, g in groups + vectors)
        )
        taken: set[str] = set()
        for (title, members), faulty in zip(groups + vectors, faults, strict=True):
            if faulty.rows or not taken.isdisjoint(members):
                continue
            taken.update(members)
            if len(members) == 1:
                schema.columns[title].one_hot = True
            else:
                schema.one_hot[members[0] if title in schema.one_hot else title] = members


def _is_standardised(summary: Summary) -> bool:
    """Whether mean and standard deviation are about 0 and 1, allowing for sampling error."""
    moments = summary.moments
    slack = min(0.05, max(0.005, 2 / max(moments.size, 1) ** 0.5))
    return abs(moments.mean) < slack and abs(moments.deviation - 1) < slack


def _candidates(ones: Mapping[str, int], rows: int) -> Iterator[tuple[str, list[str]]]:
    """Yield candidate one-hot groups: binary columns whose 1s add up to the row count."""
    by_prefix: dict[str, list[str]] = {}
    for name in ones:
        for separator in re.finditer(r"(?<=[^\W_])[\W_]|(?<=[^\W\d_])\d+$", name):
            by_prefix.setdefault(name[: separator.start()], []).append(name)
    # Of two prefixes of the same columns, the longer is the better name.
    for prefix, members in sorted(by_prefix.items(), key=lambda p: (-len(p[1]), -len(p[0]))):
        if _adds_up([ones[name] for name in members], rows):
            yield prefix, members
    names = list(ones) if rows >= _MIN_ROWS_UNNAMED else []
    for start in range(len(names)):
        end, total = start, 0
        while end < len(names) and total < rows:
            end, total = end + 1, total + ones[names[end]]
        counts = [ones[name] for name in names[start:end]]
        if len(counts) >= _MIN_UNNAMED and min(counts) >= 5 and _adds_up(counts, rows):
            yield names[start], names[start:end]


def _adds_up(ones: list[int], rows: int) -> bool:
    return sum(ones) == rows and max(ones) < rows
