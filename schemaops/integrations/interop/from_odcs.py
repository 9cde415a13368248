"""Import a contract in version 3 of the Open Data Contract Standard."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from schemaops.core.text import quote
from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields, choose, read_yaml
from schemaops.integrations.interop.json_values import LENGTHS, rounded
from schemaops.integrations.interop.odcs import EXTENSION, LOGICAL_TYPES
from schemaops.integrations.interop.patterns import to_full_match

_TYPES = {theirs: ours for ours, theirs in LOGICAL_TYPES.items()} | {"vector": "list"}
_OPEN_CLASSIFICATIONS = ("", "public", "internal", "none")
_VALUE_CONSTRAINTS = ("minimum", "maximum", "enum", "pattern", "min_length", "max_length")
# These label a quality rule, and do not change what it allows.
_RULE_LABELS = ("id", "name", "description", "dimension")

_DIRECTIVES = {
    "yyyy": "%Y", "uuuu": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m",
    "dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S",
    "SSS": "%f", "SSSSSS": "%f", "a": "%p", "Z": "%z", "X": "%z", "XXX": "%z",
}  # fmt: skip


def read(content: bytes, path: str, table: str | None = None) -> Draft:
    root = read_yaml(content, path)
    if not (root.text("apiVersion") or "").startswith("v3"):
        raise root.error("Expected `apiVersion: v3...`, as a contract has.", "apiVersion")
    # Every contract has these, and they are about the document rather than the data.
    root.drop("kind", "id", "status")
    chosen = choose(root, [(fields.name(), fields) for fields in root.sections("schema")], table)
    draft, about = Draft(root), root.section("description")
    draft.keys["description"] = chosen.text("description") or about.text("purpose")
    draft.report_unused(about, "description.")
    if isinstance(team := root.take("team"), dict):
        members = root.within(team, "team")
        draft.keys["owner"] = members.text("name")
        draft.report_unused(members, "team.")
    elif team:
        draft.losses.add("`team`")
    if major := re.fullmatch(r"v?(\d{1,9})(\..*)?", root.text("version") or "1"):
        draft.keys["version"] = int(major[1])
    else:
        draft.losses.add("`version`", why="it is a whole number here")
    for fields in chosen.sections("properties"):
        with draft.column(fields.name()) as column:
            _read_property(column, fields)
    for rule in chosen.sections("quality"):
        metric, share = _metric(rule)
        arguments = rule.section("arguments")
        names = arguments.values("properties")
        if metric == "duplicateValues" and share == 0 and names:
            draft.unique_together(names)
            draft.report_unused(arguments, f"{metric}.")
            draft.report_unused(rule, f"{metric}.")
        else:
            draft.losses.add(f"The quality rule {quote(metric)}")
    chosen.drop("logicalType")
    extension, others = _extension(chosen)
    draft.keys |= extension
    for name in others:
        draft.losses.add(f"The custom property {quote(name)}")
    draft.report_unused(chosen, "schema.")
    draft.report_unused(root)
    return draft


def _extension(fields: Fields) -> tuple[dict[str, Any], list[str | None]]:
    """Return the keys in the `schemaops` custom property, and the other properties' names."""
    keys, others = {}, []
    for custom in fields.sections("customProperties"):
        if (name := custom.text("property")) == EXTENSION:
            keys = custom.section("value").take_rest()
        else:
            others.append(name)
    return keys, others


def _read_property(column: ColumnDraft, fields: Fields) -> None:
    extension, others = _extension(fields)
    _read_type(column, fields)
    column.set("type", extension.pop("type", None))
    column.set("description", fields.text("description"))
    # `required` is about cells: every column of a contract is there.
    is_key = fields.take("primaryKey")
    column.set("nullable", not fields.take("required", is_key))
    column.set("role", "id" if is_key else None)
    fields.drop("primaryKeyPosition")
    for key in ("unique", "deprecated"):
        column.set(key, fields.take(key))
    column.set(
        "sensitive", (fields.text("classification") or "").lower() not in _OPEN_CLASSIFICATIONS
    )
    options = fields.section("logicalTypeOptions")
    _read_children(column, fields, options.values("required"))
    _read_options(column, options)
    if "enum" in fields:
        given = [v if isinstance(v, dict) else {"value": v} for v in fields.values("enum")]
        entries = [fields.within(entry, "enum", number) for number, entry in enumerate(given)]
        column.allow([entry.take("value") for entry in entries])
        for entry in entries:
            column.report_unused(entry, "enum.")
    for rule in fields.sections("quality"):
        _read_rule(column, rule)
    constraints = [key for key in _VALUE_CONSTRAINTS if key in column.keys]
    if "tolerance" in column.keys and "tolerance" not in extension and len(constraints) > 1:
        column.lose("The share of invalid values", "`tolerance` covers all of its constraints")
    for relationship in fields.sections("relationships"):
        _read_relationship(column, relationship)
    for key, value in extension.items():
        column.keys.pop(key, None)
        column.set(key, value)
    for name in others:
        column.lose(f"The custom property {quote(name)}")
    column.report_unused(fields)


def _read_type(column: ColumnDraft, fields: Fields) -> None:
    logical = fields.text("logicalType")
    if logical is None:
        column.set_type(fields.text("physicalType"))
    elif logical == "date" and "physicalType" in fields:
        # Version 3.0 has no logical type for timestamps.
        column.set_type(fields.text("physicalType"))
        column.keys["type"] = "timestamp" if column.keys["type"] == "timestamp" else "date"
    elif logical in _TYPES:
        column.keys["type"] = _TYPES[logical]
    else:
        column.lose(f"The type {quote(logical)}", "it is `any` here")


