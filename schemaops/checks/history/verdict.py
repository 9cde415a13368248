"""Decide which changes between two versions are anomalous, for both the hook and `log`."""

from collections.abc import Iterable
from typing import NamedTuple

from schemaops.checks.history.changes import Change, Step, measure_step
from schemaops.checks.history.past import Past
from schemaops.checks.history.statistics import LIMITS
from schemaops.checks.history.usual import floor_of, is_suspect, limit_for, size_of, usual_for
from schemaops.checks.history.wording import describe
from schemaops.engine.table import Engine


class Unusual(NamedTuple):
    """An anomalous change in one statistic, with all the columns that it affects."""

    worst: Change
    columns: list[str]
    message: str


async def unusual_changes(step: Step, past: Past, engine: Engine) -> list[Unusual]:
    """Return the changes in `step` that are anomalous given `past`, whose table `engine` opened."""
    suspects = list(filter(is_suspect, step.changes))
    # Read back until the changes have proved usual, or the history ends.
    while suspects and past.read_one_more():
        suspects = [change for change in suspects if not _has_precedents(change, past)]
    unusual = [c for c in suspects if size_of(c) > limit_for(c, usual_for(c, past.changes_like(c)))]
    if unusual:
        unusual = await _without_undoing(step, unusual, past, engine)
    found = []
    for changes in _by_statistic(unusual):
        worst, columns = changes[0], [change.column for change in changes if change.column]
        usual = usual_for(worst, past.changes_like(worst))
        found.append(Unusual(worst, columns, describe(worst, usual, step.new_rows, columns[1:])))
    return found


def _has_precedents(change: Change, past: Past) -> bool:
    """Whether three similar changes came before. Two could be a bad commit and its revert."""
    return sum(size_of(earlier) >= size_of(change) / 2 for earlier in past.changes_like(change)) > 2


async def _without_undoing(
    step: Step, unusual: list[Change], past: Past, engine: Engine
) -> list[Change]:
    """Drop the changes that only revert an earlier commit."""
    for revision, columns in past.undoable():
        if not unusual:
            break
        before, _ = past.reader.open(revision.before, engine)
        since = await measure_step(past.reader.dataset.schema, before, past.table)
        # Most of the rows that look new were there before that commit.
        restores_rows = since.is_empty or since.new_rows < step.new_rows / 2
        unusual = [
            change
            for change in unusual
            if not (restores_rows or change.column in columns)
            or _remains(change, since.find(change))
        ]
    return unusual


def _remains(change: Change, since: Change | None) -> bool:
    return since is not None and abs(since.amount) > max(floor_of(change), size_of(change) / 4)


def _by_statistic(unusual: Iterable[Change]) -> list[list[Change]]:
    """Keep each column's most informative change, and group them by statistic and direction."""
    order = list(LIMITS)
    telling: dict[str | None, Change] = {}
    for change in sorted(unusual, key=lambda c: (order.index(c.statistic), c.scope)):
        telling.setdefault(change.column, change)
    groups: dict[tuple[str, bool], list[Change]] = {}
    for change in sorted(telling.values(), key=size_of, reverse=True):
        groups.setdefault((change.statistic, change.amount > 0), []).append(change)
    return sorted(groups.values(), key=lambda changes: order.index(changes[0].statistic))
