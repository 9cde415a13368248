"""TensorFlow Data Validation's `schema.pbtxt`."""

import math
import re
from typing import Any

from schemaops.integrations.interop.draft import ColumnDraft, Draft
from schemaops.integrations.interop.fields import Fields
from schemaops.integrations.interop.pbtxt import read_pbtxt
from schemaops.schema.snapshot import KINDS
from schemaops.text import quote

_TYPES = {"BYTES": "string", "INT": "integer", "FLOAT": "number", "STRUCT": "struct"}
_KINDS = {"training": "train", "test": "test|eval|valid", "serving": "serv|infer|predict|prod"}
_UNCHECKED_STAGES = (
    "PLANNED",
    "ALPHA",
    "DEPRECATED",
    "DEBUG_ONLY",
    "DISABLED",
    "VALIDATION_DERIVED",
)
_DOMAINS = ("string_domain", "int_domain", "float_domain", "bool_domain", "time_domain")
_DISTANCES = {"infinity_norm": "max_change", "jensen_shannon_divergence": "max_jensen_shannon"}
# Those that features share: name -> (kind, fields)
Domains = dict[str, tuple[str, dict[str, Any]]]


def read(content: bytes, path: str) -> Draft:
    root = read_pbtxt(content, path)
    draft = Draft(root)
    domains: Domains = {}
    for kind in _DOMAINS[:3]:
        for domain in root.sections(kind):
            name = domain.name()
            domains[name] = kind, {key: domain.take(key) for key in domain.names()}
    environments = [str(name) for name in root.values("default_environment")]
    for feature in root.sections("feature"):
        column = draft.column(feature.name(), feature)
        _read_environments(column, feature, environments)
        _read_comparators(column, feature)
        _read_feature(column, feature, domains, top=True)
    unserved = [c for c in draft.columns.values() if c.keys.get("absent_in") == ["serving"]]
    for column in unserved:
        if len(unserved) == 1:
            column.set("role", "label")
            column.lose("The absence in serving", "taken to mean that it is the label")
        else:
            column.lose("The role", "a feature that serving lacks is a leak, so give each its own")
    limits = root.section("dataset_constraints")
    for key in limits.leftovers():
        ours = {"min_examples_count": "min_rows", "max_examples_count": "max_rows"}.get(key)
        advice = f"set `{ours}: {limits.number(key)}` on each snapshot" if ours else ""
        draft.losses.add(quote(key), why=advice or "set `row_ratio` under `skew`")
    draft.lose_rest(root)
    return draft


def _kind(environment: str) -> str | None:
    return next((k for k, words in _KINDS.items() if re.match(words, environment.lower())), None)


def _read_environments(column: ColumnDraft, feature: Fields, defaults: list[str]) -> None:
    inside, outside = (
        [str(name) for name in feature.values(key)]
        for key in ("in_environment", "not_in_environment")
    )
    # A feature is expected in the default environments besides those that it names.
    absent = {_kind(name) for name in outside if name not in inside}
    if inside:
        absent |= set(KINDS) - {_kind(name) for name in [*inside, *defaults]}
    for name in [*inside, *outside]:
        if not _kind(name):
            column.lose(f"The environment {quote(name)}", "name that snapshot in `absent_in`")
    column.set("absent_in", [kind for kind in KINDS if kind in absent] or None)


def _read_comparators(column: ColumnDraft, feature: Fields) -> None:
    limits: dict[str, float] = {}
    for key in ("skew_comparator", "drift_comparator"):
        comparator = feature.section(key)
        for theirs, ours in _DISTANCES.items():
            distance = comparator.section(theirs)
            if (threshold := distance.number("threshold")) is not None:
                if limits.get(ours, threshold) != threshold:
                    why = "one limit serves both skew and drift here, so the lower is kept"
                    column.lose(f"The second {quote(theirs)}", why)
                limits[ours] = min(threshold, limits.get(ours, threshold))
            column.lose_rest(distance, f"{key}.{theirs}.")
        column.lose_rest(comparator, f"{key}.")
    column.set("skew", limits or None)


