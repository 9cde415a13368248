"""A `Table` backed by a stored profile. It has layouts and summary statistics, but no rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import pyarrow as pa

from schemaops.core.errors import SchemaopsError, UnanswerableError
from schemaops.core.text import listing
from schemaops.data.readers.block import Block
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.engine.layout import ReadLayout
from schemaops.engine.local import LocalTable
from schemaops.engine.measures import Measure, Summarise
from schemaops.engine.profile import NO_ROWS, is_profile, refuse_rows
from schemaops.engine.profile.merge import merge_profiles
from schemaops.engine.profile.model import ColumnProfile, Profile, decode
from schemaops.engine.profile.restore import restore
from schemaops.engine.profile.shape import converts
from schemaops.engine.stats.summary import Summary
from schemaops.findings import Location
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec


def load_profile(files: Sequence[DataFile]) -> Profile:
    """Read and validate profile files, and merge them into one."""
    profiles = []
    for file in files:
        if not is_profile(file.path):
            raise SchemaopsError("A snapshot cannot be part rows and part profiles.", file.path)
        try:
            with file.open() as opened:
                profile = decode(opened.read(), file.path)
            for stored in profile.columns.values():
                restore(stored, profile.rows, stored.column().type)
        except OSError:
            raise SchemaopsError("Cannot read the file.", file.path) from None
        except (ValueError, OverflowError, pa.ArrowException):
            message = "A value here does not fit its type. Write it again with `schemaops profile`."
            raise SchemaopsError(message, file.path) from None
        profiles.append(profile)
    return profiles[0] if len(profiles) == 1 else merge_profiles(profiles)


def open_profile(files: Sequence[DataFile], declared: Mapping[str, Column]) -> "ProfileTable":
    return ProfileTable(files, declared)


def _type_differs(stored: ColumnProfile, column: Column, rows: int) -> bool:
    return column.type != "any" and stored.missing < rows and not converts(stored.type, column.type)


def _format_differs(stored: ColumnProfile, column: Column, rows: int) -> bool:
    return bool(stored.format and column.format and stored.format != column.format)


def _markers_differ(stored: ColumnProfile, column: Column, rows: int) -> bool:
    """Whether the profile and the schema seem to treat different cells as missing."""
    then, now = set(stored.missing_values), set(column.missing_values or ())
    seen = [stored.minimum, stored.maximum, *(value for value, _ in stored.values)]
    spelt = {str(value).removesuffix(".0") for value in seen if value is not None}
    added = {marker.removesuffix(".0") for marker in now - then}
    if "" in spelt and not column.keeps_empty:
        return True
    return bool((then - now and stored.missing) or (added and stored.wrong_type) or added & spelt)


_READINGS = {"type": _type_differs, "format": _format_differs, "`missing_values`": _markers_differ}


class ProfileTable(LocalTable):
    """A table that answers layout and summary queries from a profile, and refuses all others."""

    has_rows = False

    def __init__(self, files: Sequence[DataFile], declared: Mapping[str, Column]) -> None:
        super().__init__(Source(files, SnapshotSpec(path=""), declared))
        self.profile, self.path, self._declared = load_profile(files), files[0].path, declared
        self._refuse_other_readings()

    def _refuse_other_readings(self) -> None:
        read = {
            name: (stored, column)
            for name, stored in self.profile.columns.items()
            if (column := self._declared.get(name)) and not column.deprecated
        }
        for key, differs in _READINGS.items():
            misread = [name for name, both in read.items() if differs(*both, self.profile.rows)]
            if misread:
                raise SchemaopsError(
                    f"The profile and the schema disagree on the {key} of {listing(misread)}. "
                    "Write it again with `schemaops profile --schema`.",
                    self.path,
                )

    def columns(self) -> dict[str, Column]:
        """Return how each column was read, and whether it was kept private."""
        return {name: stored.column() for name, stored in self.profile.columns.items()}

    def stored(self, name: str) -> ColumnProfile:
        return self.profile.stored(name)

    def restored(self, name: str) -> Summary:
        stored = self.stored(name)
        return restore(stored, self.profile.rows, self._declared.get(name, stored).type)

    def _scan(self, measures: list[Measure[Any]]) -> list[Any]:
        return list(map(self._answer, measures))

    def _answer(self, measure: Measure[Any]) -> Any:
        if isinstance(measure, ReadLayout):
            names = list(self.profile.columns)
            return measure.scan(Block({}, self.profile.rows, names, self.path, self._declared))
        if isinstance(measure, Summarise):
            return self.restored(measure.column)
        return UnanswerableError(NO_ROWS)

    # Refused at once, since the other table may be on Spark, which the local engine cannot read.

    async def matches(self, *_: Any, **__: Any) -> NoReturn:
        await refuse_rows()

    async def join(self, *_: Any, **__: Any) -> NoReturn:
        await refuse_rows()

    def locate(self, positions: Sequence[int]) -> list[Location]:
        return [Location(self.path)]
