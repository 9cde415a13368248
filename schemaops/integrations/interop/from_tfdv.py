"""Import TensorFlow Data Validation's `schema.pbtxt`."""

import math
import re
from typing import Any, NamedTuple

from schemaops.core.text import quote
from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields
from schemaops.integrations.interop.json_values import rounded
from schemaops.integrations.interop.pbtxt import read_pbtxt
from schemaops.schema.column import NUMERIC
from schemaops.schema.snapshot import VALIDATED_KINDS

_TYPES = {"BYTES": "string", "INT": "integer", "FLOAT": "number", "STRUCT": "struct"}
# How the name of an environment starts, for each kind of snapshot.
_KINDS = {"training": "train", "test": "test|eval|valid", "serving": "serv|infer|predict|prod"}
_UNCHECKED_STAGES = ("PLANNED", "ALPHA", "DEPRECATED", "DEBUG_ONLY", "DISABLED")
_SHARED_DOMAINS = ("string_domain", "int_domain", "float_domain")
_DISTANCES = {"infinity_norm": "max_change", "jensen_shannon_divergence": "max_jensen_shannon"}
_ROW_COUNTS = {"min_examples_count": "min_rows", "max_examples_count": "max_rows"}
# The domains that features share: name -> (kind, fields)
_Domains = dict[str, tuple[str, dict[str, Any]]]


class _ValueCount(NamedTuple):
    minimum: float
    maximum: float | None


def read(content: bytes, path: str) -> Draft:
    root = read_pbtxt(content, path)
    draft = Draft(root)
    domains: _Domains = {}
    for kind in _SHARED_DOMAINS:
        for domain in root.sections(kind):
            name = domain.name()
            domains[name] = kind, domain.take_rest()
    environments = [str(name) for name in root.values("default_environment")]
    for feature in root.sections("feature"):
        with draft.column(feature.name()) as column:
            _read_environments(column, feature, environments)
            _read_feature(column, feature, domains)
    draft.require_columns()
    unserved = [c for c in draft.columns.values() if c.keys.get("absent_in") == ["serving"]]
    for column in unserved:
        if len(unserved) == 1:
            column.set("role", "label")
            column.lose("The absence in serving", "taken to mean that it is the label")
        else:
            column.lose("The role", "a feature that serving lacks is a leak, so give each its own")
    limits = root.section("dataset_constraints")
    for key in limits.unused():
        advice = "set `row_ratio` under `skew`"
        if key in _ROW_COUNTS:
            advice = f"set `{_ROW_COUNTS[key]}: {limits.number(key)}` on each snapshot"
        draft.losses.add(quote(key), why=advice)
    draft.report_unused(root)
    return draft


def _kind(environment: str) -> str | None:
    return next((k for k, words in _KINDS.items() if re.match(words, environment.lower())), None)


def _read_environments(column: ColumnDraft, feature: Fields, defaults: list[str]) -> None:
    inside = [str(name) for name in feature.values("in_environment")]
    outside = [str(name) for name in feature.values("not_in_environment")]
    # A feature is expected in the default environments besides those that it names.
    absent = {_kind(name) for name in outside if name not in inside}
    if inside:
        absent |= set(VALIDATED_KINDS) - {_kind(name) for name in [*inside, *defaults]}
    for name in [*inside, *outside]:
        if not _kind(name):
            column.lose(f"The environment {quote(name)}", "name that snapshot in `absent_in`")
    if kinds := [kind for kind in VALIDATED_KINDS if kind in absent]:
        column.set("absent_in", kinds)
    if kinds and outside:
        column.lose("`not_in_environment`", "a column that may be absent may also be there")


def _read_feature(column: ColumnDraft, feature: Fields, domains: _Domains) -> None:
    stage = feature.text("lifecycle_stage")
    if feature.take("deprecated") or stage in _UNCHECKED_STAGES:
        column.set("deprecated", True)
    _read_values(column, feature, domains)
    _read_presence(column, feature.section("presence"))
    _read_distinct(column, feature.section("unique_constraints"))
    _read_comparators(column, feature)
    annotation = feature.section("annotation")
    column.set("description", " ".join(map(str, annotation.values("comment"))) or None)
    column.report_unused(annotation, "annotation.")
    # An empty message, such as `image_domain {}`, is a constraint too.
    for key in feature.names():
        column.lose(quote(key))


def _value_counts(column: ColumnDraft, feature: Fields) -> list[_ValueCount]:
    """Return the minimum and maximum number of values at each nesting level (default: one)."""
    holder = feature.section("value_counts") if "value_counts" in feature else feature
    if levels := holder.sections("value_count"):
        return [_ValueCount(level.number("min") or 0, level.number("max")) for level in levels]
    sizes = [dim.number("size") or 1 for dim in feature.section("shape").sections("dim")]
    if min(sizes, default=1) < 0:
        column.lose("The dimensions", "one has no fixed size, so it is a list of any length here")
        return [_ValueCount(0, None)]
    if sum(size > 1 for size in sizes) > 1:
        column.lose("The dimensions", "it is one flat list here")
    return [_ValueCount(math.prod(sizes), math.prod(sizes))]


