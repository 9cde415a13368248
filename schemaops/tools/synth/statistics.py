"""Change a column's values by hill climbing until they meet `stats` and `standardised`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.checks.limits import limits_of
from schemaops.engine.stats.arrays import Floats, Integers, to_floats, to_mask
from schemaops.engine.stats.words import split_words
from schemaops.schema.bounds import Bounds
from schemaops.schema.column import NUMERIC, SCALAR, Column
from schemaops.schema.skew import Statistics
from schemaops.schema.values import typed_value
from schemaops.tools.synth.arrays import Random, replaced, to_array
from schemaops.tools.synth.domains import Domain

_MAX_MOVES = 1_500
_MIN_SPARE_VALUES = 300
# A little less than `check` allows a standardised column however many rows it has.
_SLACK = 0.04
# A statistic's keys below its column in the schema, and how far it is from being met.
_Violation = tuple[tuple[str, ...], float]


def holds_per_chunk(column: Column) -> bool:
    """Whether tables that each meet the column's statistics still do when they are joined."""
    stats = column.stats or Statistics()
    widest = stats.deviation.maximum if stats.deviation else None
    return widest is None and stats.max_z_score is None and stats.distinct is None


class StatisticsFitter:
    """Fits a column to its target statistics by swapping non-null cells for other valid values."""

    def __init__(self, domain: Domain, cells: pa.Array, random: Random) -> None:
        self._domain, self._cells, self._random = domain, cells, random
        self._stats = stats = domain.column.stats or Statistics()
        self._is_numeric = domain.column.type in NUMERIC
        # The numbers that the schema names, and a distance that is large beside them.
        targets = _ends(stats.mean, *stats.percentiles.values())
        self._targets = targets or ([0.0] if domain.column.standardised else [])
        spreads = _ends(stats.deviation) or [float(np.ptp(targets)) if targets else 0]
        self._spread = max(spreads) or max([1, *map(abs, self._targets)])
        texts = [t for t in (*stats.shares, stats.most_frequent, stats.most_frequent_word) if t]
        named = to_array([self._typed(text) for text in texts], domain.type)
        spare = domain.allowed(pa.concat_arrays([named, self._candidate_values()]))
        self._values = pa.concat_arrays([cells, spare]).drop_null().unique().sort()
        self._numbers = to_floats(self._values) if self._is_numeric else np.zeros(0)
        # A code is a place in the sorted values.
        self._codes = pc.index_in(cells.drop_null(), self._values).to_numpy().astype(np.int64)
        self._named = dict(zip(texts, pc.index_in(named, self._values).to_pylist(), strict=True))
        self._favoured = [code for code in self._named.values() if code is not None]
        if word := stats.most_frequent_word:
            words, self._holders = split_words(self._values)
            # A number for each word, after that of the wanted one.
            self._words = np.unique([word.lower(), *words.to_pylist()], return_inverse=True)[1]
            self._favoured += self._holders[self._words[1:] == self._words[0]].tolist()

    def unmet(self) -> tuple[str, ...] | None:
        return next((keys for keys, gap in self._violations(self._codes) if gap > 0), None)

    def fitted(self) -> pa.Array:
        """Return the cells after hill climbing, as close to the target statistics as it came."""
        codes, cost = self._codes, self._cost(self._codes)
        for _ in range(_MAX_MOVES):
            if not cost:
                break
            count = round(len(codes) ** self._random.random_sample())
            tried = codes.copy()
            tried[self._cells_to_change(codes, count)] = self._new_values(codes, count)
            if (now := self._cost(tried)) < cost:
                codes, cost = tried, now
        filled = np.flatnonzero(to_mask(self._cells.is_valid()))
        return replaced(self._cells, filled, self._values.take(codes))

    def _cells_to_change(self, codes: Integers, count: int) -> Integers:
        """Choose cells: at random, the rarest, or the farthest from the target."""
        ranks: Any = 0
        strategy = self._random.choice(3 if self._is_numeric else 2)
        if strategy == 1:
            ranks = np.bincount(codes)[codes]
        elif strategy == 2:
            middle = np.median(self._targets or self._numbers[codes])
            ranks = (-np.abs(self._numbers - middle)).argsort(kind="stable").argsort()[codes]
        # Ranks are whole, so chance only breaks their ties.
        ranks = ranks + self._random.random_sample(len(codes))
        return np.flatnonzero(ranks <= np.partition(ranks, count - 1)[count - 1])[:count]

    def _new_values(self, codes: Integers, count: int) -> Any:
        """Choose replacement codes: a value from the schema, one in use, or a range of values."""
        random, size = self._random, len(self._values)
        chance = random.random_sample()
        if chance < 0.3:
            return random.choice(self._favoured if self._favoured and chance < 0.2 else codes)
        width = max(min(count, size), round(size * random.random_sample() ** 2), 1)
        offsets = np.arange(count) * width // count
        return random.choice(size - width + 1) + random.permutation(offsets)

    def _typed(self, text: str) -> Any:
        type_ = self._domain.column.type
        with suppress(ValueError):
            return typed_value(text, type_ if type_ in SCALAR else "string")
        return None

    def _candidate_values(self) -> pa.Array:
        domain, random, value_range = self._domain, self._random, self._domain.value_range
        if domain.pool is not None:
            return domain.pool
        count = max(_MIN_SPARE_VALUES, len(self._cells))
        if not (value_range and self._is_numeric and (self._targets or self._stats.deviation)):
            return domain.uniform(random, count, room=count)
        centres = self._targets or [sum(value_range.usual()) / 2]
        near = random.normal(random.choice(centres, count), self._spread)
        return value_range.values(np.append(centres, near).round(value_range.digits))

    def _cost(self, codes: Integers) -> float:
        is_unique = self._domain.column.unique
        repeats = len(codes) - np.count_nonzero(np.bincount(codes)) if is_unique else 0
        return sum(math.log1p(gap) for _, gap in self._violations(codes)) + int(repeats)

    def _violations(self, codes: Integers) -> Iterator[_Violation]:
        if self._is_numeric:
            yield from self._numeric_violations(self._numbers[codes])
        stats, rows = self._stats, len(codes)
        if not (self._named or stats.distinct):
            return
        counts = np.bincount(codes, minlength=len(self._values))
        named = {text: 0 if code is None else counts[code] for text, code in self._named.items()}
        yield ("stats", "distinct"), _outside((counts > 0).sum(), stats.distinct) / rows
        for text, bounds in stats.shares.items():
            yield ("stats", "shares", text), _outside(named.get(text, 0) / rows, bounds)
        if stats.most_frequent:
            yield ("stats", "most_frequent"), (counts.max() - named[stats.most_frequent]) / rows
        if stats.most_frequent_word:
            uses = np.bincount(self._words, np.append(0, counts[self._holders]))
            yield ("stats", "most_frequent_word"), (uses.max() - uses[self._words[0]]) / rows

    def _numeric_violations(self, numbers: Floats) -> Iterator[_Violation]:
        stats, rows = self._stats, len(numbers)
        mean, deviation = numbers.mean(), numbers.std()
        yield ("stats", "mean"), _outside(mean, stats.mean) / self._spread
        yield ("stats", "deviation"), _outside(deviation, stats.deviation) / self._spread
        if stats.max_z_score is not None:
            scores = abs(numbers - mean) / (deviation or 1)
            yield ("stats", "max_z_score"), (scores - stats.max_z_score).clip(0).sum() / rows
        for text, bounds in stats.percentiles.items():
            # Count the cells on the wrong side of the bound, so that every helpful move lowers it.
            rank = float(text) / 100 * (rows - 1)
            low, high = bounds.minimum, bounds.maximum
            below = 0 if low is None else (numbers < low).sum() - np.floor(rank)
            above = 0 if high is None else np.ceil(rank) + 1 - (numbers <= high).sum()
            yield ("stats", "percentiles", text), (max(below, 0) + max(above, 0)) / rows
        if self._domain.column.standardised and rows > 1:
            slack = max(_SLACK, rows**-0.5)
            yield ("standardised",), max(abs(mean) - slack, 0) + max(abs(deviation - 1) - slack, 0)


def _ends(*bounds: Bounds | None) -> list[float]:
    return [end for b in bounds if b for end in (b.minimum, b.maximum) if end is not None]


def _outside(value: float, bounds: Bounds | None) -> float:
    limits = limits_of(bounds) if bounds else []
    return sum(limit.excess(value) for limit in limits if limit.is_broken_by(value))
