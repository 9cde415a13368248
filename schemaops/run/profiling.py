"""Make the profile of a snapshot, or of several profiles together."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from schemaops.checks.column_patterns import column_names
from schemaops.checks.validation.layout import rare_keys
from schemaops.checks.validation.recorded import count_faults
from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import MIN_ID_DIGITS, possibly_sensitive, refuse_private_names
from schemaops.core.settings import load_settings
from schemaops.data.readers.files import with_shown_paths
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.profile import is_profile
from schemaops.engine.profile.export import CountOddities, export
from schemaops.engine.profile.merge import merge_profiles
from schemaops.engine.profile.model import ColumnProfile, Profile
from schemaops.engine.profile.shape import StoredType
from schemaops.engine.profile.table import ProfileTable, open_profile
from schemaops.engine.stats.summary import Summary
from schemaops.engine.table import Engine, Table
from schemaops.engine.tasks import both, gather
from schemaops.git.trees import Tree
from schemaops.run.selection import find_schemas
from schemaops.schema.column import Column, require_columns
from schemaops.schema.load import SchemaFile, load_schema
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.infer.names import is_id_name
from schemaops.tools.infer.reading import Tell, infer_types, settle_reading
from schemaops.tools.infer.schema import Declared, infer_columns

# The number of digits in a Unix time in seconds, milliseconds, microseconds and nanoseconds.
_TIME_DIGITS = (10, 13, 16, 19)
_SENSITIVE = Column(type="any", sensitive=True)
# For each column name, the declarations that may mark it, or a nested field, as sensitive.
Marks = defaultdict[str, list[Column]]


class Profiled(NamedTuple):
    profile: Profile
    # The schema whose types the cells were read with.
    schema: SchemaFile | None


def schemas_in(tree: Tree) -> list[SchemaFile]:
    return [load_schema(tree, path) for path in find_schemas(tree, load_settings(tree))]


def make_profile(
    engine: Engine,
    files: Sequence[DataFile],
    spec: SnapshotSpec,
    schemas: Sequence[SchemaFile],
    chosen: SchemaFile | None,
    sensitive: Collection[str],
) -> Profiled:
    """Profile the files, using `chosen` or else the schema that best matches their columns."""
    table, typed, marks, used = open_as_declared(engine, files, spec, schemas, chosen, sensitive)
    if isinstance(table, ProfileTable):
        profile = table.profile
        for name, stored in profile.columns.items():
            profile.columns[name] = reduce(ColumnProfile.marked_like, marks[name], stored)
        # Merging exports each column again, which drops the values of those just marked.
        return Profiled(merge_profiles([profile]), None)
    profile, faults = engine.run(
        both(_measure(table, typed, marks), count_faults(used, table, typed))
    )
    profile.faults = faults
    if not profile.rows:
        path = table.source.files[0].path if table.source else None
        raise SchemaopsError("There are no rows to profile.", path)
    return Profiled(profile, used)


def open_as_declared(
    engine: Engine,
    files: Sequence[DataFile],
    spec: SnapshotSpec,
    schemas: Sequence[SchemaFile],
    chosen: SchemaFile | None,
    sensitive: Collection[str],
    in_git: bool = False,
    tell: Tell = lambda _: None,
) -> tuple[Table, dict[str, Column], Marks, SchemaFile | None]:
    """Open files by the schema that fits, if any. Also return their columns, and that schema."""
    if any(file.schema.column_patterns for file in schemas):
        names = column_names(with_shown_paths(files, {}, in_git=False), spec, engine)
        schemas = [file.with_matches(names) for file in schemas]
        chosen = chosen and chosen.with_matches(names)
    marks = _marks(schemas, sensitive, in_git)
    marked = {name: c for name, columns in marks.items() for c in columns if c.holds_sensitive}
    files = with_shown_paths(files, marked, in_git)
    if any(is_profile(file.path) for file in files):
        stored = open_profile(files, {})
        require_columns(sensitive, stored.profile.columns)
        return engine.adopt(stored), stored.columns(), marks, None
    if not chosen and schemas and spec.header:
        layout = engine.run(engine.open(Source(files[:1], spec, {})).layout())
        chosen = _fitting(schemas, layout.columns)
    if chosen:
        typed = _read_as(engine, files, spec, chosen.schema.columns)
    else:
        spec, typed = settle_reading(files, spec, tell, engine)
    table = engine.open(Source(files, spec, typed))
    related = _related_columns(schemas, typed, chosen)
    rare = () if in_git else engine.run(rare_keys(table, related))
    refuse_private_names(typed, related, rare, files[0].path)
    require_columns(sensitive, typed)
    for name in possibly_sensitive(typed, related | {n: marked[n] for n in marked if n in typed}):
        marks[name].append(_SENSITIVE)
    return table, typed, marks, chosen


def _read_as(
    engine: Engine, files: Sequence[DataFile], spec: SnapshotSpec, declared: Mapping[str, Column]
) -> dict[str, Column]:
    """Return the data's columns. The types of those that are not declared are inferred."""
    table = engine.open(Source(files, spec, declared))
    names = engine.run(table.layout()).columns
    extra = [name for name in names if name not in declared]
    inferred = engine.run(infer_types(table, extra)) if extra else {}
    return {name: declared.get(name) or inferred[name] for name in names}


