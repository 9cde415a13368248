"""Check for gaps in time (`frequency`) and stale data (`max_age`), per group if there are any."""

import calendar
from datetime import date, datetime

import numpy as np

from schemaops.checks.context import Dataset, Snapshot, Tasks
from schemaops.checks.validation.periods import Calendar, FindRuns, Runs, microseconds, moment
from schemaops.checks.validation.unchecked import report_no_values, report_unchecked
from schemaops.core.text import counted, listing, quote, spell
from schemaops.data.readers.times import DAY, EARLIEST
from schemaops.engine.stats.arrays import Integers
from schemaops.engine.tasks import both, gather
from schemaops.findings import MAX_EXAMPLES
from schemaops.schema.period import Period

# Enough to tell at which point of its period a scheduled row comes.
SAMPLE_ROWS = 1000


def time_tasks(dataset: Dataset, name: str) -> Tasks:
    column = dataset.schema.columns[name]
    if column.frequency:
        for snapshot in dataset.snapshots.values():
            yield _check_gaps(dataset, snapshot, name, Period.parse(column.frequency))
    if column.max_age:
        limit = Period.parse(column.max_age)
        kinds = map(dataset.schema.kind_of, [*dataset.schema.snapshots, *dataset.snapshots])
        # Training is older than test by design, so without serving data only the newest counts.
        candidates = [[snapshot] for snapshot in dataset.of_kind("serving")]
        for snapshots in candidates if "serving" in kinds else [[*dataset.snapshots.values()]]:
            yield _check_age(dataset, snapshots, name, limit)


async def _groups(dataset: Dataset, snapshot: Snapshot, name: str) -> tuple[str, ...]:
    declared = [group for group in dataset.schema.with_role("group") if group != name]
    return tuple([group for group in declared if group in (await snapshot.table.layout()).columns])


async def _check_gaps(dataset: Dataset, snapshot: Snapshot, name: str, period: Period) -> None:
    column, groups = dataset.schema.columns[name], await _groups(dataset, snapshot, name)
    sample = (await snapshot.table.sample([name], SAMPLE_ROWS, filled=name)).table[name]
    if not len(sample):
        return
    fitted = Calendar.fitted(period, microseconds(sample.combine_chunks()))
    runs = Runs.merged(await snapshot.table.measure(FindRuns(name, groups, fitted)))
    # Each gap is identified by the index of the run after it.
    gaps = np.flatnonzero(runs.codes[1:] == runs.codes[:-1]) + 1
    if not len(gaps):
        return
    lengths = runs.first[gaps] - runs.last[gaps - 1] - 1
    gaps = gaps[np.lexsort((runs.positions[gaps], -lengths))]
    missing = int(lengths.sum())
    expected = missing + int((runs.last - runs.first + 1).sum())
    shown = _shown_groups(dataset, snapshot, runs, gaps)
    message = (
        f"{quote(name)} should have rows every {str(period).removeprefix('1 ')}, but lacks "
        f"{missing:,} of {expected:,} periods, in {counted(len(lengths), 'gap')}"
        f"{_among(runs, len(np.unique(runs.codes[gaps])), shown)}."
    )
    start = moment(runs.latest[gaps[0] - 1], column.type)
    end = moment(runs.earliest[gaps[0]], column.type)
    if dataset.shown(name, {start: 1}, snapshot):
        which = "The longest" if len(gaps) > 1 else "It"
        message += f" {which} lies between {quote(start)} and {quote(end)}."
    dataset.report(
        "time-gap",
        "error" if missing > column.tolerance * expected else "note",
        message,
        snapshot=snapshot,
        columns=[name],
        at=("columns", name, "frequency"),
        size=float(missing),
        locations=snapshot.table.locate(runs.positions[gaps[:MAX_EXAMPLES]].tolist()),
        hint="Load the missing rows. For holidays, or a local clock that skips an hour in spring, "
        "set the column's `tolerance`.",
    )


