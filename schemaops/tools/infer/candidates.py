"""Find the repository's files that hold tables, and read their column names."""

import re
from collections.abc import Collection, Iterator

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import TFRECORD_NAME
from schemaops.data.readers.dvc_files import outputs
from schemaops.data.readers.files import files_in_repository
from schemaops.data.readers.folders import is_data_file
from schemaops.data.readers.formats import binary_format, suffixes
from schemaops.data.readers.reader import DataFile, TableChoiceError
from schemaops.data.readers.source import Source
from schemaops.git.cache import Inputs
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.infer.discovery import Candidate
from schemaops.tools.infer.names import is_split_folder

_TABLE_SUFFIXES = (
    ".csv", ".tsv", ".psv", ".jsonl", ".ndjson", ".parquet", ".pq", ".arrow", ".feather", ".orc",
    ".xlsx", ".xlsm", ".xls", ".ods", ".sqlite", ".sqlite3", ".duckdb",
)  # fmt: skip
# Files with these are more often something else, so their content decides.
_OTHER_SUFFIXES = (".json", ".txt", ".data", ".dat", ".tab", ".db")
_SNIFFED_BYTES, _MIN_RECORDS = 2**20, 10


def visible_files(inputs: Inputs) -> list[str]:
    """Return the files that git does not ignore and those that DVC records, pulled or not."""
    paths = set(filter(inputs.is_file, inputs.tree.paths))
    for output in outputs(inputs):
        paths.update(inputs.expand(output.path) or [output.path + "/" * output.is_folder])
    return sorted(paths)


def table_paths(paths: Collection[str]) -> list[str]:
    """Return the files that may be tables, with a folder in place of the files of one table."""
    marker = re.compile(r"(.+)/(?:_delta_log/.+|state\.json)")
    present, found = set(paths), set()
    marked = {
        match[1]
        for match in filter(None, map(marker.fullmatch, paths))
        if "/_delta_log/" in match[0] or f"{match[1]}/dataset_info.json" in present
    }
    for path in filter(is_data_file, paths):
        if folder := next((f for f in marked if path.startswith(f"{f}/")), None):
            found.add(folder)
        elif path.endswith("/"):
            found.add(path[:-1])
        elif suffixes(path)[0] in _TABLE_SUFFIXES + _OTHER_SUFFIXES or re.search(
            TFRECORD_NAME, path
        ):
            found.add(_above_partitions(path))
    return sorted(found)


def _above_partitions(path: str) -> str:
    """Return a partitioned file's table: `t` for `t/day=1/a.csv`, else the path itself.

    A partition such as `t/split=test` is a table of its own.
    """
    *folders, _ = path.split("/")
    keyed = [depth for depth, folder in enumerate(folders) if "=" in folder]
    splits = [depth + 1 for depth in keyed if is_split_folder(folders[depth])]
    return "/".join(folders[: (splits or keyed)[0]]) or path if keyed else path


def candidates_at(inputs: Inputs, spec: SnapshotSpec) -> Iterator[Candidate]:
    """Yield the table at a path, or each sheet or table of its file, or nothing if it has none."""
    try:
        files = files_in_repository(inputs, spec.path)
        is_doubtful = suffixes(spec.path)[0] in _OTHER_SUFFIXES
        if is_doubtful and not _has_records(files[0]):
            return
        first = next(iter(next(Source(files[:1], spec, {}).parts())(None)), None)
        # A short list of objects is more likely to be settings.
        is_short = first and first.rows < _MIN_RECORDS and files[0].size < _SNIFFED_BYTES
        if first and first.rows and not (is_doubtful and is_short and not spec.chosen):
            yield Candidate(spec, frozenset(first.names))
    except TableChoiceError as error:
        for choice in () if spec.chosen else error.choices:
            yield from candidates_at(inputs, spec.choosing(choice))
    except (SchemaopsError, OSError):
        # Inference tries other ways to read it, and reports what is still wrong.
        yield Candidate(spec, None)


def _has_records(file: DataFile) -> bool:
    """Whether a file is a database, a series of JSON objects, or lines of equally many cells."""
    with pa.input_stream(file.open(), suffixes(file.path)[1]) as stream:
        start = stream.read(_SNIFFED_BYTES)
    if binary_format(start[:64]):
        return True
    text = start.translate(None, b"\0\xef\xbb\xbf\xfe\xff\r").lstrip()
    if text.startswith((b"[", b"{")) or suffixes(file.path)[0] == ".json":
        return bool(re.match(rb"\[\s*\{|\{.*\}\s*\n\s*\{", text))
    lines = text.split(b"\n", _MIN_RECORDS)[:_MIN_RECORDS]
    counts = ({line.count(delimiter) for line in lines} for delimiter in b"\t,;|")
    return len(lines) == _MIN_RECORDS and any(len(each) == 1 and 0 not in each for each in counts)
