"""Choose a column's type: the narrowest that every one of its cells fits."""

from collections.abc import Callable, Collection
from dataclasses import replace

from schemaops.core.privacy import COMMON_ROWS, looks_personal
from schemaops.core.text import counted, listing, quote
from schemaops.data.readers.json_values import MAX_FIELDS
from schemaops.data.readers.times import ISO
from schemaops.schema.column import Column, ColumnType
from schemaops.tools.infer.kinds import Seen
from schemaops.tools.infer.names import is_field_name

# A callback that shows the user a note about an inference decision.
Tell = Callable[[str], None]
_NARROWEST_FIRST: tuple[ColumnType, ...] = (
    "boolean", "integer", "decimal", "number", "date", "timestamp", "list", "struct", "string",
    "binary", "any",
)  # fmt: skip
# Lists that all have the same length, of at least this, are vectors.
_SHORTEST_VECTOR, _MIN_VECTORS = 8, 10
# Objects with this many distinct keys, filled under this share on average, are maps.
_MIN_KEYS, _SPARSE_SHARE = 12, 0.2


def narrowest_columns(
    seen: dict[str, Seen], tell: Tell, keys: Collection[str] = ()
) -> dict[str, Column]:
    """Infer each column's type, format and missing values. `keys` are the id columns."""
    columns = {name: _column(each, name, tell, name in keys) for name, each in seen.items()}
    # What marks a missing number in a file marks missing text there too.
    markers = {marker for column in columns.values() for marker in column.missing_values or ()}
    shared = {
        name: sorted(markers & seen[name].markers)
        for name, column in columns.items()
        if column.type == "string" and markers & seen[name].markers
    }
    for name, own in shared.items():
        columns[name] = replace(columns[name], nullable=True, missing_values=own)
    if shared:
        tell(
            f"{listing(sorted(set().union(*shared.values())))} is read as missing in "
            f"{listing([*shared])}, as in other columns. If it is a value there, take it out of "
            "`missing_values`."
        )
    return columns


def _column(seen: Seen, name: str, tell: Tell, is_key: bool = False) -> Column:
    column = _typed_column(seen, name, tell)
    if is_key and column.type == "number" and not seen.typed:
        # As numbers, `1.10` and `1.1` would be the same key.
        column = Column(type="string")
    # pandas writes integers as `3.0` if some are missing. Otherwise zeros show a float.
    elif column.type == "integer" and not is_key:
        is_float = seen.trailing_zeros > bool(seen.nulls or seen.markers)
        column = replace(column, type="number") if is_float else column
    return replace(column, nullable=bool(seen.nulls or column.missing_values))


def _typed_column(seen: Seen, name: str, tell: Tell) -> Column:
    if seen.readings is None:
        return Column(type="string" if seen.markers else "any")
    types = {type_ for type_, _ in seen.readings}
    # `NO` alone is as likely to be Norway.
    if seen.words in ({"no"}, {"yes"}):
        types.discard("boolean")
    type_ = next(type_ for type_ in _NARROWEST_FIRST if type_ in types)
    if type_ == "list":
        return _list_column(seen, name, tell)
    if type_ == "struct":
        return _struct_column(seen, name, tell)
    if type_ == "string":
        _tell_why_not_numbers(seen, name, tell)
    if type_ in ("string", "binary", "any"):
        return Column(type=type_)
    formats = sorted(format_ for kind, format_ in seen.readings if kind == type_)
    if len(formats) > 1 and ISO not in formats:
        tell(
            f"{quote(name)} is left as a string: its dates may have the day or the month "
            f"first. Make it a {type_}, with `format` {' or '.join(map(quote, formats))}."
        )
        return Column(type="string")
    return Column(
        type=type_, format=formats[0] or None, missing_values=sorted(seen.markers) or None
    )


def _tell_why_not_numbers(seen: Seen, name: str, tell: Tell) -> None:
    fitting, type_ = max((seen.numerals, "number"), (seen.dates, "date"))
    if seen.doubtful:
        tell(
            f"{quote(name)} is left as a string: in a cell like `1,234` or `1.234` the mark "
            "may group thousands or start a fraction. Make it a number, and set the "
            "snapshot's `decimal_mark`."
        )
    elif seen.notations:
        tell(
            f"{quote(name)} is left as a string: it has {' and '.join(sorted(seen.notations))}. "
            "Write them as plain numbers to have their range checked."
        )
    elif seen.filled / 2 < fitting < seen.filled:
        tell(
            f"{quote(name)} is left as a string, though all but "
            f"{counted(seen.filled - fitting, 'cell')} are {type_}s. As a {type_}, `check` gives "
            "the lines of the others. List any that mean missing in `missing_values`."
        )


def _list_column(seen: Seen, name: str, tell: Tell) -> Column:
    items = _inner_column(seen.children[None], f"{name}[]", "", tell)
    length = min(seen.lengths) if len(seen.lengths) == 1 else None
    is_vector = seen.fixed_length or (
        items.type == "number" and (length or 0) >= _SHORTEST_VECTOR and seen.filled >= _MIN_VECTORS
    )
    length = length if is_vector else None
    has_items = seen.children[None].rows > 0
    return Column(
        type="list", items=items if has_items else None, min_length=length, max_length=length
    )


def _struct_column(seen: Seen, name: str, tell: Tell) -> Column:
    if len(seen.children) > MAX_FIELDS:
        return Column(type="any")
    if _is_map(seen):
        tell(f"The fields of {quote(name)} are not listed, since their names look like data.")
        return Column(type="struct")
    fields = {}
    for key, child in seen.children.items():
        field = _inner_column(child, f"{name}.{key}", str(key), tell)
        # The field was absent from some blocks of rows.
        fields[str(key)] = replace(field, nullable=True) if child.rows < seen.filled else field
    return Column(type="struct", columns=fields or None)


def _inner_column(seen: Seen, label: str, key: str, tell: Tell) -> Column:
    column = _column(seen, label, tell)
    sensitive = looks_personal(key, seen.examples, False)
    return replace(column, nullable=column.nullable or not seen.rows, sensitive=sensitive)


def _is_map(seen: Seen) -> bool:
    """Whether a JSON object's keys look like data (a map) rather than fixed field names."""
    fields = len(seen.children)
    filled = sum(child.filled for child in seen.children.values())
    sparse = fields >= _MIN_KEYS and filled < _SPARSE_SHARE * fields * seen.filled
    is_mostly_rare = 2 * len(_rare_fields(seen)) > fields
    return sparse or is_mostly_rare or looks_personal("", [*seen.children], False)


def _rare_fields(seen: Seen) -> list[str]:
    min_rows = min(COMMON_ROWS, seen.filled / 2)
    return [key for key, child in seen.children.items() if key and 0 < child.filled < min_rows]


def forget_rare_fields(seen: Seen, name: str, tell: Tell) -> None:
    """List no fields of an object that has a rare key, which may be a private value."""
    if not all(map(is_field_name, _rare_fields(seen))):
        seen.children = {}
        tell(f"The fields of {quote(name)} are not listed, since some names may be private values.")
    for child in seen.children.values():
        forget_rare_fields(child, name, tell)
