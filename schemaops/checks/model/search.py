"""Look for weak slices that the schema does not declare: single columns, and pairs of them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from schemaops.checks.model.hardness import losses_of, severity_of, standings
from schemaops.checks.model.metrics import estimates
from schemaops.checks.model.scored import LEAST_SUPPORT, Scored, critical_z, thinned
from schemaops.checks.model.slicing import report_weakness, weakness_in
from schemaops.checks.slices import Partition, Slice, partitions
from schemaops.schema.column import SCALAR
from schemaops.stats.arrays import Floats, Integers, Mask

MOST_ROWS = 50_000
# Pairs are made among this many columns: those along which the errors vary most.
MOST_PAIRED = 12
MOST_TRIED = 200
MOST_REPORTED = 3


class _Candidate(NamedTuple):
    z: float
    parts: tuple[tuple[Partition, int], ...]

    def rows(self) -> Mask:
        inside: Mask = np.all([way.codes == code for way, code in self.parts], axis=0)
        return inside

    def cells(self) -> Integers:
        shape = [len(way.slices) + 1 for way, _ in self.parts]
        return np.ravel_multi_index([way.codes for way, _ in self.parts], shape)

    def slice(self, rows: int) -> Slice:
        labels = (partition.slices[code].labels for partition, code in self.parts)
        return Slice({name: label for part in labels for name, label in part.items()}, rows)


async def search_slices(scored: Scored, explained: Mask) -> None:
    """`explained` marks the rows of slices already reported, whose neighbours are no news."""
    dataset, roles = scored.dataset, scored.roles
    schema, present = dataset.schema, (await scored.snapshot.table.layout()).columns
    names = [
        name
        for name in schema.with_role("feature", "metadata")
        if name in present
        and schema.columns[name].type in SCALAR
        and not schema.columns[name].sensitive
        and name not in (*roles.model.track, roles.model.version_column)
    ]
    usable = np.flatnonzero(scored.outcomes.judgeable())
    if not names or scored.outcomes.prediction is None or len(usable) < 4 * LEAST_SUPPORT:
        return
    sample = thinned(usable, MOST_ROWS)
    table = await scored.fetch(sample, names)
    part = scored._replace(outcomes=scored.outcomes.take(sample))
    ways = partitions(dataset, table, [scored.snapshot], names, search_ranges=True)
    ways = [way for way in ways if len(way.columns) == 1]
    losses = losses_of(part.outcomes, roles.classifies)
    candidates, comparisons = _candidates(ways, losses)
    watched = [metric for metric in roles.compared if not metric.is_tracked]
    z = critical_z(comparisons * len(watched))
    explained = explained[sample]
    reported = 0
    for candidate in candidates[:MOST_TRIED]:
        inside = candidate.rows()
        if reported == MOST_REPORTED:
            break
        # Columns that go together, such as length and width, give one slice under many names.
        if explained[inside].mean() > 0.5 or _z(losses[~explained], inside[~explained]) < z:
            continue
        rest = ~explained
        severity = severity_of(
            part.outcomes.take(rest), roles.classifies, inside[rest], candidate.cells()[rest]
        )
        if severity is None:
            continue
        slice_, rows = candidate.slice(int(inside.sum())), np.flatnonzero(inside)
        found = estimates(watched, part.outcomes.take(rows))
        if weakness := weakness_in(part, slice_, rows, found, z):
            explained, reported = explained | inside, reported + 1
            part.measure_part(found, len(rows), slice=slice_.labels)
            source = "" if len(sample) == len(usable) else f" in a sample of {len(sample):,} rows"
            report_weakness(part, weakness, severity, f" Found by search{source}.")


def _z(losses: Floats, inside: Mask) -> float:
    return float(standings(losses, inside.astype(np.int64), 2)[1]) if len(losses) else 0.0


def _candidates(ways: list[Partition], losses: Floats) -> tuple[list[_Candidate], int]:
    """Return the likeliest weak slices first, and how many slices were looked at."""
    least = critical_z(1)
    singles = [standings(losses, way.codes, len(way.slices) + 1)[:-1] for way in ways]
    found = [
        _Candidate(float(scores[code]), ((way, int(code)),))
        for way, scores in zip(ways, singles, strict=True)
        for code in np.flatnonzero(scores > least)
    ]
    comparisons = sum(map(len, singles))
    strongest = sorted(range(len(ways)), key=lambda i: -singles[i].max())[:MOST_PAIRED]
    for one, other in combinations(sorted(strongest), 2):
        if ways[one].columns == ways[other].columns:
            continue
        shape = len(singles[one]) + 1, len(singles[other]) + 1
        codes = ways[one].codes * shape[1] + ways[other].codes
        scores = standings(losses, codes, shape[0] * shape[1]).reshape(shape)[:-1, :-1]
        comparisons += int(np.count_nonzero(scores))
        # A pair must say clearly more than either of its columns does alone.
        alone = np.maximum.outer(singles[one], singles[other])
        found += [
            _Candidate(float(scores[a, b]), ((ways[one], int(a)), (ways[other], int(b))))
            for a, b in np.argwhere(scores > np.maximum(alone + 1, least))
        ]
    return sorted(found, key=lambda candidate: -candidate.z), comparisons
