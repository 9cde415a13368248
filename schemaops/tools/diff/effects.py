"""Classify the effect of a schema change, such as tightening or loosening a constraint."""

from enum import Enum
from typing import Literal

from schemaops.schema.column import Column
from schemaops.schema.period import Period
from schemaops.tools.diff.differences import Difference

_REMARKS = ("description", "owner", "version", "reason")
# Setting or extending one of these keys exempts something from checks.
_EXEMPTIONS = ("advances", "ordered_by", "open_ended", "ignore", "exclude", "deprecated", "values")
# Reporting thresholds: unlike other minimums, raising one weakens the check.
_REPORTING_THRESHOLDS = ("min_gap", "min_decline", "min_impact")
# Raising a key that starts with one of these weakens the check.
_UPPER_LIMITS = ("max", "up_to", "until", "tolerance", *_REPORTING_THRESHOLDS)
# These switch the built-in tests off, so a new one weakens the check unless it is itself strict.
_IN_PLACE_OF_TESTS = ("max_change", "max_null_change")
_STRICT_CHANGE = 0.1


class Effect(Enum):
    ADDED = "column-added", "producers"
    REMOVED = "column-removed", "consumers"
    RETYPED = "type-changed", "consumers"
    TIGHTENED = "constraint-tightened", "producers"
    LOOSENED = "constraint-loosened", "consumers"
    WEAKENED = "check-weakened", "checks"
    CHECKS = "schema-changed", "checks"
    NONE = "schema-changed", None

    def __init__(
        self, rule: str, affects: Literal["producers", "consumers", "checks"] | None
    ) -> None:
        self.rule, self.affects = rule, affects


def effect_on_column(found: Difference, column: Column) -> Effect:
    """Classify a change to a column, given its old version and keys relative to it."""
    match found.keys[0]:
        case "type":
            return Effect.RETYPED
        case "nullable" | "missing_values" | "absent_in":
            return Effect.LOOSENED if found.new else Effect.TIGHTENED
        case "unique" | "references" | "files_in" | "format" | "strict":
            return Effect.TIGHTENED if found.new else Effect.LOOSENED
        case "max_null_share" if not column.allows_null:
            return Effect.LOOSENED
        case "max_null_share" if found.new is None and not column.nullable:
            return Effect.TIGHTENED
        case "skew" if found.keys[-1] == "max_mismatch":
            return Effect.WEAKENED if (found.new or 0) > (found.old or 0) else Effect.CHECKS
        case "skew" if found.old is None and found.keys[-1] in _IN_PLACE_OF_TESTS:
            return Effect.WEAKENED if found.new > _STRICT_CHANGE else Effect.CHECKS
        case "frequency" | "max_age" if found.old and found.new:
            was, now = (Period.parse(text).seconds for text in (found.old, found.new))
            return Effect.WEAKENED if now > was else Effect.CHECKS
        case "role":
            # Every other role has checks of its own, which the column now escapes.
            return Effect.CHECKS if found.old == "metadata" else Effect.WEAKENED
        case "known_at" if found.old == "outcome":
            return Effect.WEAKENED
    return effect_of(found)


def effect_of(found: Difference) -> Effect:
    keys, old, new, of_items = found
    key = str(keys[-1])
    if key in _REMARKS:
        return Effect.NONE
    if keys == ("unique",):
        return Effect.TIGHTENED if new else Effect.LOOSENED
    if key in _EXEMPTIONS:
        weaker = bool(new)
    elif keys[0] == "waivers" and not key.startswith(_UPPER_LIMITS):
        # A waiver's other keys narrow it, so only adding one is sure to be stricter.
        weaker = old is not None and old is not False
    elif (keys[0], key) in (("snapshots", "kind"), ("model", "better"), ("model", "snapshots")):
        # What was checked one way is now checked another, or not at all.
        weaker = True
    elif old is None or new is None or of_items or isinstance(new, bool):
        # Something was added or taken away, rather than moved up or down.
        weaker = new is None or new is False or new == []
    elif key.startswith(_UPPER_LIMITS):
        weaker = _is_wider(new, old) if isinstance(new, str) else new > old
    else:
        weaker = key.startswith("min") and new < old
    return Effect.WEAKENED if weaker else Effect.CHECKS


def _is_wider(new: str, old: str) -> bool:
    """Whether a limit such as `0.01` or `5%` rose. True if the two cannot be compared."""
    try:
        now, was = (float(text.removesuffix("%")) for text in (new, old))
    except ValueError:
        return True
    return now > was or new.endswith("%") != old.endswith("%")
