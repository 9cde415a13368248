"""Find the types that every cell of a column can be parsed as, one block of rows at a time."""

import re
from collections import Counter
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from schemaops.data.readers.arrow_types import UNTYPED, is_list, is_text, plain
from schemaops.data.readers.cells import read_cells
from schemaops.data.readers.json_values import MAX_DEPTH, MAX_FIELDS
from schemaops.data.readers.kernels import (
    Bytes,
    cast_all,
    matches,
    text_bytes,
    text_offsets,
    trimmed,
)
from schemaops.data.readers.nested import inside
from schemaops.data.readers.numbers import AMBIGUOUS_NUMBER, DecimalMark, count_marks, parse_numbers
from schemaops.data.readers.times import matching_formats, parse_times
from schemaops.engine.stats.amounts import MONEY, PERCENTAGE
from schemaops.schema.column import Column, ColumnType
from schemaops.schema.values import MISSING_MARKERS

# A type, and for dates their format.
Reading = tuple[ColumnType, str]
_BOOLEANS = frozenset({"true", "false", "yes", "no"})
# How many cells are sampled before a whole column is tested.
_PROBE = 16
# More than the booleans have ways to be written in upper and lower case.
_MAX_BOOLEAN_SPELLINGS = 100
_LONGEST_MARKER = max(map(len, MISSING_MARKERS))
_NUMERIC = re.compile(r"[\d\s.,'\u2019\u2212+-]+([eE][+-]?\d+)?|(?i:[+-]?inf(inity)?)")
# Numbers with currency signs, percent signs or parentheses. They stay strings.
NOTATIONS = {
    "amounts of money": MONEY,
    "percentages": PERCENTAGE,
    "negative numbers in parentheses": r"\([\d.]+(?:,\d{3})*(?:\.\d+)?\)",
}
# A quick test for cells that may have one of them.
_DECORATED = re.compile(r"\D{1,4}\d[\d\s.,']*\D{0,2}|[\d\s.,'+-]+\D{1,4}")


