"""Compare one snapshot with another, from the scan to the findings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from schemaops.checks.skew.causes import find_causes
from schemaops.checks.skew.clock import clock_signal
from schemaops.checks.skew.columns import column_signals
from schemaops.checks.skew.copies import Sizes, effective_sizes
from schemaops.checks.skew.drawing import draw
from schemaops.checks.skew.limits import (
    Distances,
    check_limits,
    check_row_ratio,
    measure,
    without_limited,
)
from schemaops.checks.skew.nature import Nature, comes_in_stretches, nature_of
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.reporting import note_too_few_rows, note_usual, report_cause
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.search import Search
from schemaops.checks.skew.signals import VALUE_KINDS, Signal, detectable_change
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.tasks import gather

# If only larger changes in a share than this can be seen, silence means little.
_TOO_COARSE = 0.25
_MOST_DRAWN = 12
# In a changed snapshot, a column that moved this much is drawn even without a finding.
_WORTH_DRAWING = 0.02
# The leaves of a forest give one output to fewer rows than this share. More is a fallback value.
_MOST_TIED = 0.05


class Observed(NamedTuple):
    pair: Pair
    sizes: tuple[int, int]
    contrasts: dict[str, Contrast]
    times_of_day: dict[str, list[Integers]]
    rows: Rows | None


async def observe(pair: Pair) -> Observed:
    layouts = pair.before.table.layout(), pair.after.table.layout()
    answers: list[Any] = await gather(pair.contrasts(), pair.times_of_day(), pair.rows())
    before, after = await gather(*layouts)
    return Observed(pair, (before.rows, after.rows), *answers)


# Data may hold numbers whose differences overflow, and those tests then find nothing.
@np.errstate(over="ignore", invalid="ignore")
def judge(observed: Observed) -> None:
    pair, sizes, contrasts, _, rows = observed
    if sizes[0]:
        check_row_ratio(pair, *sizes)
    natures, effective = _natures(observed), effective_sizes(rows, sizes)
    _measure_power(pair, sizes, effective, len(natures))
    if not pair.has_rows:
        from schemaops.checks.skew.profiles import note_what_profiles_lack

        note_what_profiles_lack(pair, natures)
    if not all(sizes) or not natures:
        return
    distances, signals = _test_columns(observed, natures)
    found = Search(pair, natures, rows, sizes, effective).run(signals)
    faulty, excused = dict(found.faulty), dict(found.usual)
    named = []
    for name, contrast in contrasts.items():
        own = faulty.get(name, [])
        if check_limits(pair, name, contrast, natures[name], distances[name], own):
            named.append(name)
        elif own and (unlimited := without_limited(pair, name, own)):
            faulty[name] = unlimited
        elif own:
            excused[name] = faulty.pop(name)
    for cause in find_causes(faulty, excused, found.joint, contrasts, rows):
        named += cause.columns
        report_cause(pair, cause, contrasts, natures, rows)
    if usual := [name for name in found.usual if name not in named]:
        note_usual(pair, usual)
    for name in _worth_drawing(pair, named, distances, natures):
        draw(pair, name, contrasts[name])


def _natures(observed: Observed) -> dict[str, Nature]:
    pair, _, contrasts, _, rows = observed
    schema, sampled = pair.dataset.schema, rows.types if rows else {}
    natures: dict[str, Nature] = {}
    for name in pair.compared():
        if name in contrasts:
            natures[name] = nature_of(schema.columns[name], contrasts[name])
        elif name in sampled:
            natures[name] = "opaque"
    times = [name for name in schema.with_role("time") if name in sampled]
    if pair.by_time and rows and times:
        in_order = rows.table.filter(rows.is_before).sort_by(times[0])
        for name in schema.with_role("feature"):
            may_advance = natures.get(name) == "category"
            if may_advance and rows.has_flat(name) and comes_in_stretches(in_order, name):
                natures[name] = "advancing"
    return natures


def _measure_power(pair: Pair, sizes: tuple[int, int], effective: Sizes, columns: int) -> None:
    least = detectable_change(effective, max(columns, 1)) if all(sizes) else 1.0
    if not pair.looks_back:
        pair.dataset.measured("detectable-change", least, pair.after)
    if least > _TOO_COARSE:
        note_too_few_rows(pair, sizes, effective, least)


def _test_columns(
    observed: Observed, natures: Mapping[str, Nature]
) -> tuple[dict[str, Distances], list[Signal]]:
    distances, signals = {}, []
    for name, kept in observed.contrasts.items():
        # A contrast caches several times its summaries' size, so a copy does the work and goes.
        contrast = Contrast(kept.before, kept.after)
        distances[name] = measure(observed.pair, name, contrast, natures[name])
        own = column_signals(name, contrast, natures[name])
        signals += [signal for signal in own if not _comes_of_retraining(observed.pair, signal)]
        times = observed.times_of_day.get(name)
        if times and natures[name] != "opaque" and (signal := clock_signal(name, contrast, *times)):
            signals.append(signal)
    return distances, signals


def _comes_of_retraining(pair: Pair, signal: Signal) -> bool:
    """Each fit of a model puts out other exact numbers, even where their distribution stays."""
    column = pair.dataset.schema.columns[signal.column]
    if not pair.looks_back or column.role not in ("prediction", "score") or column.type != "number":
        return False
    may_be_one_leaf = signal.kind in (*VALUE_KINDS, "cut") and signal.size < _MOST_TIED
    return may_be_one_leaf or signal.kind == "novelty"


def _worth_drawing(
    pair: Pair, named: list[str], distances: Mapping[str, Distances], natures: Mapping[str, Nature]
) -> list[str]:
    shares = "l-infinity", "cumulative-gap", "null-rate-change"
    moves = {
        name: max(found.by_name.get(share, 0) for share in shares)
        for name, found in distances.items()
        if pair.looks_back and natures[name] in ("number", "category")
    }
    moved = sorted((n for n in moves if moves[n] >= _WORTH_DRAWING), key=lambda n: -moves[n])
    return [name for name in dict.fromkeys(named + moved) if name in distances][:_MOST_DRAWN]
