"""Match a pattern only once for strings of one format, such as `ab-123` and `cd-456`."""

import re
from functools import cache

import numpy as np
import pyarrow as pa

from schemaops.data.readers.kernels import matches, text_bytes, text_offsets

_COUNT = "(?:0|[1-9][0-9]{0,2})"
_STRUCTURE = rf"\{{{_COUNT}(?:,{_COUNT}?)?\}}|\(\?:|\((?!\?)|[)|*+?^$]"
_ESCAPE = r"\\(?:[^A-Za-z0-9]|[dwsDWS])"
# Matches one character. Flags, `\b`, `\p` and the like are not tokens, and disable the shortcut.
_ATOM = rf"\[\^?+(?:{_ESCAPE}|[^\[\]\\])+\]|{_ESCAPE}|[^\\\[({{]"
_TOKEN = f"{_STRUCTURE}|({_ATOM})"


def have_one_shape(text: pa.Array, pattern: str) -> bool:
    """Whether the pattern must give all these non-null strings the same result as the first."""
    lengths = np.diff(text_offsets(text))
    if lengths.min() != lengths.max() or (byte_classes := _byte_classes(pattern)) is None:
        return False
    shapes = text_bytes(text).tobytes().translate(byte_classes)
    # Each cell equals the next one.
    return shapes.startswith(memoryview(shapes)[lengths[0] :])


@cache
def _byte_classes(pattern: str) -> bytes | None:
    """Return a translation table that merges the ASCII bytes the pattern cannot tell apart."""
    if re.sub(_TOKEN, "", pattern):
        return None
    characters = pa.array(list(map(chr, range(128))))
    atoms = {atom for atom in re.findall(_TOKEN, pattern) if atom}
    verdicts = [matches(characters, atom).to_pylist() for atom in atoms]
    by_byte = [[verdict[byte] for verdict in verdicts] for byte in range(128)]
    return bytes([*map(by_byte.index, by_byte), *range(128, 256)])
