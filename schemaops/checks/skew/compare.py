"""Compare one snapshot with another, from the scan to the findings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.skew.causes import find_causes
from schemaops.checks.skew.copies import Sizes, independent_rows
from schemaops.checks.skew.drawing import draw
from schemaops.checks.skew.limits import Distances, check_limits, check_row_ratio, measure
from schemaops.checks.skew.nature import Nature, comes_in_stretches, is_release_name, nature_of
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.search import Found, Search
from schemaops.checks.skew.signals import Signal, detectable_change
from schemaops.checks.skew.telling import is_already_told, tell
from schemaops.checks.skew.wording import account_of
from schemaops.engine.tasks import gather
from schemaops.stats.contrast import Contrast
from schemaops.text import counted, listing, quote

# If only larger changes in a share than this can be seen, silence means little.
_TOO_COARSE = 0.25
_MOST_DRAWN = 12
# In a changed snapshot, a column that moved this much is drawn even without a finding.
_WORTH_DRAWING = 0.02


class Observed(NamedTuple):
    pair: Pair
    sizes: tuple[int, int]
    contrasts: dict[str, Contrast]
    rows: Rows | None


async def observe(pair: Pair) -> Observed:
    layouts = pair.before.table.layout(), pair.after.table.layout()
    answers: list[Any] = await gather(pair.contrasts(), pair.rows())
    before, after = await gather(*layouts)
    for side in (pair.before, pair.after):
        if not side.table.has_rows:
            from schemaops.checks.withheld import tell_withheld

            tell_withheld(pair.dataset, side)
    return Observed(pair, (before.rows, after.rows), *answers)


def natures_of(observed: Observed) -> dict[str, Nature]:
    pair, _, contrasts, rows = observed
    columns, sampled = pair.dataset.schema.columns, rows.table.column_names if rows else []
    natures: dict[str, Nature] = {
        name: nature_of(name, columns[name], contrasts[name], pair.by_time)
        if name in contrasts
        else "opaque"
        for name in pair.compared()
        if name in contrasts or name in sampled
    }
    times = [name for name in pair.dataset.schema.with_role("time") if name in sampled]
    if pair.by_time and rows and times:
        in_order = rows.table.filter(~rows.is_after).sort_by(times[0])
        for name in pair.dataset.schema.with_role("feature"):
            is_category = natures.get(name) == "category" or is_release_name(name)
            if (
                is_category
                and name in natures
                and rows.has_flat(name)
                and comes_in_stretches(in_order, name)
            ):
                natures[name] = "advancing"
    return natures


# Data may hold numbers whose differences overflow, and those tests then find nothing.
@np.errstate(over="ignore", invalid="ignore")
def judge(observed: Observed) -> None:
    pair, sizes, contrasts, rows = observed
    if sizes[0]:
        check_row_ratio(pair, *sizes)
    natures = natures_of(observed)
    worth = independent_rows(rows, sizes)
    if not _has_rows(pair, sizes, worth, len(natures)) or not natures:
        return
    distances = {name: measure(pair, name, c, natures[name]) for name, c in contrasts.items()}
    found = Search(pair, natures, rows, sizes, worth).run(contrasts)
    whole, excused = dict(found.whole), dict(found.usual)
    faulty = []
    for name, contrast in contrasts.items():
        signals = whole.get(name, [])
        words = account_of(signals, contrast, pair.disclosure(name)).words if signals else ""
        if check_limits(pair, name, contrast, distances[name], words):
            faulty.append(name)
        elif signals and not (unlimited := _unlimited(pair, name, signals)):
            excused[name] = whole.pop(name)
        elif signals:
            whole[name] = unlimited
    for cause in find_causes(whole, found.parts, excused, contrasts, rows):
        faulty += [cause.column, *cause.rivals, *cause.dragged, *filter(None, [cause.swapped])]
        if cause.swapped or not is_already_told(pair, cause.column, cause.signals, sizes[1]):
            tell(pair, cause, contrasts, natures, rows)
    _note_usual(pair, found, faulty)
    for name in _worth_drawing(pair, faulty, distances, natures):
        draw(pair, name, contrasts[name])


def _unlimited(pair: Pair, name: str, signals: list[Signal]) -> list[Signal]:
    """A declared threshold takes the place of the tests of the same thing."""
    limits = pair.limits(name)
    if signals[0].kind == "null" and limits.max_null_change is None:
        return signals
    kept = signals if limits.max_change is None else [s for s in signals if s.kind == "null"]
    return [s for s in kept if s.kind != "null" or limits.max_null_change is None]


def _has_rows(pair: Pair, sizes: tuple[int, int], worth: Sizes, columns: int) -> bool:
    """Say so if the rows are too few for silence to mean anything."""
    least = detectable_change(*worth, max(columns, 1)) if all(sizes) else 1.0
    if not pair.looks_back:
        pair.dataset.measured("detectable-change", least, pair.after)
    if least > _TOO_COARSE:
        seen = (
            f"a share must move by about {least * 100:.0f} percentage points to be seen"
            if least < 0.5
            else "even a change of 50 percentage points in a share could go unseen"
        )
        repeats = ", many of them copies" if np.divide(sizes, worth).max() >= 1.5 else ""
        pair.report(
            "too-few-rows",
            "note",
            f"There are too few rows to judge skew: with {counted(sizes[1], 'row')} against "
            f"{sizes[0]:,} in {pair.baseline}{repeats}, {seen}.",
            hint="A few hundred rows on each side show most bugs.",
        )
    return all(sizes)


def _note_usual(pair: Pair, found: Found, faulty: list[str]) -> None:
    if names := [name for name in found.usual if name not in faulty]:
        unit = "period to period" if pair.by_time else "group to group"
        baseline = "it" if pair.looks_back else quote(pair.before.name)
        pair.report(
            "usual-variation",
            "note",
            f"{listing(names)} moved against {pair.baseline}, but about as much as {baseline} "
            f"moves from {unit}.",
            names,
        )


def _worth_drawing(
    pair: Pair, faulty: list[str], distances: Mapping[str, Distances], natures: Mapping[str, Nature]
) -> list[str]:
    shares = "l-infinity", "cumulative-gap", "null-rate-change"
    moves = {
        name: max(found.by_name.get(share, 0) for share in shares)
        for name, found in distances.items()
        if pair.looks_back and natures[name] in ("number", "category")
    }
    moved = sorted((n for n in moves if moves[n] >= _WORTH_DRAWING), key=lambda n: -moves[n])
    return [name for name in dict.fromkeys(faulty + moved) if name in distances][:_MOST_DRAWN]
