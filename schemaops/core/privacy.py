"""The one place that decides whether a value from the data may be shown or stored.

Besides cells, values occur in column names, object keys and the names of partition folders.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import significant, snake_case, spell
from schemaops.findings import Cell

# A value in at least this many rows is taken not to identify a person.
COMMON_ROWS = 10
# Whole numbers this long may be account, card or phone numbers.
MIN_ID_DIGITS = 9


class DeclaredColumn(Protocol):
    """The attributes of a schema column that the privacy rules need."""

    @property
    def type(self) -> str: ...
    @property
    def role(self) -> str: ...
    @property
    def enum(self) -> Sequence[Any] | None: ...
    @property
    def unique(self) -> bool: ...
    @property
    def references(self) -> str | None: ...
    @property
    def holds_sensitive(self) -> bool: ...


Columns = Mapping[str, DeclaredColumn]


class Disclosure(NamedTuple):
    """The privacy policy for one column of a snapshot: which of its values may be shown."""

    sensitive: bool
    # A string column without an enum: names, addresses and notes live in those.
    free_text: bool
    in_git: bool
    # A unique column or a foreign key, whose numbers identify rows as text does.
    is_key: bool = False

    def allows(self, value: object, rows: int) -> bool:
        """Whether `value`, which `rows` rows share, may appear in output, patch or cache."""
        if self.sensitive or isinstance(value, bytes | list | dict):
            return False
        if isinstance(value, str):
            may_identify = self.free_text or not self.in_git
        else:
            may_identify = not self.in_git and (self.is_key or _is_long_whole_number(value))
        return rows >= COMMON_ROWS or not may_identify

    def amount(self, excess: float) -> float:
        """Return how far a bound is exceeded, rounded up to a power of ten if private."""
        is_hidden = self.sensitive or not self.allows(round(min(excess, 1e308)), 1)
        if is_hidden and 0 < excess < 1e308:
            return float(10 ** math.ceil(math.log10(excess)))
        return significant(excess, 6)


def _is_long_whole_number(value: object) -> bool:
    # pandas stores integers as floats once one is missing.
    if not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        return False
    return value == int(value) and abs(int(value)) >= 10 ** (MIN_ID_DIGITS - 1)


def disclosure_of(column: DeclaredColumn, in_git: bool) -> Disclosure:
    # An id identifies one entity however many rows share it.
    is_private_id = column.role in ("id", "group") and not in_git
    return Disclosure(
        sensitive=column.holds_sensitive or is_private_id,
        free_text=column.type in ("string", "any", "list", "struct") and column.enum is None,
        in_git=in_git,
        is_key=column.unique or bool(column.references),
    )


def shown_paths(paths: Sequence[str], declared: Columns, in_git: bool) -> list[str]:
    """Mask private values in `key=value` folders, numbering them to keep paths distinct."""
    numbers: dict[str, int] = {}

    def shown(folder: re.Match[str]) -> str:
        name, value = unquote(folder[1]), unquote(folder[2])
        if _allows_partition(name, value, declared, in_git):
            return folder[0]
        return f"{folder[1]}=(hidden {numbers.setdefault(folder[0], len(numbers) + 1)})"

    return [re.sub(r"([^/\\=]+)=([^/\\]+)(?=[/\\])", shown, path) for path in paths]


def _allows_partition(name: str, value: str, declared: Columns, in_git: bool) -> bool:
    column = next(
        (c for other, c in declared.items() if snake_case(other) == snake_case(name)), None
    )
    disclosure = disclosure_of(column, in_git) if column else Disclosure(False, True, in_git)
    if disclosure.sensitive:
        return False
    if in_git or (column and value in (column.enum or ())):
        return True
    # A folder's rows are not yet counted, so only dates and short numbers are taken to be common.
    is_date_or_number = re.fullmatch(r"\d{4}-\d\d(-\d\d([T ][\d:.Z-]+)?)?|\d{1,8}", value)
    is_key = disclosure.is_key or looks_personal(name, [], True)
    return bool(is_date_or_number) and not is_key


def possibly_sensitive(present: Collection[str], declared: Columns) -> list[str]:
    """Return the undeclared columns that may be a sensitive column, renamed or copied."""
    sensitive = [name for name, column in declared.items() if column.holds_sensitive]
    is_one_missing = any(name not in present for name in sensitive)
    stems = [f"_{snake_case(name)}_" for name in sensitive]
    return [
        name
        for name in present
        if name not in declared
        and (is_one_missing or any(stem in f"_{snake_case(name)}_" for stem in stems))
    ]


def private_names(
    present: Collection[str], declared: Columns, in_git: bool, may_lack_header: bool = True
) -> set[str]:
    """Return the undeclared column names that may be private data values, and must be hidden."""
    extra = [name for name in present if name not in declared]
    if not extra:
        return set()
    disclosures = {name: disclosure_of(column, in_git) for name, column in declared.items()}
    # A file without any declared column may lack its header, so that its names are a row.
    spellings = {*map(snake_case, present)}
    is_unrelated = spellings.isdisjoint(map(snake_case, declared))
    # Other formats store their names, unless they were converted from such a file.
    may_be_row = may_lack_header or not all(name.isidentifier() for name in extra)
    if is_unrelated and may_be_row and not all(each.allows("", 1) for each in disclosures.values()):
        return set(extra)
    # Pivoting replaces one column by several, which are named after its values.
    missing = [name for name in declared if snake_case(name) not in spellings]
    if len(extra) > len(missing) and any(disclosures[name].sensitive for name in missing):
        return set(extra)
    private = {name for name in extra if looks_personal("", [name], False)}
    for stem in (name for name, each in disclosures.items() if each.sensitive):
        one_hot = [name for name in extra if snake_case(name).startswith(f"{snake_case(stem)}_")]
        private.update(one_hot if len(one_hot) > 1 else ())
    return private


def refuse_private_names(
    present: Collection[str], declared: Columns, rare_keys: Collection[str], path: str | None = None
) -> None:
    """Raise if a column name may be a private value, since schemas and profiles list names."""
    private = private_names(present, declared, in_git=False)
    # A few rare keys are a record's optional fields.
    private.update(rare_keys if 2 * len(rare_keys) > len(present) else ())
    if positions := [number for number, name in enumerate(present, 1) if name in private]:
        raise SchemaopsError(
            f"The name of column {positions[0]} may be a private value, so nothing was written. "
            "If the first row is data, give `--no-header`. Otherwise move the values from the "
            "names into a column, or declare the names in a schema.",
            path,
        )


def to_cell(value: object) -> Cell:
    """Convert a value to the JSON scalar that a Result stores."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    return value.isoformat() if isinstance(value, date | datetime) else spell(value)


