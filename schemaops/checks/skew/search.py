"""Run the tests that need rows, and keep of all signals the significant and unusual ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from schemaops.checks.skew import variation
from schemaops.checks.skew.columns import column_signals, null_signal
from schemaops.checks.skew.copies import Sizes, discount
from schemaops.checks.skew.nature import Nature
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.relations import relation_signals
from schemaops.checks.skew.rounding import rounding_signal
from schemaops.checks.skew.rows import Rows, contrast_of, count_by_side
from schemaops.checks.skew.signals import Signal, significant
from schemaops.checks.skew.slicing import slice_signals
from schemaops.checks.skew.text import text_signals
from schemaops.checks.skew.vectors import vector_signals
from schemaops.checks.slices import MOST_NUMERIC_LEVELS, Partition, partitions

# Columns times searched partitions, and that times the rows: about a second's work.
_MOST_PAIRS, _MOST_SEARCHED = 3000, 60_000_000
_FEWEST_PARTITIONS = 4
_LEAST_SLICE_ROWS = 20


class Found(NamedTuple):
    # Of whole columns: by column, strongest first.
    faulty: dict[str, list[Signal]]
    # The same, but no more than the baseline shows between its own periods or groups.
    usual: dict[str, list[Signal]]
    # In slices and relations.
    joint: list[Signal]


class Search:
    def __init__(
        self,
        pair: Pair,
        natures: Mapping[str, Nature],
        rows: Rows | None,
        sizes: Sizes,
        effective: Sizes,
    ) -> None:
        """`effective` is how many independent rows each side's `sizes` amount to."""
        self._sizes, self._effective = sizes, effective
        self._pair, self._natures, self._rows = pair, natures, rows
        self._schema = pair.dataset.schema

    def run(self, from_summaries: Iterable[Signal]) -> Found:
        rows, natures, signals = self._rows, self._natures, list(from_summaries)
        if rows:
            signals += [*self._cell_signals(rows, natures), *self._joint_signals(rows, natures)]
        discount(signals, self._sizes, self._effective)
        tested = sum(nature != "opaque" for nature in natures.values())
        signals = significant(signals, tested or len(natures))
        usual: list[Signal] = []
        whole = [signal for signal in signals if not signal.others]
        joint = [signal for signal in signals if signal.others]
        if rows and signals and next(self._pieces(rows), None):
            whole, usual = variation.split_off_usual(whole, self._pieces(rows), self._whole_signals)
            joint, also = variation.split_off_usual(joint, self._pieces(rows), self._joint_signals)
            changed = {signal.column for signal in whole + usual}
            usual += [signal for signal in also if changed.isdisjoint(signal.columns)]
        elif signals and self._pair.by_time:
            self._pair.skipped(
                "Changes could not be held against those from period to period: that needs the "
                "baseline's rows, with a `time` column that takes several values."
            )
        faulty = _by_column(whole)
        return Found(faulty, _by_column(s for s in usual if s.column not in faulty), joint)

    def _pieces(self, rows: Rows) -> Iterator[Rows]:
        """The baseline, divided in the ways in which its rows are not independent."""
        for time in self._schema.with_role("time")[:1] if self._pair.by_time else ():
            if time in rows.types:
                yield from variation.periods(rows, time)
        entities = (
            name
            for name in self._sampled(rows, self._natures)
            if self._schema.columns[name].open_ended and variation.has_groups(rows, name)
        )
        for group in self._schema.with_role("group")[:1] or islice(entities, 1):
            if group in rows.types:
                yield from variation.group_sets(rows, group)

    def _sampled(self, rows: Rows, names: Collection[str]) -> list[str]:
        return [name for name in rows.types if name in names and name in self._natures]

    def _whole_signals(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        for name in filter(rows.has_flat, self._sampled(rows, names)):
            contrast = contrast_of(rows.values(name), rows.is_after)
            yield from column_signals(name, contrast, self._natures[name])
        yield from self._cell_signals(rows, names)

    def _cell_signals(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        """What a summary does not hold: digits, words, items, and the nulls of nested columns."""
        for name in self._sampled(rows, names):
            nature, declared = self._natures[name], self._schema.columns[name].type
            if nature == "number":
                if signal := rounding_signal(rows, name):
                    yield signal
            elif nature == "open" and pa.types.is_string(rows.types[name]):
                yield from text_signals(rows, name)
            elif declared in ("list", "struct", "binary"):
                nulls = count_by_side(rows.nulls(name), rows.is_after)
                if signal := null_signal(name, nulls, rows.sizes):
                    yield signal
                if declared == "list" and not rows.has_flat(name):
                    yield from vector_signals(rows, name, self._effective != self._sizes)

    def _joint_signals(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        flat = filter(rows.has_flat, self._sampled(rows, names))
        if natures := {name: self._natures[name] for name in flat}:
            yield from slice_signals(rows, self._partitions(rows), natures)
            yield from relation_signals(rows, [n for n in natures if natures[n] == "number"])

    def _partitions(self, rows: Rows) -> list[Partition]:
        pair, names = self._pair, self._sampled(rows, self._natures)
        categories = [name for name in names if self._natures[name] == "category"]
        numbers = [name for name in names if self._natures[name] == "number"]
        pairs = min(_MOST_PAIRS, _MOST_SEARCHED // len(rows.table))
        most = max(_FEWEST_PARTITIONS, pairs // len(names))
        if len(categories) + len(numbers) > most:
            # A wide table cannot be searched by every column, and ranges are the least use.
            numbers = [n for n in numbers if len(rows.levels(n).counts) <= MOST_NUMERIC_LEVELS + 1]
        search = categories + numbers
        if len(search) > most and rows is self._rows:
            pair.skipped(
                f"Slices were searched by {most} of {len(search):,} columns. List those that "
                "matter under `slices`."
            )
        snapshots = pair.before, pair.after
        return partitions(
            pair.dataset,
            rows.table,
            snapshots,
            search[:most],
            _LEAST_SLICE_ROWS,
            search_ranges=True,
        )


def _by_column(signals: Iterable[Signal]) -> dict[str, list[Signal]]:
    grouped = defaultdict(list)
    for signal in signals:
        grouped[signal.column].append(signal)
    return dict(grouped)
