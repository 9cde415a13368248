"""Write the message for an anomalous change: what changed, and what is usual."""

import math

from schemaops.checks.history.changes import Change
from schemaops.checks.history.usual import Usual
from schemaops.core.text import counted, figure, listing, percent, quote, significant

_SHARES = {
    "repeats": "{share} of {rows} repeat another row",
    "nulls": "{column} is null in {share} of {rows}",
    "notation": "{column} is no amount with a currency or percent sign in {share} of {rows}",
    "garbled": "{column} has characters garbled by a wrong encoding in {share} of {rows}",
    "zeros": "{column} is 0 in {share} of {rows}",
    "outliers": "{column} is far outside its earlier range in {share} of {rows}",
    "mode": "{column} has one and the same value in {share} of {rows}",
    "negatives": "{column} is negative in {share} of {rows}",
}
_EDITS = {
    "spelling": "{column} has another case or spacing than before in {share} of {rows}",
    "offset": "{column} moved by one and the same amount in {share} of the rows that kept their id",
    "edits": "{column} changed in {share} of the rows that kept their id",
}
_SIZES = {
    "median": "{column} is about {ratio} times {direction}",
    "upper-decile": "the largest tenth of {column} is about {ratio} times {direction}",
    "length": "the length of {column} is about {ratio} times {direction}",
}


def describe(change: Change, usual: Usual, new_rows: int, others: list[str]) -> str:
    seen, verb, amount = _seen(change, new_rows), "moved", _relative(usual.largest)
    subject = "it"
    if change.statistic == "rows-lost":
        verb, amount = "fell", percent(-math.expm1(-usual.largest))
    elif change.statistic == "rows-gained":
        verb = "rose"
    elif change.statistic in _SHARES:
        subject, amount = "that share", f"{figure(100 * usual.largest, 2)} points"
        verb = "moved" if change.statistic == "negatives" else "rose"
    before = (
        f"{subject} {verb} by {_at_most(amount)}" if usual.largest else f"{subject} never {verb}"
    )
    if change.statistic in _EDITS:
        before = f"{_at_most(percent(usual.largest))} did" if usual.largest else "none did"
    elif change.statistic == "rows-removed":
        share = f"{_at_most(percent(usual.largest))} of the rows were"
        before = f"{share if usual.largest else 'no row was'} removed or edited"
    if usual.outliers:
        before += f", apart from {counted(usual.outliers, 'jump')}"
    versions = counted(usual.changes + usual.outliers + 1, "version")
    sentence = f"{seen}; in the last {versions} {before}." if usual.changes else f"{seen}."
    sentence = sentence[0].upper() + sentence[1:]
    return f"{sentence} The same goes for {listing(others, 3)}." if others else sentence


def _seen(change: Change, new_rows: int) -> str:
    rows = "the rows" if change.scope == "all" else f"the {new_rows:,} new or edited rows"
    words = {"column": quote(change.column), "share": percent(change.after), "rows": rows}
    if template := _SHARES.get(change.statistic):
        before = max(0, round(change.after - change.amount, 9))
        if change.scope == "new" and new_rows == 1:
            template = template.replace("{share} of {rows}", "the one new or edited row")
            return template.format(**words)
        return f"{template.format(**words)}, against {percent(before)} before"
    if template := _EDITS.get(change.statistic):
        return template.format(**words)
    if template := _SIZES.get(change.statistic):
        words["ratio"] = figure(significant(math.exp(min(abs(change.amount), 700)), 2), 2)
        words["direction"] = "larger" if change.amount > 0 else "smaller"
        return template.format(**words) + ("" if change.scope == "all" else f" in {rows}")
    verb, sign = ("rose", -1) if change.statistic == "rows-gained" else ("fell", 1)
    before = round(change.after * math.exp(sign * change.amount))
    return f"the number of rows {verb} from {before:,} to {change.after:,.0f}"


def _at_most(amount: str) -> str:
    return amount if amount.startswith("under") else f"at most {amount}"


def _relative(log_ratio: float) -> str:
    ratio = math.exp(min(log_ratio, 700))
    return percent(ratio - 1) if ratio < 2 else f"a factor of {figure(ratio, 2)}"