def _read_feature(column: ColumnDraft, feature: Fields, domains: Domains, top: bool) -> None:
    stage = feature.text("lifecycle_stage")
    if feature.take("deprecated") or stage in _UNCHECKED_STAGES:
        column.set("deprecated", True)
    fewest, most = _value_count(column, feature)
    is_list = most is None or most > 1
    cell = column.child("[]") if is_list else column
    cell.keys["type"] = _TYPES.get(feature.text("type") or "", "any")
    _read_domain(cell, feature, domains)
    if is_list:
        column.keys |= {"type": "list", "items": cell.keys}
        column.set("min_length", fewest or None)
        column.set("max_length", most)
    presence = feature.section("presence")
    share, count = presence.number("min_fraction") or 0, presence.number("min_count") or 0
    if share < 1 or (not is_list and not fewest):
        column.set("nullable", True)
        column.set("max_null_share", round(1 - share, 9) if 0 < share < 1 else None)
    if top and not share and not count and not column.keys.get("deprecated"):
        column.set("absent_in", list(KINDS))
    if count > 1:
        column.lose("`presence.min_count`")
    unique = feature.section("unique_constraints")
    distinct = {"minimum": unique.number("min"), "maximum": unique.number("max")}
    if any(distinct.values()):
        column.set("stats", {"distinct": distinct})
    annotation = feature.section("annotation")
    column.set("description", " ".join(map(str, annotation.values("comment"))) or None)
    column.lose_rest(annotation, "annotation.")
    # An empty message, such as `image_domain {}`, is a constraint too.
    for key in feature.names():
        column.lose(quote(key))


def _value_count(column: ColumnDraft, feature: Fields) -> tuple[float, float | None]:
    """The fewest and the most values in a row. Without a word on it, a cell holds one."""
    if "value_count" in feature:
        counts = feature.section("value_count")
        return counts.number("min") or 0, counts.number("max")
    sizes = [dim.number("size") or 1 for dim in feature.section("shape").sections("dim")]
    if sum(size > 1 for size in sizes) > 1:
        column.lose("The dimensions", "it is one flat list here")
    return math.prod(sizes), math.prod(sizes)


def _read_domain(cell: ColumnDraft, feature: Fields, domains: Domains) -> None:
    mass = feature.section("distribution_constraints").number("min_domain_mass")
    cell.set("tolerance", round(1 - mass, 9) if mass is not None and mass < 1 else None)
    if "struct_domain" in feature:
        domain, fields = feature.section("struct_domain"), {}
        for inner in domain.sections("feature"):
            name = inner.name()
            field = cell.child(f".{name}")
            _read_feature(field, inner, domains, top=False)
            fields[name] = field.keys
        cell.set("columns", fields or None)
        cell.lose_rest(domain, "struct_domain.")
    if (shared := feature.text("domain")) is not None:
        if shared not in domains:
            raise feature.error(f"There is no domain {quote(shared)}.", "domain")
        kind, mapping = domains[shared]
        _apply(cell, kind, feature.within(mapping, "domain"))
    for kind in _DOMAINS:
        if kind in feature:
            _apply(cell, kind, feature.section(kind))


def _apply(cell: ColumnDraft, kind: str, domain: Fields) -> None:
    domain.drop("name")
    is_text = cell.keys["type"] == "string"
    if kind == "string_domain":
        cell.set("enum", domain.values("value") or None)
        domain.drop("is_categorical")
    elif kind == "bool_domain":
        words = [domain.text(key) for key in ("false_value", "true_value")]
        cell.allow(words if is_text else [0, 1])
    elif kind == "time_domain":
        if written := domain.text("string_format"):
            cell.keys["type"] = "timestamp"
            cell.set("format", written)
            cell.keys["type"] = "timestamp" if "format" in cell.keys else "string"
    else:
        if is_text:
            cell.keys["type"] = "integer" if kind == "int_domain" else "number"
        cell.bound(">", domain.number("min"))
        cell.bound("<", domain.number("max"))
        # Infinity is always a finding here.
        domain.drop("disallow_inf")
    cell.lose_rest(domain, f"{kind}.")