class Seen(Struct):
    """Mergeable evidence about the type of a column or nested field."""

    rows: int = 0
    nulls: int = 0
    # Whether the file format distinguishes text from numbers, unlike CSV.
    typed: bool = True
    # The (type, format) pairs that every cell fits; None until there is a cell.
    readings: frozenset[Reading] | None = None
    # The cells that stand for missing, such as `NA`.
    markers: frozenset[str] = frozenset()
    # Its cells in lower case, where they may be booleans.
    words: frozenset[str] = frozenset()
    examples: list[object] = []

    # How many cells are numbers; counted only if most are.
    numerals: int = 0
    # The same for dates.
    dates: int = 0
    # The most zeros that follow the decimal mark of a whole number, counted up to two.
    trailing_zeros: int = 0
    # The keys of `NOTATIONS` that its cells have.
    notations: frozenset[str] = frozenset()
    # The decimal marks used to parse its numbers, and the evidence for each mark.
    marks: frozenset[DecimalMark] = frozenset()
    votes: Counter[DecimalMark] = field(default_factory=Counter)
    # Whether the decimal mark of some cell, such as `1,234`, is ambiguous.
    doubtful: bool = False
    # Some number has a comma.
    grouped: bool = False

    # The least and greatest lengths of its lists, and whether the file's type fixes them.
    lengths: frozenset[int] = frozenset()
    fixed_length: bool = False
    # By a field's name, or None for a list's items.
    children: "dict[str | None, Seen]" = {}

    @property
    def filled(self) -> int:
        return self.rows - self.nulls

    @classmethod
    def of(cls, raw: pa.Array, typed: bool, mark: DecimalMark, depth: int = 0) -> Self:
        raw = plain(raw)
        seen = cls(rows=len(raw), nulls=raw.null_count, typed=typed)
        if pa.types.is_nested(raw.type) and not pa.types.is_union(raw.type) and depth < MAX_DEPTH:
            seen._look_inside(raw, depth)
        elif is_text(raw.type) or raw.type == UNTYPED:
            seen._read_text(raw.drop_null(), mark)
            if depth or not seen.numerals:
                seen.examples = _probe(raw.drop_null())
        elif not pa.types.is_null(raw.type):
            seen.readings = _readings(*_stored_types(raw))
            if pa.types.is_floating(raw.type):
                floats = raw.cast(pa.float32()) if raw.type == pa.float16() else raw
                seen.nulls += pc.is_nan(floats).true_count
        return seen

    def merge(self, other: "Seen") -> "Seen":
        known = [seen.readings for seen in (self, other) if seen.readings is not None]
        children = self.children | other.children
        for step in self.children.keys() & other.children.keys():
            children[step] = self.children[step].merge(other.children[step])
        return Seen(
            rows=self.rows + other.rows,
            nulls=self.nulls + other.nulls,
            typed=self.typed and other.typed,
            readings=frozenset.intersection(*known) if known else None,
            markers=self.markers | other.markers,
            words=self.words | other.words,
            examples=(self.examples + other.examples)[:_PROBE],
            numerals=self.numerals + other.numerals,
            dates=self.dates + other.dates,
            trailing_zeros=max(self.trailing_zeros, other.trailing_zeros),
            notations=self.notations | other.notations,
            marks=self.marks | other.marks,
            votes=self.votes + other.votes,
            doubtful=self.doubtful or other.doubtful,
            grouped=self.grouped or other.grouped,
            lengths=self.lengths | other.lengths,
            fixed_length=self.fixed_length and other.fixed_length,
            children=dict(list(children.items())[: MAX_FIELDS + 1]),
        )

    def _look_inside(self, raw: pa.Array, depth: int) -> None:
        children: dict[str | None, pa.Array]
        if is_list(raw.type):
            self.readings, children = _readings("list"), {None: raw.flatten()}
            extremes = pc.min_max(pc.list_value_length(raw)).as_py().values()
            self.lengths = frozenset(extremes) - {None}
            self.fixed_length = pa.types.is_fixed_size_list(raw.type)
        else:
            self.readings = _readings("struct")
            children = {name: inside(raw, name)[0] for name in raw.type.names}
        self.children = {
            step: Seen.of(values, True, DecimalMark.UNKNOWN, depth + 1)
            for step, values in children.items()
        }

    def _read_text(self, raw: pa.Array, mark: DecimalMark) -> None:
        # What a typed file stores as text is no number or boolean, but may be a date.
        may_be_any_type = not self.typed or raw.type == UNTYPED
        text = self._without_markers(raw if self.typed else trimmed(raw.cast(pa.string())))
        if not len(text):
            return
        found = _readings("string")
        if may_be_any_type and all(cell.lower() in _BOOLEANS for cell in _probe(text)):
            spellings = text.unique()[:_MAX_BOOLEAN_SPELLINGS]
            self.words = frozenset(pc.ascii_lower(spellings).to_pylist())
            self.readings = found | _readings("boolean") if self.words <= _BOOLEANS else found
        elif may_be_any_type and (numeric := self._numeric_types(text, mark)):
            self.readings = found | _readings(*numeric)
        else:
            self.readings = found | _time_readings(text)
            if self.readings == found:
                self._count_near_misses(text)
            else:
                self.dates = len(text)

    def _count_near_misses(self, text: pa.Array) -> None:
        """Gather what `init` needs to say why a column is left as a string."""
        if self.numerals or any(map(_DECORATED.fullmatch, _probe(text))):
            self.notations = frozenset(
                name for name, pattern in NOTATIONS.items() if matches(text, pattern).true_count
            )
        if formats := matching_formats(text, share=0.5):
            self.dates = len(text) - parse_times(text, "timestamp", formats[0]).null_count

    def _without_markers(self, raw: pa.Array) -> pa.Array:
        """Return the cells that are not empty or missing markers, counting the empty as nulls."""
        if pa.types.is_dictionary(raw.type) and self.typed:
            text, counts = raw.value_counts().flatten()
            text = text.dictionary_decode()
            self.nulls += pc.sum(counts.filter(pc.equal(text, "")), min_count=0).as_py()
        else:
            text = raw.cast(pa.string())
            self.nulls += int(np.count_nonzero(np.diff(text_offsets(text)) == 0))
        # A marker is short, and none starts with a digit.
        lengths, first = np.diff(text_offsets(text)), _byte_of_each(text, 0)
        no_digit = (first < ord("0")) | (first > ord("9")) | (lengths == 0)
        short = text.filter((lengths <= _LONGEST_MARKER) & no_digit).unique()
        markers = short.filter(pc.is_in(pc.ascii_lower(short), pa.array(["", *MISSING_MARKERS])))
        self.markers = frozenset(markers.to_pylist()) - {""}
        return text.filter(pc.invert(pc.is_in(text, markers))) if len(markers) else text

    def _numeric_types(self, text: pa.Array, mark: DecimalMark) -> tuple[ColumnType, ...]:
        numeric = sum(bool(_NUMERIC.fullmatch(cell)) for cell in _probe(text))
        if 2 * numeric < min(len(text), _PROBE) or _has_codes(text):
            return ()
        commas = bool((text_bytes(text) == ord(",")).any())
        if mark is DecimalMark.AMBIGUOUS or (mark is DecimalMark.UNKNOWN and commas):
            self.votes = count_marks(text)
            doubted = (
                AMBIGUOUS_NUMBER
                if mark is DecimalMark.AMBIGUOUS
                else AMBIGUOUS_NUMBER.replace("[.,]", ",")
            )
            self.doubtful = bool(matches(text, doubted).true_count)
        numbers = parse_numbers(text, "number", mark)
        self.numerals = len(numbers) - numbers.null_count
        if numbers.null_count:
            return ()
        self.marks, self.grouped = frozenset([mark]), commas
        if pc.equal(pc.floor(numbers), numbers).false_count:
            return ("number",)
        if not parse_numbers(text, "integer", mark).null_count:
            point = "," if mark is DecimalMark.COMMA else "."
            if (text_bytes(text) == ord(point)).any():
                self.trailing_zeros = 1 + bool(pc.match_substring(text, f"{point}00").true_count)
            return ("integer", "number")
        # Digits too many for an integer are a code, which a number would round.
        return () if matches(text, r"-?\d{39,}").true_count else ("number",)


