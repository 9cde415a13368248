"""A contract in version 3 of the Open Data Contract Standard."""

import re
from typing import Any

from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields, choose, read_yaml
from schemaops.integrations.interop.odcs import EXTENSION, LOGICAL_TYPES
from schemaops.integrations.interop.patterns import whole
from schemaops.integrations.interop.plain import LENGTHS, rounded
from schemaops.text import quote

_TYPES = {theirs: ours for ours, theirs in LOGICAL_TYPES.items()} | {"vector": "list"}
_OPEN_CLASSIFICATIONS = ("", "public", "internal", "none")
_VALUE_CONSTRAINTS = ("minimum", "maximum", "enum", "pattern", "min_length", "max_length")
# These label a quality rule, and do not change what it allows.
_RULE_LABELS = ("id", "name", "description", "dimension")


def read(content: bytes, path: str, table: str | None = None) -> Draft:
    root = read_yaml(content, path)
    if not (root.text("apiVersion") or "").startswith("v3"):
        raise root.error("Expected `apiVersion: v3...`, as a contract has.", "apiVersion")
    # Every contract has these, and they are about the document rather than the data.
    root.drop("kind", "id", "status")
    chosen = choose(root, [(fields.name(), fields) for fields in root.sections("schema")], table)
    draft, about = Draft(root), root.section("description")
    draft.keys["description"] = chosen.text("description") or about.text("purpose")
    draft.lose_rest(about, "description.")
    if isinstance(team := root.take("team"), dict):
        members = root.within(team, "team")
        draft.keys["owner"] = members.text("name")
        draft.lose_rest(members, "team.")
    elif team:
        draft.losses.add("`team`")
    if major := re.fullmatch(r"v?(\d{1,9})(\..*)?", root.text("version") or "1"):
        draft.keys["version"] = int(major[1])
    else:
        draft.losses.add("`version`", why="it is a whole number here")
    for fields in chosen.sections("properties"):
        _read_property(draft.column(fields.name(), fields), fields)
    for rule in chosen.sections("quality"):
        metric, share = _metric(rule)
        names = rule.section("arguments").values("properties")
        if metric == "duplicateValues" and share == 0 and names:
            draft.unique_together(names)
            draft.lose_rest(rule, f"{metric}.")
        else:
            draft.losses.add(f"The quality rule {quote(metric)}")
    chosen.drop("logicalType")
    extension, others = _extension(chosen)
    draft.keys |= extension
    for name in others:
        draft.losses.add(f"The custom property {quote(name)}")
    draft.lose_rest(chosen, "schema.")
    draft.lose_rest(root)
    return draft


def _extension(fields: Fields) -> tuple[dict[str, Any], list[str | None]]:
    """Return the keys that an export put aside, and the names of other custom properties."""
    keys, others = {}, []
    for custom in fields.sections("customProperties"):
        if (name := custom.text("property")) == EXTENSION:
            keys = custom.section("value").take_rest()
        else:
            others.append(name)
    return keys, others


def _read_property(column: ColumnDraft, fields: Fields) -> None:
    extension, others = _extension(fields)
    if logical := fields.text("logicalType"):
        column.keys["type"] = _TYPES.get(logical, "any")
        if logical not in _TYPES:
            column.lose(f"The type {quote(logical)}", "it is `any` here")
    else:
        column.set_type(fields.text("physicalType"))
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
        entries = fields.sections("enum")
        column.allow([entry.take("value") for entry in entries])
        for entry in entries:
            column.lose_rest(entry, "enum.")
    for rule in fields.sections("quality"):
        _read_rule(column, rule)
    constraints = [key for key in _VALUE_CONSTRAINTS if key in column.keys]
    if "tolerance" in column.keys and "tolerance" not in extension and len(constraints) > 1:
        column.lose("The share of invalid values", "`tolerance` covers all of its constraints")
    for relationship in fields.sections("relationships"):
        _read_relationship(column, relationship)
    for key, value in extension.items():
        column.set(key, value)
    for name in others:
        column.lose(f"The custom property {quote(name)}")
    column.lose_rest(fields)


def _read_relationship(column: ColumnDraft, relationship: Fields) -> None:
    targets = [str(target) for target in relationship.values("to")]
    is_plain = len(targets) == 1 and re.fullmatch(r"[^/#]+\.[^/#]+", targets[0])
    if is_plain and "references" not in column.keys:
        column.set("references", targets[0])
        relationship.drop("type")
        column.lose_rest(relationship, "relationships.")
    else:
        column.lose("A relationship", "only one `table.column` can be referred to")


def _read_children(column: ColumnDraft, fields: Fields, required: list[Any]) -> None:
    if "items" in fields:
        item, inner = column.child("[]"), fields.section("items")
        inner.drop("name")
        _read_property(item, inner)
        column.set("items", item.keys)
    children = {}
    for inner in fields.sections("properties"):
        name = inner.name()
        child = column.child(f".{name}")
        _read_property(child, inner)
        child.set("nullable", False if name in required else None)
        children[name] = child.keys
    column.set("columns", children or None)


def _read_options(column: ColumnDraft, options: Fields) -> None:
    for side, key in ((">", "Minimum"), ("<", "Maximum")):
        # Version 3.0 has a switch where later ones have a bound.
        exclusive = options.take(f"exclusive{key}")
        column.bound(side, options.take(key.lower()), inclusive=exclusive is not True)
        column.bound(side, None if isinstance(exclusive, bool) else exclusive, inclusive=False)
    dimensions = options.number("dimensions")
    for ours, theirs in LENGTHS.get(column.keys["type"], {}).items():
        column.set(ours, options.take(theirs, dimensions))
    if (pattern := options.text("pattern")) is not None:
        column.set("pattern", whole(pattern))
    if (step := options.number("multipleOf")) is not None:
        if column.keys["type"] == "integer" and isinstance(step, int):
            column.require("step", f"% {step} == 0")
        else:
            column.lose("`logicalTypeOptions.multipleOf`")
    column.lose_rest(options, "logicalTypeOptions.")


def _metric(rule: Fields) -> tuple[str, float | None]:
    """Return a rule's name and the share of rows that may break it, if it says just that."""
    rule.drop(*_RULE_LABELS)
    kind = rule.text("type") or "library"
    name = rule.text("metric") or rule.text("rule") or kind
    if kind != "library" or (rule.text("severity") or "error").lower() != "error":
        return name, None
    in_percent = rule.text("unit") == "percent"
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
            column.set("pattern", whole(pattern))
        column.set("tolerance", share or None)
    else:
        column.lose(f"The quality rule {quote(metric)}")
        return
    column.lose_rest(arguments, f"{metric}.")
    column.lose_rest(rule, f"{metric}.")
