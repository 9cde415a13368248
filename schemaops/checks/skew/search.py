"""Run every test on a pair, and keep what is real, significant and unusual."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from schemaops.checks.skew import content, variation
from schemaops.checks.skew.columns import column_signals, share_signal
from schemaops.checks.skew.copies import Sizes, discount
from schemaops.checks.skew.nature import Nature, is_entity_key
from schemaops.checks.skew.pair import Pair
from schemaops.checks.skew.parts import slice_signals
from schemaops.checks.skew.relations import relation_signals
from schemaops.checks.skew.rows import Rows
from schemaops.checks.skew.signals import LEAST_EFFECT, Signal, significant
from schemaops.checks.slices import MOST_NUMERIC_LEVELS, Partition, partitions
from schemaops.stats.contrast import Contrast

# Columns times rows times searched partitions: about a second's work.
_MOST_SEARCHED = 60_000_000
_MOST_PAIRS = 3000
_LEAST_SLICE_ROWS = 20


class Found(NamedTuple):
    # By column, strongest first.
    whole: dict[str, list[Signal]]
    # In slices and relations.
    parts: list[Signal]
    # By column: no more than the baseline shows between its own periods or groups.
    usual: dict[str, list[Signal]]


class Search:
    def __init__(
        self,
        pair: Pair,
        natures: Mapping[str, Nature],
        rows: Rows | None,
        sizes: Sizes,
        worth: Sizes,
    ) -> None:
        """`worth` is how many independent rows each side's `sizes` amount to."""
        self._sizes, self._worth = sizes, worth
        self._pair, self._natures, self._rows = pair, natures, rows
        self._schema = pair.dataset.schema

    def run(self, contrasts: Mapping[str, Contrast]) -> Found:
        rows, names = self._rows, self._natures
        signals = [s for n, c in contrasts.items() for s in column_signals(n, c, names[n])]
        if rows:
            signals += [*self._content(rows, names), *self._parts(rows, names)]
        discount(signals, self._sizes, self._worth)
        signals = significant(
            signals, sum(nature != "opaque" for nature in names.values()) or len(names)
        )
        usual: list[Signal] = []
        whole = [signal for signal in signals if not signal.others]
        parts = [signal for signal in signals if signal.others]
        if rows and signals and (pieces := list(self._pieces(rows))):
            whole, usual = variation.split_off_usual(whole, pieces, self._whole)
            parts, also = variation.split_off_usual(parts, pieces, self._parts)
            changed = {signal.column for signal in whole + usual}
            usual += [s for s in also if changed.isdisjoint([s.column, *s.others])]
        elif signals and self._pair.by_time:
            message = (
                "Changes could not be held against those from period to period: that needs the "
                "baseline's rows, with a `time` column that takes several values."
            )
            self._pair.dataset.skipped(message, self._pair.after.name)
        faulty = _by_column(whole)
        return Found(faulty, parts, _by_column(s for s in usual if s.column not in faulty))

    def _pieces(self, rows: Rows) -> Iterator[Rows]:
        present = rows.table.column_names
        for time in self._schema.with_role("time")[:1] if self._pair.by_time else ():
            if time in present:
                yield from variation.periods(rows, time)
        entities = (
            name
            for name in filter(is_entity_key, self._among(rows, self._natures))
            if self._natures[name] == "open" and variation.has_groups(rows, name)
        )
        for group in self._schema.with_role("group")[:1] or islice(entities, 1):
            if group in present:
                yield from variation.group_sets(rows, group)

    def _whole(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        for name in self._among(rows, names):
            if rows.has_flat(name):
                yield from column_signals(name, rows.contrast(name), self._natures[name])
        yield from self._content(rows, names)

    def _among(self, rows: Rows, names: Collection[str]) -> list[str]:
        return [n for n in rows.table.column_names if n in names and n in self._natures]

    def _content(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        for name in self._among(rows, names):
            nature, kind = self._natures[name], rows.table.column(name).type
            if nature == "number":
                yield from content.rounding_signals(rows, name)
            elif nature == "open" and pa.types.is_string(kind):
                yield from content.text_signals(rows, name)
            elif self._schema.columns[name].type in ("list", "struct", "binary"):
                nulls = rows.nulls(name)
                hits = int(nulls[~rows.is_after].sum()), int(nulls[rows.is_after].sum())
                if (signal := share_signal(name, "null", hits, rows.sizes)).effect >= LEAST_EFFECT:
                    yield signal
                if self._schema.columns[name].type == "list" and pa.types.is_nested(kind):
                    yield from content.vector_signals(rows, name, self._worth != self._sizes)

    def _parts(self, rows: Rows, names: Collection[str]) -> Iterator[Signal]:
        natures = {
            name: self._natures[name] for name in self._among(rows, names) if rows.has_flat(name)
        }
        if natures:
            yield from slice_signals(rows, self._partitions(rows), natures)
            yield from relation_signals(rows, [n for n in natures if natures[n] == "number"])

    def _partitions(self, rows: Rows) -> list[Partition]:
        pair, names = self._pair, self._among(rows, self._natures)
        search = [name for name in names if self._natures[name] in ("category", "number")]
        search.sort(key=lambda name: self._natures[name] != "category")
        most = max(4, min(_MOST_SEARCHED // len(rows.table), _MOST_PAIRS) // len(names))
        if len(search) > most:
            # A wide table cannot be searched by every column, and ranges are the least use.
            search = [
                name
                for name in search
                if self._natures[name] == "category"
                or len(rows.levels(name).counts) <= MOST_NUMERIC_LEVELS + 1
            ]
        if len(search) > most and rows is self._rows:
            message = (
                f"Slices were searched by {most} of {len(search):,} columns. List those that "
                "matter under `slices`."
            )
            pair.dataset.skipped(message, pair.after.name)
        snapshots = pair.before, pair.after
        return partitions(
            pair.dataset, rows.table, snapshots, search[:most], _LEAST_SLICE_ROWS, True
        )


def _by_column(signals: Iterable[Signal]) -> dict[str, list[Signal]]:
    grouped = defaultdict(list)
    for signal in signals:
        grouped[signal.column].append(signal)
    return dict(grouped)
