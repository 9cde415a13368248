"""Track which columns a possible leak affects, as they are assigned, selected and dropped."""

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.values import UNKNOWN, Value

# The attributes that are the whole table, and no column of it.
_WHOLE_TABLE = ("T", "A", "data")


def taints_of_columns(table: Value, key: Value) -> frozenset[Candidate]:
    """Return the possible leaks that affect `table[key]`, omitting those of other columns."""
    if not (table.taints or key.taints):
        return table.taints
    if isinstance(key.const, str):
        # As in `df.corr()["label"]`.
        for fit in table.taints_of("ranking"):
            fit.about = fit.about or key.const
    choose_columns(table, key)
    # A key only selects rows or columns, so these taints do not pass to the result.
    taints = key.taints.difference(key.taints_of("score", "statistic", "future", "trained"))
    if picked := column_names(key):
        return taints | _of_columns(table, picked, is_one=key.items is None)
    return taints | table.taints


def taints_of_attribute(table: Value, name: str) -> frozenset[Candidate]:
    if name in _WHOLE_TABLE or not table.taints_of("future"):
        return table.taints
    return _of_columns(table, frozenset([name]), is_one=True)


def choose_columns(table: Value, names: Value) -> None:
    """Mark any feature ranking behind `names` as applied, since it now selects columns."""
    for fit in names.taints_of("ranking"):
        if fit not in table.taints:
            fit.category = "applied"


def without_columns(table: Value, key: Value | None) -> Value:
    """Return the table without the leaks of dropped columns. An unknown one may be the label."""
    dropped = column_names(key) if key else frozenset()
    gone = [
        taint
        for taint in table.taints
        if (taint.columns and taint.columns <= dropped) or (not dropped and may_be_label(taint))
    ]
    return replace(table, taints=table.taints.difference(gone)) if gone else table


def may_be_label(taint: Candidate) -> bool:
    """Whether this lookahead is made as a forecast's label is: by a shift, a change or a sum."""
    return taint.category == "future" and taint.about in ("shift", "label")


def without_own_label(value: Value) -> Value:
    """Return a value from which a lag or a subtraction may have removed its own row's label."""
    own = [future for future in value.taints_of("future") if future.about == "label"]
    return replace(value, taints=value.taints.difference(own)) if own else value


def with_columns_written(table: Value, key: Value, value: Value) -> frozenset[Candidate]:
    """Return the possible leaks that affect the table after `table[key] = value`.

    Other taints were checked as they were stored, and say nothing of other columns.
    """
    names = column_names(key)
    for fit in value.taints_of("applied"):
        if fit.columns or fit not in table.taints:
            fit.columns |= names or {UNKNOWN}
    # Each column has its own copy, since one may be dropped and another kept.
    futures = [
        replace(future, columns=frozenset([name]), linked=(future,))
        for future in value.taints_of("future")
        if not future.columns and future not in table.taints
        for name in names or ([] if may_be_label(future) else [UNKNOWN])
    ]
    kept = table.taints.difference(
        [f for f in table.taints_of("future") if f.columns & names and f not in value.taints]
    )
    return kept.union(futures, value.taints_of("applied", "score", "seen"))


def column_names(key: Value) -> frozenset[object]:
    """Return the column names in a subscript, or an empty set unless all are constants."""
    names = [part.const for part in key.items or [key]]
    return frozenset(names) if all(isinstance(name, str) for name in names) else frozenset()


def _of_columns(table: Value, picked: frozenset[object], is_one: bool) -> frozenset[Candidate]:
    kept = []
    for taint in table.taints:
        if taint.category != "future":
            if not taint.columns or UNKNOWN in taint.columns or taint.columns & picked:
                kept.append(taint)
        elif not taint.columns:
            kept += [] if may_be_label(taint) else [taint]
        elif taint.columns & picked:
            kept.append(taint.linked[0] if is_one else taint)
    return frozenset(kept)