def _read_values(column: ColumnDraft, feature: Fields, domains: _Domains) -> None:
    """Import a feature's type and domain. A TFDV list of at most one value becomes a scalar."""
    cell, counts = column, _value_counts(column, feature)
    if len(counts) == 1 and counts[0].maximum in (0, 1):
        column.set("nullable", not counts[0].minimum)
    else:
        for minimum, maximum in counts:
            cell.keys["type"] = "list"
            cell.set("min_length", minimum or None)
            cell.set("max_length", maximum)
            items = cell.child("[]")
            cell.keys["items"], cell = items.keys, items
    cell.keys["type"] = _TYPES.get(feature.text("type") or "", "any")
    _read_domain(cell, feature, domains)


def _read_presence(column: ColumnDraft, presence: Fields) -> None:
    share, count = presence.number("min_fraction") or 0, presence.number("min_count") or 0
    if share < 1:
        column.keys["nullable"] = True
        column.set("max_null_share", rounded(1 - share) if share else None)
    if not (share or count or column.is_nested or column.keys.get("deprecated")):
        column.set("absent_in", list(VALIDATED_KINDS))
    if count > 1:
        column.lose("`presence.min_count`")
    column.report_unused(presence, "presence.")
    if "tolerance" in column.keys and column.keys.get("nullable"):
        column.lose("`min_domain_mass`", "`tolerance` is a share of all rows, not of filled ones")


def _read_distinct(column: ColumnDraft, unique: Fields) -> None:
    distinct = {"minimum": unique.number("min"), "maximum": unique.number("max")}
    column.report_unused(unique, "unique_constraints.")
    if not any(distinct.values()):
        return
    if column.keys["type"] == "list":
        column.lose("`unique_constraints`", "whole lists would be counted here, not their items")
    else:
        column.set("stats", {"distinct": distinct})


def _read_comparators(column: ColumnDraft, feature: Fields) -> None:
    limits: dict[str, float] = {}
    is_numeric = column.keys["type"] in NUMERIC
    for key in ("skew_comparator", "drift_comparator"):
        comparator = feature.section(key)
        for theirs, ours in _DISTANCES.items():
            distance = comparator.section(theirs)
            threshold = distance.number("threshold")
            column.report_unused(distance, f"{key}.{theirs}.")
            if threshold is None:
                continue
            if is_numeric and theirs == "infinity_norm":
                column.lose(quote(theirs), "it compares categories, and this column holds numbers")
                continue
            if is_numeric:
                column.lose(f"The bins for {quote(theirs)}", "they are the baseline's deciles here")
            if limits.get(ours, threshold) != threshold:
                why = "one limit serves both skew and drift here, so the lower is kept"
                column.lose(f"The second {quote(theirs)}", why)
            limits[ours] = min(threshold, limits.get(ours, threshold))
        column.report_unused(comparator, f"{key}.")
    column.set("skew", limits or None)


def _read_domain(cell: ColumnDraft, feature: Fields, domains: _Domains) -> None:
    if "struct_domain" in feature:
        domain, fields = feature.section("struct_domain"), dict[str, ColumnDraft]()
        for inner in domain.sections("feature"):
            with cell.field(inner.name(), fields) as field:
                _read_feature(field, inner, domains)
        cell.set_fields(fields)
        cell.report_unused(domain, "struct_domain.")
    if (shared := feature.text("domain")) is not None:
        if shared not in domains:
            raise feature.error(f"There is no domain {quote(shared)}.", "domain")
        kind, mapping = domains[shared]
        _apply(cell, kind, feature.within(mapping, "domain"))
    for kind in (*_SHARED_DOMAINS, "bool_domain", "time_domain"):
        if kind in feature:
            _apply(cell, kind, feature.section(kind))
    distribution = feature.section("distribution_constraints")
    mass = distribution.number("min_domain_mass")
    cell.report_unused(distribution, "distribution_constraints.")
    if mass is not None and mass < 1:
        if cell.keys["type"] == "string":
            cell.set("tolerance", rounded(1 - mass))
        else:
            cell.lose("`min_domain_mass`", "TFDV itself heeds it only for strings")


def _apply(cell: ColumnDraft, kind: str, domain: Fields) -> None:
    domain.drop("name")
    written_type = cell.keys["type"]
    match kind:
        case "string_domain":
            _allow_strings(cell, domain.values("value"))
            domain.drop("is_categorical")
        case "bool_domain" if written_type == "integer":
            # TFDV has no type for booleans, so `True` and `1` are the same to it.
            cell.keys["type"] = "boolean"
        case "bool_domain":
            words = [domain.text(key) for key in ("false_value", "true_value")]
            if written_type != "string" or any(words):
                cell.allow(words if written_type == "string" else [0, 1])
            else:
                cell.lose("The `bool_domain` without values")
        case "time_domain":
            if format_ := domain.text("string_format"):
                cell.keys["type"] = "timestamp"
                cell.set("format", format_)
                cell.keys["type"] = "timestamp" if "format" in cell.keys else written_type
            elif not domain.names():
                cell.lose("The `time_domain` without a format")
        case _:
            if written_type == "string":
                cell.keys["type"] = "integer" if kind == "int_domain" else "number"
            cell.bound(">", domain.number("min"))
            cell.bound("<", domain.number("max"))
            # Infinity is always a finding here.
            domain.drop("disallow_inf")
    cell.report_unused(domain, f"{kind}.")


def _allow_strings(cell: ColumnDraft, values: list[Any]) -> None:
    if "" in values:
        cell.keys["nullable"] = True
        cell.lose("The empty string among the values", "it is a missing cell, so those are allowed")
    if not values:
        cell.lose("The domain without values", "it would refuse every cell")
    cell.set("enum", [value for value in values if value != ""] or None)