def _read_relationship(column: ColumnDraft, relationship: Fields) -> None:
    targets = [str(target) for target in relationship.values("to")]
    if len(targets) == 1 and re.fullmatch(r"[^/#]+\.[^/#]+", targets[0]) and not column.is_nested:
        column.foreign_keys.append(targets[0])
        relationship.drop("type")
        column.report_unused(relationship, "relationships.")
    else:
        column.lose("A relationship", "only one `table.column` can be referred to")


def _read_children(column: ColumnDraft, fields: Fields, required: list[Any]) -> None:
    if "items" in fields:
        item, inner = column.child("[]"), fields.section("items")
        inner.drop("name")
        _read_property(item, inner)
        column.set("items", item.keys)
    children: dict[str, ColumnDraft] = {}
    for inner in fields.sections("properties"):
        with column.field(inner.name(), children) as child:
            _read_property(child, inner)
    for name in map(str, required):
        if name in children:
            children[name].set("nullable", False)
        else:
            column.lose(f"The required key {quote(name)}", "it is not among the `properties`")
    column.set_fields(children)


def _read_options(column: ColumnDraft, options: Fields) -> None:
    if column.keys["type"] in ("date", "timestamp") and (written := options.text("format")):
        _read_date_format(column, written)
    for side, key in ((">", "Minimum"), ("<", "Maximum")):
        # Version 3.0 has a switch where later ones have a bound.
        exclusive = options.take(f"exclusive{key}")
        strict = None if isinstance(exclusive, bool) else exclusive
        for value, inclusive in (
            (options.take(key.lower()), exclusive is not True),
            (strict, False),
        ):
            column.bound(side, _parsed(value, column), inclusive)
    dimensions = options.number("dimensions") if column.keys["type"] == "list" else None
    for ours, theirs in LENGTHS.get(column.keys["type"], {}).items():
        column.set(ours, options.take(theirs, dimensions))
    if (pattern := options.text("pattern")) is not None:
        column.set("pattern", to_full_match(pattern))
    if (step := options.number("multipleOf")) is not None:
        if column.keys["type"] == "integer" and isinstance(step, int):
            column.require("step", f"% {step} == 0")
        else:
            column.lose("`logicalTypeOptions.multipleOf`")
    column.report_unused(options, "logicalTypeOptions.")


def _read_date_format(column: ColumnDraft, written: str) -> None:
    """Set the column's `format` from a Java `DateTimeFormatter` pattern."""
    parts = [match[0] for match in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", written)]
    if any(part[0] in "Hh" for part in parts):
        column.keys["type"] = "timestamp"
    if written.startswith("yyyy-MM-dd") and "a" not in parts:
        # ISO 8601 is read without a `format`.
        return
    letters = [part for part in parts if part.isalpha() and part.isascii() and part != "T"]
    if all(part in _DIRECTIVES for part in letters):
        column.set("format", "".join(_DIRECTIVES.get(p, p.strip("'")) for p in parts))
    else:
        column.lose(f"The format {quote(written)}", "write it as a `format` with `%` directives")


def _parsed(value: Any, column: ColumnDraft) -> Any:
    """Parse a date bound in the column's `format`, or else return it unchanged."""
    with suppress(KeyError, ValueError):
        time = datetime.strptime(str(value), column.keys["format"])
        return time.date() if column.keys["type"] == "date" else time
    return value


def _metric(rule: Fields) -> tuple[str, float | None]:
    """Return a quality rule's name and the share of rows that may fail (None if unsupported)."""
    rule.drop(*_RULE_LABELS)
    kind = rule.text("type") or "library"
    name = rule.text("metric") or rule.text("rule") or kind
    if kind != "library" or (rule.text("severity") or "error").lower() != "error":
        return name, None
    in_percent = (rule.text("unit") or "").lower() in ("percent", "%")
    exactly, most = rule.take("mustBe"), rule.number("mustBeLessOrEqualTo")
    below = rule.number("mustBeLessThan")
    if 0 in (exactly, most) or (below == 1 and not in_percent):
        return name, 0
    limit = most or below
    return name, rounded(limit / 100) if limit and in_percent else None


def _read_rule(column: ColumnDraft, rule: Fields) -> None:
    metric, share = _metric(rule)
    arguments = rule.section("arguments")
    if share is not None and metric in ("nullValues", "missingValues"):
        markers = [str(v) for v in arguments.values("missingValues") if v not in (None, "")]
        column.set("missing_values", markers or None)
        if not share:
            column.set("nullable", False)
        elif column.keys["nullable"]:
            column.set("max_null_share", share)
    elif share == 0 and metric == "duplicateValues":
        column.set("unique", True)
    elif share is not None and metric == "invalidValues":
        if "validValues" in arguments:
            column.allow(arguments.values("validValues"))
        if (pattern := arguments.text("pattern")) is not None:
            column.set("pattern", to_full_match(pattern))
        column.set("tolerance", share or None)
    else:
        column.lose(f"The quality rule {quote(metric)}")
        return
    column.report_unused(arguments, f"{metric}.")
    column.report_unused(rule, f"{metric}.")