async def _check_age(dataset: Dataset, snapshots: list[Snapshot], name: str, limit: Period) -> None:
    today = _microseconds(dataset.today())
    cutoff = _before(dataset.today(), limit)
    # A placeholder such as 9999-12-31 must not pass for fresh data. Other zones are a day ahead.
    until = today + 2 * DAY + limit.seconds * 10**6
    found = await gather(*(_latest(dataset, snapshot, name, until) for snapshot in snapshots))
    dated = [(s, *latest) for s, latest in zip(snapshots, found, strict=True) if len(latest[0])]
    if not dated:
        what, at = f"The `max_age` of {quote(name)}", ("columns", name, "max_age")
        for snapshot in snapshots:
            summary, layout = await both(snapshot.table.summary(name), snapshot.table.layout())
            if summary.filled:
                reason = "no value up to today is known"
                hint = "Look for a placeholder date or a wrong clock. A profile may withhold dates."
                report_unchecked(dataset, snapshot, what, at, True, reason=reason, hint=hint)
            elif layout.rows and name in layout.columns:
                report_no_values(dataset, snapshot, what, at, [name])
        return
    snapshot, latest, runs = max(dated, key=lambda each: each[1].max())
    stale = np.flatnonzero(latest < cutoff)
    if not len(stale):
        return
    column, is_all = dataset.schema.columns[name], len(stale) == len(latest)
    stale = stale[np.lexsort((runs.positions[stale], latest[stale]))] if runs else stale
    last = int(latest.max() if is_all else latest[stale[0]])
    message = f"{quote(name)} has no value from the last {str(limit).removeprefix('1 ')}"
    if runs and not is_all:
        message += _among(runs, len(stale), _shown_groups(dataset, snapshot, runs, stale))
    message += "."
    if dataset.shown(name, {moment(last, column.type): 1}, snapshot):
        subject = "Its latest is" if is_all else "The stalest ends on"
        days = counted(today // DAY - last // DAY, "day")
        message += f" {subject} {quote(moment(last, column.type))}, {days} ago."
    dataset.report(
        "stale-data",
        "error" if is_all or len(stale) > column.tolerance * len(latest) else "note",
        message,
        snapshot=snapshot,
        columns=[name],
        at=("columns", name, "max_age"),
        size=float(len(stale)),
        hint="Refresh the data, and find out why the job that loads it stopped."
        + ("" if is_all else " For groups that have ended, set the column's `tolerance`."),
    )


async def _latest(
    dataset: Dataset, snapshot: Snapshot, name: str, until: int
) -> tuple[Integers, Runs | None]:
    """Return each group's latest time. A profile knows only that of the whole snapshot."""
    groups = await _groups(dataset, snapshot, name)
    if snapshot.table.has_rows:
        runs = Runs.merged(await snapshot.table.measure(FindRuns(name, groups, None, until)))
        return runs.latest, runs
    if groups:
        what = f"Each group's `max_age` of {quote(name)}"
        report_unchecked(dataset, snapshot, what, ("columns", name, "max_age"))
    last = (await snapshot.table.summary(name)).maximum
    times = np.array([_microseconds(last)] if last else [], np.int64)
    return times[times <= until], None


def _microseconds(day: date | datetime) -> int:
    return int(np.datetime64(day, "us").astype(np.int64))


def _before(today: date, period: Period) -> int:
    """Return the time one period before the start of `today`, in microseconds since 1970."""
    if period.months:
        year, month = divmod(12 * today.year + today.month - 1 - period.months, 12)
        if year < 1:
            return EARLIEST
        day = min(today.day, calendar.monthrange(year, month + 1)[1])
        return _microseconds(date(year, month + 1, day))
    if period.unit == "business day":
        return DAY * int(np.busday_offset(today, -period.number, roll="forward").astype(np.int64))
    return _microseconds(today) - period.seconds * 10**6


def _shown_groups(dataset: Dataset, snapshot: Snapshot, runs: Runs, chosen: Integers) -> list[str]:
    """Name the groups of the first few runs, where their values may be shown."""
    names = []
    for run in chosen[:MAX_EXAMPLES] if runs.groups.num_columns else []:
        (row,) = runs.groups.slice(run, 1).to_pylist()
        rows = int(runs.rows[runs.codes == runs.codes[run]].sum())
        if all(dataset.disclosure(name, snapshot).allows(row[name], rows) for name in row):
            names.append(", ".join(map(spell, row.values())))
    return list(dict.fromkeys(names))


def _among(runs: Runs, affected: int, shown: list[str]) -> str:
    if not runs.groups.num_columns:
        return ""
    total, such_as = len(np.unique(runs.codes)), ":" if len(shown[:3]) == affected else ", such as"
    examples = f"{such_as} {listing(shown[:3])}" if shown else ""
    columns = listing(runs.groups.column_names)
    return f", for {affected:,} of {total:,} values of {columns}{examples}"
