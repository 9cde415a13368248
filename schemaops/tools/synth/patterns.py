"""Generate text that matches a regular expression (RE2)."""

import re
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.engine.stats.arrays import Integers, ranges
from schemaops.tools.synth.arrays import (
    Random,
    interleaved,
    random_choice,
    random_integers,
    to_lists,
)

_UNBOUNDED = 10**9
_TOKEN = re.compile(
    r"""(?P<flags>\(\?[imsU-]+\)) | (?P<open>\((?:\?P?<\w+>|\?[imsU-]*:)?) | (?P<close>\))
    | (?P<bar>\|) | (?P<anchor>[$^]|\\[AzbB]) | \\Q(?P<quoted>.*?)(?:\\E|$)
    | (?P<repeat>[*+?]|\{\d+(?:,\d*)?\})\??
    | (?P<atom>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]
        | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .)""",
    re.VERBOSE | re.DOTALL,
)
_REPEATS = {"*": (0, _UNBOUNDED), "+": (1, _UNBOUNDED), "?": (0, 1)}
_USUAL = [*map(chr, range(32, 127)), *"éÜß中"]


class Node:
    """A part of a pattern, with the fewest and the most characters that it can match."""

    min_length: int
    max_length: int

    def draw(self, random: Random, lengths: Integers) -> pa.Array:
        """Generate a string of about each length. The caller checks that it matches."""
        raise NotImplementedError


class _Letter(Node):
    min_length = max_length = 1

    def __init__(self, allowed: str) -> None:
        self._allowed = pa.array(list(allowed) or [""])

    def draw(self, random: Random, lengths: Integers) -> pa.Array:
        return random_choice(random, len(lengths), self._allowed)


class _Sequence(Node):
    def __init__(self, parts: list[Node]) -> None:
        self._parts = parts
        self.min_length = sum(part.min_length for part in parts)
        self.max_length = sum(part.max_length for part in parts)

    def draw(self, random: Random, lengths: Integers) -> pa.Array:
        chunks = [pa.repeat("", len(lengths))]
        rest_min, rest_max = self.min_length, self.max_length
        for part in self._parts:
            rest_min -= part.min_length
            rest_max -= part.max_length
            low = (lengths - rest_max).clip(part.min_length, part.max_length)
            high = (lengths - rest_min).clip(low, part.max_length)
            chunks.append(part.draw(random, random_integers(random, len(lengths), low, high)))
            lengths = lengths - pc.utf8_length(chunks[-1]).to_numpy()
        return pc.binary_join_element_wise(*chunks, "")


class _Choice(Node):
    def __init__(self, options: list[Node]) -> None:
        self._options = options
        self.min_length = min(option.min_length for option in options)
        self.max_length = max(option.max_length for option in options)

    def draw(self, random: Random, lengths: Integers) -> pa.Array:
        def draw_option(option: Node, rows: Integers) -> pa.Array:
            return option.draw(random, lengths[rows])

        fits = np.array(
            [(o.min_length <= lengths) & (lengths <= o.max_length) for o in self._options]
        )
        # Any option that fits comes before any that does not.
        choices = (fits + random.random_sample(fits.shape)).argmax(axis=0)
        return interleaved(choices, [partial(draw_option, option) for option in self._options])


class _Repeat(Node):
    def __init__(self, part: Node, written: str) -> None:
        low, comma, high = written.strip("{}").partition(",")
        limits = _REPEATS.get(written) or (int(low), int(high or (_UNBOUNDED if comma else low)))
        self._part, (self._min_count, self._max_count) = part, limits
        self.min_length = part.min_length * self._min_count
        self.max_length = min(_UNBOUNDED, part.max_length * self._max_count)

    def draw(self, random: Random, lengths: Integers) -> pa.Array:
        part = self._part
        needed = np.ceil(lengths / max(part.max_length, 1)).astype(np.int64)
        min_counts = needed.clip(self._min_count, self._max_count)
        max_counts = (lengths // max(part.min_length, 1)).clip(min_counts, self._max_count)
        counts = random_integers(random, len(lengths), min_counts, max_counts)
        if part.min_length == part.max_length:
            shares = np.full(counts.sum(), part.min_length)
        else:
            # Each text's length is shared evenly among its repeats.
            indices = ranges(np.zeros_like(counts), counts)
            shares = (lengths.repeat(counts) + indices) // counts.repeat(counts)
        return pc.binary_join(to_lists(part.draw(random, shares), counts), "")


@cache
def parse_pattern(pattern: str) -> Node:
    """Parse a valid regular expression into a tree of string generators."""
    # For each open group, its alternatives so far.
    groups: list[list[list[Node]]] = [[[]]]
    for token in _TOKEN.finditer(pattern):
        current = groups[-1][-1]
        match token.lastgroup:
            case "open":
                groups.append([[]])
            case "close":
                closed = _either(groups.pop())
                groups[-1][-1].append(closed)
            case "bar":
                groups[-1].append([])
            case "anchor":
                current.append(_Sequence([]))
            case "quoted":
                current += map(_Letter, token["quoted"])
            case "atom":
                current.append(_Letter(_letters(token["atom"])))
            case "repeat" if current:
                current.append(_Repeat(current.pop(), token["repeat"]))
    return _either(groups[0])


def _either(alternatives: list[list[Node]]) -> Node:
    options = [parts[0] if len(parts) == 1 else _Sequence(parts) for parts in alternatives]
    return options[0] if len(options) == 1 else _Choice(options)


@cache
def _letters(atom: str) -> str:
    if len(atom) == 1 and atom != ".":
        return atom
    if usual := _matching(atom, [*_USUAL, *atom]):
        return usual
    # Unicode's first two planes, without the surrogates.
    return _matching(atom, [chr(code) for code in (*range(1, 0xD800), *range(0xE000, 0x20000))])


def _matching(atom: str, candidates: list[str]) -> str:
    letters = pa.array(candidates).unique()
    return "".join(letters.filter(pc.match_substring_regex(letters, f"^{atom}$")).to_pylist())
