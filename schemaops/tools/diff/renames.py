"""Guess which removed columns and schemas became which added ones."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from difflib import SequenceMatcher
from itertools import product

from schemaops.core.paths import dataset_name
from schemaops.core.text import fold_name
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain

# Beyond this many pairs of columns, only the likeliest candidates are scored.
_MAX_PAIRS = 10_000
_MIN_LIKENESS = 0.8
# A prefix or suffix this long makes two names similar, as with `fare` and `fare_usd`.
_MIN_STEM_LENGTH = 3
_MIN_SHARED_COLUMNS = 0.5
_DISTINCTIVE_KEYS = frozenset({"description", "enum", "pattern", "references"})
# (number of kept columns before this one, offset from the last of them)
_Position = tuple[int, int]


def renamed_columns(old: Mapping[str, Column], new: Mapping[str, Column]) -> dict[str, str]:
    """Guess which columns were renamed, and map their old names to the new ones."""
    gone, added = _positions(old, new), _positions(new, old)
    kept = len(old) - len(gone)

    def score(was: str, now: str) -> float:
        likeness = _likeness(was, now)
        if old[was].type != new[now].type:
            return float(likeness == 1)
        if old[was] != new[now]:
            return likeness
        keys = to_plain(old[was]).keys()
        is_distinctive = not _DISTINCTIVE_KEYS.isdisjoint(keys)
        is_in_place = len(gone) == len(added) == 1 and gone[was] == added[now]
        # New columns are appended, so the last place and a type alone prove little.
        is_plain_and_last = len(keys) == 1 and gone[was][0] == kept
        return 2 * likeness + is_distinctive + (is_in_place and not is_plain_and_last)

    return _best_pairs(_candidates(gone, added), score)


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


def renamed_schemas(
    gone: Mapping[str, SchemaFile | None], added: Mapping[str, SchemaFile | None]
) -> dict[str, str]:
    """Pair schema files by their dataset's name, or else by the columns that they share."""

    def score(was: str, now: str) -> float:
        old, new = gone[was], added[now]
        if dataset_name(was) == dataset_name(now):
            return 2
        if not old or not new:
            return 0
        ours, theirs = old.schema.columns.keys(), new.schema.columns.keys()
        shared = len(ours & theirs) / max(len(ours), len(theirs), 1)
        return shared if shared >= _MIN_SHARED_COLUMNS else 0

    return _best_pairs(product(gone, added), score)


def _positions(columns: Iterable[str], other: Mapping[str, Column]) -> dict[str, _Position]:
    """Return the position, relative to the shared columns, of each column that `other` lacks."""
    positions, kept = {}, 0
    seen: Counter[int] = Counter()
    for name in columns:
        if name in other:
            kept += 1
        else:
            positions[name] = kept, seen[kept]
            seen[kept] += 1
    return positions


def _candidates(
    gone: Mapping[str, _Position], added: Mapping[str, _Position]
) -> Iterable[tuple[str, str]]:
    if len(gone) * len(added) <= _MAX_PAIRS:
        return product(gone, added)
    by_position = {position: name for name, position in added.items()}
    by_letters = {fold_name(name): name for name in added}
    return [
        (was, now)
        for was, position in gone.items()
        for now in (by_position.get(position), by_letters.get(fold_name(was)))
        if now is not None
    ]


def _best_pairs(
    candidates: Iterable[tuple[str, str]], score: Callable[[str, str], float]
) -> dict[str, str]:
    """Match old names to new ones greedily, best score first. A score of 0 is no match."""
    pairs: dict[str, str] = {}
    taken = set()
    for points, old, new in sorted((-score(old, new), old, new) for old, new in candidates):
        if points and old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def _likeness(first: str, second: str) -> float:
    shorter, longer = sorted(map(fold_name, (first, second)), key=len)
    digits = [re.findall(r"\d+", name) for name in (shorter, longer)]
    # `x1` and `x2` are two columns, however alike they look.
    if all(digits) and digits[0] != digits[1]:
        return 0
    ratio = SequenceMatcher(None, shorter, longer).ratio()
    is_stem = longer.startswith(shorter) or longer.endswith(shorter)
    return ratio if ratio >= _MIN_LIKENESS or (is_stem and len(shorter) >= _MIN_STEM_LENGTH) else 0
