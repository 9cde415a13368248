"""Find declared limits that cannot apply. Such a schema still loads, but fails every check."""

import math
from collections.abc import Iterator

from schemaops.core.text import no_such, quote
from schemaops.findings import Keys
from schemaops.schema.bounds import Bounds
from schemaops.schema.column import ORDERED, SCALAR, Column
from schemaops.schema.dataset import Schema
from schemaops.schema.model import Model
from schemaops.schema.section import to_plain
from schemaops.schema.slices import cuts_by_column
from schemaops.schema.snapshot import KINDS

# Pairs of a key path and the reason that it cannot apply.
_Faults = Iterator[tuple[Keys, str]]
_VALUE_CONSTRAINTS = ("minimum", "maximum", "enum", "pattern", "min_length", "max_length", "order")
_TASKS_BY_KEY = {
    "positive": ("binary",),
    "threshold": ("binary",),
    "scores": ("binary", "multiclass"),
    "max_calibration_error": ("binary", "multiclass"),
    "max_bias": ("binary", "multiclass", "regression"),
    "query": ("ranking",),
    "top_k": ("ranking",),
}
_NEEDING_METRICS = ("version_column", "min_gap", "min_decline", "min_impact", "chunks")


def inapplicable_limits(schema: Schema) -> Iterator[tuple[Keys, str]]:
    """Yield the key path and an error message for each limit that cannot apply."""
    faults = [*_of_snapshots(schema), *_of_slices(schema)]
    for name, column in schema.columns.items():
        if not column.deprecated:
            faults += _of_values(column, ("columns", name))
            faults += _of_skew(schema, column, ("columns", name, "skew"))
    if schema.model:
        faults += _of_model(schema, schema.model)
    for keys, reason in faults:
        key = next(key for key in reversed(keys) if isinstance(key, str))
        yield keys, f"{quote(key)} cannot apply: {reason}"


def _of_values(column: Column, at: Keys) -> _Faults:
    tolerant = (*_VALUE_CONSTRAINTS, "frequency", "max_age")
    is_free = not column.not_blank and all(getattr(column, key) is None for key in tolerant)
    if column.tolerance and is_free:
        reason = "the column has no constraint on its values. For nulls, use `max_null_share`."
        yield (*at, "tolerance"), reason
    if stats := column.stats:
        if column.type in ("list", "struct"):
            yield (*at, "stats"), f"the column's type is {column.type}."
        for key in ("mean", "deviation", "distinct"):
            yield from _of_bounds(getattr(stats, key), (*at, "stats", key))
        for key, bounds in stats.percentiles.items():
            yield from _of_bounds(bounds, (*at, "stats", "percentiles", key))
        for key, bounds in stats.shares.items():
            yield from _of_bounds(bounds, (*at, "stats", "shares", key), is_share=True)
    for field, child in column.children.items():
        yield from _of_values(child, (*at, "items") if field is None else (*at, "columns", field))


def _of_bounds(bounds: Bounds | None, at: Keys, is_share: bool = False) -> _Faults:
    for key, bound in to_plain(bounds).items() if bounds else ():
        if math.isnan(bound):
            yield (*at, key), "it is not a number."
        elif is_share and not 0 <= bound <= 1:
            yield (*at, key), "a share is from 0 to 1."


def _of_skew(schema: Schema, column: Column, at: Keys) -> _Faults:
    limits = to_plain(column.skew) if column.skew else {}
    is_ignored = limits.pop("ignore", False)
    for key in limits:
        if is_ignored:
            yield (*at, key), "the column has `ignore: true`."
        elif key == "max_mismatch":
            if column.role != "feature" or not schema.with_role("id"):
                yield (*at, key), "it needs a feature, and a column with `role: id` to join by."
        elif column.type not in (ORDERED if key == "max_wasserstein" else (*SCALAR, "any")):
            yield (*at, key), f"the column's type is {column.type}."


def _of_snapshots(schema: Schema) -> _Faults:
    kinds = {name: schema.kind_of(name) for name in schema.snapshots}
    # A kind that no snapshot has may still be given with `--data`.
    known = [*kinds, *(kind for kind in KINDS if kind not in kinds.values())]
    training = [name for name, kind in kinds.items() if kind == "training"]
    baseline = "training" if "training" in training else next(iter(training), None)
    for name, bounds in schema.skew.row_ratio.items() if schema.skew else ():
        at = "skew", "row_ratio", name
        if name not in known:
            yield at, no_such("snapshot", name, known)
        elif name == baseline:
            yield at, "it is the baseline, which the other snapshots are compared with."
        yield from _of_bounds(bounds, at)
    for name in kinds:
        spec = schema.snapshot(name)
        if spec.max_rows is not None and (spec.min_rows or 0) > spec.max_rows:
            yield ("snapshots", name, "min_rows"), "it is above `max_rows`."
    if schema.split and schema.split.by == "time" and not schema.with_role("time"):
        yield ("split", "by"), "no column has `role: time`."


def _of_slices(schema: Schema) -> _Faults:
    for number, spec in enumerate(schema.slices):
        for name in cuts_by_column(spec):
            if (type_ := schema.columns[name].type) in ("list", "struct"):
                yield ("slices", number), f"the type of {quote(name)} is {type_}."


def _of_model(schema: Schema, model: Model) -> _Faults:
    for key in to_plain(model):
        if key in _TASKS_BY_KEY and model.task not in _TASKS_BY_KEY[key]:
            yield ("model", key), f"it needs a {' or '.join(_TASKS_BY_KEY[key])} `task`."
        elif key == "max_calibration_error" and not (model.scores or schema.with_role("score")):
            yield ("model", key), "no column has `role: score`."
        elif key in _NEEDING_METRICS and not (model.task or model.track):
            yield ("model", key), "it needs a `task`, or a column to `track`."
        elif key == "min_nonzero_share" and not model.layer_outputs:
            yield ("model", key), "there are no `layer_outputs`."
    for section, declared in (("metrics", model.metrics), ("track", model.track)):
        for name, bounds in declared.items():
            at = "model", section, name
            if bounds.in_slices and not schema.slices:
                yield (*at, "in_slices"), "the schema declares no `slices`."
            elif bounds.in_slices and bounds.minimum is None and bounds.maximum is None:
                yield (*at, "in_slices"), "it needs a `minimum` or a `maximum`."
            if section == "metrics" and name not in ("mae", "rmse", "log_loss"):
                for key in ("minimum", "maximum"):
                    if (getattr(bounds, key) or 0) > 1:
                        yield (*at, key), f"{quote(name)} is at most 1."
