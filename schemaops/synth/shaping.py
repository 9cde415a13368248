"""Change some of a column's values until, taken together, they meet `stats` and `standardised`."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from schemaops.schema.column import NUMERIC, SCALAR
from schemaops.schema.skew import StatBounds, Statistics
from schemaops.schema.values import typed_value
from schemaops.stats.arrays import Floats, Integers
from schemaops.stats.words import split_words
from schemaops.synth.domains import Domain

_MOST_MOVES = 1_500
_FEWEST_SPARE_VALUES = 300
# A little less than `check` allows a standardised column however many rows it has.
_SLACK = 0.04
# A statistic's place below its column in the schema, and how far it is from being met.
_Gap = tuple[tuple[str, ...], float]


class Shape:
    """A search over how many cells hold each of a fixed list of allowed values."""

    def __init__(self, domain: Domain, cells: list[Any], random: Random) -> None:
        """No cell is null, since statistics leave those out."""
        self._domain, self._cells, self._random = domain, cells, random
        self._stats = stats = domain.column.stats or Statistics()
        self._is_numeric = domain.column.type in NUMERIC
        marks = _ends(stats.mean, *stats.percentiles.values())
        self._marks = marks or ([0.0] if domain.column.standardised else [])
        spreads = _ends(stats.deviation) or [float(np.ptp(marks)) if marks else 0]
        self._spread = max(spreads) or max([1, *map(abs, self._marks)])
        self._values = sorted({*cells, *domain.allowed(self._spare_values())})
        self._index = {value: number for number, value in enumerate(self._values)}
        self._numbers = np.array(self._values if self._is_numeric else [], float)
        self._codes = np.array([self._index[cell] for cell in cells])
        self._favoured = [self._index[v] for v in self._named() if v in self._index]
        if word := stats.most_frequent_word:
            words, holders = split_words(pa.array(self._values, pa.string()))
            found = words.to_pylist()
            self._words = np.unique([word.lower(), *found], return_inverse=True)[1]
            self._holders = np.asarray(holders)
            self._favoured += self._holders[self._words[1:] == self._words[0]].tolist()

    def unmet(self) -> tuple[str, ...] | None:
        return next((keys for keys, gap in self._gaps(self._codes) if gap > 0), None)

    def fitted(self) -> list[Any]:
        """Return the cells, as near to meeting everything as the search came."""
        codes, cost = self._codes, self._cost(self._codes)
        generator = np.random.RandomState(self._random.getrandbits(32))
        for move in range(_MOST_MOVES):
            if not cost:
                break
            # Small moves come first, so that as many edges as can stay do.
            reach = min(1, 0.5 + move / 200)
            count = round(len(codes) ** (reach * self._random.random()))
            tried = codes.copy()
            tried[self._leaving(codes, generator)[:count]] = self._arriving(codes, count, generator)
            if (now := self._cost(tried)) < cost:
                codes, cost = tried, now
        return [self._values[code] for code in codes]

    def _leaving(self, codes: Integers, generator: np.random.RandomState) -> Integers:
        """Order the cells: by chance, from either end, from both, or the rarest first."""
        orders = [np.zeros(len(codes)), codes, -codes, np.bincount(codes)[codes]]
        if self._is_numeric:
            numbers = self._numbers[codes]
            orders.append(-abs(numbers - np.median(self._marks or numbers)))
        return np.lexsort([generator.random_sample(len(codes)), self._random.choice(orders)])

    def _arriving(self, codes: Integers, count: int, generator: np.random.RandomState) -> Any:
        random, size = self._random, len(self._values)
        chance = random.random()
        if chance < 0.3:
            return random.choice(self._favoured if self._favoured and chance < 0.2 else codes)
        width = max(min(count, size), round(size * random.random() ** 2), 1)
        return random.randint(0, size - width) + np.resize(generator.permutation(width), count)

    def _named(self) -> Iterator[Any]:
        stats = self._stats
        texts = [*stats.shares, stats.most_frequent, stats.most_frequent_word]
        return (value for text in texts if (value := self._typed(text)) is not None)

    def _typed(self, text: str | None) -> Any:
        type_ = self._domain.column.type
        with suppress(ValueError):
            return text and typed_value(text, type_ if type_ in SCALAR else "string")
        return None

    def _spare_values(self) -> list[Any]:
        domain, random, scale = self._domain, self._random, self._domain.scale
        if domain.pool:
            return domain.pool
        count = max(_FEWEST_SPARE_VALUES, len(self._cells))
        if not (scale and self._is_numeric and (self._marks or self._stats.deviation)):
            return [*self._named(), *(domain.anywhere(random, count) for _ in range(count))]
        centres = self._marks or [sum(scale.usual()) / 2]
        near = (
            random.gauss(random.choice(centres), self._spread * random.choice([0.1, 0.5, 1, 1, 2]))
            for _ in range(count)
        )
        return [*self._named(), *(scale.value(round(p, scale.digits)) for p in [*centres, *near])]

    def _cost(self, codes: Integers) -> float:
        repeats = len(codes) - len(np.unique(codes)) if self._domain.column.unique else 0
        return sum(float(np.log1p(gap)) for _, gap in self._gaps(codes)) + repeats

    def _gaps(self, codes: Integers) -> Iterator[_Gap]:
        stats, rows = self._stats, len(codes)
        counts = np.bincount(codes, minlength=len(self._values))
        if self._is_numeric:
            yield from self._numeric_gaps(self._numbers[codes])
        yield ("stats", "distinct"), _outside((counts > 0).sum(), stats.distinct) / rows
        for text, bounds in stats.shares.items():
            place = self._index.get(self._typed(text))
            share = 0 if place is None else counts[place] / rows
            yield ("stats", "shares", text), _outside(share, bounds)
        if stats.most_frequent is not None:
            place = self._index.get(self._typed(stats.most_frequent))
            lag = counts.max() - (0 if place is None else counts[place])
            yield ("stats", "most_frequent"), lag / rows
        if stats.most_frequent_word:
            uses = np.bincount(self._words, [0, *counts[self._holders]])
            yield ("stats", "most_frequent_word"), (uses.max() - uses[self._words[0]]) / rows

    def _numeric_gaps(self, numbers: Floats) -> Iterator[_Gap]:
        stats, rows = self._stats, len(numbers)
        mean, deviation = numbers.mean(), numbers.std()
        yield ("stats", "mean"), _outside(mean, stats.mean) / self._spread
        yield ("stats", "deviation"), _outside(deviation, stats.deviation) / self._spread
        if stats.max_z_score is not None:
            scores = abs(numbers - mean) / (deviation or 1)
            yield ("stats", "max_z_score"), (scores - stats.max_z_score).clip(0).sum() / rows
        for text, bounds in stats.percentiles.items():
            # In cells that are on the wrong side, which changes with every step in the right way.
            rank = float(text) / 100 * (rows - 1)
            low, high = bounds.minimum, bounds.maximum
            below = 0 if low is None else (numbers < low).sum() - np.floor(rank)
            above = 0 if high is None else np.ceil(rank) + 1 - (numbers <= high).sum()
            yield ("stats", "percentiles", text), (max(below, 0) + max(above, 0)) / rows
        if self._domain.column.standardised and rows > 1:
            slack = max(_SLACK, rows**-0.5)
            yield ("standardised",), max(abs(mean) - slack, 0) + max(abs(deviation - 1) - slack, 0)


def _ends(*all_: StatBounds | None) -> list[float]:
    return [end for b in all_ if b for end in (b.minimum, b.maximum) if end is not None]


def _outside(value: float, bounds: StatBounds | None) -> float:
    """Rounded as `check` rounds it."""
    broken = bounds and bounds.broken_by(float(f"{value:.12g}"))
    return abs(value - broken[1]) if broken else 0
