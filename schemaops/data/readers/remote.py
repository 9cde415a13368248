"""List files in S3, GCS or Azure, and hide a URL's secrets. No URL in a schema is read."""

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
from schemaops.data.readers.folders import is_data_file, partition_of, table_files
from schemaops.data.readers.reader import DataFile

_DATABASES = ("postgresql", "postgres")
_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", *_DATABASES)
# A password may hold any character, so all up to the last `@` is taken for it.
_CREDENTIALS = r"(?s)(?<=://)[^/:]*:.*@"
# Spaces and accents, as in a key copied from a listing, are encoded. What is encoded stays so.
_URL_SIGNS = "%/:?#@!$&'()*+,;="


def without_secrets(typed: str) -> str:
    """Strip the credentials and query string from a URL. Return a plain path unchanged."""
    if "://" not in typed:
        return typed
    return re.sub(_CREDENTIALS, "", typed, count=1).partition("?")[0]


def is_database_url(typed: str) -> bool:
    return typed.startswith(tuple(f"{scheme}://" for scheme in _DATABASES))


def checked_scheme(url: str) -> str:
    """Return a URL's scheme. Raise if it is unsupported, or if the password could be misparsed."""
    scheme = url.partition("://")[0]
    if scheme not in _SCHEMES:
        message = f"Only the URL schemes {listing(_SCHEMES, 10)} are read. Download the file first."
        raise SchemaopsError(message, f"{scheme}://")
    credentials = re.search(_CREDENTIALS, url)
    misread = r"[/?#]|@." if scheme in _DATABASES else r"[/?#]"
    if credentials and re.search(misread, credentials[0]):
        message = "Percent-encode `/`, `?`, `#` and `@` in the credentials, and `@` after them."
        raise SchemaopsError(message, f"{scheme}://")
    return scheme


def files_at_url(url: str) -> list[DataFile]:
    """List the data files at a cloud storage URL, which names an object, a prefix or a glob."""
    from pyarrow.fs import FileSystem

    scheme, shown = checked_scheme(url), without_secrets(url)
    try:
        store, pattern = FileSystem.from_uri(percent_encoded(os.fsencode(url), _URL_SIGNS))
        found = _matching(store, pattern.rstrip("/"), scheme, shown)
    except (OSError, ValueError, pa.ArrowException) as error:
        # Arrow's own message quotes the whole URL.
        code = re.search(r"AWS Error ([A-Z_]+)", str(error))
        cause = quote(code[1] if code else type(error).__name__)
        message = f"Cannot open this ({cause}). Check the URL, the region and the credentials."
        raise SchemaopsError(message, shown) from None
    if not found:
        raise SchemaopsError("No such file.", shown)
    return found


def _matching(store: Any, pattern: str, scheme: str, shown: str) -> list[DataFile]:
    from pyarrow.fs import FileSelector

    folder = re.sub(r"/[^/]*[*[].*", "", pattern)

    def file_at(path: str) -> DataFile:
        return DataFile(f"{scheme}://{path}", path, store, partition_of(path[len(folder) + 1 :]))

    if store.get_file_info(pattern).is_file:
        return [DataFile(f"{scheme}://{pattern}", pattern, store)]
    listed = store.get_file_info(FileSelector(folder, allow_not_found=True, recursive=True))
    paths = sorted(entry.path for entry in listed if entry.is_file and covers(pattern, entry.path))
    expand = partial(fnmatch.filter, [entry.path for entry in listed if entry.is_file])
    table = table_files(shown, pattern, paths, expand, file_at)
    return table or [file_at(path) for path in paths if is_data_file(path[len(folder) + 1 :])]
