"""Tell a header from a first row of data, whose values must not become column names."""

import re
from itertools import pairwise

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.privacy import looks_personal
from schemaops.data.readers.cells import read_cells
from schemaops.data.readers.numbers import DecimalMark, parse_numbers
from schemaops.schema.column import NUMERIC, Column
from schemaops.schema.values import MISSING_MARKERS
from schemaops.tools.infer.kinds import Seen
from schemaops.tools.infer.names import has_field_word
from schemaops.tools.infer.narrowest import Tell

# With this few columns, fractional names suggest a data row, not a scale such as wavelengths.
_FEW_COLUMNS = 9
_UNNAMED = re.compile(r"column_\d+")


def _shape(cell: object) -> tuple[bool, ...]:
    """Return four flags: the text has a digit, has a space, has `_`, starts with a capital."""
    return tuple(bool(re.search(sign, str(cell))) for sign in (r"\d", " ", "_", "^[A-Z]"))


def _is_like_its_cells(name: str, column: Column, seen: Seen) -> bool:
    if column.type in ("date", "timestamp"):
        return read_cells(pa.array([name]), column).type_errors is None
    return looks_personal("", [name], False) and looks_personal("", seen.examples, False)


def doubt_header(
    columns: dict[str, Column], seen: dict[str, Seen], refusal: SchemaopsError, tell: Tell
) -> None:
    """Raise `refusal` if the header looks like a data row, or add a note if unsure."""
    if any(_is_like_its_cells(name, column, seen[name]) for name, column in columns.items()):
        raise refusal
    numeric = [name for name, column in columns.items() if column.type in NUMERIC]
    # A missing cell in the first row shows nothing either way.
    names = [n for n in numeric if n.lower() not in MISSING_MARKERS and not _UNNAMED.fullmatch(n)]
    mark = (
        DecimalMark.COMMA
        if any(DecimalMark.COMMA in each.marks for each in seen.values())
        else DecimalMark.POINT
    )
    numbers = parse_numbers(pa.array(names, pa.string()), "number", mark)
    if numbers.null_count:
        return
    # Real numeric headers, such as years or pandas' default names, are monotonic.
    rises = {a < b for a, b in pairwise(numbers.to_pylist())}
    has_fraction = any(not name.isdecimal() for name in names)
    only_falls = rises == {False} and len(names) == len(columns)
    if len(rises) > 1 or (1 < len(names) <= _FEW_COLUMNS and (has_fraction or only_falls)):
        raise refusal
    texts = {name: seen[name].examples for name in columns if name not in numeric}
    is_alike = all(_shape(name) in map(_shape, cells) for name, cells in texts.items())
    # Single words, such as `Animal` above `Horse`, are as likely to be names as values.
    is_telling = any(name in cells or re.search(r"[\d ]", name) for name, cells in texts.items())
    is_value = any(cells.count(name) > 1 for name, cells in texts.items())
    is_like_a_row = is_alike and (is_value or not any(map(has_field_word, texts)))
    if is_like_a_row and is_telling:
        raise refusal
    if names or (is_like_a_row and texts):
        tell(
            "The first row was taken as the header, though it looks like the rows below it. If it "
            "is data, start again with `--no-header`."
        )
