"""What the findings so far already say, so that one cause is one finding."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from schemaops.checks.skew.pair import EARLIER, Pair
from schemaops.checks.skew.signals import Signal, goes_beyond_nulls
from schemaops.constraints import CONSTRAINTS
from schemaops.findings import Finding
from schemaops.privacy import to_cell

_NULL_RULES = ("null-value", "too-many-nulls", "wrong-type")
# The kinds of signal that the rows at fault under a validation rule can give.
_KINDS_BY_RULE: dict[str, tuple[str, ...]] = dict.fromkeys(_NULL_RULES, ("null",)) | {
    "unknown-value": ("unseen", "novelty"),
    "pattern-mismatch": ("unseen", "novelty"),
    "out-of-range": ("unseen", "outlier"),
}
# A stray bad cell does not account for a change in many rows. This share of them does.
_ENOUGH = 0.5


class Reported:
    """The errors and warnings so far about two snapshots, by column."""

    def __init__(self, pair: Pair, rows: int) -> None:
        """`rows` are those of the later snapshot."""
        self._pair, self._rows = pair, rows
        self._findings: dict[tuple[str | None, str], list[Finding]] = defaultdict(list)
        for finding in pair.dataset.result.findings:
            # A look back stands by itself, since `schemaops diff` shows nothing else.
            looks_back = finding.check == "skew" and finding.subject == EARLIER
            if finding.severity != "note" and looks_back == pair.looks_back:
                for name in finding.columns:
                    self._findings[finding.snapshot, name].append(finding)

    def explains(self, name: str, signals: Sequence[Signal]) -> bool:
        """Whether a finding names the cause of the column's signals, which are strongest first."""
        ours, baselines = (
            self._findings[s.name, name] for s in (self._pair.after, self._pair.before)
        )
        if any(f.check == "skew" or f.rule == "not-standardised" for f in ours):
            return True
        if not signals:
            return False
        least = _ENOUGH * signals[0].size
        if any(f.rule == "not-one-hot" and (f.count or 0) >= least * self._rows for f in ours):
            return True
        for signal in (signal for signal in signals if signal.size >= least):
            if signal.kind == "null" and goes_beyond_nulls(signal, signals):
                continue
            # Faulty rows make a share rise if they are in this snapshot, and fall if in the other.
            candidates = ours if signal.rose else baselines
            if any(_accounts_for(finding, signal) for finding in candidates):
                return True
        return False

    def about_cells(self, name: str, values: pa.Array) -> Finding | None:
        """Return the validation finding under which every one of these cells is at fault."""
        column = self._pair.dataset.schema.columns[name]
        kinds = {kind.rule: kind for kind in CONSTRAINTS}
        for finding in self._findings[self._pair.after.name, name]:
            if finding.rule in _NULL_RULES:
                if values.null_count == len(values) <= (finding.count or 0):
                    return finding
            elif finding.rule in kinds and (constraint := kinds[finding.rule].of(column)):
                at_fault = None if values.null_count else constraint.breaks(values)
                if at_fault is not None and at_fault.true_count == len(values):
                    return finding
        return None


def _accounts_for(finding: Finding, signal: Signal) -> bool:
    if (finding.count or finding.size or 0) < _ENOUGH * signal.rows:
        return False
    if signal.kind == "value" and not signal.rose:
        return finding.rule in _KINDS_BY_RULE and to_cell(signal.value) in finding.values
    return signal.kind in _KINDS_BY_RULE.get(finding.rule, ())
