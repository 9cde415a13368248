"""Infer what is sure to hold for fresh rows of a table, not what happens to hold for these."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from schemaops.checks.context import disclosure_of
from schemaops.constraints import CONSTRAINTS
from schemaops.constraints.base import Evidence
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.errors import SchemaopsError, UnanswerableError
from schemaops.privacy import looks_personal
from schemaops.schema.column import Column, Role
from schemaops.stats.summary import Summary
from schemaops.text import did_you_mean, quote

_EXAMPLES = 200


class Declared(NamedTuple):
    """What the user says of the columns."""

    roles: Mapping[str, Role]
    sensitive: Collection[str] = ()


async def infer_columns(
    table: Table, typed: Mapping[str, Column], declared: Declared, in_git: bool
) -> dict[str, Column]:
    """Complete columns of which only the way to read them is known."""
    for name in [*declared.roles, *declared.sensitive]:
        if name not in typed:
            raise SchemaopsError(f"There is no column {quote(name)}.{did_you_mean(name, typed)}")
    summaries = dict(zip(typed, await gather(*map(table.summary, typed)), strict=True))
    examples = await _examples(table, typed, summaries)
    columns = {}
    for name, summary in summaries.items():
        distinct = len(summary.frequent.counts)
        varied = bool(summary.frequent.error) or distinct > max(2, summary.filled / 5)
        role = declared.roles.get(name, typed[name].role)
        column = replace(
            typed[name],
            role=role,
            nullable=summary.nulls > 0,
            sensitive=typed[name].sensitive
            or name in declared.sensitive
            or looks_personal(name, examples.get(name, []), varied),
        )
        for kind in CONSTRAINTS:
            evidence = Evidence(column, summary, disclosure_of(column, in_git))
            column = replace(column, **kind.infer(evidence))
        columns[name] = column
    ids = [name for name, column in columns.items() if column.role == "id"]
    if len(ids) == 1 and "time" not in declared.roles.values():
        columns[ids[0]].unique = not (await table.repeats(ids)).rows
    return columns


async def _examples(
    table: Table, typed: Mapping[str, Column], summaries: Mapping[str, Summary]
) -> dict[str, list[object]]:
    """Return some values of each string column."""
    texts = [name for name, column in typed.items() if column.type == "string"]
    examples = {name: summaries[name].frequent.values[:_EXAMPLES].to_pylist() for name in texts}
    # A summary keeps only frequent values, and personal ones are all different.
    varied = [name for name in texts if summaries[name].frequent.error]
    try:
        for name, rows in zip(
            varied, await gather(*(table.sample([n], 20 * _EXAMPLES) for n in varied)), strict=True
        ):
            examples[name] = rows.table.column(0).drop_null()[:_EXAMPLES].to_pylist()
    except UnanswerableError:
        pass
    return examples
