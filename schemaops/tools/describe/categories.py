"""Find stand-ins, near-spellings and mixed types among the values of a column of text."""

import re
from collections.abc import Iterator

from schemaops.core.privacy import Disclosure
from schemaops.core.text import closest, counted, quote
from schemaops.engine.stats.summary import Summary
from schemaops.schema.values import MISSING_MARKERS
from schemaops.tools.describe import Anomaly
from schemaops.tools.describe.numbers import stand_in

# A typing error is this many times rarer than the right spelling.
_MIN_RARITY = 20
# Long lists, such as the countries, hold honest values that are one letter apart.
_MAX_VALUES_FOR_TYPOS = 30
_MIN_WORD_LENGTH = 4
_FRACTION, _DATE = re.compile(r"-?\d+[.,]\d+"), re.compile(r"\d{4}-\d\d-\d\d|\d\d?-[A-Z][a-z]{2}")


def odd_text(name: str, summary: Summary, disclosure: Disclosure) -> Iterator[Anomaly]:
    rows: dict[str, int] = summary.frequent.as_dict()
    # `none` is often a category, and so are `NA` and `-` among short codes.
    codes = sum(len(value) <= len("N/A") and value == value.upper() for value in rows)
    honest = ("none", "na", "-") if codes > max(1, len(rows) / 2) else ("none",)
    markers = [v for v in rows if v.lower() in MISSING_MARKERS and v.lower() not in honest]
    for marker in sorted(markers):
        yield stand_in(name, marker, rows.pop(marker), disclosure)
    numbers, dates = (sum(rows[v] for v in rows if f.fullmatch(v)) for f in (_FRACTION, _DATE))
    if numbers and dates and numbers + dates > sum(rows.values()) / 2:
        message = f"{quote(name)} mixes numbers and dates, as when a spreadsheet converts `28.7`."
        yield Anomaly("wrong-type", name, min(numbers, dates), message)
    if not summary.is_varied and (pairs := list(_near_spellings(rows))):
        total, (variant, usual) = sum(rows[variant] for variant, _ in pairs), pairs[0]
        shown = [quote(v) if disclosure.allows(v, rows[v]) else "" for v in (variant, usual)]
        example = f": {shown[0] or 'a variant'} beside {shown[1]}" if shown[1] else ""
        more = f", and {len(pairs) - 1:,} more" if example and pairs[1:] else ""
        message = f"{quote(name)} has near-spellings in {counted(total, 'row')}{example}{more}."
        yield Anomaly("near-spelling", name, total, message)


def _near_spellings(rows: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Yield each value that seems to respell a more common one, with that one."""
    usual: dict[str, str] = {}
    for value in sorted(rows, key=lambda value: (-rows[value], value)):
        # Punctuation is kept where it has a meaning: in `1.5`, `-1` and the grade `A-`.
        folded = re.sub(r"[\s_']|(?<=\D)[.-](?=\D)|\.$", "", value.casefold())
        twin = usual.get(folded)
        if not twin and len(rows) <= _MAX_VALUES_FOR_TYPOS:
            common = (other for other in usual.values() if rows[other] >= _MIN_RARITY * rows[value])
            twin = next((other for other in common if _is_typo(value, other)), None)
        # Short codes often differ only in case.
        if twin and (len(folded) > 1 or rows[twin] >= _MIN_RARITY * rows[value]):
            yield value, twin
        else:
            usual[folded] = value


def _is_typo(value: str, other: str) -> bool:
    """Whether the two differ by about a letter in one word. `type a` is no typo of `type b`."""
    ours, theirs = (re.findall(r"[^\W\d_]+|\S", text.casefold()) for text in (value, other))
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    if len(ours) != len(theirs) or len(differing) != 1:
        return False
    word, right = differing[0]
    is_close = sorted(word) == sorted(right) or closest(word, [right], cutoff=0.8)
    return len(right) >= _MIN_WORD_LENGTH and abs(len(word) - len(right)) <= 1 and bool(is_close)
