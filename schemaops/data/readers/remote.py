"""List files in S3, GCS or Azure. Only URLs on the command line are read, none in a schema."""

import fnmatch
import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote as percent_encoded

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.paths import covers
from schemaops.core.text import listing, quote
from schemaops.data.readers.folders import is_data_file, partition_of, refuse_table_format
from schemaops.data.readers.reader import DataFile

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
# A password may hold any character, so all up to the last `@` is taken for it.
_CREDENTIALS = r"(?s)(?<=://)[^/@:]*:.*@"
# Spaces and accents, as in a key copied from a listing, are encoded. What is encoded stays so.
_URL_SIGNS = "%/:?#@!$&'()*+,;="


def files_at_url(url: str) -> list[DataFile]:
    """For an object, a prefix or a glob."""
    from pyarrow.fs import FileSystem

    # Options after `?` may hold tokens too.
    shown = re.sub(_CREDENTIALS, "", url, count=1).partition("?")[0]
    scheme = url.partition("://")[0]
    if scheme not in _SCHEMES:
        message = f"Only the URL schemes {listing(_SCHEMES)} are read. Download the file first."
        raise SchemaopsError(message, f"{scheme}://")
    credentials = re.search(_CREDENTIALS, url)
    if credentials and re.search(r"[/?#]", credentials[0]):
        message = "Percent-encode `/`, `?` and `#` in the credentials, and `@` after them."
        raise SchemaopsError(message, f"{scheme}://")
    try:
        store, pattern = FileSystem.from_uri(percent_encoded(os.fsencode(url), _URL_SIGNS))
        found = _matching(store, pattern.rstrip("/"), shown)
    except (OSError, ValueError, pa.ArrowException) as error:
        # Arrow's own message quotes the whole URL.
        code = re.search(r"AWS Error ([A-Z_]+)", str(error))
        cause = quote(code[1] if code else type(error).__name__)
        message = f"Cannot open this ({cause}). Check the URL, the region and the credentials."
        raise SchemaopsError(message, shown) from None
    if not found:
        raise SchemaopsError("No such file.", shown)
    return [DataFile(f"{scheme}://{p}", p, store, partition_of(below)) for p, below in found]


def _matching(store: Any, pattern: str, shown: str) -> list[tuple[str, str]]:
    """Return each file's path, and its path below the fixed part of the pattern."""
    from pyarrow.fs import FileSelector

    if store.get_file_info(pattern).is_file:
        return [(pattern, "")]
    folder = re.sub(r"/[^/]*[*[].*", "", pattern)
    listed = store.get_file_info(FileSelector(folder, allow_not_found=True, recursive=True))
    paths = sorted(entry.path for entry in listed if entry.is_file and covers(pattern, entry.path))
    refuse_table_format(shown, paths, partial(fnmatch.filter, [e.path for e in listed]))
    return [(path, below) for path in paths if is_data_file(below := path[len(folder) + 1 :])]
