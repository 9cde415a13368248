"""Guess which of the things that went became which of the things that came."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import SequenceMatcher

from schemaops.repo.paths import dataset_name
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile, to_plain

# Each pair is scored, and a change this big is a new table rather than a few renames.
_MOST_PAIRS = 40_000


def best_pairs(
    gone: Iterable[str], come: Iterable[str], score: Callable[[str, str], float]
) -> dict[str, str]:
    """Map old names to new ones, best scores first. A score of 0 is no match."""
    gone, come = list(gone), list(come)
    if len(gone) * len(come) > _MOST_PAIRS:
        return {}
    pairs: dict[str, str] = {}
    for points, old, new in sorted((-score(old, new), old, new) for old in gone for new in come):
        if points and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def renamed_columns(old: Mapping[str, Column], new: Mapping[str, Column]) -> dict[str, str]:
    def place(name: str, columns: Mapping[str, Column]) -> int:
        return sum(other in old and other in new for other in [*columns][: [*columns].index(name)])

    gone = {name: place(name, old) for name in old if name not in new}
    come = {name: place(name, new) for name in new if name not in old}
    kept = len(old) - len(gone)

    def score(was: str, now: str) -> float:
        likeness = _likeness(was, now)
        if old[was].type != new[now].type:
            return float(likeness == 1)
        if old[was] != new[now]:
            return likeness
        keys = to_plain(old[was]).keys()
        distinctive = not keys.isdisjoint({"description", "enum", "pattern", "references"})
        # New columns are appended, so the last place alone proves little.
        in_place = gone[was] == come[now] and (len(keys) > 1 or gone[was] < kept)
        return 2 * likeness + distinctive + (in_place and len(gone) == len(come) == 1)

    return best_pairs(gone, come, score)


def _likeness(first: str, second: str) -> float:
    letters = [re.sub(r"[\W_]+", "", name.casefold()) for name in (first, second)]
    digits = [re.findall(r"\d+", name) for name in letters]
    # `x1` and `x2` are two columns, however alike they look.
    if all(digits) and digits[0] != digits[1]:
        return 0
    shorter, longer = sorted(letters, key=len)
    ratio = SequenceMatcher(None, shorter, longer).ratio()
    is_extended = len(shorter) >= 3 and (longer.startswith(shorter) or longer.endswith(shorter))
    return ratio if ratio >= 0.8 or is_extended else 0


def renamed_schemas(
    gone: Mapping[str, SchemaFile | None], come: Mapping[str, SchemaFile | None]
) -> dict[str, str]:
    """Pair schema files by their dataset's name, or else by the columns that they share."""

    def score(was: str, now: str) -> float:
        old, new = gone[was], come[now]
        if dataset_name(was) == dataset_name(now):
            return 2
        if not old or not new:
            return 0
        ours, theirs = old.schema.columns.keys(), new.schema.columns.keys()
        shared = len(ours & theirs) / max(len(ours), len(theirs), 1)
        return shared if shared >= 0.5 else 0

    return best_pairs(gone, come, score)


def comparable_renames(
    old: Mapping[str, Column], new: Mapping[str, Column]
) -> tuple[tuple[str, str], ...]:
    """Return the renames across which values may be compared.

    A rename is a guess, so it must not show a sensitive column's values under another's name.
    """
    return tuple(
        (was, now)
        for was, now in renamed_columns(old, new).items()
        if new[now].holds_sensitive or not old[was].holds_sensitive
    )
