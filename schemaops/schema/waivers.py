"""Waivers, which accept reviewed findings. They can expire, so they apply after the cache."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from decimal import ROUND_CEILING, Context
from typing import Annotated, Literal

from msgspec import Struct

from schemaops.core.rules import check_of, checks_by_rule, is_rule
from schemaops.core.text import did_you_mean, listing, quote, spell
from schemaops.findings import SHARE_GROWTH, DatasetInfo, Direction, Finding, Location, Result
from schemaops.schema.section import Section, Share, constrain, doc

# A statistic varies whenever the data is refreshed. Counts of rows are compared exactly.
_SIZE_TOLERANCE = 0.05
# Findings by rule and column; under None, all of a rule's.
_Index = dict[tuple[str, str | None], list[Finding]]


def tolerated_size(size: float) -> float:
    """Return the largest `size` that waivers and `--base` treat as no worse than this one."""
    # A size of at most 1 may be a share, so cap it at 1.
    return min(size + _SIZE_TOLERANCE * abs(size), 1 if size <= 1 else sys.float_info.max)


class Waiver(Section):
    """A finding that was reviewed and accepted. Every key narrows what it covers."""

    rule: Annotated[str, doc("The rule whose finding is accepted.")]
    columns: Annotated[list[str], doc("Covers findings about these columns.")] = []
    snapshot: Annotated[str | None, doc("Covers this snapshot only.")] = None
    slice: Annotated[dict[str, str] | None, doc("Covers this slice only.")] = None
    values: Annotated[list[str], doc("Covers these values only.")] = []
    subject: Annotated[str | None, doc("Covers only the finding with this `subject`.")] = None
    exact: Annotated[
        bool, doc("Covers only a finding with just these columns, slice and subject.")
    ] = False
    rows: Annotated[
        str | None,
        doc(
            "Covers these rows only. For rows in git, `waive` writes a hash of each or, past 50, "
            "one hash of all, which mending some of them outdates too. Where the id is absent or "
            "sensitive, the most distinctive other columns stand in for it."
        ),
    ] = None
    direction: Annotated[
        Direction | None, doc("Covers only a figure that is too low, or only one that is too high.")
    ] = None
    up_to: Annotated[
        float | None, doc("The largest `size`, or else `count` of rows, that is accepted.")
    ] = None
    up_to_share: Annotated[Share | None, doc("The largest share of rows that is accepted.")] = None
    up_to_distance: Annotated[
        float | None,
        constrain(ge=0),
        doc("The largest `distance`, how far off the values are, that is accepted."),
    ] = None
    up_to_severity: Annotated[
        Literal["warning"] | None, doc("Covers the finding until it is an error.")
    ] = None
    reason: Annotated[str, constrain(min_length=1), doc("Why this is acceptable.")]
    until: Annotated[date | None, doc("The last day on which it applies.")] = None

    def __post_init__(self) -> None:
        if not is_rule(self.rule):
            suggestion = did_you_mean(self.rule, checks_by_rule())
            raise ValueError(f"Unknown rule {quote(self.rule)}.{suggestion}")

    @classmethod
    def fitting(cls, finding: Finding, reason: str, until: date | None = None) -> "Waiver":
        """Return the narrowest waiver that covers the finding, and nothing worse."""
        # The same number of rows is worse in a smaller snapshot.
        share = _rounded_up(SHARE_GROWTH * finding.share, 2) if finding.share else 1
        distance = finding.distance and _rounded_up(SHARE_GROWTH * finding.distance, 2)
        return cls(
            rule=finding.rule,
            columns=finding.columns,
            snapshot=finding.snapshot,
            slice=_slice_as_text(finding) or None,
            values=[] if finding.more_values else [spell(value) for value in finding.values],
            subject=finding.subject,
            exact=True,
            rows=finding.rows if finding.size is None else None,
            direction=finding.direction,
            up_to=finding.count
            if finding.size is None
            else _rounded_up(tolerated_size(finding.size), 3),
            up_to_share=share if share < 1 else None,
            up_to_distance=distance,
            up_to_severity="warning" if finding.severity == "warning" else None,
            reason=reason,
            until=until,
        )

    def is_about(self, finding: Finding, implied: Collection[str]) -> bool:
        """Whether the finding is in the waiver's scope. `implied` columns need not be listed."""
        named, waived = set(finding.columns), set(self.columns)
        scope = waived, self.slice or {}, self.subject
        if self.exact and scope != (named, _slice_as_text(finding), finding.subject):
            return False
        has_columns = not named.isdisjoint(waived) and named <= waived.union(implied)
        return (
            self.rule == finding.rule
            and self.snapshot in (None, finding.snapshot)
            and self.subject in (None, finding.subject)
            and self.slice in (None, _slice_as_text(finding))
            and (has_columns or not waived)
        )

    def has_other_rows(self, finding: Finding) -> bool:
        """Whether the waiver lists rows, and the finding's are not shown to be among them."""
        listed, found = (Counter((rows or "").split()) for rows in (self.rows, finding.rows))
        return bool(listed) and not (found and found <= listed)

    def is_outgrown_by(self, finding: Finding) -> bool:
        if self.up_to_severity and finding.severity == "error":
            return True
        if self.has_other_rows(finding) or self.direction not in (None, finding.direction):
            return True
        # Without a distance it is another fault, such as nulls where numbers were off.
        if self.up_to_distance is not None and finding.distance is None:
            return True
        for limit, seen in (
            (self.up_to, finding.extent),
            (self.up_to_share, finding.share),
            (self.up_to_distance, finding.distance),
        ):
            if limit is not None and seen is not None and seen > limit:
                return True
        values = {spell(value) for value in finding.values}
        are_listed = bool(values) and not finding.more_values and values <= set(self.values)
        return bool(self.values) and not are_listed


