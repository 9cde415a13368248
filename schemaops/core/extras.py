"""Import an optional dependency, or say which extra to install."""

import importlib
from typing import Any

from schemaops.core.errors import SchemaopsError

# Also matches shards, such as `train.tfrecord-00000-of-00008`.
TFRECORD_NAME = r"\.tfrec(ords?)?(-[^/.]*)?(\.gz)?$"


def import_extra(module: str, extra: str, path: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise SchemaopsError(
            f"Reading this needs the `{extra}` extra. Install `schemaops[{extra}]`, and run "
            "`schemaops install` to add it to the hook.",
            path,
        ) from None
