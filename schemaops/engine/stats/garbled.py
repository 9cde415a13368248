"""Find text that was decoded in the wrong encoding, such as `JosÃ©` for `José`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.arrow_types import is_list
from schemaops.data.readers.kernels import text_bytes
from schemaops.data.readers.nested import inside
from schemaops.engine.stats.arrays import Mask, to_mask

# UTF-8's continuation bytes, as Latin-1 and Windows-1252 show them.
_CONTINUATION = r"[\x{80}-\x{BF}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # noqa: RUF001
# First bytes that are letters which often end a word, such as `é` and `ß`, are left out.
_MOJIBAKE = rf"\x{{FFFD}}|[ÂÃÐÑ]{_CONTINUATION}|[â-çð]{_CONTINUATION}{{2}}"
_TEXTS = pa.string(), pa.large_string(), pa.string_view()


def is_garbled(values: pa.Array) -> Mask:
    """Return which cells hold garbled text, at any depth of their lists and structs."""
    kind, found = values.type, np.zeros(len(values), np.bool_)
    if pa.types.is_dictionary(kind):
        if is_garbled(values.dictionary).any():
            return is_garbled(values.dictionary_decode())
    elif (is_list(kind) and not pa.types.is_primitive(kind.value_type)) or pa.types.is_struct(kind):
        for step in [None] if is_list(kind) else kind.names:
            inner, rows = inside(values, step)
            found[rows[is_garbled(inner)]] = True
    elif kind in _TEXTS and text_bytes(text := values.cast(pa.string())).max(initial=0) > 127:
        return to_mask(pc.match_substring_regex(text, _MOJIBAKE))
    return found
