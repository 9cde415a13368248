"""Infer a column's type: the narrowest that every one of its cells fits."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field
from msgspec.structs import replace

from schemaops.privacy import looks_personal
from schemaops.readers.cells import read_cells
from schemaops.readers.kernels import cast_all, matches, text_bytes, text_offsets
from schemaops.readers.nested import inside
from schemaops.readers.numbers import EITHER_WAY, Mark, mark_votes, parse_numbers
from schemaops.readers.objects import DEEPEST, MOST_FIELDS
from schemaops.readers.stored import UNTYPED, is_list, is_text, plain
from schemaops.readers.times import ISO, parse_times, spellings_of
from schemaops.schema.column import Column, ColumnType
from schemaops.schema.values import MISSING_MARKERS
from schemaops.text import counted, quote

# A type, and for dates their format.
Reading = tuple[ColumnType, str]
_NARROWEST_FIRST: tuple[ColumnType, ...] = (
    "boolean", "integer", "decimal", "number", "date", "timestamp", "list", "struct", "string",
    "binary", "any",
)  # fmt: skip
_BOOLEANS = ("true", "false", "yes", "no")
_PROBE = 16
_NUMERIC = re.compile(r"[\d\s.,'\u2019\u2212+-]+([eE][+-]?\d+)?|(?i:[+-]?inf(inity)?)")
# Lists that all have the same length, of at least this, are vectors.
_SHORTEST_VECTOR, _FEWEST_VECTORS = 8, 10
# Objects with this many keys between them, of which each fills under this share, are maps.
_FEWEST_KEYS, _SPARSE_SHARE = 12, 0.2


class Seen(Struct):
    """What has been seen of a column, or of what lies inside one."""

    # The readings that every cell fits; None until there is a cell.
    readings: frozenset[Reading] | None = None
    markers: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    rows: int = 0
    nulls: int = 0
    typed: bool = True
    # Some cell is `1,234` and nothing settles it; some cell has a comma and is a number.
    doubtful: bool = False
    grouped: bool = False
    marks: frozenset[Mark] = frozenset()
    votes: Counter[Mark] = field(default_factory=Counter)
    lengths: frozenset[int] = frozenset()
    fixed: bool = False
    # Cells that are numbers, where most are.
    numerals: int = 0
    examples: list[object] = []
    children: "dict[str | None, Seen]" = {}

    @classmethod
    def of(cls, raw: pa.Array, typed: bool, mark: Mark, depth: int = 0) -> Self:
        raw = plain(raw)
        seen = cls(rows=len(raw), nulls=raw.null_count, typed=typed)
        if pa.types.is_nested(raw.type) and not pa.types.is_union(raw.type) and depth < DEEPEST:
            seen._look_inside(raw, depth)
        elif is_text(raw.type) or raw.type == UNTYPED:
            seen._read_text(raw.cast(pa.string()).drop_null(), typed and raw.type != UNTYPED, mark)
            if depth or not seen.numerals:
                seen.examples = raw.drop_null()[:_PROBE].to_pylist()
        elif not pa.types.is_null(raw.type):
            seen.readings = _readings(*_stored_types(raw))
            if pa.types.is_floating(raw.type):
                seen.nulls += pc.is_nan(raw.cast(pa.float64())).true_count
        return seen

    def _look_inside(self, raw: pa.Array, depth: int) -> None:
        steps = [None] if is_list(raw.type) else raw.type.names
        self.readings = _readings("list" if is_list(raw.type) else "struct")
        self.children = {
            step: Seen.of(inside(raw, step)[0], True, Mark.UNSEEN, depth + 1) for step in steps
        }
        if is_list(raw.type):
            extremes = pc.min_max(pc.list_value_length(raw)).as_py().values()
            self.lengths = frozenset(extremes) - {None}
            self.fixed = pa.types.is_fixed_size_list(raw.type)

    def _read_text(self, text: pa.Array, really_text: bool, mark: Mark) -> None:
        # A marker is short, and no marker starts with a digit.
        short = text.filter(pc.less_equal(pc.binary_length(text), 5))
        short = short.filter(pc.invert(pc.ascii_is_decimal(short))).unique()
        markers = short.filter(pc.is_in(pc.ascii_lower(short), pa.array(["", *MISSING_MARKERS])))
        if len(markers):
            filled = text.filter(pc.invert(pc.is_in(text, markers)))
            self.nulls += pc.equal(text, "").true_count
            self.markers, text = frozenset(markers.to_pylist()) - {""}, filled
        if not len(text):
            return
        found: set[Reading] = {("string", ""), ("any", "")}
        if not really_text and all(cell.lower() in _BOOLEANS for cell in _probe(text)):
            self.words = frozenset(pc.ascii_lower(text.unique())[:100].unique().to_pylist())
            found |= _readings("boolean") if self.words <= {*_BOOLEANS} else set()
        elif not really_text and (numeric := self._numeric_types(text, mark)):
            found |= _readings(*numeric)
        else:
            for format_ in spellings_of(text):
                found.add(("timestamp", format_))
                timed = pc.match_substring(text, ":").true_count
                if not timed and not parse_times(text, "date", format_).null_count:
                    found.add(("date", format_))
        self.readings = frozenset(found)

    def _numeric_types(self, text: pa.Array, mark: Mark) -> tuple[ColumnType, ...]:
        numeric = sum(bool(_NUMERIC.fullmatch(cell)) for cell in _probe(text))
        if 2 * numeric < min(len(text), _PROBE):
            return ()
        # Zeros in front, and a phone number's plus sign, would be lost.
        if _has_codes(text):
            return ()
        commas = bool((text_bytes(text) == ord(",")).any())
        if mark is Mark.DOUBTFUL or (mark is Mark.UNSEEN and commas):
            self.votes = mark_votes(text)
            doubted = EITHER_WAY if mark is Mark.DOUBTFUL else EITHER_WAY.replace("[.,]", ",")
            self.doubtful = bool(matches(text, doubted).true_count)
        numbers = parse_numbers(text, "number", mark)
        self.numerals = len(numbers) - numbers.null_count
        if numbers.null_count:
            return ()
        self.marks, self.grouped = frozenset([mark]), commas
        if pc.equal(pc.floor(numbers), numbers).false_count:
            return ("number",)
        if not parse_numbers(text, "integer", mark).null_count:
            return ("integer", "number")
        # Digits too many for an integer are a code, which a number would round.
        return () if matches(text, r"-?\d{39,}").true_count else ("number",)

    def merge(self, other: "Seen") -> "Seen":
        known = [seen.readings for seen in (self, other) if seen.readings is not None]
        children = self.children | other.children
        for step in self.children.keys() & other.children.keys():
            children[step] = self.children[step].merge(other.children[step])
        return Seen(
            frozenset.intersection(*known) if known else None,
            self.markers | other.markers,
            self.words | other.words,
            self.rows + other.rows,
            self.nulls + other.nulls,
            self.typed and other.typed,
            self.doubtful or other.doubtful,
            self.grouped or other.grouped,
            self.marks | other.marks,
            self.votes + other.votes,
            self.lengths | other.lengths,
            self.fixed and other.fixed,
            self.numerals + other.numerals,
            (self.examples + other.examples)[:_PROBE],
            dict(list(children.items())[: MOST_FIELDS + 1]),
        )

    def settle(self, name: str, tell: Callable[[str], None]) -> Column:
        column = self._typed(name, tell)
        return replace(column, nullable=bool(self.nulls or column.missing_values))

    def _typed(self, name: str, tell: Callable[[str], None]) -> Column:
        if self.readings is None:
            return Column(type="string" if self.markers else "any")
        types = {type_ for type_, _ in self.readings}
        # `NO` alone is as likely to be Norway.
        if self.words in ({"no"}, {"yes"}):
            types.discard("boolean")
        type_ = next(type_ for type_ in _NARROWEST_FIRST if type_ in types)
        formats = sorted(format_ for kind, format_ in self.readings if kind == type_)
        if type_ in ("list", "struct"):
            return self._nested(name, type_, tell)
        if type_ == "string" and self.doubtful:
            tell(
                f"{quote(name)} is left as a string: in a cell like `1,234` or `1.234` the mark "
                "may group thousands or start a fraction. Make it a number, and set the "
                "snapshot's `decimal_mark`."
            )
        elif (
            type_ == "string"
            and 0 < (others := self.rows - self.nulls - self.numerals) <= self.numerals / 9
        ):
            tell(
                f"{quote(name)} is left as a string, though all but {counted(others, 'cell')} are "
                "numbers. Make it a number, and `check` gives the lines of the others."
            )
        elif len(formats) > 1 and ISO not in formats:
            tell(
                f"{quote(name)} is left as a string: its dates may have the day or the month "
                f"first. Make it a {type_}, with `format` {' or '.join(map(quote, formats))}."
            )
            type_ = "string"
        if type_ in ("string", "binary", "any"):
            return Column(type=type_)
        return Column(type=type_, format=formats[0] or None, missing_values=sorted(self.markers))

    def _is_map(self) -> bool:
        """JSON writes a map as it does a record."""
        fields = len(self.children)
        filled = sum(seen.rows - seen.nulls for seen in self.children.values())
        sparse = filled < _SPARSE_SHARE * fields * (self.rows - self.nulls)
        return (sparse and fields >= _FEWEST_KEYS) or looks_personal("", [*self.children], False)

    def _nested(self, name: str, type_: ColumnType, tell: Callable[[str], None]) -> Column:
        if len(self.children) > MOST_FIELDS:
            return Column(type="any")
        if type_ == "struct" and self._is_map():
            tell(f"The fields of {quote(name)} are not listed, since their names look like data.")
            return Column(type="struct")
        children = {}
        for step, seen in self.children.items():
            column = seen.settle(f"{name}[]" if step is None else f"{name}.{step}", tell)
            absent = step is not None and seen.rows < self.rows - self.nulls
            children[step] = replace(
                column,
                nullable=column.nullable or absent or not seen.rows,
                sensitive=looks_personal(step or "", seen.examples, False),
            )
        if type_ == "struct":
            fields = {step: column for step, column in children.items() if step is not None}
            return Column(type="struct", columns=fields or None)
        size = min(self.lengths) if len(self.lengths) == 1 else None
        long = (size or 0) >= _SHORTEST_VECTOR and self.rows - self.nulls >= _FEWEST_VECTORS
        size = size if self.fixed or (long and children[None].type == "number") else None
        items = children[None] if self.children[None].rows else None
        return Column(type="list", items=items, min_length=size, max_length=size)


def _probe(text: pa.Array) -> list[str]:
    """Arrow compiles a pattern at each call, which is what a wide table would spend its time on."""
    cells: list[str] = text[:_PROBE].to_pylist()
    return cells


def _has_codes(text: pa.Array) -> bool:
    starts, content = text_offsets(text)[:-1], text_bytes(text)
    first = content[starts - starts[0]]
    second = content.take(starts - starts[0] + 1, mode="clip")
    suspects = text.filter((first == ord("+")) | ((first == ord("0")) & (second != ord("."))))
    return bool(
        len(suspects) and pc.match_substring_regex(suspects, r"^(?:0\d|\+\d{8,}$)").true_count
    )


def _readings(*types: ColumnType) -> frozenset[Reading]:
    return frozenset((type_, "") for type_ in (*types, "any"))


def _stored_types(raw: pa.Array) -> list[ColumnType]:
    kind = raw.type
    types: list[ColumnType] = []
    if pa.types.is_boolean(kind):
        return ["boolean", "string"]
    if pa.types.is_integer(kind):
        return ["integer", "number", "string"]
    if pa.types.is_floating(kind):
        return ["number", "string"]
    if kind == pa.binary():
        # Older writers do not mark text as such.
        text = cast_all(raw, pa.string())
        readable = (
            text is not None and not pc.match_substring_regex(text, r"[\x00-\x08]").true_count
        )
        return ["string", "binary"] if readable else ["binary"]
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return ["string"]
    if pa.types.is_decimal(kind):
        types = ["decimal", "number"] if kind.scale else ["integer", "number"]
    elif pa.types.is_temporal(kind):
        types = ["date", "timestamp"] if pa.types.is_date(kind) else ["timestamp"]
    return [type_ for type_ in types if read_cells(raw, Column(type=type_)).misfits is None]
