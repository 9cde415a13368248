"""Infer a schema from a table, with only the constraints that should hold for new rows too."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from schemaops.checks.validation.constraints import CONSTRAINTS
from schemaops.checks.validation.constraints.base import Evidence
from schemaops.checks.validation.layout import rare_keys
from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.core.privacy import disclosure_of, looks_personal, refuse_private_names
from schemaops.core.text import quote
from schemaops.data.readers.block import Block
from schemaops.engine.measures import ColumnMeasure
from schemaops.engine.table import Table
from schemaops.engine.tasks import gather
from schemaops.schema.column import Column, Role, require_columns
from schemaops.schema.dataset import Schema
from schemaops.schema.waivers import Waiver
from schemaops.tools.infer.engineered import recognise_engineered
from schemaops.tools.infer.names import is_calendar_name, is_field_name, is_id_name
from schemaops.tools.infer.nested import infer_nested
from schemaops.tools.infer.time_order import recognise_changes

_EXAMPLES = 200
_MIN_ROWS_FOR_KEY = 50


class Declared(NamedTuple):
    """The column roles and sensitive columns that the user specified."""

    roles: Mapping[str, Role]
    sensitive: Collection[str] = ()

    @classmethod
    def of(
        cls,
        sensitive: Collection[str],
        ids: Collection[str],
        scores: Collection[str] = (),
        **single: str | None,
    ) -> "Declared":
        """Build from command options. `single` maps a role to its one column."""
        roles: dict[str, Any] = dict.fromkeys(ids, "id")
        for role, name in [*single.items(), *(("score", score) for score in scores)]:
            if name is not None and roles.setdefault(name, role) != role:
                raise SchemaopsError(f"{quote(name)} cannot be both {roles[name]} and {role}.")
        return cls(roles, sensitive)


async def infer_schema(
    table: Table,
    typed: Mapping[str, Column],
    declared: Declared,
    in_git: bool,
    later: Table | None = None,
) -> Schema:
    """Infer a schema from `table`. `later` is used only to detect time order and new ids."""
    schema = Schema(schemaops=1, columns=await infer_columns(table, typed, declared, in_git))
    await recognise_changes(schema, table, later)
    await recognise_engineered(schema, table)
    schema.assertions = await infer_nested(schema.columns, table, in_git)
    return schema


async def without_rare_keys(
    table: Table, typed: Mapping[str, Column], declared: Declared, in_git: bool, path: str | None
) -> tuple[dict[str, Column], list[Waiver]]:
    """Return the columns whose names may be written, and a waiver for those that are left out."""
    rare = await rare_keys(table, [*declared.roles, *declared.sensitive])
    hidden = [name for name in rare if not is_field_name(name)]
    refuse_private_names(typed, {}, hidden, path)
    if in_git or not hidden:
        return dict(typed), []
    reason = "Few rows have these JSON keys, so they may be private values. Declare any real field."
    waiver = Waiver(
        rule="unexpected-column", subject="hidden names", up_to=len(hidden), reason=reason
    )
    return {name: column for name, column in typed.items() if name not in hidden}, [waiver]


async def likely_ids(table: Table, typed: Mapping[str, Column], declared: Declared) -> list[str]:
    """Where no id is declared, return the features that look like one and never repeat."""
    if not table.has_rows or "id" in declared.roles.values():
        return []

    async def is_id(name: str) -> bool:
        asked_summary = table.summary(name)
        # A key's name is known at once, so its repeats can share the summary's scan.
        is_named = is_id_name(name)
        if is_named and (await table.repeats([name])).rows:
            return False
        summary = await asked_summary
        if summary.rows < _MIN_ROWS_FOR_KEY or summary.nulls:
            return False
        is_serial = (
            typed[name].type == "integer" and summary.maximum - summary.minimum == summary.rows - 1
        )
        return is_named or (is_serial and not (await table.repeats([name])).rows)

    names = [
        name
        for name, column in typed.items()
        if column.type in ("integer", "string")
        and not is_calendar_name(name)
        and declared.roles.get(name, column.role) == "feature"
    ]
    return list(compress(names, await gather(*map(is_id, names))))


async def infer_columns(
    table: Table, typed: Mapping[str, Column], declared: Declared, in_git: bool
) -> dict[str, Column]:
    """Add roles, sensitivity and constraints to columns whose types are already known."""
    require_columns([*declared.roles, *declared.sensitive], typed)
    firsts = {n: table.measure(FirstValues(n)) for n, c in typed.items() if c.type == "string"}
    asked = {name: table.summary(name) for name in typed}
    roles = {name: declared.roles.get(name, column.role) for name, column in typed.items()}
    unique_id = await _unique_id(table, roles)
    summaries = {name: await answer for name, answer in asked.items()}
    examples = {name: summaries[name].frequent.values[:_EXAMPLES].to_pylist() for name in firsts}
    # A summary keeps only frequent values, and personal ones are all different.
    with suppress(UnanswerableError):
        for name, answer in firsts.items():
            examples[name] += await answer
    columns = {}
    for name, summary in summaries.items():
        column = replace(
            typed[name],
            role=roles[name],
            unique=name == unique_id,
            nullable=summary.nulls > 0,
            sensitive=typed[name].sensitive
            or name in declared.sensitive
            or looks_personal(name, examples.get(name, []), summary.is_varied),
        )
        if column.sensitive:
            # The keys of its objects may be the very values to hide.
            column = replace(column, items=None, columns=None)
        for kind in CONSTRAINTS:
            evidence = Evidence(column, summary, disclosure_of(column, in_git))
            if keys := kind.infer(evidence):
                column = replace(column, **keys)
        columns[name] = column
    return columns


async def _unique_id(table: Table, roles: Mapping[str, Role]) -> str | None:
    """Return the id column, if it is the whole key and never repeats."""
    key = [name for name, role in roles.items() if role in ("id", "time")]
    if not table.has_rows or [roles[name] for name in key] != ["id"]:
        return None
    return None if (await table.repeats(key)).rows else key[0]


class FirstValues(ColumnMeasure[list[object]], frozen=True):
    def scan(self, block: Block) -> list[object]:
        cells = block.cells(self.column).values.drop_null()[:_EXAMPLES]
        return list((cells.flatten() if hasattr(cells, "value_lengths") else cells).to_pylist())

    def merge(self, left: list[object], right: list[object]) -> list[object]:
        return (left + right)[:_EXAMPLES]