def _probe(text: pa.Array) -> list[Any]:
    """Return the first few cells, for quick tests in Python. Arrow recompiles a regex per call."""
    cells: list[Any] = text[:_PROBE].to_pylist()
    return cells


def _byte_of_each(text: pa.Array, position: int) -> Bytes:
    """Return each string's byte at `position`; arbitrary for a string that is too short."""
    starts, content = text_offsets(text)[:-1], text_bytes(text)
    if not len(content):
        return np.zeros(len(text), np.uint8)
    found: Bytes = content.take(starts - starts[0] + position, mode="clip")
    return found


def _has_codes(text: pa.Array) -> bool:
    """Whether some cells are codes that numeric parsing would corrupt, like `007` or `12E3`."""
    content = text_bytes(text)
    # Programs write an exponent with a sign or after a fraction, and people as in `1e3`.
    may_be_code = content.max(initial=0) > ord("9") and not (content == ord(".")).any()
    if may_be_code and matches(text, r"\d+E\d+|\d\d+e\d+|\de\d{3,}").true_count:
        return True
    first, second = _byte_of_each(text, 0), _byte_of_each(text, 1)
    is_long = np.diff(text_offsets(text)) > 1
    padded = (first == ord("0")) & (second != ord(".")) & is_long
    suspects = text.filter(padded | (first == ord("+")))
    return bool(
        len(suspects) and pc.match_substring_regex(suspects, r"^(?:0\d|\+\d{8,}$)").true_count
    )


def _readings(*types: ColumnType) -> frozenset[Reading]:
    return frozenset((type_, "") for type_ in (*types, "any"))


def _time_readings(text: pa.Array) -> set[Reading]:
    formats = matching_formats(text)
    found: set[Reading] = {("timestamp", format_) for format_ in formats}
    if formats and not (text_bytes(text) == ord(":")).any():
        found |= {("date", f) for f in formats if not parse_times(text, "date", f).null_count}
    return found


def _stored_types(raw: pa.Array) -> list[ColumnType]:
    kind = raw.type
    types: list[ColumnType] = []
    if pa.types.is_boolean(kind):
        return ["boolean", "string"]
    if pa.types.is_integer(kind):
        return ["integer", "number", "string"]
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return ["number", "string"]
    if kind == pa.binary():
        # Older writers do not mark text as such.
        text = cast_all(raw, pa.string())
        readable = (
            text is not None and not pc.match_substring_regex(text, r"[\x00-\x08]").true_count
        )
        return ["string", "binary"] if readable else ["binary"]
    if pa.types.is_time(kind):
        return ["string"]
    if pa.types.is_decimal(kind):
        types = ["decimal", "number"] if kind.scale else ["integer", "number"]
    elif pa.types.is_temporal(kind):
        types = ["date", "timestamp"] if pa.types.is_date(kind) else ["timestamp"]
    return [type_ for type_ in types if read_cells(raw, Column(type=type_)).type_errors is None]
