"""Import the YAML that pandera's `to_yaml` writes, including its older layouts."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from schemaops.core.text import quote
from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields, read_yaml
from schemaops.integrations.interop.patterns import to_full_match
from schemaops.schema.snapshot import VALIDATED_KINDS

_COMPARISONS = {
    "greater_than": (">", False),
    "greater_than_or_equal_to": (">", True),
    "less_than": ("<", False),
    "less_than_or_equal_to": ("<", True),
}
# What a check's one argument may be called.
_ARGUMENTS = ("value", "allowed_values", "forbidden_values", "pattern", "string")
# These only shape pandera's own reports.
_REPORTING = ("n_failure_cases", "error", "name", "title", "description", "report_duplicates")
# Keys of a column that are not checks and have no equivalent here.
_SETTINGS = ("default", "metadata", "drop_invalid_rows", "parsers")


def read(content: bytes, path: str) -> Draft:
    root = read_yaml(content, path)
    draft, is_schema = Draft(root), "schema_type" in root
    # Cells are always read as their declared type, and column names are always unique.
    root.drop("schema_type", "version", "api", "coerce", "unique_column_names", "report_duplicates")
    draft.keys["description"] = _description(root)
    shared_type, columns = root.text("dtype"), _columns(root)
    indexes = [(index.text("name"), index, None) for index in root.sections("index")]
    for name, fields, dtype in [*indexes, *((n, fields, shared_type) for n, fields in columns)]:
        if name is None:
            draft.losses.add("An index or column without a plain name")
        elif fields.take("regex"):
            draft.losses.add(f"The columns matching {quote(name)}", why="list each by its name")
        else:
            with draft.column(name) as column:
                _read_column(column, fields, dtype)
    if not (columns or indexes or is_schema):
        draft.require_columns()
    keys = root.values("unique")
    for key in keys if keys and isinstance(keys[0], list) else [keys]:
        draft.unique_together(key if isinstance(key, list) else [key])
    if root.take("strict") is not True:
        draft.losses.add("Allowing other columns", why="each is an `unexpected-column` here")
    draft.report_unused(root)
    return draft


def _columns(root: Fields) -> list[tuple[str | None, Fields]]:
    """Return each column's name and fields, from a mapping or a list."""
    given = root.take("columns", {})
    if isinstance(given, list):
        listed = [root.within(item, "columns", number) for number, item in enumerate(given)]
        return [(fields.text("name"), fields) for fields in listed]
    columns = root.within(given, "columns")
    return [(name, columns.section(name)) for name in columns.names()]


def _description(fields: Fields) -> str | None:
    return ": ".join(filter(None, [fields.text("title"), fields.text("description")])) or None


def _read_column(column: ColumnDraft, fields: Fields, shared_type: str | None) -> None:
    fields.drop("coerce", "name", "report_duplicates")
    own_type = fields.text("dtype") or fields.text("pandas_dtype")
    dtype = shared_type or own_type or ""
    is_duration = dtype.lower().startswith(("timedelta", "duration"))
    column.set_type("float" if is_duration else dtype)
    if is_duration:
        column.lose(f"The type {quote(dtype)}", "it is a number of seconds here")
    column.set("description", _description(fields))
    column.set("nullable", fields.take("nullable"))
    column.set("unique", fields.take("allow_duplicates") is False or None)
    column.set("unique", fields.take("unique"))
    # `required` is about the column being there, and not about its cells.
    if not fields.take("required", True):
        column.set("absent_in", list(VALIDATED_KINDS))
        if not column.keys.get("nullable"):
            column.lose("`nullable: false`", "a column that may be absent may also be empty here")
    for name, check in _checks(fields):
        check.drop(*_REPORTING)
        if check.take("raise_warning"):
            column.lose(f"The check {quote(name)}", "it only warns, and would be an error here")
        elif "groupby" in check:
            column.lose(f"The check {quote(name)}", "it has `groupby`")
        elif _apply(column, name, check, _to_seconds if is_duration else _in_zone_of(dtype)):
            if check.take("ignore_na") is False:
                column.lose("`ignore_na: false`", "constraints pass over missing cells here")
            column.report_unused(check, f"{name}.")
        else:
            column.lose(f"The check {quote(name)}")
    column.report_unused(fields)


def _checks(fields: Fields) -> Iterator[tuple[str, Fields]]:
    """Yield each check's name and arguments, from a list, a mapping or the column's own keys."""

    def named(holder: Fields, names: list[str]) -> Iterator[tuple[str, Fields]]:
        for name in names:
            given = holder.take(name)
            arguments = given if isinstance(given, dict) else {"value": given}
            check = _with_options(holder.within(arguments, name))
            check.drop("check_name")
            yield name, check

    listed = fields.take("checks", [])
    if isinstance(listed, list):
        for number, item in enumerate(listed):
            check = _with_options(fields.within(item, "checks", number))
            yield check.text("check_name") or "", check
    else:
        holder = fields.within(listed, "checks")
        yield from named(holder, holder.names())
    # `equal_to: false` and `not_equal_to: ""` are checks too, so `unused` would not do.
    yield from named(fields, [key for key in fields.names() if key not in _SETTINGS])


def _with_options(check: Fields) -> Fields:
    """Merge a check's nested `options` into its arguments."""
    return check.within(check.section("options").take_rest() | check.take_rest())


def _to_seconds(value: Any) -> Any:
    """Convert a duration to seconds. pandera always writes nanoseconds."""
    return value / 10**9 if isinstance(value, int | float) else value


def _in_zone_of(dtype: str) -> Callable[[Any], Any]:
    """Return a function that gives naive times, from older pandera, the dtype's time zone."""
    zone = re.fullmatch(r"datetime64\[\w+, *(.+)\]", dtype)

    def convert(value: Any) -> Any:
        if zone:
            with suppress(ValueError, KeyError):
                time = datetime.fromisoformat(str(value))
                if re.match("UTC[+-]", zone[1]):
                    return datetime.fromisoformat(f"{time}{zone[1][3:]}")
                return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone[1]))
        return value

    return convert


def _apply(column: ColumnDraft, name: str, check: Fields, convert: Callable[[Any], Any]) -> bool:
    """Add a pandera check to the column as constraints. Return whether it is supported."""
    given = next((check.take(key) for key in _ARGUMENTS if key in check), None)
    values = [convert(value) for value in (given if isinstance(given, list) else [given])]
    value, low, high = map(convert, (given, check.take("min_value"), check.take("max_value")))
    match name:
        case _ if name in _COMPARISONS:
            side, inclusive = _COMPARISONS[name]
            column.bound(side, next(v for v in (value, low, high, "") if v is not None), inclusive)
        case "in_range":
            column.bound(">", low, check.take("include_min", True))
            column.bound("<", high, check.take("include_max", True))
        case "isin" | "equal_to":
            column.allow(values)
        case "notin" | "not_equal_to":
            column.forbid(values)
        case "str_matches" | "str_contains":
            column.set("pattern", to_full_match(str(value), from_start=name == "str_matches"))
        case "str_startswith" | "str_endswith":
            method = name.removeprefix("str_")
            column.keys["type"] = column.keys["type"].replace("any", "string")
            column.require(method, f".{method}({str(value)!r})")
        case "str_length":
            exact = check.take("exact_value", value)
            column.set("min_length", low if exact is None else exact)
            column.set("max_length", high if exact is None else exact)
        case _:
            return False
    return True
