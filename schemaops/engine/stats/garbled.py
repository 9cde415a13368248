"""Find text that was decoded in the wrong encoding, such as `JosÃ©` for `José`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import text_bytes
from schemaops.data.readers.nested import leaves
from schemaops.engine.stats.arrays import Mask, to_mask

# UTF-8's continuation bytes, as Latin-1 and Windows-1252 show them.
_CONTINUATION = r"[\x{80}-\x{BF}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # noqa: RUF001
# First bytes that are letters which often end a word, such as `é` and `ß`, are left out.
_MOJIBAKE = rf"\x{{FFFD}}|â€|[ÂÃÐÑ]{_CONTINUATION}|[â-çð]{_CONTINUATION}{{2}}"


def is_garbled(values: pa.Array) -> Mask:
    """Return which cells hold garbled text, at any depth of their lists and structs."""
    found = np.zeros(len(values), np.bool_)
    for leaf, rows in leaves(values, np.arange(len(values))):
        texts = leaf.dictionary if pa.types.is_dictionary(leaf.type) else leaf
        # Most columns are ASCII, which needs no search.
        if texts.type == pa.string() and text_bytes(texts).max(initial=0) > 127:
            found[rows[to_mask(pc.match_substring_regex(leaf.cast(pa.string()), _MOJIBAKE))]] = True
    return found