def _marks(schemas: Sequence[SchemaFile], sensitive: Collection[str], in_git: bool) -> Marks:
    marks: Marks = defaultdict(list, {name: [_SENSITIVE] for name in sensitive})
    for file in schemas:
        for name, column in file.schema.columns.items():
            # An id column's bounds and most frequent values would identify people.
            is_private_id = column.role in ("id", "group") and not in_git
            marks[name].append(_SENSITIVE if is_private_id else column)
    return marks


def _related_columns(
    schemas: Sequence[SchemaFile], names: Collection[str], chosen: SchemaFile | None
) -> dict[str, Column]:
    """Return the columns of `chosen`, or of each schema with half its columns in the data."""
    return {
        name: column
        for columns in (file.schema.columns for file in ([chosen] if chosen else schemas))
        if chosen or 2 * len(columns.keys() & names) >= len(columns)
        for name, column in columns.items()
        if name in names or not column.absent_in
    }


def looks_like_id(name: str, column: Column, summary: Summary) -> bool:
    """Whether a column looks like an identifier: by its name, as a key, or by its long numbers."""
    if not summary.is_varied:
        return False
    if column.type in ("integer", "string") and is_id_name(name):
        return True
    bounds = summary.minimum, summary.maximum
    # pandas stores integers as floats once one is missing.
    if not all(isinstance(end, int | float | Decimal) and end == int(end) for end in bounds):
        return False
    if column.unique or column.references:
        return True
    # Account, card and phone numbers are long and of one length. So are times since 1970.
    low, high = (str(int(end)) for end in bounds)
    is_time = len(high) in _TIME_DIGITS and high.startswith("1")
    return len(low) == len(high) >= MIN_ID_DIGITS and not is_time


def _fitting(schemas: Sequence[SchemaFile], names: Collection[str]) -> SchemaFile | None:
    """Return the schema most like the data, if they agree in over half their columns."""

    def likeness(file: SchemaFile) -> float:
        declared = file.schema.columns.keys()
        return len(declared & names) / max(1, len(declared | names))

    best = max(schemas, key=likeness, default=None)
    return best if best and likeness(best) > 0.5 else None


async def _measure(table: Table, typed: Mapping[str, Column], marks: Marks) -> Profile:
    layout = table.layout()
    oddities = {name: table.measure(CountOddities(name)) for name in typed}
    # Inference knows which columns look personal. Without roles it does not look for keys.
    plain = {name: replace(column, role="feature") for name, column in typed.items()}
    inferred = await infer_columns(table, plain, Declared({}), in_git=False)
    summaries = await gather(*map(table.summary, typed))
    columns = {}
    for (name, column), summary in zip(typed.items(), summaries, strict=True):
        shape = reduce(StoredType.marked_like, marks[name], StoredType.of(column))
        if inferred[name].sensitive or looks_like_id(name, column, summary):
            shape = shape.withheld()
        columns[name] = export(shape, summary, await oddities[name])
    return Profile(rows=(await layout).rows, columns=columns)
