"""Convert regular expressions between our full matches and other tools' searches."""

import re

_ANYTHING = "(?s:.*)"
_PORTABLE_ANYTHING = r"[\s\S]*"
_ESCAPES_AND_CLASSES = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_ONLY_RE2 = re.compile(r"\\[AzpPQC]|\\x\{|\[:\^?\w+:\]|\(\?[^:]")


def _outline(pattern: str) -> str:
    """Reduce each escape and class to `x`, and each group to `G`."""
    outline, groups = _ESCAPES_AND_CLASSES.sub("x", pattern).replace("G", "x"), 1
    while groups:
        outline, groups = re.subn(r"\([^()]*\)", "G", outline)
    return outline


def to_full_match(pattern: str, from_start: bool = False) -> str:
    """Turn a pattern that is searched for, or matched at the start, into one for whole values."""
    outline, to_end = _outline(pattern), False
    if "|" in outline:
        pattern = f"(?:{pattern})"
    else:
        if re.match(r"\^(?![*+?{])", outline):
            pattern, from_start = pattern[1:], True
        if outline.endswith("$"):
            pattern, to_end = pattern[:-1], True
    if from_start and to_end and pattern.startswith("(?:") and _outline(pattern) == "G":
        return pattern[3:-1].replace(_PORTABLE_ANYTHING, _ANYTHING)
    return f"{'' if from_start else _ANYTHING}{pattern}{'' if to_end else _ANYTHING}"


def anchored(pattern: str) -> str | None:
    """Anchor a pattern for ECMA-262 (JavaScript), or return None if it has RE2-only syntax."""
    portable = pattern.replace(_ANYTHING, _PORTABLE_ANYTHING)
    return None if _ONLY_RE2.search(portable.replace("\\\\", "")) else f"^(?:{portable})$"