_PERSONAL_NAME = (
    r"(?:^|_)(?:e_?mail|ssn|social_security|passport|iban|password|passwd|secret|api_key|dob"
    r"|birth_?date|date_of_birth|birthday|surname|user_?name|national_id|tax_id|credit_card"
    r"|(?:phone|mobile|telephone|card|account|licen[cs]e)_(?:number|no|num)"
    r"|(?:first|last|full|given|family|middle|maiden|customer|patient|client|employee|person"
    r"|contact|passenger|student|driver)_?name"
    r"|(?:ip|mac|home|street|billing|shipping|postal|e_?mail)_addr(?:ess)?)$"
)
# These also name flags, categories and counts, so they count only where values seldom repeat.
_MAYBE_PERSONAL_NAME = r"^(?:name|address|street|ip|phone|mobile|telephone|tel)$|_(?:phone|ip)$"
_PERSONAL_VALUE = (
    r"[^@\s]+@[^@\s]+\.\w{2,}|\d{3}-\d{2}-\d{4}|(?:\d{1,3}\.){3}\d{1,3}|(?:\d{4}[ -]){3}\d{4}"
    r"|\+\d[\d ()-]{8,16}|\(?\d{3}\)?[ -]\d{3}-\d{4}|[A-Z]{2}\d{2}(?: ?[A-Z0-9]){12,30}"
)


def looks_personal(name: str, examples: list[object], varied: bool) -> bool:
    """Whether a column's name or example values suggest personal data (PII)."""
    words = snake_case(name)
    if re.search(_PERSONAL_NAME, words) or (varied and re.search(_MAYBE_PERSONAL_NAME, words)):
        return True
    texts = [value for value in examples if isinstance(value, str)]
    personal = sum(len(t) < 200 and bool(re.fullmatch(_PERSONAL_VALUE, t)) for t in texts)
    return personal > len(texts) / 4
