"""Compare two snapshots: read their statistics, test for shifts and report the findings."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from schemaops.checks.distributions import draw
from schemaops.checks.skew import noise
from schemaops.checks.skew.causes import find_causes
from schemaops.checks.skew.column_kinds import ColumnKind, kind_of
from schemaops.checks.skew.columns import column_shifts
from schemaops.checks.skew.derived import derived_detectors, sampled_column_shifts
from schemaops.checks.skew.joint import Joint
from schemaops.checks.skew.limits import check_limits, check_row_ratio, measure, without_limited
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.reporting import note_too_few_rows, note_usual, report_cause
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.shifts import ALPHA, ShareTest, Shift, Sides, strongest_first
from schemaops.engine.stats.contrast import Contrast
from schemaops.engine.tasks import both, gather

_MAX_DRAWN = 12


class Observed(NamedTuple):
    pair: Pair
    sizes: tuple[int, int]
    contrasts: dict[str, Contrast]
    rows: Rows | None


class _Found(NamedTuple):
    # Shifts by column, strongest first: those beyond normal variation, and those within it.
    faulty: dict[str, list[Shift]]
    usual: dict[str, list[Shift]]
    # Shifts within slices, and in correlations.
    joint: list[Shift]


async def observe(pair: Pair) -> Observed:
    layouts = pair.before.table.layout(), pair.after.table.layout()
    contrasts, rows = await both(pair.contrasts(), pair.rows())
    before, after = await gather(*layouts)
    return Observed(pair, (before.rows, after.rows), contrasts, rows)


async def check_drift(pair: Pair) -> None:
    """Check a snapshot's drift since `--base` against the schema's thresholds."""
    for name, contrast in (await pair.contrasts()).items() if pair.compared() else ():
        if contrast.before.rows and contrast.after.rows:
            kind = kind_of(pair.dataset.schema.columns[name], contrast)
            shifts = strongest_first(column_shifts(name, contrast, kind, ShareTest(ALPHA)))
            check_limits(pair, name, contrast, kind, measure(pair, name, contrast, kind), shifts)


# Data may hold numbers whose differences overflow, and those tests then find nothing.
@np.errstate(over="ignore", invalid="ignore")
def judge(observed: Observed) -> None:
    pair, sizes, contrasts, rows = observed
    schema = pair.dataset.schema
    if sizes[0]:
        check_row_ratio(pair, *sizes)
    kinds: dict[str, ColumnKind] = {
        name: kind_of(schema.columns[name], contrasts[name]) if name in contrasts else "opaque"
        for name in pair.compared()
        if name in contrasts or (rows and name in rows.types)
    }
    weights = noise.row_weights(rows) if rows else (1, 1)
    note_too_few_rows(pair, sizes, weights, len(kinds))
    if not pair.has_rows:
        from schemaops.checks.skew.profiles import note_what_profiles_lack

        note_what_profiles_lack(pair, kinds)
    if not all(sizes) or not kinds:
        return
    test, distances, shifts = ShareTest(ALPHA / len(kinds), weights=weights), {}, []
    for name, kept in contrasts.items():
        # A contrast caches large arrays, so work on a temporary copy to save memory.
        contrast = Contrast(kept.before, kept.after)
        distances[name] = measure(pair, name, contrast, kinds[name])
        sampled = rows[name] if rows and rows.has_flat(name) else None
        shifts += column_shifts(name, contrast, kinds[name], test, sampled)
    faulty, usual, joint = _search(observed, kinds, test, shifts)
    excused, named = dict(usual), []
    for name, contrast in contrasts.items():
        own = faulty.get(name, [])
        if check_limits(pair, name, contrast, kinds[name], distances[name], own):
            named.append(name)
            # That finding describes the change in the values.
            own = [shift for shift in own if shift.kind == "null"]
        if unlimited := without_limited(pair, name, own):
            faulty[name] = unlimited
        elif name in faulty:
            excused[name] = faulty.pop(name)
    for cause in find_causes(faulty, excused, joint, contrasts, rows, schema.with_role("label")):
        named += cause.columns
        report_cause(pair, cause, contrasts, kinds, rows)
    note_usual(pair, [name for name in usual if name not in named])
    for name in [name for name in dict.fromkeys(named) if name in contrasts][:_MAX_DRAWN]:
        sides = pair.dataset.name, pair.after.name, pair.before.name
        pair.dataset.result.distributions += draw(
            *sides, name, contrasts[name], pair.disclosure(name)
        )


def _search(
    observed: Observed, kinds: Mapping[str, ColumnKind], test: ShareTest, shifts: list[Shift]
) -> _Found:
    """Add the shifts found in sampled rows, then separate real shifts from normal variation."""
    pair, sizes, contrasts, rows = observed
    periods: list[Sides] = []
    pieces: list[Sides] = []
    usual: list[Shift] = []
    joint: list[Shift] = []
    if rows:
        sample = _Sampled(pair, rows, kinds)
        shifts += sample.derived_shifts(kinds, rows.sides, test)
        shifts += sample.own_shifts(kinds.keys() - contrasts.keys(), rows.sides, test)
        slices = Joint(pair, rows, kinds)
        joint = list(slices.shifts(rows.sides, test))
        if shifts or joint:
            ratio = sizes[0] / sizes[1]
            periods = noise.periods(pair, rows, ratio)
            pieces = periods or list(noise.group_sets(pair, rows, ratio))
        shifts, usual = noise.backtest(shifts, pieces, sample.all_shifts)
        # A column that normally varies makes the slices that it defines vary too.
        moving, least = {s.column for s in usual}, noise.MIN_BLOCKING_EFFECT if periods else 0
        joint = [
            s for s in joint if s.declared or (s.effect >= least and moving.isdisjoint(s.others))
        ]
        joint, _ = noise.backtest(joint, pieces, slices.shifts)
    if periods:
        noise.mark_mild(shifts + joint, kinds)
        # Growth fills the gaps in the sparse end of a range with new values.
        shifts = [shift for shift in shifts if not (shift.is_mild and shift.kind == "novelty")]
        order = pair.dataset.schema.time_order
        shifts += [shift for shift in usual if rows and noise.is_jump(shift, rows, order, periods)]
    elif (shifts or joint) and (pair.by_time or (pair.dataset.schema.ordered_by and not rows)):
        pair.skipped(
            "Changes could not be held against those from period to period: that needs the "
            "baseline's rows, with a `time` column that takes several values."
        )
    faulty = _by_column(shifts)
    usual_only = _by_column(shift for shift in usual if shift.column not in faulty)
    return _Found(faulty, usual_only, strongest_first(joint))


class _Sampled:
    """Runs the single-column shift tests on any two subsets of the sampled rows."""

    def __init__(self, pair: Pair, rows: Rows, kinds: Mapping[str, ColumnKind]) -> None:
        columns, self._rows = pair.dataset.schema.columns, rows
        self._kinds = {name: kind for name, kind in kinds.items() if name in rows.types}
        self._detectors = {
            name: derived_detectors(name, columns[name], kind, rows[name], rows.sides)
            for name, kind in self._kinds.items()
        }

    def own_shifts(self, names: Collection[str], sides: Sides, test: ShareTest) -> Iterator[Shift]:
        for name, kind in self._kinds.items():
            if name in names:
                yield from sampled_column_shifts(name, self._rows[name], kind, sides, test)

    def derived_shifts(
        self, names: Collection[str], sides: Sides, test: ShareTest
    ) -> Iterator[Shift]:
        for name, detectors in self._detectors.items():
            for detector in detectors if name in names else ():
                yield from detector(sides, test.divided(len(detectors)))

    def all_shifts(self, sides: Sides, test: ShareTest, like: Collection[Shift]) -> list[Shift]:
        names = {shift.column for shift in like}
        return [*self.own_shifts(names, sides, test), *self.derived_shifts(names, sides, test)]


def _by_column(shifts: Iterable[Shift]) -> dict[str, list[Shift]]:
    grouped = defaultdict(list)
    for shift in strongest_first(shifts):
        grouped[shift.column].append(shift)
    return dict(grouped)
