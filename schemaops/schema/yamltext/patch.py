"""Write unified diffs that `git apply` accepts, whatever the file's line endings."""

import io
import os
from difflib import Match, SequenceMatcher

_CONTEXT = 3
_MAX_SEARCHED_LINES = 200


class _LineMatcher(SequenceMatcher[bytes]):
    """A line differ that splits long ranges at a unique line, since difflib is quadratic."""

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if ahi and bhi and ahi - alo > _MAX_SEARCHED_LINES:
            for index in range((alo + ahi) // 2, ahi):
                places = self.b2j.get(self.a[index], ())  # type: ignore[attr-defined]
                if len(places) == 1 and blo <= places[0] < bhi:
                    return Match(index, places[0], 1)
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(path: str, before: bytes, after: bytes) -> bytes:
    """Return a git-style diff of one file, whose `path` is root-relative."""
    if before == after:
        return b""
    # Git ends lines at LF alone, unlike `splitlines`.
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    a, b = _name("a", path), _name("b", path)
    tab = b"\t" if " " in path else b""
    lines = [b"diff --git %s %s\n" % (a, b), b"--- %s%s\n" % (a, tab), b"+++ %s%s\n" % (b, tab)]
    for hunk in _LineMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(b"@@ -%s +%s @@\n" % (_span(old_start, old_end), _span(new_start, new_end)))
        for tag, i, old_stop, j, new_stop in hunk:
            lines += [(b" " if tag == "equal" else b"-") + line for line in old[i:old_stop]]
            if tag != "equal":
                lines += [b"+" + line for line in new[j:new_stop]]
    no_newline = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + no_newline for line in lines)


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _name(side: str, path: str) -> bytes:
    raw = os.fsencode(f"{side}/{path}")
    special = {byte for byte in raw if byte < 32 or byte in b'"\\\x7f'}
    if not special:
        return raw
    return b'"%s"' % b"".join(
        b"\\%03o" % byte if byte in special else bytes([byte]) for byte in raw
    )
