"""Wording shared by all messages. Users' text enters a message only through `quote`."""

import re
import shlex
from collections.abc import Container, Iterable, Sequence
from decimal import Decimal

LONGEST_QUOTE = 120
_BARS = "▁▂▃▄▅▆▇█"
# GitHub's runner executes `::name` at the start of a line, and `##[name]` anywhere.
_COMMAND = re.compile(r"^\s*::|##(?=\w*\[)")


def printable(text: str) -> str:
    """Escape control and bidirectional characters, so that they cannot affect a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inert(line: str) -> str:
    """Escape terminal control characters and GitHub Actions workflow commands in a line."""
    return _COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):x}", printable(line))


def spell(value: object) -> str:
    """Format a value as it would appear in a data file."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 100:
        text = f"{value:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value)


def quote(value: object, limit: int = LONGEST_QUOTE) -> str:
    """Return the value as a one-line CommonMark code span, whatever it holds."""
    text = spell(value)
    text = printable(text if len(text) <= limit else text[: limit - 1] + "…") or '""'
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 or (text[0] == text[-1] == " " and text.strip()) else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def command(*words: str) -> str:
    """Return a command as a code span that is safe to paste into a shell, and never cut short."""
    line = shlex.join(words)
    return quote(line, len(line))


def listing(values: Sequence[object], most: int = 5) -> str:
    """Format values as a list in prose, such as "`a`, `b` and 3 more"."""
    words = [quote(value) for value in values[:most]]
    if len(values) > most:
        words.append(f"{len(values) - most:,} more")
    return joined(words)


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Format a share as a percentage with two significant digits, never rounded to 0 or 100."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.9999):.2%}"
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{share:.0%}" if share >= 0.0995 else f"{share * 100:.2g}%"


def significant(value: float, digits: int) -> float:
    """Round a number to `digits` significant digits."""
    return float(f"{value:.{digits}g}")


def figure(value: float, digits: int = 3) -> str:
    """Format a number to `digits` significant digits, keeping all of its integer part."""
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def sparkline(values: Sequence[float | None], axis: Iterable[float] = ()) -> str:
    """Draw values as bars, on a scale that covers `axis` too. None is a blank."""
    covered, top = [*axis, *(value for value in values if value is not None)], len(_BARS) - 1
    low, span = min(covered), max(covered) - min(covered)
    return "".join(
        " " if value is None else _BARS[round((value - low) / span * top) if span else top // 2]
        for value in values
    )


def exact_figure(value: float) -> str:
    """Format a number without rounding."""
    return f"{float(value):,}".removesuffix(".0")


def distinct_figure(value: float, *others: float | None) -> str:
    """Format a number with enough digits to distinguish it from `others`."""
    # A number with so few digits was probably typed by the user, so show it exactly.
    if significant(value, 6) == value:
        return exact_figure(value)
    different = [other for other in others if other is not None and other != value]
    for digits in range(3, 17):
        if all(figure(value, digits) != figure(other, digits) for other in different):
            break
    return figure(value, digits)


def fold_name(name: str) -> str:
    """Drop case and punctuation, so that `user_id` and `UserID` compare equal."""
    return re.sub(r"[\W_]+", "", name.casefold())


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")


def unused_name(stem: str, taken: Container[str]) -> str:
    """Return `stem` or, if that is taken, the first of `stem_2`, `stem_3` and so on that is not."""
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def words_of(name: str) -> set[str]:
    """Return the words and numbers in a column's name, in lower case: `userID2` has three."""
    return set(re.findall(r"[a-z]+|\d+", snake_case(name)))


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    import difflib

    by_folded = {name.casefold(): name for name in known}
    match = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[match[0]] if match else None


def no_such(noun: str, word: str, known: Iterable[str]) -> str:
    return f"There is no {noun} {quote(word)}.{did_you_mean(word, known)}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence to append to a message, or nothing when no known word is close."""
    match = closest(word, known)
    return f" Did you mean {quote(match)}?" if match else ""


def times_larger(factor: float) -> str:
    """Word a positive factor, as in "about 100 times smaller"."""
    ratio = max(factor, 1 / factor)
    rounded = spell(significant(ratio, 2 if ratio >= 1.2 else 3))
    return f"about {rounded} times {'larger' if factor > 1 else 'smaller'}"
