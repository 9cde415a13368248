"""Features that hold an earlier row's label. In a smooth series they all but give the next."""

from collections.abc import Collection

import numpy as np

from schemaops.checks.leakage.claims import Claim
from schemaops.checks.leakage.search import STRONG, Search
from schemaops.checks.leakage.target import are_twins
from schemaops.checks.leakage.values import as_numbers
from schemaops.checks.leakage.variables import Variable, correlation, unfitted_skill
from schemaops.data.readers.block import Block
from schemaops.engine.stats.arrays import Floats, Mask
from schemaops.engine.tasks import gather
from schemaops.schema.column import ORDERED

# The rows of a block that vote on how far away the label stands.
_VOTERS = 32
# A split takes rows out of a series, so a lag does not find its label in every row.
_SHARE, _FEWEST_ROWS = 0.5, 10
# A feature that leaves this many times less unexplained than a lag knows more than the past.
_TIMES_CLOSER = 4


class Lags(Claim, frozen=True):
    """Where the column differs from the label, it is the label a fixed number of rows earlier."""

    # Earlier is above in the file, unless this column says otherwise.
    time: str | None
    # The commonest label, which rows share by chance.
    usual: float

    def reads(self) -> Collection[str]:
        return [*super().reads(), *filter(None, [self.time])]

    def judge(self, block: Block) -> tuple[Mask, Mask]:
        labels, values = (as_numbers(block.column(n)) for n in (self.label, *self.columns))
        about = ~np.isnan(values) & (values != labels) & (values != self.usual)
        rows = np.arange(block.rows)
        sources = np.clip(rows - _commonest_offset(values, labels, about), 0, block.rows - 1)
        times = as_numbers(block.column(self.time)) if self.time else rows
        return about, (labels[sources] == values) & (times[sources] < times)


def _commonest_offset(values: Floats, labels: Floats, about: Mask) -> int:
    """How many rows above a value the same label most often stands; negative for below."""
    rows = np.flatnonzero(about)
    voters = rows[:: len(rows) // _VOTERS + 1]
    votes = np.zeros(2 * len(labels) + 1, np.int64)
    for row in voters:
        votes[row - np.flatnonzero(labels == values[row]) + len(labels)] += 1
    return int(votes.argmax()) - len(labels)


async def excuse_lags(search: Search) -> None:
    """Note the lags, and what tells no more than they do, such as their moving average."""
    label, schema = search.label, search.dataset.schema
    if search.has_classes:
        return
    strong = [f for f in search.explaining(STRONG) if not f.is_text]
    candidates = [f for f in strong if unfitted_skill(f.numbers, label.numbers) > 0]
    time = next((n for n in schema.with_role("time") if schema.columns[n].type in ORDERED), None)
    usual = float(as_numbers(label.levels)[label.counts.argmax()])
    tallies = await gather(
        *(search.count(Lags(label.name, (feature.name,), time, usual)) for feature in candidates)
    )
    lags = [
        feature
        for feature, counts in zip(candidates, tallies, strict=True)
        if counts.share >= _SHARE and counts.holds >= _FEWEST_ROWS
    ]
    if not lags:
        return
    search.lags = {lag.name for lag in lags}
    closest = min(lags, key=lambda lag: _unexplained(lag, label))
    # By rank too, which a transform of the label keeps. In a series that only rises, all do.
    by_value, by_rank = _unexplained(closest, label), _unexplained(closest, label, by_rank=True)
    search.excused = search.lags | {
        feature.name
        for feature in strong
        if are_twins(closest, feature)
        and _TIMES_CLOSER * _unexplained(feature, label) >= by_value
        and _TIMES_CLOSER * _unexplained(feature, label, by_rank=True) >= by_rank
    }


def _unexplained(feature: Variable, label: Variable, by_rank: bool = False) -> float:
    usable = ~np.isnan(feature.numbers) & ~np.isnan(label.numbers)
    if not usable.any():
        return 1.0
    sides = [side.numbers[usable] for side in (feature, label)]
    if by_rank:
        sides = [np.sort(side).searchsorted(side).astype(np.float64) for side in sides]
    with np.errstate(all="ignore"):
        return round(1 - correlation(*sides) ** 2, 12)
