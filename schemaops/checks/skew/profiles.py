"""Report the skew checks that are skipped when a snapshot has only a profile, and no rows."""

from collections.abc import Mapping

from schemaops.checks.skew.column_kinds import ColumnKind
from schemaops.checks.skew.pair import Pair
from schemaops.core.text import listing, percent
from schemaops.engine.profile.table import ProfileTable


def note_what_profiles_lack(pair: Pair, kinds: Mapping[str, ColumnKind]) -> None:
    used = [name for name in pair.dataset.schema.with_role("feature", "label") if name in kinds]
    # By column: the largest share of rows that a value which is not listed may hold.
    unlisted: dict[str, float] = {}
    for side in (pair.before, pair.after):
        if not isinstance(table := side.table, ProfileTable):
            continue
        if private := [name for name in used if table.stored(name).sensitive]:
            message = (
                f"The profile holds no values of {listing(private)}, only how many are missing."
            )
            pair.dataset.skipped(message, side.name, "skew")
        for name in used:
            stored = table.stored(name)
            if stored.values_error and not stored.sensitive and kinds[name] != "opaque":
                unlisted[name] = max(
                    unlisted.get(name, 0), stored.values_error / table.profile.rows
                )
    message = (
        "Slices, text, vectors, relations, rounding and times of day were not checked for skew: "
        "they need rows, and a profile has none."
    )
    if unlisted:
        message += (
            f" Nor were the values of {listing(list(unlisted))} that a profile leaves out, which "
            f"hold up to {percent(max(unlisted.values()))} of the rows each: a rare default, or "
            "many new rare values, could go unseen."
        )
    pair.skipped(message)
