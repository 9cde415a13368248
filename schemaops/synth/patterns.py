"""Draw text that matches an RE2 pattern. RE2 itself says which characters each class holds."""

import re
from functools import cache
from random import Random
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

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


class Node(NamedTuple):
    """Exactly one of `letters`, `sequence`, `choices` and `repeated` is in use."""

    shortest: int
    longest: int
    letters: str = ""
    sequence: tuple["Node", ...] = ()
    choices: tuple["Node", ...] = ()
    repeated: "tuple[Node, int, int] | None" = None

    def draw(self, random: Random, length: int) -> str:
        """Come as close to `length` characters as is easy; the caller verifies."""
        if self.letters:
            return random.choice(self.letters)
        if self.choices:
            fitting = [node for node in self.choices if node.shortest <= length <= node.longest]
            return random.choice(fitting or self.choices).draw(random, length)
        parts = self.sequence
        if self.repeated:
            node, fewest, most = self.repeated
            fewest = min(most, max(fewest, -(-length // max(node.longest, 1))))
            count = random.randint(fewest, max(fewest, min(most, length // max(node.shortest, 1))))
            if node.letters:
                return "".join(random.choices(node.letters, k=count))
            parts = (node,) * count
        least, greatest = sum(p.shortest for p in parts), sum(p.longest for p in parts)
        pieces = []
        for part in parts:
            least, greatest = least - part.shortest, greatest - part.longest
            low = min(part.longest, max(part.shortest, length - greatest))
            high = min(part.longest, length - least)
            pieces.append(part.draw(random, random.randint(low, high) if low < high else low))
            length -= len(pieces[-1])
        return "".join(pieces)


def parse_pattern(pattern: str) -> Node:
    """The pattern is known to be valid."""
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
                current.append(Node(0, 0))
            case "quoted":
                current += [Node(1, 1, letter) for letter in token["quoted"]]
            case "atom":
                current.append(Node(1, 1, _letters(token["atom"])))
            case "repeat" if current:
                current.append(_repeat(current.pop(), token["repeat"]))
    return _either(groups[0])


def _repeat(node: Node, written: str) -> Node:
    low, comma, high = written.strip("{}").partition(",")
    fewest, most = _REPEATS.get(written) or (int(low), int(high or (_UNBOUNDED if comma else low)))
    longest = min(_UNBOUNDED, node.longest * most)
    return Node(node.shortest * fewest, longest, repeated=(node, fewest, most))


def _either(alternatives: list[list[Node]]) -> Node:
    nodes = tuple(
        Node(sum(n.shortest for n in run), sum(n.longest for n in run), sequence=tuple(run))
        for run in alternatives
    )
    if len(nodes) == 1:
        return nodes[0]
    return Node(min(n.shortest for n in nodes), max(n.longest for n in nodes), choices=nodes)


@cache
def _letters(atom: str) -> str:
    if len(atom) == 1 and atom != ".":
        return atom
    return _matching(atom, [*_USUAL, *atom]) or _matching(
        atom, [chr(code) for code in (*range(1, 0xD800), *range(0xE000, 0x20000))]
    )


def _matching(atom: str, candidates: list[str]) -> str:
    letters = pa.array(candidates).unique()
    return "".join(letters.filter(pc.match_substring_regex(letters, f"^{atom}$")).to_pylist())