def _rounded_up(number: float, digits: int) -> float:
    rounded = Context(prec=digits, rounding=ROUND_CEILING).create_decimal(repr(number))
    return min(float(rounded), sys.float_info.max)


def _slice_as_text(finding: Finding) -> dict[str, str]:
    return {name: spell(value) for name, value in (finding.slice or {}).items()}


def _may_be_hidden(waiver: Waiver, datasets: list[DatasetInfo], errors: list[Finding]) -> bool:
    """Whether a waiver may only seem unused: its column is empty, absent or has another fault."""
    columns = set(waiver.columns)
    return any(e.rule != waiver.rule and not columns.isdisjoint(e.columns) for e in errors) or any(
        not rows or not columns.isdisjoint(info.absent.get(snapshot, ()))
        for info in datasets
        for snapshot, rows in info.rows.items()
        if waiver.snapshot in (None, snapshot)
    )


def _outgrown_hint(waiver: Waiver, finding: Finding, location: Location) -> str:
    beyond = f"This goes beyond the waiver on line {location.line}"
    if waiver.direction not in (None, finding.direction):
        return f"{beyond}, which is for a figure that is too {waiver.direction}."
    unlisted = [value for value in finding.values if spell(value) not in waiver.values]
    if waiver.values and unlisted:
        return f"{beyond}, which does not list {listing(unlisted)}."
    limits_rows = finding.size is None and waiver.up_to_share is not None
    if limits_rows and not replace(waiver, up_to=None).is_outgrown_by(finding):
        return f"{beyond} in rows, but not in share: to limit the share alone, remove its `up_to`."
    if waiver.has_other_rows(finding):
        return (
            f"{beyond}, which is for other rows. If you only mended some, `schemaops waive` renews "
            "it. To cover any, remove its `rows`."
        )
    return f"{beyond}, which `schemaops waive` can widen."


class Waivers(Struct):
    dataset: str = ""
    entries: list[tuple[Waiver, Location]] = []
    # Columns that a finding may name without a waiver having to: the label.
    implied: list[str] = []

    def apply(self, result: Result, today: date, ran: Collection[str]) -> list[Finding]:
        """Turn waived findings into notes. Return findings about the waivers themselves."""
        problems, unused = [], []
        index: _Index = {}
        for finding in result.findings:
            for column in (None, *finding.columns):
                index.setdefault((finding.rule, column), []).append(finding)
        for waiver, location in self.entries:
            columns: Sequence[str | None] = waiver.columns or [None]
            candidates = {id(f): f for name in columns for f in index.get((waiver.rule, name), ())}
            related = [f for f in candidates.values() if waiver.is_about(f, self.implied)]
            if check_of(waiver.rule) not in ran and not related:
                continue
            if waiver.until and waiver.until < today:
                message = f"The waiver of {quote(waiver.rule)} expired on {waiver.until}."
                hint = "Remove it, or review it and set a later `until`."
                problems.append(self._problem("expired-waiver", message, hint, waiver, location))
                for finding in related:
                    finding.waiver_expired = True
            elif not related:
                unused.append((waiver, location))
            else:
                for finding in related:
                    if not waiver.is_outgrown_by(finding):
                        finding.severity, finding.waived = "note", waiver.reason
                    elif not finding.waived:
                        beyond = _outgrown_hint(waiver, finding, location)
                        finding.hint = f"{beyond} {finding.hint or ''}".strip()
        errors = result.failing()
        for waiver, location in unused:
            if not _may_be_hidden(waiver, result.datasets, errors):
                scope = f" for {listing(waiver.columns, 3)}" if waiver.columns else ""
                message = f"The waiver of {quote(waiver.rule)}{scope} matches no finding."
                hint = "Remove it, so that it cannot hide a later fault."
                problems.append(self._problem("unused-waiver", message, hint, waiver, location))
        return problems

    def _problem(
        self, rule: str, message: str, hint: str, waiver: Waiver, location: Location
    ) -> Finding:
        return Finding(
            rule=rule,
            check=check_of(waiver.rule),
            severity="error" if rule == "expired-waiver" else "warning",
            waiver_expired=rule == "expired-waiver",
            message=message,
            hint=hint,
            dataset=self.dataset,
            snapshot=waiver.snapshot,
            columns=waiver.columns,
            subject=f"{waiver.rule}: {waiver.reason}",
            schema=location,
        )
